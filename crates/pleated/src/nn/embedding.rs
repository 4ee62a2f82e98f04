//! Turns residues, profiles and language-model features into one vector for each residue.

use burn::{
    config::Config,
    module::{Module, Param},
    tensor::{Int, Tensor, TensorData, backend::Backend},
};
use pleated_kernels::{Activation, Layer, concat_features, embed};

use super::{dropout::Dropout, layer::FusedLayer};
use crate::{
    batch::{Batch, PROFILE_FEATURES, PaddedLayout},
    error::Result,
    weights::ParameterLoader,
};

/// The sizes of a [`ProteinEmbedding`]; the defaults are Li & Yu's.
#[derive(Config, Debug)]
pub struct ProteinEmbeddingConfig {
    /// The number of distinct tokens.
    #[config(default = 21)]
    pub vocabulary: usize,
    /// The size of a token's learnt vector; 0 keeps tokens one-hot.
    #[config(default = 50)]
    pub size: usize,
    /// Whether the profile's 21 values are concatenated to it.
    #[config(default = true)]
    pub profile: bool,
    /// The width of an encoder's features; 0 for none.
    #[config(default = 0)]
    pub encoder_features: usize,
    /// The width that an encoder's features are projected to.
    #[config(default = 128)]
    pub projection: usize,
    /// The dropout rate on an encoder's features.
    #[config(default = 0.0)]
    pub encoder_dropout: f64,
}

/// A learnt vector for each token, concatenated with the profile and an encoder's projected
/// features.
///
/// ```
/// use pleated::{Batch, Protein, ProteinEmbeddingConfig, backend::Cpu};
///
/// let device = Default::default();
/// let embedding = ProteinEmbeddingConfig::new().init::<Cpu>(&device);
/// let proteins = [Protein::new("long", "MQIFVKTLTG")?, Protein::new("short", "MKV")?];
/// let packed = Batch::new(&proteins, &device);
/// assert_eq!(embedding.forward(&packed).dims(), [13, 50 + 21]);
///
/// let padded = packed.to_padded();
/// let output = embedding.forward_padded(padded.tokens, Some(padded.profile), &padded.lengths);
/// assert_eq!(output.dims(), [2, 10, 50 + 21]);
/// # Ok::<(), pleated::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct ProteinEmbedding<B: Backend> {
    table: Option<Param<Tensor<B, 2>>>,
    projection: Option<FusedLayer<B>>,
    vocabulary: usize,
    profile: bool,
    #[module(skip)]
    dropout: Dropout,
}

impl ProteinEmbeddingConfig {
    /// A module with random weights.
    pub fn init<B: Backend>(&self, device: &B::Device) -> ProteinEmbedding<B> {
        ParameterLoader::build_random(device, |loader| self.build(loader))
    }

    /// The number of output features.
    pub fn outputs(&self) -> usize {
        let d_token = match self.size {
            0 => self.vocabulary,
            size => size,
        };
        let d_profile = usize::from(self.profile) * PROFILE_FEATURES;
        d_token + d_profile + usize::from(self.encoder_features > 0) * self.projection
    }

    pub(crate) fn build<B: Backend>(
        &self,
        loader: &ParameterLoader<B>,
    ) -> Result<ProteinEmbedding<B>> {
        let load_table = || loader.load_table("table", [self.vocabulary, self.size]);
        let load_projection = || {
            let (loader, layer) = (
                loader.with_prefix("projection"),
                Layer::Dense(Activation::Identity),
            );
            FusedLayer::load(&loader, layer, self.encoder_features, self.projection)
        };
        Ok(ProteinEmbedding {
            table: (self.size > 0).then(load_table).transpose()?,
            projection: (self.encoder_features > 0)
                .then(load_projection)
                .transpose()?,
            vocabulary: self.vocabulary,
            profile: self.profile,
            dropout: Dropout::new(loader, self.encoder_dropout),
        })
    }
}

impl<B: Backend> ProteinEmbedding<B> {
    /// `[residues, outputs]`.
    ///
    /// # Panics
    /// If the module takes an encoder's features and the batch has none.
    pub fn forward(&self, batch: &Batch<B>) -> Tensor<B, 2> {
        let expected = [batch.tokens.len(), PROFILE_FEATURES];
        assert!(
            !self.profile || batch.profile.dims() == expected,
            "profile shape {:?} does not match expected [residues, features] = {expected:?}",
            batch.profile.dims()
        );
        let table = match &self.table {
            Some(table) => table.val(),
            None => make_identity(self.vocabulary, &batch.profile.device()),
        };
        let mut parts = vec![embed(table, &batch.tokens)];
        parts.extend(self.profile.then(|| batch.profile.clone()));
        parts.extend(self.projection.as_ref().map(|projection| {
            let features = batch
                .features
                .clone()
                .expect("the module has encoder_features > 0, but the batch has no features");
            projection.forward(self.dropout.apply(features, 0, &batch.pass), &batch.pass)
        }));
        concat_features(parts)
    }

    /// `tokens`, `[batch, length]`, and `profile`, `[batch, length, 21]`, to
    /// `[batch, length, outputs]`. No profile is the same as zeros. Positions past each of
    /// `lengths` are ignored in the inputs, and zero in the output.
    ///
    /// # Panics
    /// If `lengths` does not fit the shapes, a residue's token is outside the vocabulary, or the
    /// module takes an encoder's features.
    pub fn forward_padded(
        &self,
        tokens: Tensor<B, 2, Int>,
        profile: Option<Tensor<B, 3>>,
        lengths: &[usize],
    ) -> Tensor<B, 3> {
        self.forward_padded_with_features(tokens, profile, None, lengths)
    }

    /// [`forward_padded`](Self::forward_padded) with an encoder's `features`,
    /// `[batch, length, encoder_features]`.
    pub fn forward_padded_with_features(
        &self,
        tokens: Tensor<B, 2, Int>,
        profile: Option<Tensor<B, 3>>,
        features: Option<Tensor<B, 3>>,
        lengths: &[usize],
    ) -> Tensor<B, 3> {
        let (layout, device) = (PaddedLayout::new(lengths, &tokens.dims()), tokens.device());
        let tokens: Vec<i64> = tokens.into_data().iter().collect();
        let tokens = layout.residue_positions().map(|position| {
            let (token, vocabulary) = (tokens[position], self.vocabulary);
            assert!(
                (0..vocabulary as i64).contains(&token),
                "token {token} is outside the vocabulary, 0..{vocabulary}"
            );
            token as u32
        });
        let batch = Batch {
            tokens: tokens.collect(),
            profile: match profile {
                Some(profile) => layout.pack(profile),
                None => Tensor::zeros([layout.pass.packing.residues(), PROFILE_FEATURES], &device),
            },
            features: features.map(|features| layout.pack(features)),
            pass: layout.pass.clone(),
        };
        layout.unpack(self.forward(&batch))
    }
}

/// The identity matrix, made on the host: `Tensor::eye` would compile a scatter kernel on a GPU.
fn make_identity<B: Backend>(size: usize, device: &B::Device) -> Tensor<B, 2> {
    let values = (0..size * size).map(|index| f32::from(index % (size + 1) == 0));
    Tensor::from_data(TensorData::new(values.collect(), [size, size]), device)
}
