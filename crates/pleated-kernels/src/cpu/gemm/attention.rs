//! One head of self-attention: two GEMMs fused with an online softmax, as in FlashAttention.
//!
//! The lanes of a vector are queries. So the softmax needs no reduction across lanes, its results
//! are already the second GEMM's rhs, and a head of any size fills the vectors.

use std::f32::consts::LOG2_E;

use ndarray::ArrayRef2;

use super::{
    dot::Dot,
    layout::MAX_NR,
    pack::{gather, round_pair_to_bf16, transpose},
    pack_int16::{MIN_NORM, quantize_pair},
};
use crate::{
    cpu::{
        memory::{AlignedBuffer, CACHE_LINE_FLOATS},
        simd::{
            math::UnaryFunction::Exp2,
            vector::{MAX_LANES, Vector, vectorized},
        },
        view::{self, ROWS, View},
    },
    ops::precision::Precision,
};

/// The keys in a tile of the first GEMM, and the features in a tile of the second.
const TILE_ROWS: usize = 6;
/// The keys whose scores are held at once.
const KEY_BLOCK: usize = 10 * TILE_ROWS;
/// In int16, the level of the largest softmax numerator.
const MAX_WEIGHT_LEVEL: f32 = 32_760.0;
/// In int16, the largest level of a value at which a block's sum fits 32 bits.
const MAX_VALUE_LEVEL: f32 = (u16::MAX as usize / KEY_BLOCK) as f32;

/// One value for each query of a panel.
type Line<V> = [V; 2];

/// Takes a head's queries, keys and values, each `[length, head_size]`; the cosines and the sines of
/// RoPE, each `[head_size / 2, length]` or longer; the scratch memory; and the output.
pub type AttendHead = fn([View; 3], [View; 2], &mut HeadScratch, &mut ArrayRef2<f32>);

/// The buffers that a thread reuses for each head.
pub struct HeadScratch {
    /// Transposed: a row for each feature.
    queries: AlignedBuffer,
    keys: AlignedBuffer,
    values: AlignedBuffer,
    /// A block's softmax numerators.
    weights: AlignedBuffer,
    /// A line for each feature.
    context: AlignedBuffer,
}

/// The stride of the transposed queries and keys, with room for complete tiles. An odd number of
/// cache lines spreads the rows over the cache's sets.
fn get_position_stride(length: usize) -> usize {
    (length + TILE_ROWS).next_multiple_of(MAX_NR) | CACHE_LINE_FLOATS
}

/// The stride of the values, with room for complete tiles.
fn get_feature_stride(head_size: usize) -> usize {
    head_size
        .next_multiple_of(TILE_ROWS)
        .next_multiple_of(MAX_LANES)
}

impl HeadScratch {
    pub fn new(max_length: usize, head_size: usize) -> Self {
        let [position_stride, feature_stride] = [
            get_position_stride(max_length),
            get_feature_stride(head_size),
        ];
        Self {
            queries: AlignedBuffer::new(head_size * position_stride),
            keys: AlignedBuffer::new(head_size * position_stride),
            values: AlignedBuffer::new((max_length + 1) * feature_stride),
            weights: AlignedBuffer::new(KEY_BLOCK * MAX_NR),
            context: AlignedBuffer::new(feature_stride * MAX_NR),
        }
    }
}

/// See [`AttendHead`].
pub fn attend_head<D: Dot>(
    [queries, keys, values]: [View; 3],
    rope: [View; 2],
    scratch: &mut HeadScratch,
    output: &mut ArrayRef2<f32>,
) {
    let (length, head_size) = queries.dim();
    let (stride, feature_stride) = (get_position_stride(length), get_feature_stride(head_size));
    // A sum of `head_size` products of such levels fits 32 bits.
    let max_level = (i32::MAX as f32 / head_size as f32).sqrt().min(32_768.0) - 2.0;
    let mut score_scale = LOG2_E / (head_size as f32).sqrt();
    for (source, rows) in [(queries, &mut scratch.queries), (keys, &mut scratch.keys)] {
        let rows = &mut rows[..head_size * stride];
        gather::<D::Vector>(source.t(), rows, stride);
        apply_rope::<D::Vector>(rows, length, rope);
        score_scale *= pack_in_place::<D>(rows, stride, max_level);
    }
    let rows = &mut scratch.values[..length.next_multiple_of(2) * feature_stride];
    copy_padded_rows::<D::Vector>(values, rows, feature_stride);
    let mut value_scale = pack_in_place::<D>(rows, feature_stride, MAX_VALUE_LEVEL);
    if D::PRECISION == Precision::Int16 {
        value_scale /= MAX_WEIGHT_LEVEL;
    }

    attend_panels::<D>(
        scratch,
        [queries, keys, values],
        [score_scale, value_scale],
        output,
    );
}

