//! Dense layers, convolutions, and the gradient of their weights.
//!
//! A task packs a block of input rows that fits the L2 cache, multiplies it by the prepacked
//! weights, and applies the activation while the output is in cache. A convolution packs its im2col
//! rows on the fly. The weight gradient is a GEMM whose K is the residues, taken in blocks.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, s};

use super::{
    gemm::{kernels::GemmKernels, layout::AccumulateMode, lhs::PackedLhs, rhs::PackedRhs},
    isa::get_kernel_table,
    memory,
    row_blocks::RowBlocks,
    threads,
    view::{self, COLUMNS, ROWS, View},
};
use crate::ops::{layer::Activation, packing::Packing};

/// The number of residues that a weight gradient accumulates in registers.
const GRADIENT_K_BLOCK: usize = 256;

pub fn dense(input: View, weights: &PackedRhs, activation: Activation) -> Array2<f32> {
    apply_by_blocks(input, weights, activation, &|block, lhs| {
        lhs.pack(&view::slice(&input, ROWS, block));
    })
}

pub fn convolution(im2col: &Im2col, weights: &PackedRhs, activation: Activation) -> Array2<f32> {
    apply_by_blocks(im2col.input, weights, activation, &|block, lhs| {
        lhs.clear();
        let mut window = memory::AlignedBuffer::new(weights.k);
        for residue in block {
            im2col.write_row(residue, &mut window);
            lhs.push(&window);
        }
    })
}

/// A layer on the lhs rows that `pack_block` makes from a range of the rows of `input`.
fn apply_by_blocks(
    input: View,
    weights: &PackedRhs,
    activation: Activation,
    pack_block: &(dyn Fn(Range<usize>, &mut PackedLhs) + Sync),
) -> Array2<f32> {
    let mut output = memory::allocate_matrix(input.nrows(), weights.n);
    let max_block_rows = weights.gemm.choose_block_rows(weights.k);
    let blocks = RowBlocks::new(input.nrows(), max_block_rows, weights.k * weights.n);
    blocks.for_each(
        &mut output,
        || PackedLhs::new(weights.gemm, blocks.block_rows, weights.k),
        |lhs, [rows, next_rows], block| {
            pack_block(rows, lhs);
            lhs.queue_prefetch_rows(&view::slice(&input, ROWS, next_rows));
            apply_to_packed(
                blocks.column_thread_count,
                lhs,
                weights,
                AccumulateMode::Bias,
                activation,
                block,
            );
        },
    );
    output
}

/// A layer on one packed block of rows, with its columns divided among `threads` threads.
pub fn apply_to_packed(
    threads: usize,
    lhs: &PackedLhs,
    weights: &PackedRhs,
    accumulate_mode: AccumulateMode,
    activation: Activation,
    output: &mut ArrayRef2<f32>,
) {
    let chunk_columns = weights
        .n
        .div_ceil(threads)
        .next_multiple_of(weights.gemm.nr);
    threads::parallel_for_each(
        threads,
        view::split_chunks(output, COLUMNS, chunk_columns),
        |(first, mut part)| {
            weights.matmul_from_column(first, lhs, accumulate_mode, &mut part);
            let activate = match activation {
                Activation::Identity => return,
                Activation::Relu => get_kernel_table().rows.relu,
                Activation::Gelu => get_kernel_table().rows.gelu,
            };
            (0..part.nrows()).for_each(|index| activate(view::row_mut(&mut part, index)));
        },
    );
}

/// Writes `inputᵀ × gradient` to `output`, and adds each row of `gradient` to `bias`, unless that is
/// empty.
pub fn weight_gradient(
    gemm: &'static GemmKernels,
    [input, gradient]: [View; 2],
    output: &mut ArrayRef2<f32>,
    bias: &mut [f32],
) {
    let threads = threads::choose_thread_count(output.len() * input.nrows());
    let (m, n) = output.dim();
    // Each task packs its own part of both operands, so the squarest grid packs least.
    let packing_cost = |&grid_rows: &usize| m / grid_rows + n * grid_rows / threads;
    let divisors = (1..=threads).filter(|&grid_rows| threads.is_multiple_of(grid_rows));
    let grid_rows = divisors.min_by_key(packing_cost).unwrap_or(1);
    let height = m.div_ceil(grid_rows);
    let width = n.div_ceil(threads / grid_rows).next_multiple_of(gemm.nr);
    let mut bands: Vec<_> = view::split_chunks(output, ROWS, height).collect();
    let tasks = bands.iter_mut().flat_map(|(top, band)| {
        view::split_chunks(band, COLUMNS, width).map(|(left, part)| (*top, left, part))
    });
    let mut biases = bias.chunks_mut(width);
    let tasks = tasks.map(|task| (task, biases.next().unwrap_or_default()));
    threads::parallel_for_each(threads, tasks, |((top, left, mut part), bias)| {
        let input = view::slice(&input, COLUMNS, top..top + part.nrows());
        let gradient = view::slice(&gradient, COLUMNS, left..left + part.ncols());
        accumulate_weight_gradient(gemm, [input, gradient], &mut part, bias);
    });
}

