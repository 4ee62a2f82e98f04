//! The microkernels and packing routines of one precision on one instruction set.

use super::{
    attention::{AttendHead, attend_head},
    dot::Dot,
    layout::{BLOCK_WORDS, HEADER_LINES},
    microkernel::{MAX_MR, Microkernels},
    pack,
};
use crate::{
    cpu::{simd::vector::Vector, view::View},
    ops::precision::Precision,
};

/// The function pointers and tile sizes of a GEMM.
#[derive(Clone, Copy)]
pub struct GemmKernels {
    pub precision: Precision,
    /// The number of columns in an rhs panel.
    pub nr: usize,
    pub values_in_word: usize,
    has_16_bit_accumulators: bool,
    /// The number of rows in a full tile.
    pub mr: usize,
    /// Indexed by the number of rows minus one.
    pub microkernels: [Microkernels; MAX_MR],
    pub pack_row: fn(&[f32], &mut [f32], &mut [f32]),
    pub pack_panel: fn(View, &mut [f32], &mut [f32]),
    pub gather: fn(View, &mut [f32], usize),
    /// `None` for int8, which is too coarse for scores that are about to be exponentiated.
    pub attend_head: Option<AttendHead>,
}

impl GemmKernels {
    pub fn new<D: Dot>() -> Self {
        Self {
            precision: D::PRECISION,
            nr: 2 * D::Vector::LANES,
            values_in_word: D::VALUES_IN_WORD,
            has_16_bit_accumulators: D::HAS_16_BIT_ACCUMULATORS,
            mr: MAX_MR.min(D::MAX_ACCUMULATORS / 2),
            microkernels: Microkernels::for_each_row_count::<D>(),
            pack_row: pack::pack_row::<D>,
            pack_panel: pack::pack_panel::<D>,
            gather: pack::gather::<D::Vector>,
            attend_head: match const { D::VALUES_IN_WORD <= 2 } {
                true => Some(attend_head::<D>),
                false => None,
            },
        }
    }

    /// The number of words that hold `k` values.
    pub fn count_words(&self, k: usize) -> usize {
        k.div_ceil(self.values_in_word)
    }

    /// The number of words in an rhs panel of `k` rows.
    pub fn count_panel_words(&self, k: usize) -> usize {
        let k_words = self.count_words(k);
        let initial_lines =
            usize::from(self.has_16_bit_accumulators) * k_words.div_ceil(BLOCK_WORDS);
        (HEADER_LINES + k_words + initial_lines) * self.nr
    }

    /// The number of lhs rows to pack at once: enough to amortize reading the rhs, and few enough
    /// to stay in the L2 cache. A multiple of every MR.
    pub fn choose_block_rows(&self, k: usize) -> usize {
        (48 * 1024 / self.count_words(k)).clamp(48, 192) / 12 * 12
    }
}
