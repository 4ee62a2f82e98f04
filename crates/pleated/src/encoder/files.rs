//! An encoder's directory: its shape and its checksum.

use std::{
    fs::File,
    io::{self, BufReader},
    path::Path,
    thread,
};

use digest_io::IoWrapper;
use pleated_kernels::BlockShape;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};

pub(super) const CONFIG_FILE: &str = "config.json";
pub(super) const WEIGHT_FILE: &str = "model.safetensors";

/// The sizes of an ESM-2 encoder, named in files as `config.json` names them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct EncoderShape {
    /// The width of its features.
    #[serde(rename = "hidden_size")]
    pub features: usize,
    /// The width inside its feed-forward layers.
    #[serde(rename = "intermediate_size")]
    pub feed_forward: usize,
    /// Attention heads.
    #[serde(rename = "num_attention_heads")]
    pub heads: usize,
    /// Transformer blocks.
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
}

#[derive(Deserialize)]
struct HubConfig {
    #[serde(flatten)]
    shape: EncoderShape,
    position_embedding_type: String,
    token_dropout: bool,
}

impl EncoderShape {
    pub(super) fn block_shape(self) -> BlockShape {
        BlockShape {
            d_model: self.features,
            d_ffn: self.feed_forward,
            head_count: self.heads,
        }
    }

    pub(super) fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(CONFIG_FILE);
        let text = std::fs::read(&path).map_err(Error::io(&path))?;
        let config: HubConfig =
            serde_json::from_slice(&text).map_err(|error| Error::corrupt(&path, error))?;
        let shape = config.shape;
        let is_valid_shape = shape.features.min(shape.feed_forward) > 0
            && shape.features.is_multiple_of(shape.heads.saturating_mul(2));
        match is_valid_shape && config.position_embedding_type == "rotary" && config.token_dropout {
            true => Ok(shape),
            false => Err(Error::corrupt(&path, "it does not describe an ESM-2 model")),
        }
    }
}

/// Which encoder a model was trained on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EncoderIdentity {
    /// Its name on the Hugging Face hub.
    pub name: String,
    /// The SHA-256 of its `model.safetensors`.
    pub sha256: String,
    /// The size of that file.
    pub bytes: u64,
    /// Its sizes.
    pub shape: EncoderShape,
}

/// A file's SHA-256 and size in bytes.
pub(super) fn hash_file(path: &Path) -> io::Result<(String, u64)> {
    let mut hasher = IoWrapper(Sha256::new());
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    let byte_count = io::copy(&mut file, &mut hasher)?;
    Ok((hex::encode(hasher.0.finalize()), byte_count))
}

impl EncoderIdentity {
    /// Identifies the encoder in a directory.
    pub fn read(name: &str, directory: &Path) -> Result<Self> {
        let shape = EncoderShape::read(directory)?;
        let path = directory.join(WEIGHT_FILE);
        let (sha256, bytes) = hash_file(&path).map_err(Error::io(&path))?;
        Ok(Self {
            name: name.to_owned(),
            sha256,
            bytes,
            shape,
        })
    }

    pub(crate) fn make_mismatch_error(&self, directory: &Path) -> Error {
        Error::WrongEncoder {
            path: directory.to_owned(),
            name: self.name.clone(),
            expected: self.sha256.clone(),
        }
    }

    pub(super) fn check_shape(&self, directory: &Path) -> Result<()> {
        match EncoderShape::read(directory)? == self.shape {
            true => Ok(()),
            false => Err(self.make_mismatch_error(directory)),
        }
    }

    /// Returns the result of `load` if `directory` holds this encoder's weights. Hashing runs concurrently.
    pub(super) fn load_verified<T>(
        &self,
        directory: &Path,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        thread::scope(|scope| {
            let actual = scope.spawn(|| Self::read(&self.name, directory));
            let encoder = load()?;
            match actual.join().expect("hashing does not panic")? == *self {
                true => Ok(encoder),
                false => Err(self.make_mismatch_error(directory)),
            }
        })
    }
}
