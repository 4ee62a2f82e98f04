//! The ESM-2 network: a pre-norm transformer with rotary position embeddings (RoPE).

use std::path::Path;

use burn::{
    module::{Module, Param},
    tensor::{Tensor, backend::Backend},
};
use pleated_data::Protein;
use pleated_kernels::{
    Activation, BlockWeights, ExecutionMode, Layer, NORM_EPSILON, Packing, Precision,
    PrepackedBlock, attention, embed, layer_norm, resolve_precision,
};

use super::{
    files::{EncoderShape, WEIGHT_FILE},
    parameters::{OuterParameters, load_block_weights},
    windows::Window,
};
use crate::{
    batch::{BatchLimits, Pass, chunk_by_residue_count},
    cancellation::CancellationToken,
    error::Result,
    nn::FusedLayer,
    weights::{ParameterLoader, file::TensorFile},
};

/// ESM-2 was trained with 12% of tokens masked to zero, and scales its embeddings to match.
const EMBEDDING_SCALE: f32 = 1.0 - 0.15 * 0.8;

/// An ESM-2 encoder, as a Burn module.
#[derive(Module, Debug)]
pub struct Esm<B: Backend> {
    embedding: Param<Tensor<B, 2>>,
    blocks: Vec<TransformerBlock<B>>,
    /// In place of `blocks`, for inference on a backend with fused kernels.
    #[module(skip)]
    prepacked_blocks: Vec<PrepackedBlock>,
    final_norm: LayerNorm<B>,
    head_count: usize,
    #[module(skip)]
    precision: Precision,
}

#[derive(Module, Debug)]
struct TransformerBlock<B: Backend> {
    attention_norm: LayerNorm<B>,
    qkv_proj: FusedLayer<B>,
    out_proj: FusedLayer<B>,
    ffn_norm: LayerNorm<B>,
    ffn_up: FusedLayer<B>,
    ffn_down: FusedLayer<B>,
}

#[derive(Module, Debug)]
struct LayerNorm<B: Backend> {
    gamma: Param<Tensor<B, 1>>,
    beta: Param<Tensor<B, 1>>,
}

impl<B: Backend> Esm<B> {
    /// An encoder with random weights that computes in `f32`, such as one to load a record into.
    pub fn init(shape: EncoderShape, device: &B::Device) -> Self {
        ParameterLoader::build_random(device, |loader| Self::build(loader, shape, Precision::F32))
    }

    /// Reads `config.json` and `model.safetensors` as the hub has them, one tensor at a time.
    ///
    /// The weights become `f32` parameters, and `precision` is that of matrix multiplications. For
    /// features alone, [`Predictor::embed`](crate::Predictor::embed) needs less memory.
    pub fn load(directory: &Path, device: &B::Device, precision: Precision) -> Result<Self> {
        let precision = resolve_precision::<B>(precision, ExecutionMode::Prediction, device)?;
        Self::read(directory, ParameterLoader::from_seed(0, device), precision)
    }

    /// [`Esm::load`] with [`ParameterLoader::for_inference`].
    pub(crate) fn load_prepacked(
        directory: &Path,
        device: &B::Device,
        precision: Precision,
    ) -> Result<Self> {
        let precision = resolve_precision::<B>(precision, ExecutionMode::Prediction, device)?;
        let loader = ParameterLoader::from_seed(0, device).for_inference(precision);
        Self::read(directory, loader, precision)
    }

    fn read(directory: &Path, loader: ParameterLoader<B>, precision: Precision) -> Result<Self> {
        let shape = EncoderShape::read(directory)?;
        let file = TensorFile::open(&directory.join(WEIGHT_FILE))?;
        Self::build(&loader.with_file(&file), shape, precision)
    }

    pub(super) fn build(
        loader: &ParameterLoader<B>,
        shape: EncoderShape,
        precision: Precision,
    ) -> Result<Self> {
        let outer = OuterParameters::load(loader, shape)?;
        let mut encoder = Self::from_prepacked(outer, vec![], shape, precision);
        for index in 0..shape.layers {
            let weights = load_block_weights(loader, shape, index)?;
            let prepack = |precision| PrepackedBlock::new(weights.clone(), precision);
            match loader.inference_precision.and_then(prepack) {
                Some(block) => encoder.prepacked_blocks.push(block),
                None => encoder.blocks.push(TransformerBlock::new(weights)),
            }
        }
        Ok(encoder)
    }

    pub(super) fn from_prepacked(
        outer: OuterParameters<B>,
        prepacked_blocks: Vec<PrepackedBlock>,
        shape: EncoderShape,
        precision: Precision,
    ) -> Self {
        Self {
            embedding: Param::from_tensor(outer.embedding),
            blocks: vec![],
            prepacked_blocks,
            final_norm: LayerNorm::new(outer.final_norm),
            head_count: shape.heads,
            precision,
        }
    }

