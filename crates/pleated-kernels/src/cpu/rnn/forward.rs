//! The forward pass.

use ndarray::{ArcArray2, Array2, ArrayRef2};

use super::{
    schedule::{self, MAX_GROUP_SIZE, SequenceView},
    weights::{HiddenWeights, slice_direction},
};
use crate::{
    cpu::{
        dense,
        gemm::{kernels::GemmKernels, layout::AccumulateMode, lhs::PackedLhs, rhs::PackedRhs},
        isa::get_kernel_table,
        memory,
        simd::rnn_cell::CellValues,
        view::{self, COLUMNS, ROWS, View},
    },
    ops::{
        layer::{Activation, Cell, Recurrence},
        packing::Packing,
        precision::ExecutionMode,
    },
};

/// The most residues whose input is projected at once.
const PROJECTION_ROWS: usize = 2 * MAX_GROUP_SIZE;

/// A recurrent layer's packed weights.
pub struct PackedRnn {
    layer: Recurrence,
    /// For each direction, the input weights and the hidden weights.
    directions: Vec<(PackedRhs, HiddenWeights)>,
}

/// What the forward pass saves for the backward pass.
#[derive(Debug, Clone)]
pub struct SavedActivations {
    /// [`CellValues::gates`] after the step.
    pub(super) gates: ArcArray2<f32>,
    /// [`CellValues::auxiliary`] after the step.
    pub(super) auxiliary: ArcArray2<f32>,
    /// The state before the step.
    pub(super) previous: ArcArray2<f32>,
}

impl PackedRnn {
    pub fn new(gemm: &'static GemmKernels, layer: Recurrence, matrix: View, bias: &[f32]) -> Self {
        let (input, hidden) = matrix.split_at(ROWS, matrix.nrows() - layer.hidden);
        let biases = bias.chunks_exact(layer.gate_columns()).enumerate();
        let directions = biases.map(|(direction, bias)| {
            let pack = |weights: View| PackedRhs::new(gemm, weights, None);
            (
                PackedRhs::new(gemm, slice_direction(layer, &input, direction), Some(bias)),
                HiddenWeights::new(layer, hidden, direction, pack),
            )
        });
        Self {
            layer,
            directions: directions.collect(),
        }
    }

    /// The hidden states and, in training mode, the saved activations.
    pub fn forward(
        &self,
        input: View,
        packing: &Packing,
        mode: ExecutionMode,
    ) -> (Array2<f32>, Option<SavedActivations>) {
        let layer = self.layer;
        let matrix = |columns| memory::allocate_matrix(input.nrows(), layer.directions() * columns);
        let mut states = matrix(layer.hidden);
        let mut saved = (mode == ExecutionMode::Training).then(|| SavedActivations {
            gates: matrix(layer.gate_columns()).into(),
            auxiliary: matrix(layer.hidden).into(),
            previous: matrix(layer.hidden).into(),
        });
        let mut outputs = vec![states.view_mut()];
        outputs.extend(saved.iter_mut().flat_map(SavedActivations::views_mut));
        let k = input.ncols() + layer.hidden;
        schedule::run_groups(
            layer,
            packing,
            k,
            [input; 2],
            outputs,
            &|direction, sequences, threads| {
                self.run_group(direction, sequences, threads);
            },
        );
        (states, saved)
    }

    fn run_group(&self, direction: usize, sequences: &mut [SequenceView], threads: usize) {
        let (input_weights, hidden_weights) = &self.directions[direction];
        let capacity = PROJECTION_ROWS.min(sequences.iter().map(SequenceView::length).sum());
        let mut input = PackedLhs::new(input_weights.gemm, capacity, input_weights.k);
        let mut gates = memory::AlignedBuffer::new(capacity * input_weights.n);
        let mut group = SequenceGroup::new(self.layer, input_weights.gemm, sequences.len());
        let mut time = 0;
        while time < sequences[0].length() {
            let (mut end, mut count) = (time, 0);
            input.clear();
            while end < sequences[0].length()
                && count + schedule::count_active(sequences, end) <= PROJECTION_ROWS
            {
                for sequence in &sequences[..schedule::count_active(sequences, end)] {
                    input.push(view::row(&sequence.input, end));
                    count += 1;
                }
                end += 1;
            }
            let active = &sequences[..schedule::count_active(sequences, end)];
            for sequence in active {
                let last = sequence.length().min(end + PROJECTION_ROWS / active.len());
                input.queue_prefetch_rows(&view::slice(&sequence.input, ROWS, end..last));
            }
            let mut gates = gates.as_matrix(count, input_weights.n);
            dense::apply_to_packed(
                threads,
                &input,
                input_weights,
                AccumulateMode::Bias,
                Activation::Identity,
                &mut gates,
            );
            for time in time..end {
                let active = schedule::count_active(sequences, time);
                let (mut current, remaining) = gates.split_at(ROWS, active);
                group.advance_step(hidden_weights, &mut current, &mut sequences[..active], time);
                gates = remaining;
            }
            time = end;
        }
    }
}

