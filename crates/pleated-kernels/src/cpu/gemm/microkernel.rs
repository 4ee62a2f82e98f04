//! The GEMM microkernel and its epilogue.
//!
//! A tile is `MR` packed lhs rows by a few packed rhs panels. Each step along K broadcasts one word
//! of each row against one line of each panel, into accumulators that stay in registers.
#![allow(unsafe_code)]

use std::ptr;

use super::{
    dot::Dot,
    layout::{AccumulateMode, BLOCK_WORDS, HEADER_LINES, MAX_NR},
};
use crate::{
    cpu::{
        memory::CACHE_LINE_FLOATS,
        simd::vector::{Vector, vectorized},
    },
    ops::precision::Precision,
};

pub const MAX_MR: usize = 6;
pub const MAX_PANELS: usize = 4;
/// The prefetch distance in the rhs, in words.
const PREFETCH_DISTANCE: usize = 256;
/// The steps in one iteration of a full tile's loop, which divide its overhead.
const UNROLL: usize = 4;
/// The cache lines of [`Tile::next_rhs`] that each block along K prefetches.
pub const RHS_PREFETCHES_PER_BLOCK: usize = 4;

/// Pointers to a tile's first row and first column. Strides count words.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub lhs: *const f32,
    pub lhs_stride: usize,
    pub rhs: *const f32,
    pub panel_stride: usize,
    /// K, in words.
    pub k_words: usize,
    pub output: *mut f32,
    pub output_stride: isize,
    pub accumulate_mode: AccumulateMode,
    /// Addresses to prefetch, `prefetches_per_block` in each block along K.
    pub prefetch_queue: &'a [usize],
    pub prefetches_per_block: usize,
    /// A part of the next rhs panels to prefetch.
    pub next_rhs: *const f32,
}

/// The caller guarantees that all the tile's rows and panels lie within the operands and the
/// output.
type Microkernel = unsafe fn(&Tile);

/// The microkernels for one number of rows.
#[derive(Clone, Copy)]
pub struct Microkernels {
    /// Takes `wide_panel_count` panels: fewer rows need more of them to keep the processor busy.
    pub wide: Microkernel,
    pub wide_panel_count: usize,
    /// Takes one panel.
    pub narrow: Microkernel,
}

impl Microkernels {
    pub fn for_each_row_count<D: Dot>() -> [Self; MAX_MR] {
        [
            Self::new::<D, 1>(),
            Self::new::<D, 2>(),
            Self::new::<D, 3>(),
            Self::new::<D, 4>(),
            Self::new::<D, 5>(),
            Self::new::<D, 6>(),
        ]
    }

    fn new<D: Dot, const MR: usize>() -> Self {
        // Constant conditions keep the shapes that do not fit the registers from being compiled.
        let (wide, wide_panel_count): (Microkernel, _) =
            if const { MR <= 2 && MR * 8 <= D::MAX_ACCUMULATORS } {
                (microkernel::<D, MR, 8>, 4)
            } else if const { MR * 4 <= D::MAX_ACCUMULATORS } {
                (microkernel::<D, MR, 4>, 2)
            } else {
                (microkernel::<D, MR, 2>, 1)
            };
        Self {
            wide,
            wide_panel_count,
            narrow: microkernel::<D, MR, 2>,
        }
    }
}

