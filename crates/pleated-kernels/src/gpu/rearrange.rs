//! The elementwise operations that move or mask elements: im2col, embedding, concatenation,
//! dropout.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::{
    buffer::{Buffer, StridedView, array},
    elementwise::{ElementwiseLaunch, ElementwiseOp},
    tables::Table,
};
use crate::ops::{
    dropout::{DropoutMask, HASH_MULTIPLIERS},
    packing::Packing,
};

/// The im2col matrix of `source`. `bounds` holds the row range of each row's protein.
#[derive(CubeLaunch, CubeType)]
pub struct Im2col {
    source: StridedView<f32>,
    bounds: Array<u32>,
    features: usize,
    width: usize,
}

#[cube]
impl Im2col {
    /// The element in row `shifted_row - shift`, or zero if that is outside the protein of `row`.
    fn get(&self, row: usize, shifted_row: usize, shift: usize, column: usize) -> f32 {
        let start = self.bounds[2 * row] as usize;
        let end = self.bounds[2 * row + 1] as usize;
        let in_bounds = shifted_row >= start + shift && shifted_row < end + shift;
        let value = self
            .source
            .get(select(in_bounds, shifted_row - shift, row), column);
        select(in_bounds, value, 0.0)
    }
}

fn create_im2col_op<R: CubeRuntime>(
    source: &Buffer<R>,
    packing: &Packing,
    features: usize,
    width: usize,
) -> Im2colLaunch<R> {
    let bounds = Table::RowBounds.load(packing, &source.gpu);
    Im2colLaunch::new(source.view(), bounds, features, width)
}

#[cube]
impl ElementwiseOp for Im2col {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let (tap, feature) = (column / op.features, column % op.features);
        op.get(row, row + tap, (op.width - 1) / 2, feature)
    }
}

pub fn im2col<R: CubeRuntime>(
    input: &Buffer<R>,
    packing: &Packing,
    width: usize,
) -> ElementwiseLaunch<Im2col, R> {
    let [rows, features] = input.shape;
    let op = create_im2col_op(input, packing, features, width);
    ElementwiseLaunch::new(&input.gpu, [rows, width * features], op)
}

#[derive(CubeLaunch, CubeType)]
struct Col2im {
    im2col: Im2col,
}

#[cube]
impl ElementwiseOp for Col2im {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let im2col = &op.im2col;
        let shifted_row = row + (im2col.width - 1) / 2;
        let mut sum = 0.0f32;
        for tap in 0..im2col.width {
            sum += im2col.get(row, shifted_row, tap, tap * im2col.features + column);
        }
        sum
    }
}

pub fn col2im<R: CubeRuntime>(gradient: &Buffer<R>, packing: &Packing, width: usize) -> Buffer<R> {
    let shape = [gradient.shape[0], gradient.shape[1] / width];
    let op = Col2imLaunch::new(create_im2col_op(gradient, packing, shape[1], width));
    ElementwiseLaunch::<Col2im, R>::with_loop(&gradient.gpu, shape, op).materialize()
}

#[derive(CubeLaunch, CubeType)]
struct Gather {
    table: StridedView<f32>,
    tokens: Array<u32>,
}

#[cube]
impl ElementwiseOp for Gather {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        op.table.get(op.tokens[row] as usize, column)
    }
}

pub fn embed<R: CubeRuntime>(table: &Buffer<R>, tokens: &[u32]) -> Buffer<R> {
    let op = GatherLaunch::new(table.view(), array(&table.gpu.upload(tokens), DType::U32));
    ElementwiseLaunch::<Gather, R>::new(&table.gpu, [tokens.len(), table.shape[1]], op)
        .materialize()
}

pub fn concat_features<R: CubeRuntime>(parts: &[Buffer<R>]) -> Buffer<R> {
    let rows = parts[0].shape[0];
    let columns = parts.iter().map(|part| part.shape[1]).sum();
    let output = parts[0].gpu.empty([rows, columns], DType::F32);
    let mut start = 0;
    for part in parts {
        let end = start + part.shape[1];
        part.copy_op().write(&output.slice(0..rows, start..end));
        start = end;
    }
    output
}

/// [`DropoutMask::factor`] on the device.
#[derive(CubeLaunch, CubeType)]
struct Dropout {
    input: StridedView<f32>,
    columns: usize,
    seed: u32,
    threshold: u32,
    scale: f32,
}

#[cube]
impl ElementwiseOp for Dropout {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let index = (row * op.columns + column) as u32;
        let mut hash = (index * comptime![HASH_MULTIPLIERS[0]]) ^ op.seed;
        hash = (hash ^ (hash >> 16)) * comptime![HASH_MULTIPLIERS[1]];
        hash = (hash ^ (hash >> 13)) * comptime![HASH_MULTIPLIERS[2]];
        op.input.get(row, column) * select(hash >= op.threshold, op.scale, 0.0)
    }
}

pub fn dropout<R: CubeRuntime>(input: &Buffer<R>, mask: DropoutMask) -> Buffer<R> {
    let columns = input.shape[1];
    let op = DropoutLaunch::new(input.view(), columns, mask.seed, mask.threshold, mask.scale);
    ElementwiseLaunch::<Dropout, R>::new(&input.gpu, input.shape, op).materialize()
}

#[derive(CubeLaunch, CubeType)]
pub struct ReluGradient {
    gradient: StridedView<f32>,
    output: StridedView<f32>,
}

#[cube]
impl ElementwiseOp for ReluGradient {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let is_active = op.output.get(row, column) > 0.0;
        select(is_active, op.gradient.get(row, column), 0.0)
    }
}

pub fn relu_gradient<R: CubeRuntime>(
    gradient: &Buffer<R>,
    output: &Buffer<R>,
) -> ElementwiseLaunch<ReluGradient, R> {
    let op = ReluGradientLaunch::new(gradient.view(), output.view());
    ElementwiseLaunch::new(&gradient.gpu, gradient.shape, op)
}
