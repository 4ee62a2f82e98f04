//! Connects Burn's tensors to the kernels.

use burn::tensor::{DType, Tensor, TensorPrimitive, backend::Backend};
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, IntElement, tensor::CubeTensor};

use super::{
    attention,
    buffer::{Buffer, Gpu},
    emulation::Emulation,
    gemm::{
        dense::{self, PackedDense},
        epilogue::Product,
    },
    norms, rearrange, reduce,
    rnn::{
        self,
        launch::{PackedRnn, SavedActivations},
    },
    transformer::PackedBlock,
};
use crate::{
    engine::{Engine, Matrix, primitives::LayerPrimitives},
    ops::{
        adam::{AdamState, AdamStep},
        dropout::DropoutMask,
        layer::{Activation, Recurrence, Weights},
        packing::Packing,
        precision::{ExecutionMode, Precision},
        transformer::BlockWeights,
    },
};

fn into_buffer<R, B, const D: usize>(tensor: Tensor<B, D>) -> Buffer<R>
where
    R: CubeRuntime,
    B: Backend<FloatTensorPrimitive = CubeTensor<R>>,
{
    Buffer::from_tensor(tensor.into_primitive().tensor())
}

fn into_tensor<R, B, const D: usize>(buffer: Buffer<R>) -> Tensor<B, D>
where
    R: CubeRuntime,
    B: Backend<FloatTensorPrimitive = CubeTensor<R>>,
{
    Tensor::from_primitive(TensorPrimitive::Float(buffer.into_tensor(D)))
}

fn select_dtype(precision: Precision) -> DType {
    match precision {
        Precision::Bf16 if Emulation::active().is_some() => DType::F16,
        Precision::Bf16 => DType::BF16,
        _ => DType::F32,
    }
}

impl<R: CubeRuntime, I: IntElement, BT: BoolElement> LayerPrimitives
    for CubeBackend<R, f32, I, BT>
{
    type PackedDense = PackedDense<R>;
    type PackedRnn = PackedRnn<R>;
    type SavedActivations = SavedActivations<R>;

    fn pack_dense(
        matrix: Matrix<Self>,
        bias: Option<Tensor<Self, 1>>,
        precision: Precision,
    ) -> PackedDense<R> {
        PackedDense::new(
            &into_buffer(matrix),
            bias.map(into_buffer),
            select_dtype(precision),
        )
    }

    fn to_operand(matrix: Matrix<Self>, precision: Precision) -> Matrix<Self> {
        match select_dtype(precision) {
            // Nothing would mark an `f32` tensor as packed.
            DType::F32 => matrix,
            dtype => into_tensor(dense::pack_matrix(&into_buffer(matrix), dtype)),
        }
    }

    fn dense(
        input: Matrix<Self>,
        weights: &PackedDense<R>,
        activation: Activation,
    ) -> Matrix<Self> {
        let operand = dense::pack_matrix(&into_buffer(input), weights.dtype());
        into_tensor(weights.apply(&operand, activation))
    }

    fn weight_gradient(
        input: Matrix<Self>,
        gradient: Matrix<Self>,
        precision: Precision,
    ) -> Weights<Self> {
        let [input, gradient] = [input, gradient].map(into_buffer);
        let matrix = dense::weight_gradient(&input, &gradient, select_dtype(precision));
        Weights {
            matrix: into_tensor(matrix),
            bias: into_tensor(reduce::sum_columns(&gradient)),
        }
    }

    fn relu_gradient(
        gradient: Matrix<Self>,
        output: Matrix<Self>,
        precision: Precision,
    ) -> Matrix<Self> {
        let values = rearrange::relu_gradient(&into_buffer(gradient), &into_buffer(output));
        into_tensor(dense::pack_operand(values, select_dtype(precision)))
    }

    fn im2col(
        input: Matrix<Self>,
        packing: &Packing,
        width: usize,
        precision: Precision,
    ) -> Matrix<Self> {
        let columns = rearrange::im2col(&into_buffer(input), packing, width);
        into_tensor(dense::pack_operand(columns, select_dtype(precision)))
    }

    fn col2im(gradient: Matrix<Self>, packing: &Packing, width: usize) -> Matrix<Self> {
        let gradient = into_buffer(gradient);
        into_tensor(rearrange::col2im(&gradient, packing, width))
    }

    fn convolution(
        input: Matrix<Self>,
        weights: &PackedDense<R>,
        packing: &Packing,
        width: usize,
        activation: Activation,
    ) -> Matrix<Self> {
        let columns = rearrange::im2col(&into_buffer(input), packing, width);
        into_tensor(weights.apply(&dense::pack_operand(columns, weights.dtype()), activation))
    }

    fn pack_rnn(layer: Recurrence, weights: Weights<Self>, precision: Precision) -> PackedRnn<R> {
        let (matrix, bias) = (into_buffer(weights.matrix), into_buffer(weights.bias));
        PackedRnn::new(layer, &matrix, &bias, select_dtype(precision))
    }

    fn rnn_forward(
        input: Matrix<Self>,
        weights: &PackedRnn<R>,
        packing: &Packing,
        mode: ExecutionMode,
    ) -> (Matrix<Self>, Option<SavedActivations<R>>) {
        let (states, saved) = weights.apply(&into_buffer(input), packing, mode);
        (into_tensor(states), saved)
    }

    fn rnn_backward(
        layer: Recurrence,
        saved: SavedActivations<R>,
        hidden: Matrix<Self>,
        gradient: Matrix<Self>,
        packing: &Packing,
        _: Precision,
    ) -> (Matrix<Self>, Matrix<Self>) {
        let [hidden, gradient] = [hidden, gradient].map(into_buffer);
        let (gates, hidden) = rnn::launch::backward(layer, &saved, &hidden, gradient, packing);
        (into_tensor(gates), into_tensor(hidden))
    }
}

