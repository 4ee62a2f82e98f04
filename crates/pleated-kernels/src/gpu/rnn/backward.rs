//! The backward kernel, which is linear in the derivatives that the forward kernel saved.

use cubecl::prelude::*;

use super::{
    cursor::{GateRows, SequenceCursor, StackedMatrices, StepRange},
    plan::Plan,
    weights::{HiddenMatmul, Word},
};
use crate::{gpu::mma::Pair, ops::layer::Cell};

/// The gradients of the input projection and of the hidden projections.
#[derive(CubeLaunch, CubeType)]
pub struct Gradients<E: Float, N: Size> {
    inputs: GateRows<E, N>,
    hidden_projections: StackedMatrices<E>,
}

/// One step's derivatives and output gradients, loaded a step before their use.
#[derive(CubeType)]
struct PrefetchedStep<E: Float> {
    derivatives: Array<Vector<E, Const<2>>>,
    gradients: Array<Pair>,
    #[cube(comptime)]
    plan: Plan,
}

#[cube]
impl<E: Float> PrefetchedStep<E> {
    fn derivative(&self, part: usize, slot: usize) -> Pair {
        Pair::cast_from(self.derivatives[part * comptime![self.plan.pairs_per_unit()] + slot])
    }
}

#[cube]
fn prefetch_step<E: Float, N: Size>(
    prefetched: &mut PrefetchedStep<E>,
    saved: &StackedMatrices<E>,
    states: &GateRows<f32, N>,
    cursor: &SequenceCursor,
    step: usize,
) {
    let pairs_per_unit = comptime![prefetched.plan.pairs_per_unit()];
    #[unroll]
    for slot in 0..pairs_per_unit {
        let element = cursor.locate(slot, step);
        prefetched.gradients[slot] = states.get(&element, 0);
        #[unroll]
        for part in 0..comptime![prefetched.plan.derivative_count()] {
            prefetched.derivatives[part * pairs_per_unit + slot] = saved.get(&element, part);
        }
    }
}

/// Read-only arguments are mutable for the same reason as in the forward kernel.
#[cube(launch_unchecked)]
pub fn backward_kernel<E: Float, N: Size>(
    steps: &StepRange,
    weights: &mut Array<Word>,
    states: &mut GateRows<f32, N>,
    saved: &mut StackedMatrices<E>,
    output: &mut Gradients<E, N>,
    carry: &mut Array<Pair>,
    #[comptime] plan: Plan,
) {
    let (pairs_per_unit, gates) = (comptime![plan.pairs_per_unit()], comptime![plan.gates()]);
    let (cell, first_phase_gates) = (
        comptime![plan.layer.cell],
        comptime![plan.first_phase_gates()],
    );
    let cursor = SequenceCursor::new(steps, plan);
    let mut matmul = HiddenMatmul::<E>::new(weights, plan);
    // The gradient of each slot's hidden state, then that of each slot's cell state.
    let mut carried = cursor.load_carry(carry, steps.first);
    let mut projections = Array::<Pair>::new(gates * pairs_per_unit);
    let mut prefetched = PrefetchedStep::<E> {
        derivatives: Array::new(comptime![plan.derivative_count() * pairs_per_unit]),
        gradients: Array::new(pairs_per_unit),
        plan,
    };
    prefetch_step::<E, N>(&mut prefetched, saved, states, &cursor, steps.first);

    for step in steps.first..cursor.end {
        let mut deltas = Array::<Pair>::new(gates * pairs_per_unit);
        #[unroll]
        for slot in 0..pairs_per_unit {
            let state = carried[slot] + prefetched.gradients[slot];
            if comptime![cell == Cell::Rnn] {
                deltas[slot] = state * prefetched.derivative(0, slot);
                carried[slot] = Pair::new(0.0);
            } else if comptime![cell == Cell::Lstm] {
                let cell_gradient =
                    carried[pairs_per_unit + slot] + state * prefetched.derivative(5, slot);
                #[unroll]
                for gate in 0..3usize {
                    deltas[gate * pairs_per_unit + slot] =
                        cell_gradient * prefetched.derivative(gate, slot);
                }
                deltas[3 * pairs_per_unit + slot] = state * prefetched.derivative(3, slot);
                carried[slot] = Pair::new(0.0);
                carried[pairs_per_unit + slot] =
                    cell_gradient - cell_gradient * prefetched.derivative(4, slot);
            } else {
                deltas[2 * pairs_per_unit + slot] = state * prefetched.derivative(2, slot);
                deltas[pairs_per_unit + slot] = state * prefetched.derivative(1, slot);
                // With the reset gate before the product, this is replaced below.
                deltas[slot] = deltas[2 * pairs_per_unit + slot] * prefetched.derivative(0, slot);
                carried[slot] = state - state * prefetched.derivative(4, slot);
            }
        }
        if comptime![cell == Cell::GruResetBefore] {
            // The previous step's other matmul has a barrier of its own between it and this.
            #[unroll]
            for slot in 0..pairs_per_unit {
                matmul.store_shared(2, slot, deltas[2 * pairs_per_unit + slot]);
            }
            matmul.multiply(weights, &mut projections, comptime![(2, 1)]);
            #[unroll]
            for slot in 0..pairs_per_unit {
                deltas[slot] =
                    projections[2 * pairs_per_unit + slot] * prefetched.derivative(0, slot);
                carried[slot] +=
                    projections[2 * pairs_per_unit + slot] * prefetched.derivative(3, slot);
            }
        } else {
            sync_cube();
        }
        #[unroll]
        for index in 0..gates * pairs_per_unit {
            let (gate, slot) = (
                comptime![index / pairs_per_unit],
                comptime![index % pairs_per_unit],
            );
            let element = cursor.locate(slot, step);
            let mut delta = deltas[index];
            output.inputs.set(&element, gate, delta);
            if comptime![cell == Cell::Gru && gate == 2] {
                delta *= prefetched.derivative(3, slot);
            }
            output.hidden_projections.set(&element, gate, delta);
            if comptime![gate < first_phase_gates] {
                matmul.store_shared(gate, slot, delta);
            }
        }
        prefetch_step::<E, N>(&mut prefetched, saved, states, &cursor, step + 1);
        matmul.multiply(weights, &mut projections, comptime![(0, first_phase_gates)]);
        #[unroll]
        for index in 0..first_phase_gates * pairs_per_unit {
            carried[index % pairs_per_unit] += projections[index];
        }
    }
    cursor.store_carry(carry, &carried);
}
