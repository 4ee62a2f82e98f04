//! Transformer blocks whose weights are packed once, for inference.

use std::{fmt, io, sync::Arc};

use burn::tensor::{DType, Device, Tensor, backend::Backend};

use super::{
    kernels::{downcast_tensor, erase_tensor},
    prepacked::PackedWeights,
    registry::find_kernels,
};
use crate::{
    backend::Cpu,
    cpu::transformer::PackedBlock,
    ops::{
        packing::Packing,
        precision::Precision,
        transformer::{BlockShape, BlockWeights},
        validation::{Operand, check_block_shape, check_block_weights, check_input_shape},
    },
};

/// A transformer block as one fused operation. Cheap to clone.
#[derive(Clone)]
pub struct PrepackedBlock {
    weights: PackedWeights,
    shape: BlockShape,
}

impl PrepackedBlock {
    /// Packs a block; `None` on a backend that has no fused kernels or that tracks gradients.
    ///
    /// # Panics
    /// If the weights do not have their stated shape, or if a GPU fails its self-test.
    pub fn new<B: Backend>(weights: BlockWeights<B>, precision: Precision) -> Option<Self> {
        let (operand, shape) = (check_block_weights(&weights), weights.shape);
        let kernels = find_kernels::<B>(operand.dtype)?;
        let precision = kernels.select_precision(precision, &operand.device);
        let primitives = Box::new(weights.into_primitives());
        let packed = kernels
            .forward_only()?
            .pack_block(shape, primitives, precision);
        Some(Self {
            weights: PackedWeights::new(packed, operand),
            shape,
        })
    }

    /// The block's output for `hidden`, `[residues, d_model]`.
    ///
    /// # Panics
    /// If the input's shape does not match, or if it differs from the weights in backend, element
    /// type or device.
    pub fn forward<B: Backend>(&self, hidden: Tensor<B, 2>, packing: &Packing) -> Tensor<B, 2> {
        let kernels = self.weights.find_kernels_for(&hidden);
        check_input_shape(hidden.dims(), self.shape.d_model, packing);
        downcast_tensor(kernels.forward_block(&self.weights.packed, erase_tensor(hidden), packing))
    }

    /// The memory of a block that was packed for the CPU; nothing for any other. Its layout depends
    /// on the instruction set and on this crate's version.
    pub fn cpu_buffers(&self) -> impl Iterator<Item = &[f32]> {
        let block = self.weights.packed.downcast_ref();
        block.into_iter().flat_map(PackedBlock::buffers)
    }

    /// A block for the CPU, for which `fill` writes each of [`PrepackedBlock::cpu_buffers`] in turn.
    /// `precision` must be resolved.
    pub fn from_cpu_buffers(
        shape: BlockShape,
        precision: Precision,
        fill: impl FnMut(&mut [f32]) -> io::Result<()>,
    ) -> io::Result<Self> {
        check_block_shape(shape);
        let mut block = PackedBlock::zeroed(shape, precision);
        block.buffers_mut().try_for_each(fill)?;
        let operand = Operand {
            name: "weight",
            dtype: DType::F32,
            device: Device::<Cpu>::default(),
        };
        Ok(Self {
            weights: PackedWeights::new(Arc::new(block), operand),
            shape,
        })
    }
}

impl fmt::Debug for PrepackedBlock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("PrepackedBlock");
        fields.field("shape", &self.shape).finish_non_exhaustive()
    }
}
