//! Connects Burn's ndarray tensors to the CPU kernels.

use std::ops::Range;

use burn::tensor::Tensor;
use ndarray::{Array1, Array2, Ix2};

use super::{
    adam, attention,
    dense::{self, Im2col},
    gemm::rhs::PackedRhs,
    isa::get_kernel_table,
    memory,
    rnn::{
        backward::backward,
        forward::{PackedRnn, SavedActivations},
    },
    threads,
    transformer::PackedBlock,
    view::{
        COLUMNS, ConsumedMatrix, ROWS, into_array, into_row, into_tensor, make_rows_contiguous,
        row, row_mut,
    },
};
use crate::{
    backend::Cpu,
    engine::{Engine, primitives::LayerPrimitives},
    ops::{
        adam::{AdamState, AdamStep},
        dropout::DropoutMask,
        layer::{Activation, Recurrence, Weights},
        packing::Packing,
        precision::{ExecutionMode, Precision},
        transformer::BlockWeights,
    },
};

type Matrix = crate::engine::Matrix<Cpu>;

/// A matrix whose rows `write` fills, given their indices.
fn build_by_rows(
    (rows, columns): (usize, usize),
    write: impl Fn(usize, &mut [f32]) + Sync,
) -> Matrix {
    let mut output = memory::allocate_matrix(rows, columns);
    threads::for_each_row(&mut output, write);
    into_tensor(output)
}

impl LayerPrimitives for Cpu {
    type PackedDense = PackedRhs;
    type PackedRnn = PackedRnn;
    type SavedActivations = SavedActivations;

    fn pack_dense(
        matrix: Matrix,
        bias: Option<Tensor<Self, 1>>,
        precision: Precision,
    ) -> PackedRhs {
        let bias = bias.map(into_row);
        let bias = bias.as_ref().map(|bias| row(bias, 0));
        PackedRhs::new(
            get_kernel_table().select_gemm(precision),
            into_array::<Ix2, 2>(matrix).view(),
            bias,
        )
    }

    fn dense(input: Matrix, weights: &PackedRhs, activation: Activation) -> Matrix {
        into_tensor(dense::dense(
            ConsumedMatrix::new(input).view(),
            weights,
            activation,
        ))
    }

    fn weight_gradient(input: Matrix, gradient: Matrix, precision: Precision) -> Weights<Self> {
        let [input, gradient] = [input, gradient].map(ConsumedMatrix::new);
        let mut matrix = memory::allocate_matrix(input.ncols(), gradient.ncols());
        let mut bias = vec![0.0; gradient.ncols()];
        let operands = [input.view(), gradient.view()];
        dense::weight_gradient(
            get_kernel_table().select_wide_gemm(precision),
            operands,
            &mut matrix,
            &mut bias,
        );
        Weights {
            matrix: into_tensor(matrix),
            bias: into_tensor(Array1::from(bias)),
        }
    }

    fn relu_gradient(gradient: Matrix, output: Matrix, _: Precision) -> Matrix {
        let [gradient, output] = [gradient, output].map(ConsumedMatrix::new);
        build_by_rows(gradient.dim(), |index, result| {
            let pairs = row(&gradient, index).iter().zip(row(&output, index));
            for (result, (&gradient, &output)) in result.iter_mut().zip(pairs) {
                *result = if output <= 0.0 { 0.0 } else { gradient };
            }
        })
    }

    fn im2col(input: Matrix, packing: &Packing, width: usize, _: Precision) -> Matrix {
        into_tensor(Im2col::new(ConsumedMatrix::new(input).view(), packing, width).materialize())
    }

    fn col2im(gradient: Matrix, packing: &Packing, width: usize) -> Matrix {
        into_tensor(Im2col::new(ConsumedMatrix::new(gradient).view(), packing, width).col2im())
    }

    fn convolution(
        input: Matrix,
        weights: &PackedRhs,
        packing: &Packing,
        width: usize,
        activation: Activation,
    ) -> Matrix {
        let input = ConsumedMatrix::new(input);
        let im2col = Im2col::new(input.view(), packing, width);
        into_tensor(dense::convolution(&im2col, weights, activation))
    }

    fn pack_rnn(layer: Recurrence, weights: Weights<Self>, precision: Precision) -> PackedRnn {
        let (matrix, bias) = (into_array::<Ix2, 2>(weights.matrix), into_row(weights.bias));
        PackedRnn::new(
            get_kernel_table().select_gemm(precision),
            layer,
            matrix.view(),
            row(&bias, 0),
        )
    }

    fn rnn_forward(
        input: Matrix,
        weights: &PackedRnn,
        packing: &Packing,
        mode: ExecutionMode,
    ) -> (Matrix, Option<SavedActivations>) {
        let (states, saved) = weights.forward(ConsumedMatrix::new(input).view(), packing, mode);
        (into_tensor(states), saved)
    }

