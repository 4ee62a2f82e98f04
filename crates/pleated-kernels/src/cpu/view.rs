//! Matrices with contiguous rows, and conversions to and from Burn's tensors.

use std::ops::{Deref, Range};

use burn::{
    backend::ndarray::NdArrayTensor,
    tensor::{Tensor, TensorPrimitive},
};
use ndarray::{ArcArray, ArcArray2, ArrayRef2, ArrayView2, ArrayViewMut2, Axis, Dimension, Ix1};

use super::memory;
use crate::backend::Cpu;

pub type View<'a> = ArrayView2<'a, f32>;
pub type ViewMut<'a> = ArrayViewMut2<'a, f32>;

pub const ROWS: Axis = Axis(0);
pub const COLUMNS: Axis = Axis(1);

/// A tensor's values, with its strides.
pub fn into_array<D: Dimension, const N: usize>(tensor: Tensor<Cpu, N>) -> ArcArray<f32, D> {
    let NdArrayTensor::F32(storage) = tensor.into_primitive().tensor() else {
        unreachable!("kernels are found only for f32")
    };
    let values = storage.into_shared().into_dimensionality();
    values.expect("a tensor has the rank of its type")
}

/// A matrix's values, copied only if its rows are not contiguous.
pub fn make_rows_contiguous(values: ArcArray2<f32>) -> ArcArray2<f32> {
    match values.stride_of(COLUMNS) {
        1 => values,
        _ => values.as_standard_layout().into_owned().into(),
    }
}

/// A vector's values as a matrix of one row.
pub fn into_row(tensor: Tensor<Cpu, 1>) -> ArcArray2<f32> {
    make_rows_contiguous(into_array::<Ix1, 1>(tensor).insert_axis(ROWS))
}

/// An operand with contiguous rows, whose buffer is recycled when it is dropped.
pub struct ConsumedMatrix(ArcArray2<f32>);

impl ConsumedMatrix {
    pub fn new(tensor: Tensor<Cpu, 2>) -> Self {
        Self(make_rows_contiguous(into_array(tensor)))
    }
}

impl Deref for ConsumedMatrix {
    type Target = ArrayRef2<f32>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for ConsumedMatrix {
    fn drop(&mut self) {
        memory::recycle(std::mem::take(&mut self.0));
    }
}

pub fn into_tensor<D: Dimension, const N: usize>(
    values: impl Into<ArcArray<f32, D>>,
) -> Tensor<Cpu, N> {
    Tensor::from_primitive(TensorPrimitive::Float(values.into().into_dyn().into()))
}

#[inline]
pub fn row(matrix: &ArrayRef2<f32>, index: usize) -> &[f32] {
    matrix.row(index).to_slice().expect("rows are contiguous")
}

#[inline]
pub fn row_mut(matrix: &mut ArrayRef2<f32>, index: usize) -> &mut [f32] {
    matrix
        .row_mut(index)
        .into_slice()
        .expect("rows are contiguous")
}

#[inline]
pub fn slice(matrix: &ArrayRef2<f32>, axis: Axis, range: Range<usize>) -> View<'_> {
    matrix.slice_axis(axis, range.into())
}

#[inline]
pub fn slice_mut(matrix: &mut ArrayRef2<f32>, axis: Axis, range: Range<usize>) -> ViewMut<'_> {
    matrix.slice_axis_mut(axis, range.into())
}

/// Splits a matrix into chunks of `size` along `axis`, each with its start index.
pub fn split_chunks(
    matrix: &mut ArrayRef2<f32>,
    axis: Axis,
    size: usize,
) -> impl Iterator<Item = (usize, ViewMut<'_>)> + Send {
    (0..)
        .step_by(size)
        .zip(matrix.axis_chunks_iter_mut(axis, size))
}

/// Splits a matrix into consecutive blocks of rows with these lengths.
pub fn split_rows(
    mut matrix: ViewMut<'_>,
    lengths: impl Iterator<Item = usize>,
) -> Vec<ViewMut<'_>> {
    let mut blocks = vec![];
    for length in lengths {
        let (block, rest) = matrix.split_at(ROWS, length);
        blocks.push(block);
        matrix = rest;
    }
    blocks
}