/// Rotates the first `length` columns of transposed queries or keys, and zeroes the others.
fn apply_rope<V: Vector>(rows: &mut [f32], length: usize, [cosines, sines]: [View; 2]) {
    let stride = get_position_stride(length);
    let (lower_rows, upper_rows) = rows.split_at_mut(rows.len() / 2);
    let pairs = lower_rows
        .chunks_exact_mut(stride)
        .zip(upper_rows.chunks_exact_mut(stride));
    vectorized!(V, {
        for (pair, (lower, upper)) in pairs.enumerate() {
            let (cosines, sines) = (view::row(&cosines, pair), view::row(&sines, pair));
            for offset in V::offsets(length) {
                let (cosine, sine) = (V::load(&cosines[offset..]), V::load(&sines[offset..]));
                let (low, high) = (V::load(&lower[offset..]), V::load(&upper[offset..]));
                (low * cosine - high * sine).store(&mut lower[offset..]);
                low.mul_add(sine, high * cosine).store(&mut upper[offset..]);
            }
            lower[length..].fill(0.0);
            upper[length..].fill(0.0);
        }
    })
}

/// Fills `rows` with a matrix, and zeros past its edges.
fn copy_padded_rows<V: Vector>(source: View, rows: &mut [f32], stride: usize) {
    vectorized!(V, {
        for (index, row) in rows.chunks_exact_mut(stride).enumerate() {
            let values = match index < source.nrows() {
                true => view::row(&source, index),
                false => &[],
            };
            for (target, offset) in row.chunks_exact_mut(V::LANES).zip(V::offsets(stride)) {
                match values.get(offset..) {
                    Some(values @ [_, ..]) => V::load(values).store(target),
                    _ => V::splat(0.0).store(target),
                }
            }
        }
    })
}

/// Words of two vectors, for a 16-bit precision. Only int16 multiplies them by `factor`.
#[inline(always)]
fn pack_pair<D: Dot>(pair: [D::Vector; 2], factor: D::Vector) -> D::Vector {
    match D::PRECISION {
        Precision::Int16 => quantize_pair(pair, factor),
        _ => round_pair_to_bf16(pair),
    }
}

/// In a 16-bit precision, packs each two rows into a row of words. Returns the value of one level,
/// which is NaN if a value is not finite, and 1 for floats.
fn pack_in_place<D: Dot>(rows: &mut [f32], stride: usize, max_level: f32) -> f32 {
    vectorized!(D, {
        let (lanes, zero) = (D::Vector::LANES, D::Vector::splat(0.0));
        let mut scale = D::Vector::splat(1.0);
        if D::PRECISION == Precision::Int16 {
            let (mut maxima, mut nan_carrier) = (D::Vector::splat(MIN_NORM), zero);
            for pair in rows.chunks_exact(2 * lanes) {
                let (first, second) = (D::Vector::load(pair), D::Vector::load(&pair[lanes..]));
                maxima = maxima.max(first.abs().max(second.abs()));
                nan_carrier = nan_carrier + (first + second) * zero;
            }
            scale = maxima.reduce_max() / D::Vector::splat(max_level) + nan_carrier.reduce_sum();
        }
        let inverse = D::Vector::splat(1.0) / scale;
        let pair_count = usize::from(D::VALUES_IN_WORD == 2) * rows.len() / stride / 2;
        for index in 0..pair_count {
            for offset in D::Vector::offsets(stride) {
                let even = D::Vector::load(&rows[2 * index * stride + offset..]);
                let odd = D::Vector::load(&rows[(2 * index + 1) * stride + offset..]);
                pack_pair::<D>([even, odd], inverse).store(&mut rows[index * stride + offset..]);
            }
        }
        scale.first()
    })
}

