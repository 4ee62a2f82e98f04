//! The names and shapes of ESM-2's parameters in the hub's files.

use burn::tensor::{Tensor, backend::Backend};
use pleated_kernels::BlockWeights;

use super::{files::EncoderShape, windows::VOCABULARY_SIZE};
use crate::{error::Result, weights::ParameterLoader};

/// The parameters outside the transformer blocks.
pub(super) struct OuterParameters<B: Backend> {
    pub embedding: Tensor<B, 2>,
    /// Gamma and beta.
    pub final_norm: [Tensor<B, 1>; 2],
}

impl<B: Backend> OuterParameters<B> {
    pub fn load(loader: &ParameterLoader<B>, shape: EncoderShape) -> Result<Self> {
        let table_shape = [VOCABULARY_SIZE, shape.features];
        let embedding = loader.load_table("esm.embeddings.word_embeddings.weight", table_shape)?;
        Ok(Self {
            embedding: embedding.val().detach(),
            final_norm: load_norm(
                &loader.with_prefix("esm.encoder.emb_layer_norm_after"),
                shape,
            )?,
        })
    }
}

fn load_norm<B: Backend>(
    loader: &ParameterLoader<B>,
    shape: EncoderShape,
) -> Result<[Tensor<B, 1>; 2]> {
    Ok([
        loader.load_vector("weight", shape.features, 1.0)?,
        loader.load_vector("bias", shape.features, 0.0)?,
    ])
}

pub(super) fn load_block_weights<B: Backend>(
    loader: &ParameterLoader<B>,
    shape: EncoderShape,
    index: usize,
) -> Result<BlockWeights<B>> {
    let loader = loader.with_prefix("esm.encoder.layer").with_prefix(index);
    let (d_model, d_ffn) = (shape.features, shape.feed_forward);
    let qkv_names = [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
    ];
    Ok(BlockWeights {
        shape: shape.block_shape(),
        norms: [
            load_norm(&loader.with_prefix("attention.LayerNorm"), shape)?,
            load_norm(&loader.with_prefix("LayerNorm"), shape)?,
        ],
        layers: [
            loader.load_pytorch_linears(&qkv_names, d_model, d_model)?,
            loader.load_pytorch_linears(&["attention.output.dense"], d_model, d_model)?,
            loader.load_pytorch_linears(&["intermediate.dense"], d_model, d_ffn)?,
            loader.load_pytorch_linears(&["output.dense"], d_ffn, d_model)?,
        ],
    })
}
