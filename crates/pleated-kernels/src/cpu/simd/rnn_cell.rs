//! The elementwise part of each RNN cell, forward and backward, for one sequence and one time step.
//!
//! Gates are consecutive blocks of `hidden` values, and are updated in place.

use super::{
    math::UnaryFunction::{Sigmoid, Tanh},
    vector::{Vector, vectorized},
};
use crate::ops::layer::Cell;

/// One sequence's values at one time step. In the backward pass, `state` and `cell_state` hold
/// their gradients, and each gate is replaced by the gradient of its preactivation.
pub struct CellValues<'a> {
    /// Each gate's preactivations, which the step replaces by the gate's values.
    pub gates: &'a mut [f32],
    /// The other value that the backward pass needs: `h Wₙ` for [`Cell::Gru`], which that pass
    /// replaces by its gradient; `r ⊙ h` for [`Cell::GruResetBefore`]; the previous cell state for
    /// [`Cell::Lstm`].
    pub auxiliary: &'a mut [f32],
    pub state: &'a mut [f32],
    /// The LSTM's cell state. In the backward pass of [`Cell::GruResetBefore`], the gradient of `r
    /// ⊙ h`.
    pub cell_state: &'a mut [f32],
}

/// The cell kernels of one instruction set.
pub struct CellKernels {
    /// The sigmoid gates of [`Cell::GruResetBefore`], which precede its second GEMM.
    pub forward_reset: fn(CellValues),
    /// The rest of a step.
    pub forward_step: fn(Cell, CellValues),
    /// The gradient of `forward_step`, given the previous state and the gradient of the output.
    pub backward_step: fn(Cell, CellValues, &[f32], &[f32]),
    /// The gradient of `forward_reset`, given the previous state.
    pub backward_reset: fn(CellValues, &[f32]),
}

impl CellKernels {
    pub fn new<V: Vector>() -> Self {
        Self {
            forward_reset: forward_reset::<V>,
            forward_step: forward_step::<V>,
            backward_step: backward_step::<V>,
            backward_reset: backward_reset::<V>,
        }
    }
}

/// The first `N` gates.
#[inline(always)]
fn split_gates<const N: usize>(gates: &mut [f32], hidden: usize) -> [&mut [f32]; N] {
    let mut gates = gates.chunks_exact_mut(hidden);
    std::array::from_fn(|_| gates.next().expect("the cell has this gate"))
}

/// The derivative of the sigmoid, from its output.
#[inline(always)]
fn sigmoid_derivative<V: Vector>(value: V) -> V {
    value * (V::splat(1.0) - value)
}

/// The derivative of the hyperbolic tangent, from its output.
#[inline(always)]
fn tanh_derivative<V: Vector>(value: V) -> V {
    V::splat(1.0) - value * value
}

fn forward_reset<V: Vector>(
    CellValues {
        gates,
        auxiliary,
        state,
        ..
    }: CellValues,
) {
    vectorized!(V, {
        Sigmoid.apply::<V>(&mut gates[..2 * state.len()]);
        for offset in V::offsets(state.len()) {
            (V::load(&gates[offset..]) * V::load(&state[offset..])).store(&mut auxiliary[offset..]);
        }
    })
}

fn forward_step<V: Vector>(
    cell: Cell,
    CellValues {
        gates,
        auxiliary,
        state,
        cell_state,
    }: CellValues,
) {
    let hidden = state.len();
    vectorized!(
        V,
        match cell {
            Cell::Rnn => {
                Tanh.apply::<V>(gates);
                state.copy_from_slice(gates);
            }
            Cell::Gru | Cell::GruResetBefore => {
                let (sigmoid_gates, candidate) = gates.split_at_mut(2 * hidden);
                if cell == Cell::Gru {
                    Sigmoid.apply::<V>(sigmoid_gates);
                    for offset in V::offsets(hidden) {
                        let (reset, hidden_projection) = (
                            V::load(&sigmoid_gates[offset..]),
                            V::load(&auxiliary[offset..]),
                        );
                        let sum = reset.mul_add(hidden_projection, V::load(&candidate[offset..]));
                        sum.store(&mut candidate[offset..]);
                    }
                }
                Tanh.apply::<V>(candidate);
                for offset in V::offsets(hidden) {
                    let (update, candidate) = (
                        V::load(&sigmoid_gates[hidden + offset..]),
                        V::load(&candidate[offset..]),
                    );
                    let next = update.mul_add(V::load(&state[offset..]) - candidate, candidate);
                    next.store(&mut state[offset..]);
                }
            }
            Cell::Lstm => {
                Sigmoid.apply::<V>(&mut gates[..2 * hidden]);
                let [input, forget, candidate, output] = split_gates(gates, hidden);
                Tanh.apply::<V>(candidate);
                Sigmoid.apply::<V>(output);
                auxiliary.copy_from_slice(cell_state);
                for offset in V::offsets(hidden) {
                    let input_term = V::load(&input[offset..]) * V::load(&candidate[offset..]);
                    let next = V::load(&forget[offset..])
                        .mul_add(V::load(&auxiliary[offset..]), input_term);
                    next.store(&mut cell_state[offset..]);
                }
                state.copy_from_slice(cell_state);
                Tanh.apply::<V>(state);
                for (state, output) in state.iter_mut().zip(output) {
                    *state *= *output;
                }
            }
        }
    )
}

