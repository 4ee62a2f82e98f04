//! Symmetric int8 quantization, with a scale for each lhs row and each rhs column.
//!
//! Both operands are first multiplied by the same orthogonal matrix, which preserves their product:
//! sign flips, then a Hadamard transform of each complete block along K. That spreads outliers,
//! which would otherwise set the scales and leave few levels for all other values. The blocks'
//! vectors are then interleaved, so that an outlier is spread over several of the groups below.
//!
//! Under [`Dot::HAS_16_BIT_ACCUMULATORS`], an accumulator sums the products of a group: the first
//! two bytes of each word in a block, or the last two. The scales limit each group's Euclidean norm
//! in both operands, so by the Cauchy–Schwarz inequality that sum fits 16 bits. The lhs's zero point
//! adds a term that may wrap, and that the accumulator's initial value cancels.

use std::f32::consts::FRAC_1_SQRT_2;

use super::{
    dot::Dot,
    layout::{BLOCK_WORDS, HEADER_LINES},
    pack_int16::{self, MIN_NORM},
};
use crate::cpu::simd::{
    math::ROUNDING_BIAS,
    vector::{MAX_LANES, Vector, vectorized},
};

const HADAMARD_SIZE: usize = 32;

/// Rudin–Shapiro signs, so that a constant block is spread too, divided by `√HADAMARD_SIZE`.
const SIGNS: [f32; HADAMARD_SIZE] = {
    let mut signs = [FRAC_1_SQRT_2 / 4.0; HADAMARD_SIZE];
    let mut index = 0;
    while index < HADAMARD_SIZE {
        if (index & (index >> 1)).count_ones() % 2 == 1 {
            signs[index] = -signs[index];
        }
        index += 1;
    }
    signs
};

/// For each stage of the transform within a vector, -1 in the lanes that take a difference.
const STAGE_SIGNS: [[f32; MAX_LANES]; 4] = {
    let mut signs = [[1.0; MAX_LANES]; 4];
    let mut index = 0;
    while index < 4 * MAX_LANES {
        let (stage, lane) = (index / MAX_LANES, index % MAX_LANES);
        signs[stage][lane] = 1.0 - 2.0 * ((lane >> stage) & 1) as f32;
        index += 1;
    }
    signs
};

const BLOCK_VALUES: usize = 4 * BLOCK_WORDS;
const MAX_LEVEL: f32 = 127.0;
/// `√i16::MAX`, less the most that rounding a group's 32 values adds to its norm.
const MAX_GROUP_NORM: f32 = 178.0;
/// The sum of two adjacent weights, before rounding, whose products with any lhs bytes fit 16 bits.
const MAX_PAIR_SUM: f32 = 127.0;

/// The Hadamard transform across a power of two of vectors.
#[inline(always)]
fn apply_hadamard<V: Vector>(vectors: &mut [V]) {
    for stage in 0..vectors.len().ilog2() {
        for pair in 0..vectors.len() / 2 {
            let low = (pair >> stage << (stage + 1)) + pair % (1 << stage);
            let (first, second) = (vectors[low], vectors[low + (1 << stage)]);
            (vectors[low], vectors[low + (1 << stage)]) = (first + second, first - second);
        }
    }
}

/// The smallest safe scale, from the largest magnitude and the largest squared norm of a group.
#[inline(always)]
fn compute_scale<D: Dot>(max_magnitude: D::Vector, max_squared_norm: D::Vector) -> D::Vector {
    let scale = max_magnitude.max(D::Vector::splat(MIN_NORM)) * D::Vector::splat(MAX_LEVEL.recip());
    match D::HAS_16_BIT_ACCUMULATORS {
        true => scale.max(max_squared_norm.sqrt() * D::Vector::splat(MAX_GROUP_NORM.recip())),
        false => scale,
    }
}

/// The index along K, after interleaving, of value `index` of a transformed block.
#[inline(always)]
fn interleave<V: Vector>(block: usize, block_count: usize, index: usize) -> usize {
    (index / V::LANES * block_count + block) * V::LANES + index % V::LANES
}

