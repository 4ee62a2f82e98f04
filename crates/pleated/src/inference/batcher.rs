//! Batches with the inputs that a trained model expects.

use std::{fmt, sync::Arc};

use burn::tensor::backend::Backend;
use pleated_data::Protein;

use super::options::Options;
use crate::{
    batch::{
        Batch, Crop, HostBatch, Tokenizer,
        transfer::{read_values, run_guarded, upload_matrix},
    },
    error::{Error, Result},
    model::{Model, ProfileUse},
};

/// Computes an encoder's features on the encoder's own device, and returns their rows.
type EncodeFn = dyn Fn(&[&Protein]) -> Result<Vec<f32>> + Send + Sync;

/// Makes the [`Batch`]es of a model: its tokens, its use of profiles and its encoder's features.
///
/// A batcher belongs to no backend, so one serves both training and validation. Cheap to clone.
/// The default is for a new network, and gives what [`Batch::new`] gives.
///
/// ```
/// use pleated::{Batcher, Model, Options, Protein, backend::Cpu};
///
/// let (model, device) = (Model::open("dcrnn")?, Default::default());
/// let batcher = Batcher::from_model::<Cpu>(&model, &device, &Options::default())?;
/// let proteins = [Protein::new("ubiquitin", "MQIFVKTLTGKTITLEVEPS")?];
/// let logits = model.network::<Cpu>(&device)?.forward(&batcher.batch(&proteins, &device)?);
/// assert!(logits.to_predictions(&proteins)?[0].q3().starts_with("CEEEE"));
/// # Ok::<(), pleated::Error>(())
/// ```
#[derive(Clone)]
pub struct Batcher {
    tokenizer: Arc<Tokenizer>,
    profile_use: ProfileUse,
    encode: Option<Arc<EncodeFn>>,
}

impl Default for Batcher {
    fn default() -> Self {
        Self {
            tokenizer: Arc::default(),
            profile_use: ProfileUse::Optional,
            encode: None,
        }
    }
}

impl Batcher {
    /// The batcher for [`Model::network`].
    ///
    /// The model's encoder, if it has one, is loaded on `device`. It is not trained, so choose a `B`
    /// without autodiff, which is faster.
    pub fn from_model<B: Backend>(
        model: &Model,
        device: &B::Device,
        options: &Options,
    ) -> Result<Self> {
        let description = model.description();
        let encode = description.encoder.as_ref().map(|identity| {
            let encoder = run_guarded(device, || options.load_encoder::<B>(identity, device))?;
            let device = device.clone();
            let encode = move |proteins: &[&Protein]| {
                run_guarded(&device, || read_values(encoder.features(proteins)))
            };
            Ok::<Arc<EncodeFn>, Error>(Arc::new(encode))
        });
        Ok(Self {
            tokenizer: Arc::new(description.tokenizer.clone()),
            profile_use: description.profile,
            encode: encode.transpose()?,
        })
    }

    /// Packs `proteins`, of which there must be at least one, on `device`.
    pub fn batch<'a, B: Backend>(
        &self,
        proteins: impl IntoIterator<Item = &'a Protein>,
        device: &B::Device,
    ) -> Result<Batch<B>> {
        let proteins: Vec<_> = proteins.into_iter().collect();
        if proteins.is_empty() {
            return Err(Error::Data("a batch needs at least one protein".into()));
        }
        let mut batch = pack_proteins(&proteins, &self.tokenizer, self.profile_use).upload(device);
        if let Some(encode) = &self.encode {
            let features = encode(&proteins)?;
            let feature_count = features.len() / batch.tokens.len();
            batch.features = Some(upload_matrix(features, feature_count, device));
        }
        Ok(batch)
    }
}

impl fmt::Debug for Batcher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Batcher")
            .field("vocabulary_size", &self.tokenizer.vocabulary_size())
            .field("profile_use", &self.profile_use)
            .field("has_encoder", &self.encode.is_some())
            .finish()
    }
}

/// The tokens and profiles of `proteins` for a network with this tokenizer and use of profiles.
pub(super) fn pack_proteins(
    proteins: &[&Protein],
    tokenizer: &Tokenizer,
    profile_use: ProfileUse,
) -> HostBatch {
    let adapted: Vec<_> = proteins
        .iter()
        .map(|protein| profile_use.adapt(protein))
        .collect();
    let crops: Vec<_> = adapted
        .iter()
        .map(|protein| Crop::from_protein(protein))
        .collect();
    HostBatch::new(&crops, tokenizer)
}
