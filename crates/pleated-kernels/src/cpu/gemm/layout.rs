//! The layout of a packed rhs panel, and the addend of the epilogue.

use crate::cpu::simd::vector::MAX_LANES;

/// The lines that start each panel: its columns' biases and, for integers, their scales and their
/// corrections for the lhs's zero point.
pub const HEADER_LINES: usize = 3;
/// The words along K that the microkernel takes between prefetches, and that 16-bit accumulators
/// can hold. With those, a panel ends with a line of initial values for each such block.
pub const BLOCK_WORDS: usize = 16;
/// The most columns in a panel.
pub const MAX_NR: usize = 2 * MAX_LANES;

/// What the epilogue adds to the accumulators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccumulateMode {
    /// The bias of the packed rhs, which is zero if it has none.
    Bias,
    /// That bias, and the output's previous values.
    Output,
}
