//! Reductions over rows, each in a fixed order. Long ones take two passes, to keep the device full.
//!
//! An embedding gradient is a segmented sum over rows that the host has sorted by token.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::{
    buffer::{Buffer, StridedView, array, with_float_type},
    elementwise::{ElementwiseLaunch, ElementwiseOp},
};

/// The most rows in a segment of the first pass of an embedding's gradient.
const SEGMENT_ROWS: usize = 64;

/// Each row plus every `block_rows`-th row after it.
#[derive(CubeLaunch, CubeType)]
pub struct BlockSum<E: Float> {
    source: StridedView<E>,
    block_rows: usize,
    rows: usize,
}

#[cube]
impl<E: Float> ElementwiseOp for BlockSum<E> {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let mut sum = 0.0f32;
        for index in 0..(op.rows - row - 1) / op.block_rows + 1 {
            sum += op.source.get(row + index * op.block_rows, column);
        }
        sum
    }
}

/// The top left `shape` of the sum of `source`'s blocks of `block_rows` rows.
pub fn sum_blocks<E: Float, R: CubeRuntime>(
    source: &Buffer<R>,
    block_rows: usize,
    shape: [usize; 2],
) -> ElementwiseLaunch<BlockSum<E>, R> {
    let op = BlockSumLaunch::new(source.view(), block_rows, source.shape[0]);
    ElementwiseLaunch::with_loop(&source.gpu, shape, op)
}

pub fn sum_columns<R: CubeRuntime>(source: &Buffer<R>) -> Buffer<R> {
    let [rows, columns] = source.shape;
    let block_rows = rows.isqrt();
    let partial = with_float_type!(source.dtype, E => sum_blocks::<E, R>(source, block_rows, [block_rows, columns]).materialize());
    sum_blocks::<f32, R>(&partial, 1, [1, columns]).materialize()
}

/// Row `i` is the sum of the rows that `table[table[i]..table[i + 1]]` index.
#[derive(CubeLaunch, CubeType)]
struct SegmentSum {
    source: StridedView<f32>,
    table: Array<u32>,
}

#[cube]
impl ElementwiseOp for SegmentSum {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let mut sum = 0.0f32;
        for member in op.table[row]..op.table[row + 1] {
            let member = op.table[member as usize] as usize;
            sum += op.source.get(member, column);
        }
        sum
    }
}

/// Sums the rows that `members` indexes, in segments that end at `ends`.
fn sum_segments<R: CubeRuntime>(
    source: &Buffer<R>,
    members: impl IntoIterator<Item = usize>,
    ends: &[usize],
) -> Buffer<R> {
    let bounds = [0].iter().chain(ends).map(|end| ends.len() + 1 + end);
    let table: Vec<_> = bounds.chain(members).map(|entry| entry as u32).collect();
    let op = SegmentSumLaunch::new(source.view(), array(&source.gpu.upload(&table), DType::U32));
    ElementwiseLaunch::<SegmentSum, R>::with_loop(&source.gpu, [ends.len(), source.shape[1]], op)
        .materialize()
}

pub fn embed_backward<R: CubeRuntime>(
    gradient: &Buffer<R>,
    tokens: &[u32],
    rows: usize,
) -> Buffer<R> {
    let mut offsets = vec![0; rows];
    for &token in tokens {
        offsets[token as usize] += 1;
    }
    let (mut segment_ends, mut token_ends, mut start) = (vec![], vec![], 0);
    for offset in &mut offsets {
        let end = start + std::mem::replace(offset, start);
        segment_ends.extend(
            (start..end)
                .step_by(SEGMENT_ROWS)
                .map(|first| end.min(first + SEGMENT_ROWS)),
        );
        token_ends.push(segment_ends.len());
        start = end;
    }
    let mut by_token = vec![0; tokens.len()];
    for (row, &token) in tokens.iter().enumerate() {
        by_token[offsets[token as usize]] = row;
        offsets[token as usize] += 1;
    }
    let partial = sum_segments(gradient, by_token, &segment_ends);
    sum_segments(&partial, 0..segment_ends.len(), &token_ends)
}
