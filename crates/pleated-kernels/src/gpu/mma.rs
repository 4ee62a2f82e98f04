//! The tensor cores' tile instructions, native or emulated through shared memory.
//!
//! The register layouts are those of `mma.m16n8k16` and `ldmatrix` in NVIDIA's PTX manual. A
//! fragment is one register of an 8 × 8 block: in a plane of 32 units, lane `l` holds the elements
//! `2 (l % 4)` and `2 (l % 4) + 1` of row `l / 4`, or of that column for the rhs.

use cubecl::{
    cmma::{MatrixIdent, MmaDefinition},
    prelude::*,
};

use super::emulation::Emulation;

pub type Pair = Vector<f32, Const<2>>;
/// Two 16-bit floats in one register: bf16, or f16 in emulation.
pub type Fragment<E> = Vector<E, Const<2>>;

/// The fragments that a unit supplies to one MMA: four of the lhs, then two of the rhs.
const OPERAND_FRAGMENTS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TileMode {
    is_emulated: bool,
    swap_lhs_registers: bool,
}

impl TileMode {
    pub fn active() -> Self {
        let emulation = Emulation::active();
        Self {
            is_emulated: emulation.is_some(),
            swap_lhs_registers: emulation.is_some_and(|emulation| emulation.swap_lhs_registers),
        }
    }
}

/// All units of a cube must call each instruction together.
#[derive(CubeType)]
pub struct TileInstructions<E: Float> {
    /// Scratch memory for emulation. CubeCL allocates only the shared memory that a kernel uses.
    fragments: SharedMemory<Vector<E, Const<2>>>,
    scalars: SharedMemory<f32>,
    #[cube(comptime)]
    mode: TileMode,
}

#[cube]
impl<E: Float> TileInstructions<E> {
    pub fn new(#[comptime] mode: TileMode, #[comptime] unit_count: usize) -> TileInstructions<E> {
        TileInstructions::<E> {
            fragments: SharedMemory::new(comptime![unit_count * OPERAND_FRAGMENTS]),
            scalars: SharedMemory::new(unit_count),
            mode,
        }
    }

    /// Adds a 16 × 16 by 16 × 8 product to `accumulators[2 * tile]`, its upper rows, and to
    /// `accumulators[2 * tile + 1]`, its lower rows.
    ///
    /// The blocks of `lhs` are in column-major order; `rhs_top` and `rhs_bottom` split K.
    pub fn mma(
        &mut self,
        lhs: &Array<Vector<E, Const<2>>>,
        rhs_top: Vector<E, Const<2>>,
        rhs_bottom: Vector<E, Const<2>>,
        accumulators: &mut Array<Pair>,
        tile: usize,
    ) {
        let mut rhs = Array::<Fragment<E>>::new(2usize);
        rhs[0] = rhs_top;
        rhs[1] = rhs_bottom;
        let mut accumulator = Array::<Pair>::new(2usize);
        accumulator[0] = accumulators[2 * tile];
        accumulator[1] = accumulators[2 * tile + 1];
        if comptime![self.mode.is_emulated] {
            self.emulate_mma(lhs, &rhs, &mut accumulator);
        } else {
            let mma = MmaDefinition::<E, E, f32>::new(16usize, 8usize, 16usize);
            mma.execute_inplace(lhs, &rhs, &mut accumulator);
        }
        accumulators[2 * tile] = accumulator[0];
        accumulators[2 * tile + 1] = accumulator[1];
    }

    fn emulate_mma(
        &mut self,
        lhs: &Array<Vector<E, Const<2>>>,
        rhs: &Array<Vector<E, Const<2>>>,
        accumulator: &mut Array<Pair>,
    ) {
        let unit = UNIT_POS_X as usize;
        sync_cube();
        #[unroll]
        for register in 0..4usize {
            self.fragments[unit * OPERAND_FRAGMENTS + register] = lhs[register];
        }
        self.fragments[unit * OPERAND_FRAGMENTS + 4] = rhs[0];
        self.fragments[unit * OPERAND_FRAGMENTS + 5] = rhs[1];
        sync_cube();
        let row_stride = comptime![1 + usize::from(self.mode.swap_lhs_registers)];
        let k_stride = comptime![3 - row_stride];
        for k_pair in 0..8usize {
            // Four consecutive lanes hold one half of K, of one lhs row and of one rhs column.
            let (k_half, quad_lane) = (k_pair / 4, k_pair % 4);
            let rhs_unit = unit / 32 * 32 + unit % 4 * 8 + quad_lane;
            let rhs_index = rhs_unit * OPERAND_FRAGMENTS + 4 + k_half;
            let even_column = Pair::cast_from(self.fragments[rhs_index]);
            let odd_column = Pair::cast_from(self.fragments[rhs_index + 4 * OPERAND_FRAGMENTS]);
            let lhs_index = (unit / 4 * 4 + quad_lane) * OPERAND_FRAGMENTS + k_half * k_stride;
            #[unroll]
            for row_half in 0..2usize {
                let row = Pair::cast_from(self.fragments[lhs_index + row_half * row_stride]);
                let (even, odd) = (row * even_column, row * odd_column);
                accumulator[row_half] += pair(even[0] + even[1], odd[0] + odd[1]);
            }
        }
    }

