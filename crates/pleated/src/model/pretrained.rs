//! The models that are compiled into the library, each behind a cargo feature.

use std::path::Path;

use bytes::Bytes;

use super::trained::{MODEL_FILE, Model};
use crate::error::{Error, Result};

/// The name of the default model.
pub const DEFAULT_MODEL: &str = "dcrnn";

/// A model that needs no file, though it may need an encoder. docs/accuracy.md and
/// docs/performance.md say how its figures were measured.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct PretrainedModel {
    /// What `--model` and [`Model::open`] call it. Its cargo feature is `model-NAME`.
    pub name: &'static str,
    /// Its Q8 and Q3 on CB513, from the sequence alone.
    pub cb513: [f64; 2],
    /// Its speed on two Zen 3 cores.
    pub residues_per_second: u32,
    bytes: &'static [u8],
}

/// The pretrained models in this build.
pub const PRETRAINED: &[PretrainedModel] = &[
    #[cfg(feature = "model-dcrnn")]
    PretrainedModel {
        name: DEFAULT_MODEL,
        cb513: [59.7, 74.1],
        residues_per_second: 79_000,
        bytes: pleated_weights_dcrnn::MODEL,
    },
    #[cfg(feature = "model-dcrnn-small")]
    PretrainedModel {
        name: "dcrnn-small",
        cb513: [58.8, 73.4],
        residues_per_second: 132_000,
        bytes: pleated_weights_dcrnn_small::MODEL,
    },
    #[cfg(feature = "model-esm-35m")]
    PretrainedModel {
        name: "esm-35m",
        cb513: [67.6, 81.2],
        residues_per_second: 3800,
        bytes: pleated_weights_esm_35m::MODEL,
    },
    #[cfg(feature = "model-esm-650m")]
    PretrainedModel {
        name: "esm-650m",
        cb513: [75.7, 87.0],
        residues_per_second: 210,
        bytes: pleated_weights_esm_650m::MODEL,
    },
];

impl PretrainedModel {
    fn find(name: &Path) -> Option<&'static Self> {
        PRETRAINED
            .iter()
            .find(|model| name.as_os_str().eq_ignore_ascii_case(model.name))
    }

    /// The model itself.
    pub fn model(&self) -> Result<Model> {
        Model::decode(self.name.into(), Bytes::from_static(self.bytes))
    }
}

impl Model {
    /// The name of the pretrained model that this is, if it is one.
    pub fn pretrained_name(&self) -> Option<&'static str> {
        let model = PRETRAINED
            .iter()
            .find(|model| model.bytes == self.as_bytes());
        model.map(|model| model.name)
    }

    /// The pretrained model of this name, whatever the working directory holds.
    pub fn pretrained(name: impl AsRef<Path>) -> Result<Self> {
        let name = name.as_ref();
        let model = PretrainedModel::find(name).ok_or_else(|| Error::UnknownModel {
            name: name.display().to_string(),
            known: PRETRAINED
                .iter()
                .map(|model| model.name)
                .collect::<Vec<_>>()
                .join(", "),
        });
        model?.model()
    }

    /// The pretrained model of this name, or the model at this path. It is an error if both exist.
    pub fn open(name_or_path: impl AsRef<Path>) -> Result<Self> {
        let path = name_or_path.as_ref();
        match PretrainedModel::find(path) {
            Some(_) if path.is_file() || path.join(MODEL_FILE).exists() => {
                Err(Error::AmbiguousModel {
                    name: path.display().to_string(),
                })
            }
            None if path.exists() => Self::load(path),
            _ => Self::pretrained(path),
        }
    }
}
