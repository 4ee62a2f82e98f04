//! The packed left-hand operand.

use ndarray::ArrayRef2;

use super::kernels::GemmKernels;
use crate::cpu::{
    memory::{AlignedBuffer, CACHE_LINE_FLOATS},
    view::{self, COLUMNS},
};

/// Rows of `k` values, packed as words.
pub struct PackedLhs {
    pub(super) gemm: &'static GemmKernels,
    pub(super) k: usize,
    /// In words. Each row ends with a cache line that holds its scale, for integers.
    pub(super) stride: usize,
    pub(super) row_count: usize,
    pub(super) words: AlignedBuffer,
    scratch: AlignedBuffer,
    /// The addresses of the cache lines to prefetch.
    pub(super) prefetch_queue: Vec<usize>,
}

impl PackedLhs {
    /// An empty operand, with room for `capacity` rows of `k` values.
    pub fn new(gemm: &'static GemmKernels, capacity: usize, k: usize) -> Self {
        // An odd number of lines spreads the rows over the cache's sets.
        let stride = (gemm.count_words(k).next_multiple_of(CACHE_LINE_FLOATS) + CACHE_LINE_FLOATS)
            | CACHE_LINE_FLOATS;
        Self {
            gemm,
            k,
            stride,
            row_count: 0,
            words: AlignedBuffer::new(capacity * stride),
            scratch: AlignedBuffer::new(k.next_multiple_of(CACHE_LINE_FLOATS)),
            prefetch_queue: vec![],
        }
    }

    pub fn clear(&mut self) {
        self.row_count = 0;
        self.clear_prefetch_queue();
    }

    /// Queues values that are needed after the next GEMM on this operand, which prefetches them as
    /// it runs. Cache misses would otherwise take a fifth of a network's time.
    pub fn queue_prefetch(&mut self, values: &[f32]) {
        let (span, line) = (values.as_ptr_range(), CACHE_LINE_FLOATS * size_of::<f32>());
        let lines = span.start.addr() / line..span.end.addr().div_ceil(line);
        self.prefetch_queue.extend(lines.map(|index| index * line));
    }

    pub fn clear_prefetch_queue(&mut self) {
        self.prefetch_queue.clear();
    }

    /// [`PackedLhs::queue_prefetch`] for each row of a matrix.
    pub fn queue_prefetch_rows(&mut self, matrix: &ArrayRef2<f32>) {
        (0..matrix.nrows()).for_each(|index| self.queue_prefetch(view::row(matrix, index)));
    }

    pub fn push(&mut self, values: &[f32]) {
        assert_eq!(values.len(), self.k);
        let words = &mut self.words[self.row_count * self.stride..][..self.stride];
        (self.gemm.pack_row)(values, &mut self.scratch, words);
        self.row_count += 1;
    }

    /// Replaces the rows with those of a matrix.
    pub fn pack(&mut self, matrix: &ArrayRef2<f32>) {
        self.clear();
        (0..matrix.nrows()).for_each(|index| self.push(view::row(matrix, index)));
    }

    /// Replaces the rows with the columns of a matrix.
    pub fn pack_transposed(&mut self, matrix: &ArrayRef2<f32>) {
        self.clear();
        let (k, stride) = (
            self.k,
            self.k.next_multiple_of(CACHE_LINE_FLOATS) | CACHE_LINE_FLOATS,
        );
        let mut strip = AlignedBuffer::new(CACHE_LINE_FLOATS * stride);
        for columns in matrix.axis_chunks_iter(COLUMNS, CACHE_LINE_FLOATS) {
            (self.gemm.gather)(columns.t(), &mut strip, stride);
            let rows = strip.chunks_exact(stride).take(columns.ncols());
            rows.for_each(|row| self.push(&row[..k]));
        }
    }
}
