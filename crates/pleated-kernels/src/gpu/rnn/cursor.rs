//! Indexing for the forward and backward kernels: which rows a unit visits, and their addresses.

use cubecl::prelude::*;

use super::plan::{Pass, Plan};
use crate::gpu::{
    gemm::dense::pad_shape,
    mma::{Pair, pair},
};

/// The batch, and the time steps of one launch.
#[derive(CubeLaunch, CubeType)]
pub struct StepRange {
    /// The first row and the length of each protein, longest first.
    table: Array<u32>,
    proteins: usize,
    /// The row count of each of the stacked matrices.
    rows: usize,
    pub first: usize,
    limit: usize,
}

/// A unit's proteins. Its slots, each a pair of hidden values, are ordered by tile, then protein.
#[derive(CubeType)]
pub struct SequenceCursor {
    starts: Array<usize>,
    lengths: Array<usize>,
    rows: usize,
    /// The step at which the cube stops.
    pub end: usize,
    #[cube(comptime)]
    plan: Plan,
}

/// A slot at one time step. Past its protein's end or the last hidden value it is not `in_bounds`,
/// and indexes the nearest element that is, which may be read but not written.
#[derive(CubeType, Clone, Copy)]
pub struct ElementIndex {
    pub in_bounds: bool,
    row: usize,
    pair: usize,
    rows: usize,
    #[cube(comptime)]
    plan: Plan,
}

#[cube]
impl SequenceCursor {
    pub fn new(steps: &StepRange, #[comptime] plan: Plan) -> SequenceCursor {
        let first_protein = CUBE_POS_X as usize * comptime![plan.proteins()];
        let mut starts = Array::<usize>::new(plan.sequences_per_unit);
        let mut lengths = Array::<usize>::new(plan.sequences_per_unit);
        #[unroll]
        for sequence in 0..plan.sequences_per_unit {
            let protein = first_protein
                + UNIT_POS_X as usize % plan.units_per_pair * plan.sequences_per_unit
                + sequence;
            let entry = 2 * clamp_max(protein, steps.proteins - 1);
            starts[sequence] = steps.table[entry] as usize;
            lengths[sequence] =
                select(protein < steps.proteins, steps.table[entry + 1] as usize, 0);
        }
        SequenceCursor {
            starts,
            lengths,
            rows: steps.rows,
            end: clamp_max(steps.table[2 * first_protein + 1] as usize, steps.limit),
            plan,
        }
    }

    pub fn locate(&self, slot: usize, step: usize) -> ElementIndex {
        let plan = comptime![self.plan];
        let length = self.lengths[slot % plan.sequences_per_unit];
        let last = clamp_min(length, 1) - 1;
        let time = clamp_max(step, last);
        let ascending = CUBE_POS_Y == comptime![u32::from(plan.pass == Pass::Backward)];
        let pair = slot / plan.sequences_per_unit * comptime![plan.pairs_per_tile()]
            + UNIT_POS_X as usize / plan.units_per_pair;
        let pairs = comptime![plan.layer.hidden.div_ceil(2)];
        ElementIndex {
            in_bounds: step < length && pair < pairs,
            row: self.starts[slot % plan.sequences_per_unit] + select(ascending, time, last - time),
            pair: clamp_max(pair, pairs - 1),
            rows: self.rows,
            plan,
        }
    }

    /// The state that passes from step to step: two pairs for each slot, zeros at the first step.
    pub fn load_carry(&self, carry: &Array<Pair>, first: usize) -> Array<Pair> {
        let count = comptime![2 * self.plan.pairs_per_unit()];
        let mut carried = Array::<Pair>::new(count);
        #[unroll]
        for index in 0..count {
            carried[index] = Pair::new(0.0);
            if first > 0 {
                carried[index] = carry[ABSOLUTE_POS * count + index];
            }
        }
        carried
    }

    pub fn store_carry(&self, carry: &mut Array<Pair>, carried: &Array<Pair>) {
        let count = comptime![2 * self.plan.pairs_per_unit()];
        #[unroll]
        for index in 0..count {
            carry[ABSOLUTE_POS * count + index] = carried[index];
        }
    }
}

/// A matrix whose columns go by direction, then part, then hidden value, in vectors of two
/// elements if the hidden size is even and of one if it is odd.
#[derive(CubeLaunch, CubeType)]
pub struct GateRows<E: Float, N: Size> {
    values: Array<Vector<E, N>>,
    pitch: usize,
    #[cube(comptime)]
    parts: usize,
}

#[cube]
impl<E: Float, N: Size> GateRows<E, N> {
    fn index(&self, element: &ElementIndex, part: usize) -> usize {
        let block =
            (CUBE_POS_Y as usize * self.parts + part) * comptime![element.plan.layer.hidden];
        element.row * self.pitch + block + 2 * element.pair
    }

    pub fn get(&self, element: &ElementIndex, part: usize) -> Pair {
        let (index, hidden) = (
            self.index(element, part),
            comptime![element.plan.layer.hidden],
        );
        if comptime![hidden.is_multiple_of(2)] {
            Pair::cast_from(self.values[index / 2])
        } else {
            let next = index + usize::cast_from(2 * element.pair + 1 < hidden);
            let first = f32::cast_from(self.values[index]);
            pair(first, f32::cast_from(self.values[next]))
        }
    }

    pub fn set(&mut self, element: &ElementIndex, part: usize, value: Pair) {
        let (index, hidden) = (
            self.index(element, part),
            comptime![element.plan.layer.hidden],
        );
        if element.in_bounds {
            if comptime![hidden.is_multiple_of(2)] {
                self.values[index / 2] = Vector::cast_from(value);
            } else {
                self.values[index] = Vector::cast_from(value[0]);
                if 2 * element.pair + 1 < hidden {
                    self.values[index + 1] = Vector::cast_from(value[1]);
                }
            }
        }
    }
}

/// Packed operands of `[residues, hidden]`, stacked vertically by part and then direction.
#[derive(CubeLaunch, CubeType)]
pub struct StackedMatrices<E: Float> {
    values: Array<Vector<E, Const<2>>>,
}

#[cube]
impl<E: Float> StackedMatrices<E> {
    pub fn get(&self, element: &ElementIndex, part: usize) -> Vector<E, Const<2>> {
        self.values[compute_stacked_index(element, part)]
    }

    pub fn set(&mut self, element: &ElementIndex, part: usize, value: Pair) {
        if element.in_bounds {
            self.values[compute_stacked_index(element, part)] = Vector::cast_from(value);
        }
    }
}

#[cube]
fn compute_stacked_index(element: &ElementIndex, part: usize) -> usize {
    let plan = comptime![element.plan];
    let matrix = part * comptime![plan.layer.directions()] + CUBE_POS_Y as usize;
    let pitch = comptime![pad_shape([1, plan.layer.hidden])[1] / 2];
    (matrix * element.rows + element.row) * pitch + element.pair
}
