//! Tensors in the byte layout of a safetensors file.

use std::{borrow::Cow, collections::BTreeMap, path::Path};

use bytes::Bytes;
use half::{f16, slice::HalfFloatSliceExt};
use safetensors::{Dtype, View};

use crate::error::{Error, Result};

/// Tensors by name.
pub(crate) type Tensors = BTreeMap<String, SerializedTensor>;

/// A tensor of little-endian `f32` or `f16` values.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SerializedTensor {
    pub shape: Vec<usize>,
    dtype: Dtype,
    pub bytes: Bytes,
}

impl SerializedTensor {
    pub fn new(shape: Vec<usize>, values: &[f32]) -> Self {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes());
        Self {
            shape,
            dtype: Dtype::F32,
            bytes: bytes.collect(),
        }
    }

    /// `None` unless `dtype` is `f32` or `f16`.
    pub(super) fn from_bytes(shape: Vec<usize>, dtype: Dtype, bytes: Bytes) -> Option<Self> {
        matches!(dtype, Dtype::F32 | Dtype::F16).then_some(Self {
            shape,
            dtype,
            bytes,
        })
    }

    /// The same values rounded to `f16`.
    pub fn to_f16(&self) -> Self {
        let values = self.to_values().into_iter().map(f16::from_f32);
        Self {
            shape: self.shape.clone(),
            dtype: Dtype::F16,
            bytes: values.flat_map(f16::to_le_bytes).collect(),
        }
    }

    pub fn to_values(&self) -> Vec<f32> {
        if self.dtype == Dtype::F16 {
            let values = self
                .bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f16::from_le_bytes);
            return values.collect::<Vec<_>>().to_f32_vec();
        }
        self.bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect()
    }
}

impl View for &SerializedTensor {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        Cow::Borrowed(&self.bytes)
    }

    fn data_len(&self) -> usize {
        self.bytes.len()
    }
}

/// The tensor of this name and shape among those read from `file`.
pub(crate) fn find_tensor<'a>(
    tensors: &'a Tensors,
    name: &str,
    shape: &[usize],
    file: &Path,
) -> Result<&'a SerializedTensor> {
    let tensor = tensors.get(name).filter(|tensor| tensor.shape == shape);
    tensor
        .ok_or_else(|| Error::corrupt(file, format!("it has no tensor {name} of shape {shape:?}")))
}
