//! A transformer block, in 11 launches.
//!
//! Only the residual stream is `f32`. Every other activation is written once, in the GEMMs'
//! precision and with their padding.

use burn_cubecl::CubeRuntime;

use super::{
    attention::launch::attend,
    buffer::Buffer,
    gemm::dense::{PackedDense, pad_shape},
    norms::layer_norm,
};
use crate::ops::{
    layer::Activation,
    packing::Packing,
    transformer::{BlockShape, NORM_EPSILON},
};

/// The packed form of [`BlockWeights`](crate::BlockWeights).
pub struct PackedBlock<R: CubeRuntime> {
    pub shape: BlockShape,
    pub norms: [[Buffer<R>; 2]; 2],
    pub layers: [PackedDense<R>; 4],
}

impl<R: CubeRuntime> PackedBlock<R> {
    pub fn forward(&self, hidden: &Buffer<R>, packing: &Packing) -> Buffer<R> {
        let ([qkv_proj, out_proj, ffn_up, ffn_down], shape) = (&self.layers, self.shape);
        let (dtype, row_count) = (qkv_proj.dtype(), packing.residues());
        // Its padding rows stay undefined: they affect only the padding rows of a product.
        let padded = hidden.gpu.empty(pad_shape(hidden.shape), dtype);
        let operand = padded.top_left(hidden.shape);

        layer_norm(hidden, &self.norms[0], NORM_EPSILON, &padded);
        attend(
            &qkv_proj.multiply(&operand, dtype),
            packing,
            shape.head_count,
            dtype,
            &operand,
        );
        let hidden = out_proj.multiply(&operand, dtype).add_residual(hidden);

        layer_norm(&hidden, &self.norms[1], NORM_EPSILON, &padded);
        let intermediate = hidden.gpu.empty(pad_shape([row_count, shape.d_ffn]), dtype);
        ffn_up
            .multiply(&operand, dtype)
            .write_activated(Activation::Gelu, &intermediate);
        let intermediate = intermediate.top_left([row_count, shape.d_ffn]);
        ffn_down
            .multiply(&intermediate, dtype)
            .add_residual(&hidden)
    }
}