    /// Loads four 8 × 8 blocks. `memory[index]` of lane `l` is row `l % 8` of block `l / 8`.
    ///
    /// An element of `memory` is eight values: `S` is bf16, or `u32` in emulation.
    pub fn load_blocks<S: Numeric, N: Size>(
        &mut self,
        memory: &SharedMemory<Vector<S, N>>,
        index: usize,
        #[comptime] transposed: bool,
    ) -> Array<Vector<E, Const<2>>> {
        let mut blocks = Array::<Fragment<E>>::new(4usize);
        if comptime![self.mode.is_emulated] {
            let (unit, row) = (UNIT_POS_X as usize, memory[index]);
            sync_cube();
            #[unroll]
            for word in 0..4usize {
                let fragment = self.unpack(u32::cast_from(row[word]));
                self.fragments[unit * OPERAND_FRAGMENTS + word] = fragment;
            }
            sync_cube();
            let (group, quad_lane) = (unit % 32 / 4, unit % 4);
            #[unroll]
            for block in 0..4usize {
                let first_row = unit / 32 * 32 + 8 * block;
                if comptime![transposed] {
                    let source = (first_row + 2 * quad_lane) * OPERAND_FRAGMENTS + group / 2;
                    let upper = Pair::cast_from(self.fragments[source]);
                    let lower = Pair::cast_from(self.fragments[source + OPERAND_FRAGMENTS]);
                    let first = select(group % 2 == 0, upper[0], upper[1]);
                    let second = select(group % 2 == 0, lower[0], lower[1]);
                    blocks[block] = Vector::cast_from(pair(first, second));
                } else {
                    let source = (first_row + group) * OPERAND_FRAGMENTS + quad_lane;
                    blocks[block] = self.fragments[source];
                }
            }
        } else {
            let row = memory.slice(index, index + 1);
            let mma = MmaDefinition::<E, E, f32>::new(16usize, 8usize, 16usize);
            let loaded = mma.load_matrix::<_, Const<2>>(&row, MatrixIdent::A, 4usize, transposed);
            #[unroll]
            for block in 0..4usize {
                blocks[block] = Vector::cast_from(loaded[block]);
            }
        }
        blocks
    }

    /// The fragment that has these bits.
    pub fn unpack(&self, bits: u32) -> Vector<E, Const<2>> {
        if comptime![self.mode.is_emulated] {
            Vector::cast_from(pair(decode_f16(bits & 0xffff), decode_f16(bits >> 16)))
        } else {
            Vector::<E, Const<2>>::reinterpret(bits)
        }
    }

    /// The `value` of the lane whose index differs from this one's in the bits of `mask`.
    pub fn shuffle_xor(&mut self, value: f32, mask: u32) -> f32 {
        if comptime![self.mode.is_emulated] {
            sync_cube();
            self.scalars[UNIT_POS_X as usize] = value;
            sync_cube();
            self.scalars[(UNIT_POS_X ^ mask) as usize]
        } else {
            plane_shuffle_xor(value, mask)
        }
    }
}

/// A finite f16 from its bits, with subnormal numbers flushed to zero.
#[cube]
fn decode_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fff;
    // The constant adds 127 − 15 to the exponent.
    let rebiased = select(magnitude < 0x400, 0u32, (magnitude << 13) + 0x3800_0000u32);
    f32::reinterpret(((bits & 0x8000) << 16) | rebiased)
}

#[cube]
pub fn pair(first: f32, second: f32) -> Pair {
    let mut pair = Pair::new(first);
    pair[1] = second;
    pair
}