impl Tile<'_> {
    /// The tile `row` rows and `panel` panels further on.
    #[inline]
    pub fn offset_by(self, row: usize, panel: usize, nr: usize) -> Self {
        let output = self
            .output
            .wrapping_offset(row as isize * self.output_stride);
        Self {
            lhs: self.lhs.wrapping_add(row * self.lhs_stride),
            rhs: self.rhs.wrapping_add(panel * self.panel_stride),
            output: output.wrapping_add(panel * nr),
            ..self
        }
    }

    /// Runs a narrow microkernel at the output's right edge, where only `column_count` columns
    /// exist.
    ///
    /// # Safety
    /// As for a [`Microkernel`], except for the missing columns.
    pub unsafe fn run_edge(self, microkernel: Microkernel, row_count: usize, column_count: usize) {
        let mut padded = [[0.0; MAX_NR]; MAX_MR];
        // SAFETY: `padded` holds a complete narrow tile, and the output these rows and columns.
        unsafe {
            if self.accumulate_mode == AccumulateMode::Output {
                for (row, padded) in padded[..row_count].iter_mut().enumerate() {
                    ptr::copy_nonoverlapping(
                        self.offset_by(row, 0, 0).output,
                        padded.as_mut_ptr(),
                        column_count,
                    );
                }
            }
            microkernel(&Self {
                output: padded.as_mut_ptr().cast(),
                output_stride: MAX_NR as isize,
                ..self
            });
            for (row, padded) in padded[..row_count].iter().enumerate() {
                ptr::copy_nonoverlapping(
                    padded.as_ptr(),
                    self.offset_by(row, 0, 0).output,
                    column_count,
                );
            }
        }
    }

    /// One of the vectors across the tile, on a line of the panels.
    ///
    /// # Safety
    /// The panel and the line must exist.
    #[inline(always)]
    unsafe fn load_rhs<V: Vector>(&self, line: usize, vector: usize) -> V {
        let offset = vector / 2 * self.panel_stride + (2 * line + vector % 2) * V::LANES;
        // SAFETY: a line is two vectors.
        V::from_floats(unsafe { self.rhs.add(offset).cast::<V::Floats>().read() })
    }

    /// A word of a row, in every lane.
    ///
    /// # Safety
    /// The row and the word must exist.
    #[inline(always)]
    unsafe fn broadcast_lhs<V: Vector>(&self, row: usize, word: usize) -> V {
        // SAFETY: guaranteed by the caller.
        V::splat(unsafe { self.lhs.add(row * self.lhs_stride + word).read() })
    }

    /// One step along K.
    ///
    /// # Safety
    /// The rows, the vectors and the word must exist.
    #[inline(always)]
    unsafe fn accumulate_word<D: Dot, const MR: usize, const VECTORS: usize>(
        &self,
        word: usize,
        accumulators: &mut [[D::Vector; VECTORS]; MR],
    ) {
        // Full tiles run consecutively, so `next_rhs` covers them with fewer instructions.
        for panel in 0..if MR < MAX_MR { VECTORS / 2 } else { 0 } {
            let nr = 2 * D::Vector::LANES;
            let next = panel * self.panel_stride + word * nr + PREFETCH_DISTANCE;
            for line in 0..nr.div_ceil(CACHE_LINE_FLOATS) {
                D::Vector::prefetch(self.rhs.wrapping_add(next + line * CACHE_LINE_FLOATS));
            }
        }
        // The inner loop's operands stay in registers, so it takes the shorter dimension.
        for outer in 0..if MR < VECTORS { VECTORS } else { MR } {
            for inner in 0..if MR < VECTORS { MR } else { VECTORS } {
                let (row, vector) = match MR < VECTORS {
                    true => (inner, outer),
                    false => (outer, inner),
                };
                // SAFETY: guaranteed by the caller.
                let (lhs, rhs) = unsafe {
                    (
                        self.broadcast_lhs(row, word),
                        self.load_rhs(HEADER_LINES + word, vector),
                    )
                };
                accumulators[row][vector] = D::accumulate(accumulators[row][vector], lhs, rhs);
            }
        }
    }

    /// The epilogue: dequantizes one row's accumulators, adds the bias and any previous output, and
    /// stores the result.
    ///
    /// # Safety
    /// The row and the vectors must exist.
    #[inline(always)]
    unsafe fn apply_epilogue<D: Dot, const VECTORS: usize>(
        &self,
        row: usize,
        accumulators: [D::Vector; VECTORS],
    ) {
        let output = self.offset_by(row, 0, 0).output;
        let output = output.cast::<<D::Vector as Vector>::Floats>();
        // SAFETY: guaranteed by the caller. A row ends with its scale.
        unsafe {
            let scale: D::Vector = self.broadcast_lhs(row, self.lhs_stride - 1);
            for (vector, &accumulator) in accumulators.iter().enumerate() {
                let bias: D::Vector = self.load_rhs(0, vector);
                let previous = match self.accumulate_mode {
                    AccumulateMode::Bias => D::Vector::splat(-0.0),
                    AccumulateMode::Output => D::Vector::from_floats(output.add(vector).read()),
                };
                let sum = D::accumulator_to_f32(accumulator);
                let result = match D::PRECISION {
                    Precision::Int8 => ((sum + self.load_rhs(2, vector)) * scale)
                        .mul_add(self.load_rhs(1, vector), bias + previous),
                    Precision::Int16 => {
                        (sum * scale).mul_add(self.load_rhs(1, vector), bias + previous)
                    }
                    // In this order, a fused residual gives the same bits as a separate addition.
                    Precision::Bf16 | Precision::F32 | Precision::Auto => sum + bias + previous,
                };
                output.add(vector).write(result.to_floats());
            }
        }
    }
}