    fn rnn_backward(
        layer: Recurrence,
        saved: SavedActivations,
        hidden: Matrix,
        gradient: Matrix,
        packing: &Packing,
        precision: Precision,
    ) -> (Matrix, Matrix) {
        let (hidden, gradient) = (into_array::<Ix2, 2>(hidden), ConsumedMatrix::new(gradient));
        let gemm = get_kernel_table().select_gemm(precision);
        let (gates, hidden) = backward(gemm, layer, saved, hidden.view(), gradient.view(), packing);
        (into_tensor(gates), into_tensor(hidden))
    }

    fn recycle(matrix: Matrix) {
        memory::recycle(into_array(matrix));
    }
}

impl Engine for Cpu {
    type PackedBlock = PackedBlock;

    fn supported_precisions(mode: ExecutionMode, _: &Self::Device) -> Vec<Precision> {
        let kernels = get_kernel_table().gemm_kernels.iter();
        let mut precisions: Vec<_> = kernels.map(|gemm| gemm.precision).collect();
        // Gradients in int8 are only good enough for stochastic optimizers, so it must be requested.
        precisions.sort_by_key(|&precision| {
            mode == ExecutionMode::Training && precision == Precision::Int8
        });
        precisions
    }

    fn embed(table: Matrix, tokens: &[u32]) -> Matrix {
        let table = ConsumedMatrix::new(table);
        build_by_rows((tokens.len(), table.ncols()), |index, output| {
            output.copy_from_slice(row(&table, tokens[index] as usize));
        })
    }

    fn embed_backward(gradient: Matrix, tokens: &[u32], row_count: usize) -> Matrix {
        let gradient = ConsumedMatrix::new(gradient);
        let mut table = Array2::zeros([row_count, gradient.ncols()]);
        for (index, &token) in tokens.iter().enumerate() {
            (get_kernel_table().rows.add)(
                row_mut(&mut table, token as usize),
                row(&gradient, index),
            );
        }
        into_tensor(table)
    }

    fn concat_features(parts: Vec<Matrix>) -> Matrix {
        let parts: Vec<_> = parts.into_iter().map(ConsumedMatrix::new).collect();
        let columns = parts.iter().map(|part| part.ncols()).sum();
        build_by_rows((parts[0].nrows(), columns), |index, mut output| {
            for part in &parts {
                let destination;
                (destination, output) = output.split_at_mut(part.ncols());
                destination.copy_from_slice(row(part, index));
            }
        })
    }

    fn slice_columns(matrix: Matrix, columns: Range<usize>) -> Matrix {
        // Burn's slicing would copy them, on one thread.
        into_tensor(into_array::<Ix2, 2>(matrix).slice_axis_move(COLUMNS, columns.into()))
    }

    fn dropout(input: Matrix, mask: DropoutMask) -> Matrix {
        let input = ConsumedMatrix::new(input);
        build_by_rows(input.dim(), |index, output| {
            let first = (index * output.len()) as u32;
            (get_kernel_table().rows.dropout)(output, row(&input, index), first, mask);
        })
    }

    fn layer_norm(
        input: Matrix,
        gamma: Tensor<Self, 1>,
        beta: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Matrix {
        let (input, gamma, beta) = (ConsumedMatrix::new(input), into_row(gamma), into_row(beta));
        build_by_rows(input.dim(), |index, output| {
            let rows = [row(&input, index), row(&gamma, 0), row(&beta, 0)];
            (get_kernel_table().rows.layer_norm)(output, rows, epsilon);
        })
    }

    fn attention(
        projections: Matrix,
        packing: &Packing,
        head_count: usize,
        precision: Precision,
    ) -> Matrix {
        let projections = ConsumedMatrix::new(projections);
        into_tensor(attention::attention(
            projections.view(),
            packing,
            head_count,
            precision,
        ))
    }

    fn pack_block(weights: BlockWeights<Self>, precision: Precision) -> PackedBlock {
        PackedBlock::new(weights, precision)
    }

    fn forward_block(block: &PackedBlock, hidden: Matrix, packing: &Packing) -> Matrix {
        let mut hidden = make_rows_contiguous(into_array(hidden));
        block.forward(&mut hidden.view_mut(), packing);
        into_tensor(hidden)
    }

    fn adam(state: AdamState<Self>, gradient: Tensor<Self, 1>, step: AdamStep) -> AdamState<Self> {
        let mut state = state.into_array().map(into_row);
        let slices = state.each_mut().map(|vector| row_mut(vector, 0));
        adam::adam(slices, row(&into_row(gradient), 0), step);
        AdamState::from_array(state.map(|vector| into_tensor(vector.remove_axis(ROWS))))
    }
}
