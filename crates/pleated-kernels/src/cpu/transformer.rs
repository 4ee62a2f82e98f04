//! A transformer block, in three passes over a batch.
//!
//! The first normalizes each row as it packs it, and projects it. The second is attention. The third
//! takes a block of rows through the rest while they are in cache, and adds to them in place.

use ndarray::{ArrayRef2, Ix2};

use super::{
    attention::attention,
    dense::apply_to_packed,
    gemm::{layout::AccumulateMode, lhs::PackedLhs, rhs::PackedRhs},
    isa::get_kernel_table,
    memory::{self, AlignedBuffer},
    row_blocks::RowBlocks,
    view::{self, ROWS},
};
use crate::{
    backend::Cpu,
    ops::{
        layer::Activation,
        packing::Packing,
        precision::Precision,
        transformer::{BlockShape, BlockWeights, NORM_EPSILON},
    },
};

/// The most rows whose feed-forward activations are held at once.
const FEED_FORWARD_ROWS: usize = 48;

/// The packed form of [`BlockWeights`].
pub struct PackedBlock {
    shape: BlockShape,
    norms: [[Vec<f32>; 2]; 2],
    layers: [PackedRhs; 4],
}

impl PackedBlock {
    pub fn new(weights: BlockWeights<Cpu>, precision: Precision) -> Self {
        let gemm = get_kernel_table().select_gemm(precision);
        let read_vector = |vector| view::row(&view::into_row(vector), 0).to_vec();
        Self {
            shape: weights.shape,
            norms: weights.norms.map(|norm| norm.map(read_vector)),
            layers: weights.layers.map(|layer| {
                let matrix = view::into_array::<Ix2, 2>(layer.matrix);
                PackedRhs::new(gemm, matrix.view(), Some(&read_vector(layer.bias)))
            }),
        }
    }

    /// A block to fill through [`PackedBlock::buffers_mut`].
    pub fn zeroed(shape: BlockShape, precision: Precision) -> Self {
        let gemm = get_kernel_table().select_gemm(precision);
        Self {
            shape,
            norms: [[(); 2]; 2].map(|norm| norm.map(|()| vec![0.0; shape.d_model])),
            layers: shape
                .layer_shapes()
                .map(|shape| PackedRhs::zeroed(gemm, shape)),
        }
    }

    /// All the packed values.
    pub fn buffers(&self) -> impl Iterator<Item = &[f32]> {
        let vectors = self.norms.as_flattened().iter().map(Vec::as_slice);
        vectors.chain(self.layers.iter().map(|layer| &layer.words[..]))
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let vectors = self
            .norms
            .as_flattened_mut()
            .iter_mut()
            .map(Vec::as_mut_slice);
        vectors.chain(self.layers.iter_mut().map(|layer| &mut layer.words[..]))
    }

    /// Replaces `hidden` with the block's output.
    pub fn forward(&self, hidden: &mut ArrayRef2<f32>, packing: &Packing) {
        let [qkv_proj, out_proj, ffn_up, ffn_down] = &self.layers;
        let (gemm, row_count) = (qkv_proj.gemm, hidden.nrows());
        let BlockShape {
            d_model,
            d_ffn,
            head_count,
        } = self.shape;

        let mut projections = memory::allocate_matrix(row_count, qkv_proj.n);
        let blocks = RowBlocks::new(
            row_count,
            gemm.choose_block_rows(d_model),
            d_model * qkv_proj.n,
        );
        blocks.for_each(
            &mut projections,
            || PackedLhs::new(gemm, blocks.block_rows, d_model),
            |lhs, [rows, next_rows], output| {
                pack_normalized(&view::slice(hidden, ROWS, rows), &self.norms[0], lhs);
                lhs.queue_prefetch_rows(&view::slice(hidden, ROWS, next_rows));
                let threads = blocks.column_thread_count;
                apply_to_packed(
                    threads,
                    lhs,
                    qkv_proj,
                    AccumulateMode::Bias,
                    Activation::Identity,
                    output,
                );
            },
        );

        let context = attention(projections.view(), packing, head_count, gemm.precision);
        memory::recycle(projections.into());

        let blocks = RowBlocks::new(
            row_count,
            FEED_FORWARD_ROWS,
            d_model * (d_model + 2 * d_ffn),
        );
        let create_scratch = || {
            let operands = [d_model, d_ffn].map(|k| PackedLhs::new(gemm, blocks.block_rows, k));
            (operands, AlignedBuffer::new(blocks.block_rows * d_ffn))
        };
        let threads = blocks.column_thread_count;
        let add_product = |lhs: &PackedLhs, weights, hidden: &mut ArrayRef2<f32>| {
            apply_to_packed(
                threads,
                lhs,
                weights,
                AccumulateMode::Output,
                Activation::Identity,
                hidden,
            );
        };
        blocks.for_each(
            hidden,
            create_scratch,
            |([narrow, wide], buffer), [rows, next_rows], hidden| {
                narrow.pack(&view::slice(&context, ROWS, rows));
                add_product(narrow, out_proj, hidden);
                pack_normalized(hidden, &self.norms[1], narrow);
                let mut intermediate = buffer.as_matrix(hidden.nrows(), d_ffn);
                apply_to_packed(
                    threads,
                    narrow,
                    ffn_up,
                    AccumulateMode::Bias,
                    Activation::Gelu,
                    &mut intermediate,
                );
                wide.pack(&intermediate);
                wide.queue_prefetch_rows(&view::slice(&context, ROWS, next_rows));
                add_product(wide, ffn_down, hidden);
            },
        );
        memory::recycle(context.into());
    }
}

fn pack_normalized(rows: &ArrayRef2<f32>, [gamma, beta]: &[Vec<f32>; 2], lhs: &mut PackedLhs) {
    let mut normalized = AlignedBuffer::new(rows.ncols());
    lhs.clear();
    for index in 0..rows.nrows() {
        let operands = [view::row(rows, index), gamma, beta];
        (get_kernel_table().rows.layer_norm)(&mut normalized, operands, NORM_EPSILON);
        lhs.push(&normalized);
    }
}