/// Writes the orthogonal transform of a row to `output`, and zeroes the rest of its last vector.
#[inline(always)]
fn transform_row<V: Vector>(values: &[f32], output: &mut [f32]) {
    let (blocks, tail) = values.as_chunks::<HADAMARD_SIZE>();
    for (block, values) in blocks.iter().enumerate() {
        let vectors = &mut [V::splat(0.0); HADAMARD_SIZE / 4][..HADAMARD_SIZE / V::LANES];
        for (vector, offset) in vectors.iter_mut().zip(V::offsets(HADAMARD_SIZE)) {
            *vector = V::load(&values[offset..]) * V::load(&SIGNS[offset..]);
            for (stage, signs) in STAGE_SIGNS[..V::LANES.ilog2() as usize].iter().enumerate() {
                *vector = vector.mul_add(V::load(signs), vector.shuffle_xor(1 << stage));
            }
        }
        apply_hadamard(vectors);
        for (vector, offset) in vectors.iter().zip(V::offsets(HADAMARD_SIZE)) {
            vector.store(&mut output[interleave::<V>(block, blocks.len(), offset)..][..V::LANES]);
        }
    }
    for offset in V::offsets(tail.len()) {
        V::load(&tail[offset..]).store(&mut output[blocks.len() * HADAMARD_SIZE + offset..]);
    }
}

/// Packs a row, and stores its scale in the last word.
pub fn pack_row<D: Dot>(values: &[f32], scratch: &mut [f32], words: &mut [f32]) {
    vectorized!(D, {
        let (lanes, zero) = (D::Vector::LANES, D::Vector::splat(0.0));
        let transformed = &mut scratch[..values.len().next_multiple_of(lanes)];
        transform_row::<D::Vector>(values, transformed);
        let (mut max_magnitude, mut max_squared_norm, mut nan_carrier) = (zero, zero, zero);
        for block in transformed.chunks(BLOCK_VALUES) {
            let (mut magnitude, mut squares) = (zero, zero);
            for values in block.chunks_exact(lanes) {
                let vector = D::Vector::load(values);
                magnitude = magnitude.max(vector.abs());
                squares = vector.mul_add(vector, squares);
            }
            // A maximum may drop a NaN.
            nan_carrier = squares.mul_add(zero, nan_carrier);
            max_magnitude = max_magnitude.max(magnitude);
            // Lanes that are two apart belong to different groups.
            for stage in 0..lanes.ilog2() {
                if stage != 1 {
                    squares = squares + squares.shuffle_xor(1 << stage);
                }
            }
            max_squared_norm = max_squared_norm.max(squares);
        }
        let scale = compute_scale::<D>(max_magnitude, max_squared_norm).reduce_max();
        let inverse = D::Vector::splat(1.0) / scale;
        let rounding_bias = D::Vector::splat(ROUNDING_BIAS + D::ZERO_POINT);
        let transformed = transformed.chunks_exact(lanes);
        for (bytes, transformed) in bytemuck::cast_slice_mut(words).iter_mut().zip(transformed) {
            *bytes = (D::Vector::load(transformed).mul_add(inverse, rounding_bias)).lowest_bytes();
        }
        words[words.len() - 1] = (scale + nan_carrier.reduce_sum()).first();
    })
}

