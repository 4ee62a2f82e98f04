//! An engine's kernels on its own tensors, with no gradient tracking.

use std::{any::Any, marker::PhantomData, sync::Arc};

use super::{
    kernels::{ErasedLayer, ErasedTensor, ForwardKernels, Kernels, downcast_tensor, erase_tensor},
    precision::resolve_precision,
};
use crate::{
    engine::Engine,
    ops::{
        adam::{AdamState, AdamStep},
        dropout::DropoutMask,
        layer::{Layer, Weights},
        packing::Packing,
        precision::{ExecutionMode, Precision, PrecisionError},
        transformer::{BlockShape, BlockWeights},
    },
};

pub struct DirectKernels<E>(pub PhantomData<fn() -> E>);

fn downcast_weights<E: Engine>([matrix, bias]: [ErasedTensor; 2]) -> Weights<E> {
    Weights {
        matrix: downcast_tensor(matrix),
        bias: downcast_tensor(bias),
    }
}

impl<E: Engine> Kernels for DirectKernels<E> {
    fn resolve_precision(
        &self,
        requested: Precision,
        mode: ExecutionMode,
        device: &dyn Any,
    ) -> Result<Precision, PrecisionError> {
        let device = device.downcast_ref();
        let device = device.expect("a primitive has one device type");
        resolve_precision::<E>(requested, mode, device)
    }

    fn apply_layer(
        &self,
        layer: Layer,
        [input, matrix, bias]: [ErasedTensor; 3],
        packing: &Packing,
        precision: Precision,
    ) -> ErasedTensor {
        let (input, weights) = (downcast_tensor(input), downcast_weights([matrix, bias]));
        let mode = ExecutionMode::Prediction;
        erase_tensor(E::forward_layer(layer, input, weights, packing, precision, mode).0)
    }

    fn embed(&self, table: ErasedTensor, tokens: &[u32]) -> ErasedTensor {
        erase_tensor(E::embed(downcast_tensor(table), tokens))
    }

    fn concat_features(&self, parts: Vec<ErasedTensor>) -> ErasedTensor {
        let parts = parts.into_iter().map(downcast_tensor).collect();
        erase_tensor(E::concat_features(parts))
    }

    fn dropout(&self, input: ErasedTensor, mask: DropoutMask) -> ErasedTensor {
        erase_tensor(E::dropout(downcast_tensor(input), mask))
    }

    fn forward_only(&self) -> Option<&dyn ForwardKernels> {
        Some(self)
    }
}

impl<E: Engine> ForwardKernels for DirectKernels<E> {
    fn pack_layer(
        &self,
        layer: Layer,
        weights: [ErasedTensor; 2],
        precision: Precision,
    ) -> ErasedLayer {
        Arc::new(E::pack_layer(layer, downcast_weights(weights), precision))
    }

    fn forward_packed(
        &self,
        layer: &ErasedLayer,
        input: ErasedTensor,
        packing: &Packing,
    ) -> ErasedTensor {
        let layer = layer.downcast_ref();
        let layer = layer.expect("the weights were packed for the input's backend");
        erase_tensor(E::forward_packed(layer, downcast_tensor(input), packing))
    }

    fn layer_norm(&self, [input, gamma, beta]: [ErasedTensor; 3], epsilon: f32) -> ErasedTensor {
        let (input, [gamma, beta]) = (downcast_tensor(input), [gamma, beta].map(downcast_tensor));
        erase_tensor(<E as Engine>::layer_norm(input, gamma, beta, epsilon))
    }

    fn attention(
        &self,
        projections: ErasedTensor,
        packing: &Packing,
        head_count: usize,
        precision: Precision,
    ) -> ErasedTensor {
        let projections = downcast_tensor(projections);
        let output = <E as Engine>::attention(projections, packing, head_count, precision);
        erase_tensor(output)
    }

    fn pack_block(
        &self,
        shape: BlockShape,
        weights: Box<dyn Any>,
        precision: Precision,
    ) -> ErasedLayer {
        let primitives = weights.downcast().expect("kernels are found by this type");
        Arc::new(<E as Engine>::pack_block(
            BlockWeights::from_primitives(shape, *primitives),
            precision,
        ))
    }

    fn forward_block(
        &self,
        block: &ErasedLayer,
        hidden: ErasedTensor,
        packing: &Packing,
    ) -> ErasedTensor {
        let block = block.downcast_ref();
        let block = block.expect("the weights were packed for the input's backend");
        erase_tensor(<E as Engine>::forward_block(
            block,
            downcast_tensor(hidden),
            packing,
        ))
    }

    fn adam(&self, operands: [ErasedTensor; 4], step: AdamStep) -> [ErasedTensor; 3] {
        let [state @ .., gradient] = operands.map(downcast_tensor);
        let next = E::adam(AdamState::from_array(state), gradient, step);
        next.into_array().map(erase_tensor)
    }
}
