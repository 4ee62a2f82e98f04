//! Run-time settings.

use std::{num::NonZeroUsize, path::PathBuf};

use burn::tensor::backend::Backend;
use pleated_kernels::Precision;

use crate::{
    cancellation::CancellationToken,
    encoder::{DownloadObserver, EncoderIdentity, Esm, fetch_encoder, load_for_inference},
    error::Result,
};

/// How a model is run. Nothing here is saved with it.
///
/// Releases may add fields, so end a struct literal with `..Options::default()`.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The precision of matrix multiplications.
    pub precision: Precision,
    /// The most residues in a batch of inference; a longer protein is a batch of its own. Memory
    /// use grows with it. The default suits the backend and the model.
    pub batch_residues: Option<NonZeroUsize>,
    /// A directory with the encoder's `config.json` and `model.safetensors`, instead of the hub.
    pub encoder_folder: Option<PathBuf>,
    /// Receives the progress of an encoder's download.
    pub download_observer: DownloadObserver,
    /// Stops prediction and training at the next batch.
    pub cancellation: CancellationToken,
}

impl Options {
    /// The directory of the encoder with this hub name: `encoder_folder`, or else its snapshot in
    /// the Hugging Face cache, which the `download` feature fetches if it is absent.
    ///
    /// `sha256` is the checksum of the expected weights, if known.
    pub fn locate_encoder(&self, name: &str, sha256: Option<&str>) -> Result<PathBuf> {
        match &self.encoder_folder {
            Some(directory) => Ok(directory.clone()),
            None => fetch_encoder(name, sha256, &self.download_observer, &self.cancellation),
        }
    }

    /// Finds the encoder with this identity, and loads it with prepacked weights.
    pub(super) fn load_encoder<B: Backend>(
        &self,
        identity: &EncoderIdentity,
        device: &B::Device,
    ) -> Result<Esm<B>> {
        let directory = self.locate_encoder(&identity.name, Some(&identity.sha256))?;
        load_for_inference(identity, &directory, device, self.precision)
    }
}
