//! The recurrence, one time step after another.
//!
//! Rows are permuted to time-major order, with the longest protein first, so that each time step
//! reads one block of rows and the active proteins are a prefix of the state.

use burn::tensor::{Tensor, activation::sigmoid, backend::Backend};

use super::rows::{gather_rows, split_rows};
use crate::ops::{
    layer::{Cell, Recurrence},
    packing::Packing,
};

/// The hidden states, `[residues, directions × hidden]`.
pub fn run_recurrence<B: Backend>(
    layer: Recurrence,
    input_projection: Tensor<B, 2>,
    hidden_weights: Tensor<B, 2>,
    packing: &Packing,
) -> Tensor<B, 2> {
    let proteins = packing.longest_first();
    let active_counts: Vec<_> = (0..proteins[0].len())
        .map(|time| proteins.partition_point(|rows| rows.len() > time))
        .collect();
    let width = layer.gate_columns();
    let directions = (0..layer.directions()).map(|direction| {
        let time_major_rows = active_counts.iter().enumerate().flat_map(|(time, &count)| {
            proteins[..count].iter().map(move |rows| match direction {
                0 => rows.start + time,
                _ => rows.end - 1 - time,
            })
        });
        let mut inverse_permutation = vec![0; packing.residues()];
        for (index, row) in time_major_rows.clone().enumerate() {
            inverse_permutation[row] = index;
        }
        let [inputs, weights] = [&input_projection, &hidden_weights]
            .map(|matrix| matrix.clone().narrow(1, direction * width, width));
        let gate_weights = weights.chunk(layer.cell.gates(), 1);
        let mut state = Tensor::zeros([proteins.len(), layer.hidden], &inputs.device());
        let mut cell_state = state.clone();
        let mut states = vec![];
        for input in split_rows(gather_rows(inputs, time_major_rows), &active_counts) {
            let previous = [state, cell_state].map(|tensor| tensor.narrow(0, 0, input.dims()[0]));
            (state, cell_state) = forward_step(layer, input, previous, &gate_weights);
            states.push(state.clone());
        }
        gather_rows(Tensor::cat(states, 0), inverse_permutation)
    });
    Tensor::cat(directions.collect(), 1)
}

/// The next hidden state and cell state. Only the LSTM has a cell state.
fn forward_step<B: Backend>(
    layer: Recurrence,
    input_projection: Tensor<B, 2>,
    [state, cell_state]: [Tensor<B, 2>; 2],
    gate_weights: &[Tensor<B, 2>],
) -> (Tensor<B, 2>, Tensor<B, 2>) {
    let inputs = input_projection.chunk(layer.cell.gates(), 1);
    let project = |vector: Tensor<B, 2>, gate: usize| vector.matmul(gate_weights[gate].clone());
    let preactivation = |gate: usize| inputs[gate].clone() + project(state.clone(), gate);
    match layer.cell {
        Cell::Rnn => (preactivation(0).tanh(), cell_state),
        Cell::Lstm => {
            let [input_gate, forget_gate, output_gate] = [0, 1, 3].map(preactivation).map(sigmoid);
            let cell_state = forget_gate * cell_state + input_gate * preactivation(2).tanh();
            (output_gate * cell_state.clone().tanh(), cell_state)
        }
        Cell::Gru | Cell::GruResetBefore => {
            let [reset_gate, update_gate] = [0, 1].map(preactivation).map(sigmoid);
            let hidden_projection = match layer.cell {
                Cell::Gru => reset_gate * project(state.clone(), 2),
                _ => project(reset_gate * state.clone(), 2),
            };
            let candidate = (inputs[2].clone() + hidden_projection).tanh();
            let state = candidate.clone() + update_gate * (state - candidate);
            (state, cell_state)
        }
    }
}
