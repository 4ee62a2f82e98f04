//! What can go wrong.

mod download;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use download::DownloadError;
use pleated_data::{OverlapError, Protein, ProteinError, ReadError, ScoreError, WriteError};
use pleated_kernels::{PrecisionError, backend::DeviceError};

use crate::backend_name::BackendError;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error of this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or directory could not be read or written.
    #[error("cannot use {}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A model, checkpoint or encoder is not what its format requires.
    #[error("{} is corrupt or not in the expected format", path.display())]
    Corrupt {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A later release wrote the file.
    #[error("{} has format version {found}, and this release reads up to {supported}: upgrade Pleated", path.display())]
    LaterFormat {
        /// The file.
        path: PathBuf,
        /// Its version.
        found: u32,
        /// The latest version that this release knows.
        supported: u32,
    },
    /// The text is neither a pretrained model's name nor a path that exists.
    #[error(
        "`{name}` is neither a model's directory nor one of the pretrained models in this build ({known})"
    )]
    UnknownModel {
        /// What was asked for.
        name: String,
        /// The pretrained models.
        known: String,
    },
    /// The text is both a pretrained model's name and the path of a model.
    #[error(
        "`{name}` is both a pretrained model and a model in the working directory; write `./{name}` for the latter, or rename it"
    )]
    AmbiguousModel {
        /// The name.
        name: String,
    },
    /// A config cannot be read, or a value in it is out of range.
    #[error("bad config: {0}")]
    Config(String),
    /// The proteins cannot serve for what was asked.
    #[error("unsuitable data: {0}")]
    Data(String),
    /// The encoder is not the one that the model was trained on.
    #[error("{} is not the encoder that this model was trained on ({name} with SHA-256 {expected})", path.display())]
    WrongEncoder {
        /// The encoder's directory.
        path: PathBuf,
        /// The right encoder's name.
        name: String,
        /// The right encoder's checksum.
        expected: String,
    },
    /// The encoder could not be fetched.
    #[error("cannot get the encoder {name}")]
    Download {
        /// Its name on the hub.
        name: String,
        /// Why not.
        source: DownloadError,
    },
    /// Training would overwrite or mix with other work.
    #[error("cannot use the run directory {}: {cause}", path.display())]
    Occupied {
        /// The output directory.
        path: PathBuf,
        /// What is there.
        cause: String,
    },
    /// The loss or the weights are no longer finite. The last good checkpoint is untouched.
    #[error(
        "the loss is not finite in epoch {epoch}; the last good checkpoint is kept (try a lower training.rate)"
    )]
    Diverged {
        /// The epoch, from 1.
        epoch: usize,
    },
    /// The network's outputs are not numbers.
    #[error("the network's output for {id} is not finite")]
    NotFinite {
        /// The protein.
        id: String,
    },
    /// The work was stopped through its [`CancellationToken`](crate::CancellationToken).
    #[error("cancelled")]
    Cancelled,
    /// An encoder's features were requested from a model that has no encoder.
    #[error("the model has no encoder: its only features are the trunk's")]
    NoEncoder,
    /// A chart could not be drawn.
    #[error("cannot draw the chart")]
    Chart(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// See [`BackendError`].
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// See [`DeviceError`].
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// See [`PrecisionError`].
    #[error(transparent)]
    Precision(#[from] PrecisionError),
    /// See [`ProteinError`].
    #[error(transparent)]
    Protein(#[from] ProteinError),
    /// See [`ReadError`].
    #[error(transparent)]
    Read(#[from] ReadError),
    /// See [`WriteError`].
    #[error(transparent)]
    Write(#[from] WriteError),
    /// See [`OverlapError`].
    #[error(transparent)]
    Overlap(#[from] OverlapError),
    /// See [`ScoreError`].
    #[error(transparent)]
    Score(#[from] ScoreError),
}

impl Error {
    /// [`Error::NotFinite`] unless all of a network's `outputs` for `protein` are finite.
    pub(crate) fn check_finite(protein: &Protein, outputs: &[f32]) -> Result<()> {
        match outputs.iter().all(|output| output.is_finite()) {
            true => Ok(()),
            false => Err(Self::NotFinite {
                id: protein.id().to_owned(),
            }),
        }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }

    pub(crate) fn corrupt(
        path: &Path,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self::Corrupt {
            path: path.to_owned(),
            source: source.into(),
        }
    }
}

/// Writes a whole file or leaves the old one.
pub(crate) fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    pleated_data::write_atomically(path, bytes.as_ref()).map_err(Error::io(path))
}