/// Leaves in `state` the term of the previous state's gradient that passes through no GEMM.
fn backward_step<V: Vector>(cell: Cell, units: CellValues, previous: &[f32], gradient: &[f32]) {
    vectorized!(V, {
        let CellValues {
            gates,
            auxiliary,
            state,
            cell_state,
        } = units;
        let hidden = state.len();
        for (state, gradient) in state.iter_mut().zip(gradient) {
            *state += gradient;
        }
        match cell {
            Cell::Rnn => {
                for offset in V::offsets(hidden) {
                    (V::load(&state[offset..]) * tanh_derivative(V::load(&gates[offset..])))
                        .store(&mut gates[offset..]);
                }
                state.fill(0.0);
            }
            Cell::Gru | Cell::GruResetBefore => {
                backward_gru::<V>(cell, split_gates(gates, hidden), auxiliary, state, previous);
            }
            Cell::Lstm => {
                backward_lstm::<V>(split_gates(gates, hidden), auxiliary, state, cell_state);
                state.fill(0.0);
            }
        }
    })
}

#[inline(always)]
fn backward_gru<V: Vector>(
    cell: Cell,
    [resets, updates, candidates]: [&mut [f32]; 3],
    hidden_projection: &mut [f32],
    state: &mut [f32],
    previous: &[f32],
) {
    for offset in V::offsets(state.len()) {
        let (update, candidate) = (V::load(&updates[offset..]), V::load(&candidates[offset..]));
        let gradient = V::load(&state[offset..]);
        let update_gradient = gradient * (V::load(&previous[offset..]) - candidate);
        let candidate_gradient = gradient * (V::splat(1.0) - update) * tanh_derivative(candidate);
        (update_gradient * sigmoid_derivative(update)).store(&mut updates[offset..]);
        candidate_gradient.store(&mut candidates[offset..]);
        (gradient * update).store(&mut state[offset..]);
        if cell == Cell::Gru {
            let reset = V::load(&resets[offset..]);
            (candidate_gradient
                * V::load(&hidden_projection[offset..])
                * sigmoid_derivative(reset))
            .store(&mut resets[offset..]);
            (candidate_gradient * reset).store(&mut hidden_projection[offset..]);
        }
    }
}

#[inline(always)]
fn backward_lstm<V: Vector>(
    [inputs, forgets, candidates, outputs]: [&mut [f32]; 4],
    previous_cell_state: &[f32],
    state: &[f32],
    cell_state: &mut [f32],
) {
    for offset in V::offsets(state.len()) {
        let (input, forget) = (V::load(&inputs[offset..]), V::load(&forgets[offset..]));
        let (candidate, output) = (V::load(&candidates[offset..]), V::load(&outputs[offset..]));
        let (previous, gradient) = (
            V::load(&previous_cell_state[offset..]),
            V::load(&state[offset..]),
        );
        let [cell_output] = Tanh.evaluate([forget.mul_add(previous, input * candidate)]);
        let cell_gradient = (gradient * output)
            .mul_add(tanh_derivative(cell_output), V::load(&cell_state[offset..]));
        (cell_gradient * candidate * sigmoid_derivative(input)).store(&mut inputs[offset..]);
        (cell_gradient * previous * sigmoid_derivative(forget)).store(&mut forgets[offset..]);
        (cell_gradient * input * tanh_derivative(candidate)).store(&mut candidates[offset..]);
        (gradient * cell_output * sigmoid_derivative(output)).store(&mut outputs[offset..]);
        (cell_gradient * forget).store(&mut cell_state[offset..]);
    }
}

fn backward_reset<V: Vector>(
    CellValues {
        gates,
        state,
        cell_state,
        ..
    }: CellValues,
    previous: &[f32],
) {
    vectorized!(V, {
        let resets = &mut gates[..state.len()];
        for offset in V::offsets(state.len()) {
            let (reset, gradient) = (V::load(&resets[offset..]), V::load(&cell_state[offset..]));
            (gradient * V::load(&previous[offset..]) * sigmoid_derivative(reset))
                .store(&mut resets[offset..]);
            gradient
                .mul_add(reset, V::load(&state[offset..]))
                .store(&mut state[offset..]);
        }
    })
}