/// A tile of a GEMM along `word_count` words. Each operand is its words and its stride along K.
#[inline(always)]
#[allow(unsafe_code)]
fn multiply_tile<D: Dot>(
    (lhs, lhs_stride): (&[f32], usize),
    (rhs, rhs_stride): (&[f32], usize),
    word_count: usize,
) -> [Line<D::Vector>; TILE_ROWS] {
    let (lanes, last) = (D::Vector::LANES, word_count.saturating_sub(1));
    assert!(
        last * lhs_stride + TILE_ROWS <= lhs.len() && last * rhs_stride + 2 * lanes <= rhs.len()
    );
    let mut tile = [[D::Vector::splat(0.0); 2]; TILE_ROWS];
    for word in 0..word_count {
        // SAFETY: by the assertion above.
        let (lhs, rhs) = unsafe {
            (
                lhs.get_unchecked(word * lhs_stride..)
                    .get_unchecked(..TILE_ROWS),
                rhs.get_unchecked(word * rhs_stride..)
                    .get_unchecked(..2 * lanes),
            )
        };
        let rhs = [D::Vector::load(rhs), D::Vector::load(&rhs[lanes..])];
        for (line, &lhs) in tile.iter_mut().zip(lhs) {
            for (accumulator, rhs) in line.iter_mut().zip(rhs) {
                *accumulator = D::accumulate(*accumulator, D::Vector::splat(lhs), rhs);
            }
        }
    }
    for accumulator in tile.as_flattened_mut() {
        *accumulator = D::accumulator_to_f32(*accumulator);
    }
    tile
}

/// The state of the online softmax of a panel of queries.
struct Softmax<V> {
    maxima: Line<V>,
    sums: Line<V>,
    /// Converts a score to a power of two.
    score_scale: V,
}

impl<V: Vector> Softmax<V> {
    /// Writes the numerators of the first `key_count` scores to `weights`, as lines of words.
    /// Returns the factor by which all earlier numerators have changed.
    #[inline(always)]
    fn add_block<D: Dot<Vector = V>>(
        &mut self,
        scores: &mut [Line<V>; KEY_BLOCK],
        key_count: usize,
        weights: &mut [f32],
    ) -> Line<V> {
        let (previous, scale) = (self.maxima, self.score_scale);
        if let Some(padding) = scores.get_mut(key_count) {
            *padding = [V::splat(f32::NEG_INFINITY); 2];
        }
        let pairs = scores[..key_count.next_multiple_of(2)].as_chunks::<2>().0;
        for [even, odd] in pairs {
            for half in 0..2 {
                self.maxima[half] = self.maxima[half].max(even[half].max(odd[half]));
            }
        }
        let [left, right] = self.maxima;
        let factors = Exp2.evaluate([(previous[0] - left) * scale, (previous[1] - right) * scale]);
        self.sums = [self.sums[0] * factors[0], self.sums[1] * factors[1]];
        let lines = weights.chunks_exact_mut(4 * V::LANES / D::VALUES_IN_WORD);
        for ([even, odd], words) in pairs.iter().zip(lines) {
            let numerators = Exp2.evaluate([
                (even[0] - left) * scale,
                (even[1] - right) * scale,
                (odd[0] - left) * scale,
                (odd[1] - right) * scale,
            ]);
            for half in 0..2 {
                let pair = [numerators[half], numerators[2 + half]];
                self.sums[half] = self.sums[half] + (pair[0] + pair[1]);
                if D::VALUES_IN_WORD == 2 {
                    pack_pair::<D>(pair, V::splat(MAX_WEIGHT_LEVEL))
                        .store(&mut words[half * V::LANES..]);
                } else {
                    pair[0].store(&mut words[half * V::LANES..]);
                    pair[1].store(&mut words[(2 + half) * V::LANES..]);
                }
            }
        }
        factors
    }
}

