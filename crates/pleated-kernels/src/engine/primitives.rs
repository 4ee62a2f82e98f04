//! Layers and their gradients, composed from a backend's GEMM, im2col and RNN kernels.

use burn::tensor::{Tensor, backend::Backend};

use super::{LayerEngine, Matrix};
use crate::ops::{
    layer::{Activation, Layer, Recurrence, Weights},
    packing::Packing,
    precision::{ExecutionMode, Precision},
};

/// The kernels from which a [`LayerEngine`] is composed.
pub trait LayerPrimitives: Backend {
    /// A weight matrix and its bias, packed as a GEMM's rhs.
    type PackedDense: Send + Sync + 'static;
    /// A recurrent layer's packed weights.
    type PackedRnn: Send + Sync + 'static;
    /// What the RNN's forward pass saves for its backward pass.
    type SavedActivations: Send + 'static;

    fn pack_dense(
        matrix: Matrix<Self>,
        bias: Option<Tensor<Self, 1>>,
        precision: Precision,
    ) -> Self::PackedDense;

    /// A matrix in the form in which GEMMs at this precision read it, so that several of them convert
    /// it once. It may only be passed to `dense`, `weight_gradient` and `rnn_forward`.
    fn to_operand(matrix: Matrix<Self>, _: Precision) -> Matrix<Self> {
        matrix
    }

    /// `activation(input × matrix + bias)`.
    fn dense(
        input: Matrix<Self>,
        weights: &Self::PackedDense,
        activation: Activation,
    ) -> Matrix<Self>;

    /// The gradients of a matrix, `inputᵀ × gradient`, and of a bias, the sum of each column.
    fn weight_gradient(
        input: Matrix<Self>,
        gradient: Matrix<Self>,
        precision: Precision,
    ) -> Weights<Self>;

    /// `gradient` where `output` is positive, and zero elsewhere, as an operand.
    fn relu_gradient(
        gradient: Matrix<Self>,
        output: Matrix<Self>,
        precision: Precision,
    ) -> Matrix<Self>;

    /// Each residue's `width` neighbouring rows, concatenated as an operand:
    /// `[residues, width × features]`.
    fn im2col(
        input: Matrix<Self>,
        packing: &Packing,
        width: usize,
        precision: Precision,
    ) -> Matrix<Self>;

    /// The adjoint of [`LayerPrimitives::im2col`].
    fn col2im(gradient: Matrix<Self>, packing: &Packing, width: usize) -> Matrix<Self>;

    /// [`LayerPrimitives::dense`] on [`LayerPrimitives::im2col`], which need not be materialized.
    fn convolution(
        input: Matrix<Self>,
        weights: &Self::PackedDense,
        packing: &Packing,
        width: usize,
        activation: Activation,
    ) -> Matrix<Self>;

    fn pack_rnn(layer: Recurrence, weights: Weights<Self>, precision: Precision)
    -> Self::PackedRnn;

    /// A recurrent layer, including its input projection. Saves activations in training mode.
    fn rnn_forward(
        input: Matrix<Self>,
        weights: &Self::PackedRnn,
        packing: &Packing,
        mode: ExecutionMode,
    ) -> (Matrix<Self>, Option<Self::SavedActivations>);

    /// From the gradient of the hidden states, those of the input projection
    /// (`[residues, columns]`) and of `hidden_weights` (`[hidden, columns]`).
    fn rnn_backward(
        layer: Recurrence,
        saved: Self::SavedActivations,
        hidden_weights: Matrix<Self>,
        gradient: Matrix<Self>,
        packing: &Packing,
        precision: Precision,
    ) -> (Matrix<Self>, Matrix<Self>);

    /// Drops a matrix, whose buffer the backend may reuse.
    fn recycle(_matrix: Matrix<Self>) {}
}

pub enum PackedLayer<E: LayerPrimitives> {
    Dense(E::PackedDense, Activation),
    Convolution(E::PackedDense, Activation, usize),
    Recurrence(E::PackedRnn),
}

impl<E: LayerPrimitives> PackedLayer<E> {
    fn forward(
        &self,
        input: Matrix<E>,
        packing: &Packing,
        mode: ExecutionMode,
    ) -> (Matrix<E>, Option<E::SavedActivations>) {
        match *self {
            Self::Dense(ref weights, activation) => (E::dense(input, weights, activation), None),
            Self::Convolution(ref weights, activation, width) => (
                E::convolution(input, weights, packing, width, activation),
                None,
            ),
            Self::Recurrence(ref weights) => E::rnn_forward(input, weights, packing, mode),
        }
    }
}

