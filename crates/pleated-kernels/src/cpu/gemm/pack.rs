//! Packs lhs rows and rhs panels: conversion from `f32` to words, padding and transposition.

use super::{dot::Dot, layout::HEADER_LINES, pack_int8, pack_int16};
use crate::{
    cpu::{
        simd::vector::{MAX_LANES, Vector, vectorized},
        view::{self, COLUMNS, ROWS, View},
    },
    ops::precision::Precision,
};

/// The nearest bfloat16, by Veltkamp's splitting. Unlike integer rounding, it preserves any NaN.
#[inline(always)]
fn round_to_bf16<V: Vector>(value: V) -> V {
    let scaled = value * V::splat(65_537.0);
    scaled - (scaled - value)
}

/// Words of the nearest bfloat16 values of two vectors.
#[inline(always)]
pub fn round_pair_to_bf16<V: Vector>([even, odd]: [V; 2]) -> V {
    let odd = round_to_bf16(odd).and(V::splat_bits(0xffff_0000));
    round_to_bf16(even).shift_right(16).or(odd)
}

/// Packs a row of the lhs. `scratch` and `words` are padded to a multiple of the vector length.
pub fn pack_row<D: Dot>(values: &[f32], scratch: &mut [f32], words: &mut [f32]) {
    match D::PRECISION {
        Precision::Int16 => pack_int16::pack_row::<D>(values, words),
        Precision::Int8 => pack_int8::pack_row::<D>(values, scratch, words),
        Precision::Bf16 => vectorized!(D, {
            let halves = bytemuck::cast_slice_mut(words);
            for (halves, offset) in halves.iter_mut().zip(D::Vector::offsets(values.len())) {
                *halves = round_to_bf16(D::Vector::load(&values[offset..])).upper_halves();
            }
        }),
        Precision::F32 | Precision::Auto => words[..values.len()].copy_from_slice(values),
    }
}

/// Packs the columns of one rhs panel, and leaves its biases unchanged.
pub fn pack_panel<D: Dot>(source: View, scratch: &mut [f32], panel: &mut [f32]) {
    let nr = 2 * D::Vector::LANES;
    match D::PRECISION {
        Precision::Int16 => {
            copy_padded_lines::<D::Vector>(source, scratch);
            pack_int16::pack_panel::<D>(scratch, panel);
        }
        Precision::Int8 => {
            copy_padded_lines::<D::Vector>(source, scratch);
            pack_int8::pack_panel::<D>(source.nrows(), scratch, panel);
        }
        Precision::Bf16 => vectorized!(D, {
            copy_padded_lines::<D::Vector>(source, scratch);
            let lines = panel[HEADER_LINES * nr..].chunks_exact_mut(nr);
            for (line, pair) in lines.zip(scratch.chunks_exact(2 * nr)) {
                for offset in D::Vector::offsets(nr) {
                    let pair = [
                        D::Vector::load(&pair[offset..]),
                        D::Vector::load(&pair[nr + offset..]),
                    ];
                    round_pair_to_bf16(pair).store(&mut line[offset..]);
                }
            }
        }),
        Precision::F32 | Precision::Auto => {
            copy_padded_lines::<D::Vector>(source, &mut panel[HEADER_LINES * nr..]);
        }
    }
}

/// Copies a matrix to lines of two vectors, padded with zeros.
fn copy_padded_lines<V: Vector>(source: View, lines: &mut [f32]) {
    let nr = 2 * V::LANES;
    let (lines, below) = lines.split_at_mut(source.nrows() * nr);
    below.fill(0.0);
    if source.stride_of(COLUMNS) != 1 {
        if source.ncols() < nr {
            lines.fill(0.0);
        }
        return gather::<V>(source, lines, nr);
    }
    vectorized!(V, {
        for (index, line) in lines.chunks_exact_mut(nr).enumerate() {
            let row = view::row(&source, index);
            V::load(row).store(line);
            V::load(&row[row.len().min(V::LANES)..]).store(&mut line[V::LANES..]);
        }
    })
}

/// For each stage of a transposition, all bits set in the lanes that take from the other vector.
const STAGE_MASKS: [[f32; MAX_LANES]; 4] = {
    let mut masks = [[0.0; MAX_LANES]; 4];
    let mut index = 0;
    while index < 4 * MAX_LANES {
        let (stage, lane) = (index / MAX_LANES, index % MAX_LANES);
        masks[stage][lane] = f32::from_bits(u32::MAX * ((lane >> stage) & 1) as u32);
        index += 1;
    }
    masks
};

/// Transposes a square of as many vectors as there are lanes.
#[inline(always)]
pub fn transpose<V: Vector>(square: &mut [V]) {
    for (stage, mask) in STAGE_MASKS[..V::LANES.ilog2() as usize].iter().enumerate() {
        let (distance, upper) = (1 << stage, V::load(mask));
        let lower = upper.shuffle_xor(distance);
        for pair in 0..V::LANES / 2 {
            let offset = (pair >> stage << (stage + 1)) + pair % distance;
            let (first, second) = (square[offset], square[offset + distance]);
            square[offset] = first.and(lower).or(second.shuffle_xor(distance).and(upper));
            square[offset + distance] =
                first.shuffle_xor(distance).and(lower).or(second.and(upper));
        }
    }
}

/// Copies a matrix with any strides to rows that start `stride` apart, and zeroes the rest of each
/// row's last vector. Fastest if the matrix is transposed.
pub fn gather<V: Vector>(source: View, target: &mut [f32], stride: usize) {
    let transposed = source.t();
    let copy = (source.stride_of(ROWS) != 1).then(|| transposed.as_standard_layout());
    let transposed = copy.as_ref().map_or(transposed, |copy| copy.view());
    vectorized!(V, {
        for left in V::offsets(source.ncols()) {
            let mut columns = [&[][..]; MAX_LANES];
            for (column, index) in columns[..V::LANES].iter_mut().zip(left..source.ncols()) {
                *column = view::row(&transposed, index);
            }
            for top in V::offsets(source.nrows()) {
                let square = &mut [V::splat(0.0); MAX_LANES][..V::LANES];
                for (vector, column) in square.iter_mut().zip(&columns) {
                    *vector = V::load(column.get(top..).unwrap_or_default());
                }
                transpose(square);
                for (row, vector) in square.iter().enumerate() {
                    if top + row < source.nrows() {
                        vector.store(&mut target[(top + row) * stride + left..]);
                    }
                }
            }
        }
    })
}
