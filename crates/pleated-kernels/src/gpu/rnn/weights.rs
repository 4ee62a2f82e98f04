//! The hidden weights: their packed layout, and their matmul at each time step.
//!
//! The weights are the lhs of each MMA, and the hidden states of up to eight proteins its rhs.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use cubecl::prelude::*;

use super::plan::{MemorySpace, PREFETCH_DISTANCE, Pass, Plan, TILE_K, WORD_BYTES};
use crate::gpu::{
    buffer::{Buffer, StridedView},
    elementwise::{ElementwiseLaunch, ElementwiseOp},
    mma::{Fragment, Pair, TileInstructions, pair},
};

/// Eight weights in bf16, or four in `f32`.
pub type Word = Vector<u32, Const<4>>;

/// A row for each direction and word, holding that word of each unit in turn.
#[derive(CubeLaunch, CubeType)]
struct WeightLayout {
    matrix: StridedView<f32>,
    #[cube(comptime)]
    plan: Plan,
}

#[cube]
impl ElementwiseOp for WeightLayout {
    fn evaluate_at(op: &Self, row: usize, column: usize) -> f32 {
        let plan = comptime![op.plan];
        let (hidden, gates) = (comptime![plan.layer.hidden], comptime![plan.gates()]);
        let (direction, word) = (
            row / comptime![plan.word_count()],
            row % comptime![plan.word_count()],
        );
        let (k_step, gate) = (word / plan.tiles / gates, word / plan.tiles % gates);
        let mut output = 2 * (word % plan.tiles) * comptime![plan.pairs_per_tile()];
        let mut input = k_step * comptime![plan.padded_hidden() / plan.k_steps()];
        if comptime![plan.tensor_cores] {
            // A tile's rows and columns are permuted so that each unit's are adjacent.
            output += column / 32 * 2 + column / 2 % 2;
            input += column / 8 % 4 * 4 + column / 4 % 2 * 2 + column % 2;
        } else {
            output += column / 4 * 2 + column % 2;
            input += column / 2 % 2;
        }
        let in_bounds = input < hidden && output < hidden;
        let (from, to) = (clamp_max(input, hidden - 1), clamp_max(output, hidden - 1));
        let first = (direction * gates + gate) * hidden;
        let weight = if comptime![plan.pass == Pass::Backward] {
            op.matrix.get(to, first + from)
        } else {
            op.matrix.get(from, first + to)
        };
        select(in_bounds, weight, 0.0)
    }
}

/// Packs `[hidden, directions × gates × hidden]`; transposed for the backward pass.
pub fn pack_hidden_weights<R: CubeRuntime>(
    matrix: &Buffer<R>,
    plan: Plan,
    dtype: DType,
) -> Buffer<R> {
    let rows = plan.layer.directions() * plan.word_count();
    let shape = [rows, plan.reader_count() * WORD_BYTES / dtype.size()];
    let packed = matrix.gpu.empty(shape, dtype);
    let op = WeightLayoutLaunch::new(matrix.view(), plan);
    ElementwiseLaunch::<WeightLayout, R>::new(&matrix.gpu, shape, op).write(&packed);
    packed
}

/// A unit's weights, and the vectors that they multiply.
#[derive(CubeType)]
pub struct HiddenMatmul<E: Float> {
    /// The index of the unit's first word in global memory.
    first: usize,
    registers: Array<Word>,
    shared: SharedMemory<Word>,
    /// For each protein, each operand's pairs.
    operands: SharedMemory<Vector<E, Const<2>>>,
    instructions: TileInstructions<E>,
    #[cube(comptime)]
    plan: Plan,
}

#[cube]
impl<E: Float> HiddenMatmul<E> {
    pub fn new(weights: &Array<Word>, #[comptime] plan: Plan) -> HiddenMatmul<E> {
        let unit = UNIT_POS_X as usize;
        let reader_count = comptime![plan.reader_count()];
        let reader = unit / comptime![plan.unit_count() / reader_count];
        // A known range lets the compiler fold each word's offset into its load.
        let direction = CUBE_POS_Y as usize % 2;
        let first = direction * comptime![plan.word_count() * reader_count] + reader;
        let word_count = comptime![if plan.tensor_cores {
            plan.word_count()
        } else {
            0
        }];
        let mut registers = Array::<Word>::new(comptime![word_count.max(1)]);
        let mut shared =
            SharedMemory::<Word>::new(comptime![(plan.shared_words * reader_count).max(1)]);
        #[unroll]
        for word in 0..word_count {
            if comptime![plan.locate_word(word) == MemorySpace::Register] {
                registers[word] = weights[first + word * reader_count];
            } else if comptime![plan.locate_word(word) == MemorySpace::Shared] {
                let position = comptime![plan.shared_offset(word)];
                shared[position + unit] = weights[first + word * reader_count];
            }
        }
        let length = comptime![plan.proteins() * plan.pitch()];
        HiddenMatmul::<E> {
            first,
            registers,
            shared,
            operands: SharedMemory::new_aligned(length, WORD_BYTES),
            instructions: TileInstructions::<E>::new(
                comptime![plan.tile_mode],
                comptime![plan.unit_count()],
            ),
            plan,
        }
    }

    /// Stores the pair of one of the unit's slots in shared memory, as part of an operand.
    pub fn store_shared(&mut self, operand: usize, slot: usize, value: Pair) {
        let plan = comptime![self.plan];
        let unit = UNIT_POS_X as usize;
        let protein =
            unit % plan.units_per_pair * plan.sequences_per_unit + slot % plan.sequences_per_unit;
        let pair = slot / plan.sequences_per_unit * comptime![plan.pairs_per_tile()]
            + unit / plan.units_per_pair;
        let start = protein * comptime![plan.pitch()] + operand * comptime![plan.pairs()];
        self.operands[start + pair] = Vector::cast_from(value);
    }