impl<R: CubeRuntime, I: IntElement, BT: BoolElement> Engine for CubeBackend<R, f32, I, BT> {
    type PackedBlock = PackedBlock<R>;

    fn supported_precisions(_: ExecutionMode, device: &R::Device) -> Vec<Precision> {
        let (client, device) = (R::client(device), device.clone());
        match (Gpu { client, device }).has_tensor_cores() || Emulation::active().is_some() {
            true => vec![Precision::Bf16, Precision::F32],
            false => vec![Precision::F32],
        }
    }

    fn embed(table: Matrix<Self>, tokens: &[u32]) -> Matrix<Self> {
        into_tensor(rearrange::embed(&into_buffer(table), tokens))
    }

    fn embed_backward(gradient: Matrix<Self>, tokens: &[u32], row_count: usize) -> Matrix<Self> {
        into_tensor(reduce::embed_backward(
            &into_buffer(gradient),
            tokens,
            row_count,
        ))
    }

    fn concat_features(parts: Vec<Matrix<Self>>) -> Matrix<Self> {
        let parts: Vec<_> = parts.into_iter().map(into_buffer).collect();
        into_tensor(rearrange::concat_features(&parts))
    }

    fn dropout(input: Matrix<Self>, mask: DropoutMask) -> Matrix<Self> {
        into_tensor(rearrange::dropout(&into_buffer(input), mask))
    }

    fn layer_norm(
        input: Matrix<Self>,
        gamma: Tensor<Self, 1>,
        beta: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Matrix<Self> {
        let input = into_buffer(input);
        let output = input.gpu.empty(input.shape, DType::F32);
        norms::layer_norm(&input, &[gamma, beta].map(into_buffer), epsilon, &output);
        into_tensor(output)
    }

    fn attention(
        projections: Matrix<Self>,
        packing: &Packing,
        head_count: usize,
        precision: Precision,
    ) -> Matrix<Self> {
        let values = into_buffer(projections);
        let output = values
            .gpu
            .empty([values.shape[0], values.shape[1] / 3], DType::F32);
        let projections = Product { values, bias: None };
        attention::launch::attend(
            &projections,
            packing,
            head_count,
            select_dtype(precision),
            &output,
        );
        into_tensor(output)
    }

    fn pack_block(weights: BlockWeights<Self>, precision: Precision) -> PackedBlock<R> {
        let pack =
            |layer: Weights<Self>| Self::pack_dense(layer.matrix, Some(layer.bias), precision);
        PackedBlock {
            shape: weights.shape,
            norms: weights.norms.map(|norm| norm.map(into_buffer)),
            layers: weights.layers.map(pack),
        }
    }

    fn forward_block(
        block: &PackedBlock<R>,
        hidden: Matrix<Self>,
        packing: &Packing,
    ) -> Matrix<Self> {
        into_tensor(block.forward(&into_buffer(hidden), packing))
    }

    fn adam(state: AdamState<Self>, gradient: Tensor<Self, 1>, step: AdamStep) -> AdamState<Self> {
        let state = state.into_array().map(into_buffer);
        AdamState::from_array(norms::adam(state, &into_buffer(gradient), step).map(into_tensor))
    }
}
