//! Transfers to and from a device, which return a GPU's failure as an error.
//!
//! Matrices are transferred as vectors, because CUDA copies a matrix row by row, and ours have many
//! short rows.

use burn::tensor::{
    DType, Tensor, TensorData,
    backend::{Backend, Device},
};
use half::{f16, slice::HalfFloatSliceExt, vec::HalfFloatVecExt};
use pleated_kernels::{Packing, backend::guard};

use crate::error::Result;

/// Runs work on a device, with the device's failure as an error instead of a panic.
pub(crate) fn run_guarded<T>(device: &impl Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
    guard(device, work)?
}

/// A tensor's values, row by row. A failed GPU returns invalid data, so every read goes here.
pub(crate) fn read_values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Result<Vec<f32>> {
    let data = guard(&tensor.device(), || tensor.reshape([-1]).into_data())?.convert::<f32>();
    Ok(data.into_vec().expect("the data was converted to f32"))
}

/// The rows of each protein in a packed tensor, `[residues, features]`.
pub(crate) fn read_rows_by_protein<B: Backend>(
    tensor: Tensor<B, 2>,
    packing: &Packing,
) -> Result<Vec<Vec<f32>>> {
    let (width, values) = (tensor.dims()[1], read_values(tensor)?);
    let ranges = packing.ranges();
    Ok((ranges.map(|rows| values[rows.start * width..rows.end * width].to_vec())).collect())
}

/// [`read_values`] as `f16`. A device that supports it casts them, which halves the transfer.
pub(crate) fn read_f16_values<B: Backend>(tensor: Tensor<B, 2>) -> Result<Vec<f16>> {
    if !B::supports_dtype(&tensor.device(), DType::F16) {
        return Ok(Vec::from_f32_slice(&read_values(tensor)?));
    }
    let data = guard(&tensor.device(), || {
        tensor.reshape([-1]).cast(DType::F16).into_data()
    })?;
    Ok(data.into_vec().expect("the data was cast to f16"))
}

/// The inverse of [`read_f16_values`], for rows of `width` values.
pub(crate) fn upload_f16_matrix<B: Backend>(
    values: Vec<f16>,
    width: usize,
    device: &B::Device,
) -> Tensor<B, 2> {
    if !B::supports_dtype(device, DType::F16) {
        return upload_matrix(values.to_f32_vec(), width, device);
    }
    let length = values.len();
    Tensor::<B, 1>::from_data(TensorData::new(values, [length]), (device, DType::F16))
        .cast(DType::F32)
        .reshape([length / width, width])
}

/// The inverse of [`read_values`], for rows of `width` values.
pub(crate) fn upload_matrix<B: Backend>(
    values: Vec<f32>,
    width: usize,
    device: &B::Device,
) -> Tensor<B, 2> {
    let length = values.len();
    Tensor::<B, 1>::from_data(TensorData::new(values, [length]), device)
        .reshape([length / width, width])
}
