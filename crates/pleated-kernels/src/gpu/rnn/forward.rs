//! The forward kernel.
//!
//! For training it saves, instead of the gates, the derivatives by which the backward kernel
//! multiplies. These lose little in bf16, where a gate near one would lose its distance from one.
//! Here `update_gate` is `1 − u`, the weight of the candidate.

use cubecl::prelude::*;

use super::{
    cursor::{ElementIndex, GateRows, SequenceCursor, StackedMatrices, StepRange},
    plan::{Pass, Plan},
    weights::{HiddenMatmul, Word},
};
use crate::{gpu::mma::Pair, ops::layer::Cell};

#[cube(fast_math = FastMath::all())]
fn sigmoid(value: Pair) -> Pair {
    // The bound keeps the divisor finite. CubeCL cannot negate a vector on CUDA.
    let exponential = Pair::exp(clamp_max(value * Pair::new(-1.0), Pair::new(80.0)));
    Pair::new(1.0) / (Pair::new(1.0) + exponential)
}

#[cube]
fn tanh(value: Pair) -> Pair {
    Pair::new(2.0) * sigmoid(Pair::new(2.0) * value) - Pair::new(1.0)
}

#[cube]
fn sigmoid_derivative(output: Pair) -> Pair {
    output - output * output
}

#[cube]
fn tanh_derivative(output: Pair) -> Pair {
    Pair::new(1.0) - output * output
}

/// Writes to the saved activations, in training.
#[cube]
fn save<E: Float>(
    saved: &mut StackedMatrices<E>,
    element: &ElementIndex,
    part: usize,
    value: Pair,
    #[comptime] plan: Plan,
) {
    if comptime![plan.pass == Pass::Training] {
        saved.set(element, part, value);
    }
}

