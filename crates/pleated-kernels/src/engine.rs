//! What a backend implements to get the fused path.
//!
//! Operands have been validated, are `f32`, and may be strided views. Precisions are ones that
//! [`Engine::supported_precisions`] lists.

pub mod primitives;

use std::ops::Range;

use burn::tensor::{Tensor, backend::Backend};

use crate::ops::{
    adam::{AdamState, AdamStep},
    dropout::DropoutMask,
    layer::{Layer, Weights},
    packing::Packing,
    precision::{ExecutionMode, Precision},
    transformer::BlockWeights,
};

pub type Matrix<E> = Tensor<E, 2>;

/// The operations that have weights.
pub trait LayerEngine: Backend {
    /// A layer's weights in the layout and precision that its kernels read.
    type PackedLayer: Send + Sync + 'static;
    /// What a forward pass saves for the backward pass.
    type BackwardState: Send + 'static;

    fn pack_layer(layer: Layer, weights: Weights<Self>, precision: Precision) -> Self::PackedLayer;

    fn forward_packed(
        layer: &Self::PackedLayer,
        input: Matrix<Self>,
        packing: &Packing,
    ) -> Matrix<Self>;

    /// Packs the weights and applies the layer. Returns a backward state in training mode.
    fn forward_layer(
        layer: Layer,
        input: Matrix<Self>,
        weights: Weights<Self>,
        packing: &Packing,
        precision: Precision,
        mode: ExecutionMode,
    ) -> (Matrix<Self>, Option<Self::BackwardState>);

    /// From the output's gradient, those of the input, if it is required, and of the weights.
    fn backward_layer(
        state: Self::BackwardState,
        gradient: Matrix<Self>,
        input_requires_grad: bool,
    ) -> (Option<Matrix<Self>>, Weights<Self>);
}

/// All fused operations of one backend.
pub trait Engine: LayerEngine {
    /// A transformer block's weights in the layout and precision that its kernels read.
    type PackedBlock: Send + Sync + 'static;

    /// The precisions that have kernels, in the order in which `Auto` prefers them.
    fn supported_precisions(mode: ExecutionMode, device: &Self::Device) -> Vec<Precision>;

    fn embed(table: Matrix<Self>, tokens: &[u32]) -> Matrix<Self>;

    /// The gradient of a table of `row_count` rows, summed in a fixed order.
    fn embed_backward(gradient: Matrix<Self>, tokens: &[u32], row_count: usize) -> Matrix<Self>;

    fn concat_features(parts: Vec<Matrix<Self>>) -> Matrix<Self>;

    fn slice_columns(matrix: Matrix<Self>, columns: Range<usize>) -> Matrix<Self> {
        matrix.narrow(1, columns.start, columns.len())
    }

    fn dropout(input: Matrix<Self>, mask: DropoutMask) -> Matrix<Self>;

    fn layer_norm(
        input: Matrix<Self>,
        gamma: Tensor<Self, 1>,
        beta: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Matrix<Self>;

    fn attention(
        projections: Matrix<Self>,
        packing: &Packing,
        head_count: usize,
        precision: Precision,
    ) -> Matrix<Self>;

    fn pack_block(weights: BlockWeights<Self>, precision: Precision) -> Self::PackedBlock;

    fn forward_block(
        block: &Self::PackedBlock,
        hidden: Matrix<Self>,
        packing: &Packing,
    ) -> Matrix<Self>;

    fn adam(state: AdamState<Self>, gradient: Tensor<Self, 1>, step: AdamStep) -> AdamState<Self>;
}