/// [`weight_gradient`] on one thread.
fn accumulate_weight_gradient(
    gemm: &'static GemmKernels,
    [input, gradient]: [View; 2],
    output: &mut ArrayRef2<f32>,
    bias: &mut [f32],
) {
    let k_block =
        |start: usize| start.min(input.nrows())..input.nrows().min(start + GRADIENT_K_BLOCK);
    let block_count = output
        .nrows()
        .div_ceil(gemm.choose_block_rows(GRADIENT_K_BLOCK));
    let block_rows = output.nrows().div_ceil(block_count).next_multiple_of(12);
    let block = |first: usize| first..input.ncols().min(first + block_rows);
    let pack_operands = |k_range: Range<usize>| {
        let rhs = PackedRhs::new(gemm, view::slice(&gradient, ROWS, k_range), None);
        (PackedLhs::new(gemm, block_rows, rhs.k), rhs)
    };
    let (mut lhs, mut rhs) = pack_operands(k_block(0));
    for start in (0..input.nrows()).step_by(GRADIENT_K_BLOCK) {
        let (current, next) = (k_block(start), k_block(start + GRADIENT_K_BLOCK));
        current
            .clone()
            .for_each(|index| (get_kernel_table().rows.add)(bias, view::row(&gradient, index)));
        if current.len() != rhs.k {
            (lhs, rhs) = pack_operands(current.clone());
        } else if start > 0 {
            rhs.repack(view::slice(&gradient, ROWS, current.clone()), None);
        }
        let accumulate_mode = if start == 0 {
            AccumulateMode::Bias
        } else {
            AccumulateMode::Output
        };
        let prefetch_chunks = view::slice(&gradient, ROWS, next.clone());
        let mut prefetch_chunks =
            prefetch_chunks.axis_chunks_iter(ROWS, GRADIENT_K_BLOCK.div_ceil(block_count));
        for (first, mut part) in view::split_chunks(output, ROWS, block_rows) {
            lhs.pack_transposed(&input.slice(s![current.clone(), block(first)]));
            lhs.queue_prefetch_rows(&match first + block_rows < input.ncols() {
                true => input.slice(s![current.clone(), block(first + block_rows)]),
                false => input.slice(s![next.clone(), block(0)]),
            });
            if let Some(chunk) = prefetch_chunks.next() {
                lhs.queue_prefetch_rows(&chunk);
            }
            rhs.matmul(&lhs, accumulate_mode, &mut part);
        }
    }
}

/// The im2col matrix of a packed batch: each row concatenates `width` neighbouring input rows.
pub struct Im2col<'a> {
    input: View<'a>,
    proteins: Vec<Range<usize>>,
    width: usize,
}

impl<'a> Im2col<'a> {
    pub fn new(input: View<'a>, packing: &Packing, width: usize) -> Self {
        Self {
            input,
            proteins: packing.ranges().collect(),
            width,
        }
    }

    /// The `width` rows of `input` from `residue - before`; `None` for those outside its protein.
    fn iter_neighbours(
        &self,
        residue: usize,
        before: usize,
    ) -> impl Iterator<Item = Option<&[f32]>> {
        let protein = &self.proteins[self
            .proteins
            .partition_point(|protein| protein.end <= residue)];
        (residue..residue + self.width).map(move |tap| {
            let index = tap.checked_sub(before).filter(|row| protein.contains(row));
            index.map(|index| view::row(&self.input, index))
        })
    }

    fn write_row(&self, residue: usize, window: &mut [f32]) {
        let taps = window.chunks_exact_mut(self.input.ncols());
        for (tap, source) in taps.zip(self.iter_neighbours(residue, (self.width - 1) / 2)) {
            match source {
                Some(source) => tap.copy_from_slice(source),
                None => tap.fill(0.0),
            }
        }
    }

    pub fn materialize(&self) -> Array2<f32> {
        let mut output =
            memory::allocate_matrix(self.input.nrows(), self.width * self.input.ncols());
        threads::for_each_row(&mut output, |residue, window| {
            self.write_row(residue, window)
        });
        output
    }

    /// The adjoint of [`Im2col::materialize`], with `input` as its gradient.
    pub fn col2im(&self) -> Array2<f32> {
        let features = self.input.ncols() / self.width;
        let mut output = memory::allocate_matrix(self.input.nrows(), features);
        threads::for_each_row(&mut output, |residue, sums| {
            sums.fill(0.0);
            let taps = (0..self.width).rev();
            for (tap, window) in taps.zip(self.iter_neighbours(residue, self.width / 2)) {
                if let Some(window) = window {
                    (get_kernel_table().rows.add)(sums, &window[tap * features..][..features]);
                }
            }
        });
        output
    }
}