    /// The arguments of [`Esm::from_prepacked`].
    pub(super) fn to_prepacked(&self) -> (OuterParameters<B>, &[PrepackedBlock]) {
        let outer = OuterParameters {
            embedding: self.embedding.val(),
            final_norm: [self.final_norm.gamma.val(), self.final_norm.beta.val()],
        };
        (outer, &self.prepacked_blocks)
    }

    /// The last layer's features, `[residues, features]`, for proteins one after another.
    ///
    /// A chain of over 1,022 residues goes through overlapping windows, and each residue takes its
    /// features from the window in which it is furthest from an edge.
    ///
    /// # Panics
    /// If `proteins` is empty.
    pub fn features(&self, proteins: &[&Protein]) -> Tensor<B, 2> {
        let limits = BatchLimits::for_backend::<B>(true, None);
        let features = self.encode(proteins, limits, &CancellationToken::default());
        features.expect("no other code holds the cancellation token")
    }

    /// [`Esm::features`], in batches within `limits`, and cancellable before each block.
    pub(crate) fn encode(
        &self,
        proteins: &[&Protein],
        limits: BatchLimits,
        cancellation: &CancellationToken,
    ) -> Result<Tensor<B, 2>> {
        let windows: Vec<_> = proteins
            .iter()
            .copied()
            .flat_map(Window::cover_protein)
            .collect();
        let get_length = |window: &Window| window.output_range.len();
        let batches = chunk_by_residue_count(&windows, limits.batch_residues, get_length);
        let outputs = (batches.into_iter()).map(|batch| self.encode_windows(batch, cancellation));
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        Ok(match outputs.len() {
            1 => outputs.remove(0),
            _ => Tensor::cat(outputs, 0),
        })
    }

    fn encode_windows(
        &self,
        windows: &[Window],
        cancellation: &CancellationToken,
    ) -> Result<Tensor<B, 2>> {
        let mut pass = Pass::new(Packing::new(
            windows.iter().map(|window| window.tokens.len()),
        ));
        pass.precision = self.precision;
        let (mut tokens, mut output_rows) = (vec![], vec![]);
        for window in windows {
            let rows = window.output_range.clone();
            output_rows.extend(rows.map(|row| (tokens.len() + row) as u32));
            tokens.extend(&window.tokens);
        }
        let mut hidden = embed(self.embedding.val() * EMBEDDING_SCALE, &tokens);
        for block in &self.blocks {
            cancellation.check()?;
            hidden = block.forward(hidden, self.head_count, &pass);
        }
        for block in &self.prepacked_blocks {
            cancellation.check()?;
            hidden = block.forward(hidden, &pass.packing);
        }
        Ok(self.final_norm.forward(embed(hidden, &output_rows)))
    }
}

impl<B: Backend> TransformerBlock<B> {
    fn new(weights: BlockWeights<B>) -> Self {
        let [attention_norm, ffn_norm] = weights.norms.map(LayerNorm::new);
        let [qkv_proj, out_proj, ffn_up, ffn_down] = weights.layers;
        let create_dense =
            |weights, activation| FusedLayer::new(Layer::Dense(activation), weights, None);
        Self {
            attention_norm,
            qkv_proj: create_dense(qkv_proj, Activation::Identity),
            out_proj: create_dense(out_proj, Activation::Identity),
            ffn_norm,
            ffn_up: create_dense(ffn_up, Activation::Gelu),
            ffn_down: create_dense(ffn_down, Activation::Identity),
        }
    }

    fn forward(&self, hidden: Tensor<B, 2>, head_count: usize, pass: &Pass) -> Tensor<B, 2> {
        let normalized = self.attention_norm.forward(hidden.clone());
        let qkv = self.qkv_proj.forward(normalized, pass);
        let context = attention(qkv, &pass.packing, head_count, pass.precision);
        let hidden = self.out_proj.forward(context, pass) + hidden;
        let normalized = self.ffn_norm.forward(hidden.clone());
        let intermediate = self.ffn_up.forward(normalized, pass);
        self.ffn_down.forward(intermediate, pass) + hidden
    }
}

impl<B: Backend> LayerNorm<B> {
    fn new(parameters: [Tensor<B, 1>; 2]) -> Self {
        let [gamma, beta] = parameters.map(Param::from_tensor);
        Self { gamma, beta }
    }

    fn forward(&self, input: Tensor<B, 2>) -> Tensor<B, 2> {
        layer_norm(input, self.gamma.val(), self.beta.val(), NORM_EPSILON)
    }
}
