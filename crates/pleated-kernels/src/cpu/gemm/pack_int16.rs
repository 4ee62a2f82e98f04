//! Symmetric int16 quantization, with a scale for each lhs row and each rhs column.
//!
//! Each row and column is scaled to the same Euclidean norm. By the Cauchy–Schwarz inequality no
//! dot product can then overflow 32 bits, and a typical value keeps more bits than bfloat16 would.

use super::{dot::Dot, layout::HEADER_LINES};
use crate::cpu::simd::{
    math::ROUNDING_BIAS,
    vector::{Vector, vectorized},
};

/// Far enough below `i16::MAX` to absorb the rounding error of the norm.
const TARGET_NORM: f32 = 32_700.0;
/// Far above the values whose squares underflow, and so are missing from the norm.
pub const MIN_NORM: f32 = 1e-15;

/// The scale of each lane, from its sum of squares. A NaN or an infinity propagates.
#[inline(always)]
fn compute_scales<V: Vector>(squares: V) -> V {
    squares.sqrt().max(V::splat(MIN_NORM)) * V::splat(TARGET_NORM.recip())
}

/// The nearest levels of `values × factor`, modulo 2¹⁶, in the upper 16 bits of each lane.
#[inline(always)]
fn quantize<V: Vector>(values: V, factor: V) -> V {
    values
        .mul_add(factor, V::splat(ROUNDING_BIAS))
        .shift_left(16)
}

/// Words of the nearest levels of two vectors, each multiplied by `factor`.
#[inline(always)]
pub fn quantize_pair<V: Vector>([even, odd]: [V; 2], factor: V) -> V {
    let even = even.mul_add(factor, V::splat(ROUNDING_BIAS));
    even.and(V::splat_bits(0xffff)).or(quantize(odd, factor))
}

/// Packs a row, and stores its scale in the last word.
pub fn pack_row<D: Dot>(values: &[f32], words: &mut [f32]) {
    vectorized!(D, {
        let lanes = D::Vector::LANES;
        // Several accumulators hide the latency of the additions.
        let mut squares = [D::Vector::splat(0.0); 4];
        for chunk in values.chunks(squares.len() * lanes) {
            for (index, sum) in squares.iter_mut().enumerate() {
                let vector = D::Vector::load(&chunk[chunk.len().min(index * lanes)..]);
                *sum = vector.mul_add(vector, *sum);
            }
        }
        let scale =
            compute_scales((squares[0] + squares[1] + (squares[2] + squares[3])).reduce_sum());
        let inverse = D::Vector::splat(1.0) / scale;
        let halves = bytemuck::cast_slice_mut(words);
        for (halves, offset) in halves.iter_mut().zip(D::Vector::offsets(values.len())) {
            *halves = quantize(D::Vector::load(&values[offset..]), inverse).upper_halves();
        }
        words[words.len() - 1] = scale.first();
    })
}

/// Packs an even number of lines, and stores each column's scale in the panel's header.
pub fn pack_panel<D: Dot>(lines: &[f32], panel: &mut [f32]) {
    vectorized!(D, {
        let nr = 2 * D::Vector::LANES;
        let (header, words) = panel.split_at_mut(HEADER_LINES * nr);
        for offset in D::Vector::offsets(nr) {
            let mut squares = [D::Vector::splat(0.0); 2];
            for pair in lines.chunks_exact(2 * nr) {
                for (line, sum) in squares.iter_mut().enumerate() {
                    let vector = D::Vector::load(&pair[line * nr + offset..]);
                    *sum = vector.mul_add(vector, *sum);
                }
            }
            let scale = compute_scales(squares[0] + squares[1]);
            let inverse = D::Vector::splat(1.0) / scale;
            for (line, pair) in words.chunks_exact_mut(nr).zip(lines.chunks_exact(2 * nr)) {
                let pair = [
                    D::Vector::load(&pair[offset..]),
                    D::Vector::load(&pair[nr + offset..]),
                ];
                quantize_pair(pair, inverse).store(&mut line[offset..]);
            }
            scale.store(&mut header[nr + offset..]);
        }
    })
}
