//! Layers whose weights are packed once, for inference.

use std::{any::Any, fmt, sync::Arc};

use burn::tensor::{Tensor, backend::Backend};

use super::{
    kernels::{ErasedLayer, ForwardKernels, Kernels, downcast_tensor, erase_tensor},
    registry::find_kernels,
};
use crate::ops::{
    layer::{Layer, Weights},
    packing::Packing,
    precision::Precision,
    validation::{Operand, check_input_shape, check_weights, describe_operand},
};

/// An engine's packed weights, and the description of the tensors that they were made from.
#[derive(Clone)]
pub(super) struct PackedWeights {
    pub packed: ErasedLayer,
    /// An [`Operand`].
    operand: Arc<dyn Any + Send + Sync>,
}

impl PackedWeights {
    pub fn new<Device: Send + Sync + 'static>(
        packed: ErasedLayer,
        operand: Operand<Device>,
    ) -> Self {
        Self {
            packed,
            operand: Arc::new(operand),
        }
    }

    /// The kernels that apply these weights to `input`.
    ///
    /// # Panics
    /// If it differs from the weights in backend, element type or device.
    pub fn find_kernels_for<B: Backend>(
        &self,
        input: &Tensor<B, 2>,
    ) -> &'static dyn ForwardKernels {
        const SAME_BACKEND: &str = "the weights were packed for the input's backend";
        let weights: &Operand<B::Device> = self.operand.downcast_ref().expect(SAME_BACKEND);
        weights.check_compatible(&describe_operand("input", input));
        let kernels = find_kernels::<B>(weights.dtype).and_then(Kernels::forward_only);
        kernels.expect(SAME_BACKEND)
    }
}

/// A layer whose weights were converted once to the layout that its kernels read. Cheap to clone.
#[derive(Clone)]
pub struct PrepackedLayer {
    weights: PackedWeights,
    layer: Layer,
    shape: [usize; 2],
    d_input: usize,
    precision: Precision,
}

impl PrepackedLayer {
    /// Packs a layer; `None` on a backend that has no fused kernels or that tracks gradients.
    ///
    /// # Panics
    /// If the weights are invalid for the layer, or if a GPU fails its self-test.
    pub fn new<B: Backend>(
        layer: Layer,
        weights: Weights<B>,
        precision: Precision,
    ) -> Option<Self> {
        let (operand, d_input) = check_weights(layer, &weights);
        let kernels = find_kernels::<B>(operand.dtype)?;
        let forward_kernels = kernels.forward_only()?;
        let precision = kernels.select_precision(precision, &operand.device);
        let shape = weights.matrix.dims();
        let weights = [erase_tensor(weights.matrix), erase_tensor(weights.bias)];
        Some(Self {
            weights: PackedWeights::new(
                forward_kernels.pack_layer(layer, weights, precision),
                operand,
            ),
            layer,
            shape,
            d_input,
            precision,
        })
    }

    /// The operation.
    pub fn layer(&self) -> Layer {
        self.layer
    }

    /// The shape of the weight matrix before packing. The bias has one value for each column.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The number of input features.
    pub fn d_input(&self) -> usize {
        self.d_input
    }

    /// The number of output features.
    pub fn d_output(&self) -> usize {
        self.layer.d_output(self.shape[1])
    }

    /// The number of values in the weight matrix and the bias.
    pub fn num_params(&self) -> usize {
        (self.shape[0] + 1) * self.shape[1]
    }

    /// The precision of the packed weights: never [`Precision::Auto`].
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// What [`crate::apply_layer`] gives for the same layer, weights and precision.
    ///
    /// # Panics
    /// If the input's shape does not match, or if it differs from the weights in backend, element
    /// type or device.
    pub fn forward<B: Backend>(&self, input: Tensor<B, 2>, packing: &Packing) -> Tensor<B, 2> {
        let kernels = self.weights.find_kernels_for(&input);
        check_input_shape(input.dims(), self.d_input, packing);
        downcast_tensor(kernels.forward_packed(&self.weights.packed, erase_tensor(input), packing))
    }
}

impl fmt::Debug for PrepackedLayer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PrepackedLayer")
            .field("layer", &self.layer)
            .field("shape", &self.shape)
            .field("precision", &self.precision)
            .finish_non_exhaustive()
    }
}