/// Prefetches the columns after these rows of `head`: those of the next head. Each row is in
/// another page, so the processor would not.
#[inline(always)]
fn prefetch_next_head<V: Vector>(head: &[View; 3], rows: impl Iterator<Item = usize>) {
    for row in rows {
        for part in head {
            let start = part
                .as_ptr()
                .wrapping_offset(row as isize * part.stride_of(ROWS));
            for line in 0..part.ncols().div_ceil(CACHE_LINE_FLOATS) {
                V::prefetch(start.wrapping_add(2 * part.ncols() - 1 - line * CACHE_LINE_FLOATS));
            }
        }
    }
}

/// Attention on the packed operands in `scratch`, for one panel of queries at a time.
fn attend_panels<D: Dot>(
    scratch: &mut HeadScratch,
    head: [View; 3],
    [score_scale, value_scale]: [f32; 2],
    output: &mut ArrayRef2<f32>,
) {
    let (length, head_size) = output.dim();
    let (stride, feature_stride) = (get_position_stride(length), get_feature_stride(head_size));
    let (lanes, nr) = (D::Vector::LANES, 2 * D::Vector::LANES);
    let context = &mut scratch.context[..head_size.next_multiple_of(TILE_ROWS) * nr];
    let (queries, keys, values) = (&scratch.queries[..], &scratch.keys[..], &scratch.values[..]);
    let weights = &mut scratch.weights[..];
    vectorized!(D, {
        let zero = D::Vector::splat(0.0);
        let mut scores = [[zero; 2]; KEY_BLOCK];
        for first_query in (0..length).step_by(nr) {
            let panel = first_query..length.min(first_query + nr);
            let mut prefetch_rows = panel.clone();
            let mut softmax = Softmax {
                maxima: [D::Vector::splat(f32::MIN); 2],
                sums: [zero; 2],
                score_scale: D::Vector::splat(score_scale),
            };
            context.fill(0.0);
            for first_key in (0..length).step_by(KEY_BLOCK) {
                let key_count = KEY_BLOCK.min(length - first_key);
                let tiles = scores.as_chunks_mut().0.iter_mut();
                for (tile, key) in tiles.zip((first_key..first_key + key_count).step_by(TILE_ROWS))
                {
                    prefetch_next_head::<D::Vector>(&head, prefetch_rows.by_ref().take(1));
                    *tile = multiply_tile::<D>(
                        (&keys[key..], stride),
                        (&queries[first_query..], stride),
                        head_size / D::VALUES_IN_WORD,
                    );
                }
                let factors = softmax.add_block::<D>(&mut scores, key_count, weights);
                let values = &values[first_key / D::VALUES_IN_WORD * feature_stride..];
                for (index, context) in context.chunks_exact_mut(TILE_ROWS * nr).enumerate() {
                    let tile = multiply_tile::<D>(
                        (&values[index * TILE_ROWS..], feature_stride),
                        (weights, nr),
                        key_count.div_ceil(D::VALUES_IN_WORD),
                    );
                    for (line, context) in tile.iter().zip(context.chunks_exact_mut(nr)) {
                        for half in 0..2 {
                            let context = &mut context[half * lanes..];
                            D::Vector::load(context)
                                .mul_add(factors[half], line[half])
                                .store(context);
                        }
                    }
                }
            }
            prefetch_next_head::<D::Vector>(&head, prefetch_rows);
            for half in 0..2 {
                let factor = D::Vector::splat(value_scale) / softmax.sums[half];
                let rows = panel.clone().skip(half * lanes).take(lanes);
                store_transposed(&context[half * lanes..], factor, rows, output);
            }
        }
    })
}

/// Multiplies the first vector of each line of `context` by `factor`, and stores the lanes in
/// these rows of `output`.
#[inline(always)]
fn store_transposed<V: Vector>(
    context: &[f32],
    factor: V,
    rows: impl Iterator<Item = usize> + Clone,
    output: &mut ArrayRef2<f32>,
) {
    for first_feature in V::offsets(output.ncols()) {
        let square = &mut [V::splat(0.0); MAX_LANES][..V::LANES];
        for (index, vector) in square.iter_mut().enumerate() {
            let line = context.get((first_feature + index) * 2 * V::LANES..);
            *vector = V::load(line.unwrap_or_default()) * factor;
        }
        transpose(square);
        for (row, vector) in rows.clone().zip(square) {
            vector.store(&mut view::row_mut(output, row)[first_feature..]);
        }
    }
}
