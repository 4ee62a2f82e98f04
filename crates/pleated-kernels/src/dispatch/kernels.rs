//! The type-erased interface of a backend's fused kernels.

use std::{any::Any, sync::Arc};

use burn::tensor::{Tensor, TensorPrimitive, backend::Backend};

use crate::ops::{
    adam::AdamStep,
    dropout::DropoutMask,
    layer::Layer,
    packing::Packing,
    precision::{ExecutionMode, Precision, PrecisionError},
    transformer::BlockShape,
};

/// A float tensor's primitive.
pub type ErasedTensor = Box<dyn Any>;
/// An engine's packed layer or transformer block.
pub type ErasedLayer = Arc<dyn Any + Send + Sync>;

pub fn erase_tensor<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> ErasedTensor {
    Box::new(tensor.into_primitive().tensor())
}

pub fn downcast_tensor<B: Backend, const D: usize>(tensor: ErasedTensor) -> Tensor<B, D> {
    let primitive = tensor.downcast().expect("kernels are found by this type");
    Tensor::from_primitive(TensorPrimitive::Float(*primitive))
}

/// The fused operations that have a gradient.
pub trait Kernels: Sync {
    fn resolve_precision(
        &self,
        requested: Precision,
        mode: ExecutionMode,
        device: &dyn Any,
    ) -> Result<Precision, PrecisionError>;

    /// `operands` are the input, the weight matrix and the bias.
    fn apply_layer(
        &self,
        layer: Layer,
        operands: [ErasedTensor; 3],
        packing: &Packing,
        precision: Precision,
    ) -> ErasedTensor;

    fn embed(&self, table: ErasedTensor, tokens: &[u32]) -> ErasedTensor;

    fn concat_features(&self, parts: Vec<ErasedTensor>) -> ErasedTensor;

    fn dropout(&self, input: ErasedTensor, mask: DropoutMask) -> ErasedTensor;

    /// `None` on a backend that tracks gradients.
    fn forward_only(&self) -> Option<&dyn ForwardKernels>;
}

/// The fused operations that have no gradient.
pub trait ForwardKernels {
    /// `weights` are the matrix and the bias.
    fn pack_layer(
        &self,
        layer: Layer,
        weights: [ErasedTensor; 2],
        precision: Precision,
    ) -> ErasedLayer;

    fn forward_packed(
        &self,
        layer: &ErasedLayer,
        input: ErasedTensor,
        packing: &Packing,
    ) -> ErasedTensor;

    /// `operands` are the input, gamma and beta.
    fn layer_norm(&self, operands: [ErasedTensor; 3], epsilon: f32) -> ErasedTensor;

    fn attention(
        &self,
        projections: ErasedTensor,
        packing: &Packing,
        head_count: usize,
        precision: Precision,
    ) -> ErasedTensor;

    /// `weights` is the vector of `BlockWeights::into_primitives`.
    fn pack_block(
        &self,
        shape: BlockShape,
        weights: Box<dyn Any>,
        precision: Precision,
    ) -> ErasedLayer;

    fn forward_block(
        &self,
        block: &ErasedLayer,
        hidden: ErasedTensor,
        packing: &Packing,
    ) -> ErasedTensor;

    /// `operands` are the weights, the two moments and the gradient. Returns the first three.
    fn adam(&self, operands: [ErasedTensor; 4], step: AdamStep) -> [ErasedTensor; 3];
}

impl dyn Kernels {
    /// The precision at which an operation runs: `f32` if `requested` is unsupported.
    ///
    /// # Panics
    /// If the device fails its self-test.
    pub fn select_precision(&self, requested: Precision, device: &dyn Any) -> Precision {
        let resolve =
            |precision| self.resolve_precision(precision, ExecutionMode::Prediction, device);
        let resolved = match resolve(requested) {
            Err(PrecisionError::Unavailable(..)) => resolve(Precision::F32),
            other => other,
        };
        resolved.unwrap_or_else(|error| panic!("{error}"))
    }
}