/// Packs `lines`, of which `k` are not padding, with each column's scale and its correction for the
/// lhs's zero point.
pub fn pack_panel<D: Dot>(k: usize, lines: &mut [f32], panel: &mut [f32]) {
    vectorized!(D, {
        let nr = 2 * D::Vector::LANES;
        transform_lines::<D::Vector>(&mut lines[..k * nr]);
        let (header, words) = panel.split_at_mut(HEADER_LINES * nr);
        let (words, initial_values) = words.split_at_mut(lines.len() / 4);
        let (zero, rounding_bias) = (D::Vector::splat(0.0), D::Vector::splat(ROUNDING_BIAS));
        let correction_factor = D::Vector::splat(-D::ZERO_POINT);
        for offset in D::Vector::offsets(nr) {
            let scale = compute_column_scales::<D>(lines, offset);
            let (inverse, mut total) = (D::Vector::splat(1.0) / scale, zero);
            let blocks = words
                .chunks_mut(BLOCK_WORDS * nr)
                .zip(lines.chunks(BLOCK_VALUES * nr));
            for (block, (words, lines)) in blocks.enumerate() {
                let mut group_sums = [zero; 2];
                for (line, four) in words.chunks_exact_mut(nr).zip(lines.chunks_exact(4 * nr)) {
                    let mut word = zero;
                    for byte in 0..4 {
                        let weight = D::Vector::load(&four[byte * nr + offset..]);
                        let level = weight.mul_add(inverse, rounding_bias);
                        group_sums[byte / 2] = group_sums[byte / 2] + (level - rounding_bias);
                        let bits = level.and(D::Vector::splat_bits(0xff));
                        word = word.or(bits.shift_left(8 * byte as i32));
                    }
                    word.store(&mut line[offset..]);
                }
                total = total + group_sums[0] + group_sums[1];
                if D::HAS_16_BIT_ACCUMULATORS {
                    pack_int16::quantize_pair(group_sums, correction_factor)
                        .store(&mut initial_values[block * nr + offset..]);
                }
            }
            scale.store(&mut header[nr + offset..]);
            // A NaN among the weights reaches the output through this, even if its factor is zero.
            let factor = if D::HAS_16_BIT_ACCUMULATORS {
                zero
            } else {
                correction_factor
            };
            (total * factor).store(&mut header[2 * nr + offset..]);
        }
    })
}

/// [`transform_row`] on each column of `lines`, in place.
#[inline(always)]
fn transform_lines<V: Vector>(lines: &mut [f32]) {
    let (nr, source) = (2 * V::LANES, lines.to_vec());
    let blocks = source.chunks_exact(HADAMARD_SIZE * nr);
    for (block, values) in blocks.clone().enumerate() {
        for offset in V::offsets(nr) {
            let mut vectors = [V::splat(0.0); HADAMARD_SIZE];
            for (line, vector) in vectors.iter_mut().enumerate() {
                *vector = V::load(&values[line * nr + offset..]) * V::splat(SIGNS[line]);
            }
            apply_hadamard(&mut vectors);
            for (line, vector) in vectors.iter().enumerate() {
                vector
                    .store(&mut lines[interleave::<V>(block, blocks.len(), line) * nr + offset..]);
            }
        }
    }
}

/// The smallest safe scales for the vector of columns that starts at `offset`.
#[inline(always)]
fn compute_column_scales<D: Dot>(lines: &[f32], offset: usize) -> D::Vector {
    let (nr, zero) = (2 * D::Vector::LANES, D::Vector::splat(0.0));
    let (mut max_magnitude, mut max_pair_sum, mut max_squared_norm) = (zero, zero, zero);
    for block in lines.chunks(BLOCK_VALUES * nr) {
        let mut squares = [zero; 2];
        for four in block.chunks_exact(4 * nr) {
            for (group, squares) in squares.iter_mut().enumerate() {
                let first = D::Vector::load(&four[2 * group * nr + offset..]);
                let second = D::Vector::load(&four[(2 * group + 1) * nr + offset..]);
                max_magnitude = max_magnitude.max(first.abs().max(second.abs()));
                max_pair_sum = max_pair_sum.max((first + second).abs());
                *squares = first.mul_add(first, second.mul_add(second, *squares));
            }
        }
        max_squared_norm = max_squared_norm.max(squares[0].max(squares[1]));
    }
    let scale = compute_scale::<D>(max_magnitude, max_squared_norm);
    match D::HAS_16_BIT_ACCUMULATORS {
        true => scale.max(max_pair_sum * D::Vector::splat(MAX_PAIR_SUM.recip())),
        false => scale,
    }
}
