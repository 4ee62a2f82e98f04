//! Backpropagation through time. The saved gates are overwritten by their gradients, and the hidden
//! weights' gradient is then one GEMM over all residues.

use ndarray::{ArcArray2, Array2};

use super::{
    forward::SavedActivations,
    schedule::{self, SequenceView},
    weights::{HiddenWeights, count_direct_columns, slice_direction},
};
use crate::{
    cpu::{
        dense::weight_gradient,
        gemm::{kernels::GemmKernels, layout::AccumulateMode, lhs::PackedLhs, rhs::PackedRhs},
        isa::get_kernel_table,
        memory,
        simd::rnn_cell::CellValues,
        view::{self, COLUMNS, ROWS, View},
    },
    ops::{
        layer::{Cell, Recurrence},
        packing::Packing,
    },
};

/// From the gradient of the hidden states, those of the input projection and of the weights
/// `hidden`.
pub fn backward(
    gemm: &'static GemmKernels,
    layer: Recurrence,
    mut saved: SavedActivations,
    hidden: View,
    gradient: View,
    packing: &Packing,
) -> (ArcArray2<f32>, Array2<f32>) {
    let pack = |weights: View| PackedRhs::new(gemm, weights.t(), None);
    let weights =
        (0..layer.directions()).map(|direction| HiddenWeights::new(layer, hidden, direction, pack));
    let weights: Vec<_> = weights.collect();
    let inputs =
        [0, layer.directions() - 1].map(|direction| slice_direction(layer, &gradient, direction));
    let outputs = saved.views_mut().into();
    schedule::run_groups(
        layer,
        packing,
        layer.hidden,
        inputs,
        outputs,
        &|direction, sequences, _| {
            run_group(layer, &weights[direction], sequences);
        },
    );

    let gemm = get_kernel_table().select_wide_gemm(gemm.precision);
    let mut hidden_gradient = memory::allocate_matrix(hidden.nrows(), hidden.ncols());
    let directions = hidden_gradient.axis_chunks_iter_mut(COLUMNS, layer.gate_columns());
    for (direction, output) in directions.enumerate() {
        let [gates, auxiliary, previous] = [&saved.gates, &saved.auxiliary, &saved.previous]
            .map(|matrix| slice_direction(layer, matrix, direction));
        let (direct, candidate) = gates.split_at(COLUMNS, count_direct_columns(layer));
        let (mut direct_gradient, mut candidate_gradient) =
            output.split_at(COLUMNS, direct.ncols());
        weight_gradient(gemm, [previous, direct], &mut direct_gradient, &mut []);
        let operands = match layer.cell {
            Cell::Gru => [previous, auxiliary],
            Cell::GruResetBefore => [auxiliary, candidate],
            Cell::Lstm | Cell::Rnn => continue,
        };
        weight_gradient(gemm, operands, &mut candidate_gradient, &mut []);
    }
    memory::recycle(saved.auxiliary);
    memory::recycle(saved.previous);
    (saved.gates, hidden_gradient)
}

/// The gradients that pass from step to step, with a row for each sequence.
struct StateGradients {
    state: Array2<f32>,
    cell_state: Array2<f32>,
}

impl StateGradients {
    /// A sequence's cell values, its previous state and the gradient of its output.
    fn borrow_values<'a>(
        &'a mut self,
        index: usize,
        sequence: &'a mut SequenceView,
        time: usize,
    ) -> (CellValues<'a>, &'a [f32], &'a [f32]) {
        let [gates, auxiliary, previous] = &mut sequence.outputs[..] else {
            unreachable!("three matrices are saved")
        };
        let values = CellValues {
            gates: view::row_mut(gates, time),
            auxiliary: view::row_mut(auxiliary, time),
            state: view::row_mut(&mut self.state, index),
            cell_state: view::row_mut(&mut self.cell_state, index),
        };
        (
            values,
            view::row(previous, time),
            view::row(&sequence.input, time),
        )
    }
}

/// Replaces the saved gates of `sequences` by their gradients. `weights` are transposed.
fn run_group(layer: Recurrence, weights: &HiddenWeights, sequences: &mut [SequenceView]) {
    let (cell, kernels, direct_columns) = (
        layer.cell,
        &get_kernel_table().cells,
        count_direct_columns(layer),
    );
    let [state, cell_state] = [(); 2].map(|()| Array2::zeros([sequences.len(), layer.hidden]));
    let mut gradients = StateGradients { state, cell_state };
    let mut direct_lhs = PackedLhs::new(weights.direct.gemm, sequences.len(), direct_columns);
    let mut candidate_lhs = PackedLhs::new(weights.direct.gemm, sequences.len(), layer.hidden);
    for time in (0..sequences[0].length()).rev() {
        let active = schedule::count_active(sequences, time);
        candidate_lhs.clear();
        for (index, sequence) in sequences[..active].iter_mut().enumerate() {
            let (values, previous, gradient) = gradients.borrow_values(index, sequence, time);
            (kernels.backward_step)(cell, values, previous, gradient);
            let (values, ..) = gradients.borrow_values(index, sequence, time);
            match cell {
                Cell::Gru => candidate_lhs.push(values.auxiliary),
                Cell::GruResetBefore => candidate_lhs.push(&values.gates[direct_columns..]),
                Cell::Lstm | Cell::Rnn => {}
            }
        }
        if let Some(candidate) = &weights.candidate {
            let (accumulate_mode, output) = match cell {
                Cell::GruResetBefore => (AccumulateMode::Bias, &mut gradients.cell_state),
                _ => (AccumulateMode::Output, &mut gradients.state),
            };
            candidate.matmul(
                &candidate_lhs,
                accumulate_mode,
                &mut view::slice_mut(output, ROWS, 0..active),
            );
        }
        direct_lhs.clear();
        for (index, sequence) in sequences[..active].iter_mut().enumerate() {
            if cell == Cell::GruResetBefore {
                let (values, previous, _) = gradients.borrow_values(index, sequence, time);
                (kernels.backward_reset)(values, previous);
            }
            direct_lhs
                .push(&gradients.borrow_values(index, sequence, time).0.gates[..direct_columns]);
        }
        if let Some(next) = time.checked_sub(1) {
            for sequence in &sequences[..active] {
                direct_lhs.queue_prefetch(view::row(&sequence.input, next));
                for part in &sequence.outputs {
                    direct_lhs.queue_prefetch(view::row(part, next));
                }
            }
        }
        let mut state = view::slice_mut(&mut gradients.state, ROWS, 0..active);
        weights
            .direct
            .matmul(&direct_lhs, AccumulateMode::Output, &mut state);
    }
}