impl SavedActivations {
    pub(super) fn views_mut(&mut self) -> [view::ViewMut<'_>; 3] {
        [&mut self.gates, &mut self.auxiliary, &mut self.previous].map(|matrix| matrix.view_mut())
    }
}

/// The state of the sequences that step together, with a row for each.
struct SequenceGroup {
    layer: Recurrence,
    state: Array2<f32>,
    cell_state: Array2<f32>,
    auxiliary: Array2<f32>,
    packed_state: PackedLhs,
}

impl SequenceGroup {
    fn new(layer: Recurrence, gemm: &'static GemmKernels, sequence_count: usize) -> Self {
        let [state, cell_state, auxiliary] =
            [(); 3].map(|()| Array2::zeros([sequence_count, layer.hidden]));
        Self {
            layer,
            state,
            cell_state,
            auxiliary,
            packed_state: PackedLhs::new(gemm, sequence_count, layer.hidden),
        }
    }

    fn borrow_values<'a>(
        &'a mut self,
        gates: &'a mut ArrayRef2<f32>,
        sequence: usize,
    ) -> CellValues<'a> {
        CellValues {
            gates: view::row_mut(gates, sequence),
            auxiliary: view::row_mut(&mut self.auxiliary, sequence),
            state: view::row_mut(&mut self.state, sequence),
            cell_state: view::row_mut(&mut self.cell_state, sequence),
        }
    }

    /// Advances the active sequences, whose input projections are the rows of `gates`.
    fn advance_step(
        &mut self,
        weights: &HiddenWeights,
        gates: &mut ArrayRef2<f32>,
        sequences: &mut [SequenceView],
        time: usize,
    ) {
        let (cell, kernels, active) = (
            self.layer.cell,
            &get_kernel_table().cells,
            0..sequences.len(),
        );
        let (direct, all) = (weights.direct.n, gates.ncols());
        self.packed_state
            .pack(&view::slice(&self.state, ROWS, active.clone()));
        for output in sequences.iter().flat_map(|sequence| &sequence.outputs) {
            self.packed_state.queue_prefetch(view::row(output, time));
        }
        let mut preactivations = view::slice_mut(gates, COLUMNS, 0..direct);
        weights.direct.matmul(
            &self.packed_state,
            AccumulateMode::Output,
            &mut preactivations,
        );
        match &weights.candidate {
            Some(candidate) if cell == Cell::GruResetBefore => {
                active.clone().for_each(|sequence| {
                    (kernels.forward_reset)(self.borrow_values(gates, sequence))
                });
                self.packed_state
                    .pack(&view::slice(&self.auxiliary, ROWS, active));
                let mut preactivations = view::slice_mut(gates, COLUMNS, direct..all);
                candidate.matmul(
                    &self.packed_state,
                    AccumulateMode::Output,
                    &mut preactivations,
                );
            }
            Some(candidate) => {
                self.packed_state.clear_prefetch_queue();
                let mut hidden_projection = view::slice_mut(&mut self.auxiliary, ROWS, active);
                candidate.matmul(
                    &self.packed_state,
                    AccumulateMode::Bias,
                    &mut hidden_projection,
                );
            }
            None => {}
        }
        for (index, sequence) in sequences.iter_mut().enumerate() {
            let mut store = |output: usize, from: &ArrayRef2<f32>| {
                if let Some(output) = sequence.outputs.get_mut(output) {
                    view::row_mut(output, time).copy_from_slice(view::row(from, index));
                }
            };
            store(3, &self.state);
            (kernels.forward_step)(cell, self.borrow_values(gates, index));
            store(0, &self.state);
            store(1, gates);
            store(2, &self.auxiliary);
        }
    }
}