/// # Safety
/// See [`Microkernel`].
#[allow(clippy::needless_range_loop, reason = "the indices address memory too")]
unsafe fn microkernel<D: Dot, const MR: usize, const VECTORS: usize>(tile: &Tile) {
    // SAFETY: every access is to one of the tile's rows and vectors, which the caller guarantees. A
    // row holds `k_words` words and its scale; a panel, the lines that `count_panel_words` counts.
    vectorized!(D, unsafe {
        let tile = *tile;
        let mut accumulators = [[D::Vector::splat(0.0); VECTORS]; MR];
        for row in 0..MR {
            for line in 0..(VECTORS * D::Vector::LANES).div_ceil(CACHE_LINE_FLOATS) {
                D::Vector::prefetch(
                    tile.offset_by(row, 0, 0)
                        .output
                        .wrapping_add(line * CACHE_LINE_FLOATS),
                );
            }
        }
        let mut totals = accumulators;
        let block_count = tile.k_words.div_ceil(BLOCK_WORDS);
        let mut prefetch_queue = tile.prefetch_queue;
        for block in 0..block_count {
            for line in 0..RHS_PREFETCHES_PER_BLOCK {
                let line = block * RHS_PREFETCHES_PER_BLOCK + line;
                D::Vector::prefetch(tile.next_rhs.wrapping_add(line * CACHE_LINE_FLOATS));
            }
            let addresses =
                prefetch_queue.split_off(..tile.prefetches_per_block.min(prefetch_queue.len()));
            for &address in addresses.unwrap_or_default() {
                D::Vector::prefetch(ptr::without_provenance(address));
            }
            if D::HAS_16_BIT_ACCUMULATORS {
                for vector in 0..VECTORS {
                    let initial = tile.load_rhs(HEADER_LINES + tile.k_words + block, vector);
                    for row in 0..MR {
                        accumulators[row][vector] = initial;
                    }
                }
            }
            let (mut word, end) = (
                block * BLOCK_WORDS,
                tile.k_words.min((block + 1) * BLOCK_WORDS),
            );
            while MR == MAX_MR && word + UNROLL <= end {
                tile.accumulate_word::<D, MR, VECTORS>(word, &mut accumulators);
                tile.accumulate_word::<D, MR, VECTORS>(word + 1, &mut accumulators);
                tile.accumulate_word::<D, MR, VECTORS>(word + 2, &mut accumulators);
                tile.accumulate_word::<D, MR, VECTORS>(word + 3, &mut accumulators);
                word += UNROLL;
            }
            for word in word..end {
                tile.accumulate_word::<D, MR, VECTORS>(word, &mut accumulators);
            }
            if !D::HAS_16_BIT_ACCUMULATORS {
                continue;
            }
            for row in 0..MR {
                for vector in 0..VECTORS {
                    // Volatile, so that the totals leave the registers to the accumulators.
                    let total = &raw mut totals[row][vector];
                    total.write_volatile(D::add_widened(
                        total.read_volatile(),
                        accumulators[row][vector],
                    ));
                }
            }
        }
        if D::HAS_16_BIT_ACCUMULATORS {
            accumulators = totals;
        }
        // A loop this large is not unrolled, and its index would spill the accumulators.
        macro_rules! apply_epilogue {
            ($($row:literal)*) => {$(
                if $row < MR {
                    tile.apply_epilogue::<D, VECTORS>($row, accumulators[$row % MR]);
                }
            )*};
        }
        apply_epilogue!(0 1 2 3 4 5);
    })
}
