//! The packed right-hand operand, and the macrokernel that tiles a GEMM over it.

use ndarray::ArrayRef2;

use super::{
    kernels::GemmKernels,
    layout::{AccumulateMode, BLOCK_WORDS},
    lhs::PackedLhs,
    microkernel::{MAX_PANELS, RHS_PREFETCHES_PER_BLOCK, Tile},
};
use crate::cpu::{
    memory::{AlignedBuffer, CACHE_LINE_FLOATS},
    view::{COLUMNS, ROWS, View},
};

/// A `[k, n]` matrix and its bias, packed into panels of `stride` words.
pub struct PackedRhs {
    pub gemm: &'static GemmKernels,
    pub k: usize,
    pub n: usize,
    stride: usize,
    pub words: AlignedBuffer,
}

impl PackedRhs {
    /// Packs a matrix that has any strides.
    pub fn new(gemm: &'static GemmKernels, matrix: View, bias: Option<&[f32]>) -> Self {
        let mut packed = Self::zeroed(gemm, matrix.dim().into());
        packed.repack(matrix, bias);
        packed
    }

    /// A `[k, n]` matrix of zeros.
    pub fn zeroed(gemm: &'static GemmKernels, [k, n]: [usize; 2]) -> Self {
        let stride = gemm.count_panel_words(k);
        let words = AlignedBuffer::new(n.div_ceil(gemm.nr) * stride);
        Self {
            gemm,
            k,
            n,
            stride,
            words,
        }
    }

    /// Replaces the contents with another matrix of the same shape.
    pub fn repack(&mut self, matrix: View, bias: Option<&[f32]>) {
        let (gemm, k, nr, stride, words) = (
            self.gemm,
            self.k,
            self.gemm.nr,
            self.stride,
            &mut self.words,
        );
        assert_eq!(matrix.dim(), (k, self.n));
        let mut scratch = AlignedBuffer::new(k.next_multiple_of(gemm.values_in_word) * nr);
        let sources = matrix.axis_chunks_iter(COLUMNS, nr);
        for (index, (source, panel)) in sources.zip(words.chunks_exact_mut(stride)).enumerate() {
            panel[..nr].fill(0.0);
            if let Some(bias) = bias {
                let bias = &bias[index * nr..][..source.ncols()];
                panel[..bias.len()].copy_from_slice(bias);
            }
            (gemm.pack_panel)(source, &mut scratch, panel);
        }
    }

    /// Multiplies `lhs` by all `n` columns.
    pub fn matmul(
        &self,
        lhs: &PackedLhs,
        accumulate_mode: AccumulateMode,
        output: &mut ArrayRef2<f32>,
    ) {
        self.matmul_from_column(0, lhs, accumulate_mode, output);
    }

    /// Multiplies `lhs` by as many columns as `output` has, from `first_column`, a multiple of NR.
    #[allow(unsafe_code)]
    pub fn matmul_from_column(
        &self,
        first_column: usize,
        lhs: &PackedLhs,
        accumulate_mode: AccumulateMode,
        output: &mut ArrayRef2<f32>,
    ) {
        let (gemm, (m, n)) = (self.gemm, output.dim());
        let (nr, mr) = (gemm.nr, gemm.mr);
        assert!(std::ptr::eq(gemm, lhs.gemm) && (self.k, m) == (lhs.k, lhs.row_count));
        assert!(first_column.is_multiple_of(nr) && first_column + n <= self.n);
        assert!(n == 1 || output.stride_of(COLUMNS) == 1);
        let origin = Tile {
            lhs: lhs.words.as_ptr(),
            lhs_stride: lhs.stride,
            rhs: self.words[first_column / nr * self.stride..].as_ptr(),
            panel_stride: self.stride,
            k_words: gemm.count_words(self.k),
            output_stride: output.stride_of(ROWS),
            output: output.as_mut_ptr(),
            accumulate_mode,
            prefetch_queue: &[],
            prefetches_per_block: 0,
            next_rhs: self.words.as_ptr(),
        };
        let element_count = (m * n).max(1);
        let (mut prefetch_queue, prefetches_per_element) = (
            &lhs.prefetch_queue[..],
            lhs.prefetch_queue.len() as f32 / element_count as f32,
        );
        let block_count = origin.k_words.div_ceil(BLOCK_WORDS);
        let prefetched_words = block_count * RHS_PREFETCHES_PER_BLOCK * CACHE_LINE_FLOATS;
        let full_rows = m / mr * mr;
        // The remainder rows take wider tiles, so they run while a group's panels are still in
        // cache.
        for group in (0..n).step_by(MAX_PANELS * nr) {
            let end = n.min(group + MAX_PANELS * nr);
            for (row_range, tile_rows) in [(0..full_rows, mr), (full_rows..m, m - full_rows)] {
                let mut column = group;
                while column < end && !row_range.is_empty() {
                    let microkernels = &gemm.microkernels[tile_rows - 1];
                    let (microkernel, tile_columns) =
                        match end - column >= microkernels.wide_panel_count * nr {
                            true => (microkernels.wide, microkernels.wide_panel_count * nr),
                            false => (microkernels.narrow, nr.min(end - column)),
                        };
                    let prefetch_count =
                        ((tile_rows * tile_columns) as f32 * prefetches_per_element) as usize + 1;
                    let prefetches_per_block =
                        prefetch_count.div_ceil(block_count).min(BLOCK_WORDS);
                    let panel_words = tile_columns.div_ceil(nr) * self.stride;
                    for (index, row) in row_range.clone().step_by(tile_rows).enumerate() {
                        // SAFETY: by the assertions above, these `tile_rows` rows and
                        // `tile_columns` columns lie within both operands and the output, and the
                        // panels are padded.
                        unsafe {
                            let mut tile = origin.offset_by(row, column / nr, nr);
                            (tile.prefetch_queue, prefetch_queue) =
                                prefetch_queue.split_at(prefetch_count.min(prefetch_queue.len()));
                            tile.prefetches_per_block = prefetches_per_block;
                            // Otherwise the first tile of the next panels would wait for memory.
                            let prefetch_offset = Some(index * prefetched_words)
                                .filter(|&offset| offset < panel_words);
                            tile.next_rhs = tile.rhs.wrapping_add(
                                prefetch_offset.map_or(0, |offset| panel_words + offset),
                            );
                            match tile_columns < nr {
                                true => tile.run_edge(microkernel, tile_rows, tile_columns),
                                false => microkernel(&tile),
                            }
                        }
                    }
                    column += tile_columns;
                }
            }
        }
    }
}