pub struct BackwardState<E: LayerPrimitives> {
    layer: Layer,
    input: Matrix<E>,
    matrix: Matrix<E>,
    output: Matrix<E>,
    rnn_activations: Option<E::SavedActivations>,
    packing: Packing,
    precision: Precision,
}

impl<E: LayerPrimitives> LayerEngine for E {
    type PackedLayer = PackedLayer<E>;
    type BackwardState = BackwardState<E>;

    fn pack_layer(layer: Layer, weights: Weights<E>, precision: Precision) -> PackedLayer<E> {
        let pack_dense = |Weights { matrix, bias }| E::pack_dense(matrix, Some(bias), precision);
        match layer {
            Layer::Dense(activation) => PackedLayer::Dense(pack_dense(weights), activation),
            Layer::Convolution { width, activation } => {
                PackedLayer::Convolution(pack_dense(weights), activation, width)
            }
            Layer::Recurrence(layer) => {
                PackedLayer::Recurrence(E::pack_rnn(layer, weights, precision))
            }
        }
    }

    fn forward_packed(layer: &PackedLayer<E>, input: Matrix<E>, packing: &Packing) -> Matrix<E> {
        layer.forward(input, packing, ExecutionMode::Prediction).0
    }

    fn forward_layer(
        layer: Layer,
        input: Matrix<E>,
        weights: Weights<E>,
        packing: &Packing,
        precision: Precision,
        mode: ExecutionMode,
    ) -> (Matrix<E>, Option<BackwardState<E>>) {
        let is_training = mode == ExecutionMode::Training;
        let input = match layer {
            Layer::Convolution { .. } => input,
            Layer::Dense(_) | Layer::Recurrence(_) => E::to_operand(input, precision),
        };
        let operands = is_training.then(|| (input.clone(), weights.matrix.clone()));
        let packed = E::pack_layer(layer, weights, precision);
        let (output, rnn_activations) = packed.forward(input, packing, mode);
        let state = operands.map(|(input, matrix)| BackwardState {
            layer,
            input,
            matrix,
            output: output.clone(),
            rnn_activations,
            packing: packing.clone(),
            precision,
        });
        (output, state)
    }

    fn backward_layer(
        state: BackwardState<E>,
        gradient: Matrix<E>,
        input_requires_grad: bool,
    ) -> (Option<Matrix<E>>, Weights<E>) {
        let (packing, precision) = (&state.packing, state.precision);
        let activation_backward = |activation, gradient, output| match activation {
            Activation::Identity => E::to_operand(gradient, precision),
            Activation::Relu => E::relu_gradient(gradient, output, precision),
            Activation::Gelu => unreachable!("GELU is differentiated on the reference path"),
        };
        let matmul_backward = |input, matrix: Matrix<E>, gradient: Matrix<E>| {
            let weights = E::weight_gradient(input, gradient.clone(), precision);
            let input = input_requires_grad.then(|| {
                let transposed = E::pack_dense(matrix.transpose(), None, precision);
                E::dense(gradient, &transposed, Activation::Identity)
            });
            (input, weights)
        };
        match state.layer {
            Layer::Dense(activation) => {
                let gradient = activation_backward(activation, gradient, state.output);
                matmul_backward(state.input, state.matrix, gradient)
            }
            Layer::Convolution { width, activation } => {
                let gradient = activation_backward(activation, gradient, state.output);
                let columns = E::im2col(state.input, packing, width, precision);
                let (columns, weights) = matmul_backward(columns, state.matrix, gradient);
                let input = columns.map(|columns| E::col2im(columns, packing, width));
                (input, weights)
            }
            Layer::Recurrence(layer) => {
                E::recycle(state.output);
                let (input_weights, hidden_weights) = layer.split_weights(state.matrix);
                let saved = state.rnn_activations.expect("training saves activations");
                let (projection_gradient, hidden_gradient) =
                    E::rnn_backward(layer, saved, hidden_weights, gradient, packing, precision);
                let (input, weights) =
                    matmul_backward(state.input, input_weights, projection_gradient);
                let matrix = Tensor::cat(vec![weights.matrix, hidden_gradient], 0);
                (input, Weights { matrix, ..weights })
            }
        }
    }
}