    /// Synchronizes the cube, then sets `projections[gate × pairs_per_unit + slot]` for `gates`:
    /// the first gate and their number.
    pub fn multiply(
        &mut self,
        weights: &Array<Word>,
        projections: &mut Array<Pair>,
        #[comptime] gates: (usize, usize),
    ) {
        if comptime![self.plan.tensor_cores] {
            self.multiply_on_tensor_cores(weights, projections, gates);
        } else {
            self.multiply_on_scalar_cores(weights, projections, gates);
        }
    }

    /// Starts the load of the word at `position` in a matmul, unless it is resident or past the
    /// end.
    fn prefetch_word(
        &mut self,
        weights: &Array<Word>,
        #[comptime] position: usize,
        #[comptime] gates: (usize, usize),
    ) {
        let plan = comptime![self.plan];
        let word = comptime![plan.nth_word(position, gates)];
        if comptime![word < plan.word_count() && plan.locate_word(word) == MemorySpace::Global] {
            self.registers[word] = weights[self.first + comptime![word * plan.reader_count()]];
        }
    }

    fn multiply_on_tensor_cores(
        &mut self,
        weights: &Array<Word>,
        projections: &mut Array<Pair>,
        #[comptime] gates: (usize, usize),
    ) {
        let plan = comptime![self.plan];
        let unit = UNIT_POS_X as usize;
        let tiles = comptime![gates.1 * plan.tiles];
        let mut accumulators = Array::<Pair>::new(2 * tiles);
        #[unroll]
        for index in 0..2 * tiles {
            accumulators[index] = Pair::new(0.0);
        }
        #[unroll]
        for position in 0..PREFETCH_DISTANCE {
            self.prefetch_word(weights, position, gates);
        }
        sync_cube();
        let protein = unit % 32 / 4 * plan.sequences_per_unit / 2;
        let start = protein * comptime![plan.pitch()] + unit % 4 * 2;
        #[unroll]
        for position in 0..comptime![plan.k_steps() * tiles] {
            self.prefetch_word(weights, comptime![position + PREFETCH_DISTANCE], gates);
            let index = comptime![plan.nth_word(position, gates)];
            let word = if comptime![plan.locate_word(index) == MemorySpace::Shared] {
                self.shared[comptime![plan.shared_offset(index)] + unit]
            } else {
                self.registers[index]
            };
            let mut lhs = Array::<Fragment<E>>::new(4usize);
            #[unroll]
            for block in 0..4usize {
                lhs[block] = self.instructions.unpack(word[block]);
            }
            let operand = comptime![plan.operand_index(gates.0 + position % tiles / plan.tiles)];
            let offset = start + comptime![operand * plan.pairs() + position / tiles * TILE_K / 2];
            let rhs_top = self.operands[offset];
            let rhs_bottom = self.operands[offset + 1];
            self.instructions.mma(
                &lhs,
                rhs_top,
                rhs_bottom,
                &mut accumulators,
                position % tiles,
            );
        }
        #[unroll]
        for index in 0..tiles * plan.sequences_per_unit {
            let upper = accumulators[index / plan.sequences_per_unit * 2];
            let lower = accumulators[index / plan.sequences_per_unit * 2 + 1];
            let sum = pair(
                upper[index % plan.sequences_per_unit],
                lower[index % plan.sequences_per_unit],
            );
            projections[comptime![gates.0 * plan.pairs_per_unit()] + index] = sum;
        }
    }

    fn multiply_on_scalar_cores(
        &mut self,
        weights: &Array<Word>,
        projections: &mut Array<Pair>,
        #[comptime] gates: (usize, usize),
    ) {
        let plan = comptime![self.plan];
        let (pairs_per_unit, reader_count) = (
            comptime![plan.pairs_per_unit()],
            comptime![plan.reader_count()],
        );
        #[unroll]
        for index in 0..comptime![gates.1 * pairs_per_unit] {
            projections[comptime![gates.0 * pairs_per_unit] + index] = Pair::new(0.0);
        }
        sync_cube();
        let start = UNIT_POS_X as usize % plan.units_per_pair
            * comptime![plan.sequences_per_unit * plan.pitch()];
        let k_steps = comptime![TILE_K / 2];
        for block in 0..comptime![plan.k_steps() / k_steps] {
            let first = self.first + block * comptime![plan.word(k_steps, 0, 0) * reader_count];
            #[unroll]
            for position in 0..comptime![k_steps * gates.1 * plan.tiles] {
                let word =
                    weights[first + comptime![plan.nth_word(position, gates) * reader_count]];
                let word = Vector::<f32, Const<4>>::reinterpret(word);
                let gate = comptime![gates.0 + position / plan.tiles % gates.1];
                let k_step = block * k_steps + comptime![position / plan.tiles / gates.1];
                let offset = start + comptime![plan.operand_index(gate) * plan.pairs()] + k_step;
                #[unroll]
                for sequence in 0..plan.sequences_per_unit {
                    let operand = self.operands[offset + comptime![sequence * plan.pitch()]];
                    let operand = Pair::cast_from(operand);
                    let index = comptime![
                        gate * pairs_per_unit
                            + position % plan.tiles * plan.sequences_per_unit
                            + sequence
                    ];
                    let sum = fma(
                        pair(word[0], word[1]),
                        Pair::new(operand[0]),
                        projections[index],
                    );
                    projections[index] = fma(pair(word[2], word[3]), Pair::new(operand[1]), sum);
                }
            }
        }
    }
}