/// The parts of `saved` are the derivatives, then the operands of the hidden matmuls.
///
/// Read-only arguments are mutable too, or the compiler would move their loads across the barriers.
#[cube(launch_unchecked)]
pub fn forward_kernel<E: Float, N: Size>(
    steps: &StepRange,
    weights: &mut Array<Word>,
    inputs: &mut GateRows<E, N>,
    bias: &mut GateRows<f32, N>,
    states: &mut GateRows<f32, N>,
    saved: &mut StackedMatrices<E>,
    carry: &mut Array<Pair>,
    #[comptime] plan: Plan,
) {
    let (pairs_per_unit, gates) = (comptime![plan.pairs_per_unit()], comptime![plan.gates()]);
    let (cell, derivative_count) = (
        comptime![plan.layer.cell],
        comptime![plan.derivative_count()],
    );
    let cursor = SequenceCursor::new(steps, plan);
    let mut matmul = HiddenMatmul::<E>::new(weights, plan);
    // Each slot's hidden state, then each slot's cell state or reset gate.
    let mut carried = cursor.load_carry(carry, steps.first);
    let mut input = Array::<Pair>::new(gates * pairs_per_unit);
    let mut projections = Array::<Pair>::new(gates * pairs_per_unit);

    for step in steps.first..cursor.end {
        #[unroll]
        for index in 0..gates * pairs_per_unit {
            input[index] = inputs.get(
                &cursor.locate(index % pairs_per_unit, step),
                index / pairs_per_unit,
            );
        }
        sync_cube();
        #[unroll]
        for slot in 0..pairs_per_unit {
            matmul.store_shared(0, slot, carried[slot]);
            save::<E>(
                saved,
                &cursor.locate(slot, step),
                derivative_count,
                carried[slot],
                plan,
            );
        }
        matmul.multiply(
            weights,
            &mut projections,
            comptime![(0, plan.first_phase_gates())],
        );
        // After the matmul, which hides the latency of the inputs' loads and needs the registers.
        #[unroll]
        for index in 0..gates * pairs_per_unit {
            let element = cursor.locate(index % pairs_per_unit, step);
            input[index] += bias.get(&element, index / pairs_per_unit);
        }
        if comptime![cell == Cell::GruResetBefore] {
            #[unroll]
            for slot in 0..pairs_per_unit {
                carried[pairs_per_unit + slot] = sigmoid(input[slot] + projections[slot]);
                let hidden_projection = carried[pairs_per_unit + slot] * carried[slot];
                matmul.store_shared(1, slot, hidden_projection);
                save::<E>(
                    saved,
                    &cursor.locate(slot, step),
                    derivative_count + 1,
                    hidden_projection,
                    plan,
                );
            }
            matmul.multiply(weights, &mut projections, comptime![(2, 1)]);
        }

        #[unroll]
        for slot in 0..pairs_per_unit {
            let element = cursor.locate(slot, step);
            let preactivation = input[slot] + projections[slot];
            if comptime![cell == Cell::Rnn] {
                carried[slot] = tanh(preactivation);
                save::<E>(saved, &element, 0, tanh_derivative(carried[slot]), plan);
            } else if comptime![cell == Cell::Lstm] {
                let input_gate = sigmoid(preactivation);
                let forget_gate =
                    sigmoid(input[pairs_per_unit + slot] + projections[pairs_per_unit + slot]);
                let candidate =
                    tanh(input[2 * pairs_per_unit + slot] + projections[2 * pairs_per_unit + slot]);
                let output_gate = sigmoid(
                    input[3 * pairs_per_unit + slot] + projections[3 * pairs_per_unit + slot],
                );
                let previous_cell_state = carried[pairs_per_unit + slot];
                let cell_state = forget_gate * previous_cell_state + input_gate * candidate;
                let cell_output = tanh(cell_state);
                carried[slot] = output_gate * cell_output;
                carried[pairs_per_unit + slot] = cell_state;
                save::<E>(
                    saved,
                    &element,
                    0,
                    candidate * sigmoid_derivative(input_gate),
                    plan,
                );
                save::<E>(
                    saved,
                    &element,
                    1,
                    previous_cell_state * sigmoid_derivative(forget_gate),
                    plan,
                );
                save::<E>(
                    saved,
                    &element,
                    2,
                    input_gate * tanh_derivative(candidate),
                    plan,
                );
                save::<E>(
                    saved,
                    &element,
                    3,
                    cell_output * sigmoid_derivative(output_gate),
                    plan,
                );
                save::<E>(saved, &element, 4, Pair::new(1.0) - forget_gate, plan);
                save::<E>(
                    saved,
                    &element,
                    5,
                    output_gate * tanh_derivative(cell_output),
                    plan,
                );
            } else {
                let state = carried[slot];
                let mut reset_gate = carried[pairs_per_unit + slot];
                let mut hidden_projection = projections[2 * pairs_per_unit + slot];
                let mut reset_derivative = state * sigmoid_derivative(reset_gate);
                if comptime![cell == Cell::Gru] {
                    reset_gate = sigmoid(preactivation);
                    reset_derivative = hidden_projection * sigmoid_derivative(reset_gate);
                    hidden_projection *= reset_gate;
                }
                let update_gate = sigmoid(
                    Pair::new(0.0)
                        - input[pairs_per_unit + slot]
                        - projections[pairs_per_unit + slot],
                );
                let candidate = tanh(input[2 * pairs_per_unit + slot] + hidden_projection);
                carried[slot] = state + update_gate * (candidate - state);
                save::<E>(saved, &element, 0, reset_derivative, plan);
                save::<E>(
                    saved,
                    &element,
                    1,
                    (state - candidate) * sigmoid_derivative(update_gate),
                    plan,
                );
                save::<E>(
                    saved,
                    &element,
                    2,
                    update_gate * tanh_derivative(candidate),
                    plan,
                );
                save::<E>(saved, &element, 3, reset_gate, plan);
                save::<E>(saved, &element, 4, update_gate, plan);
            }
            states.set(&element, 0, carried[slot]);
        }
    }
    cursor.store_carry(carry, &carried);
}
