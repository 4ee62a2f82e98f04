//! Trained models: one network or an ensemble, with how each was made.

mod calibration;
pub(crate) mod checkpoint;
pub mod config;
mod description;
pub(crate) mod format;
mod pretrained;
mod record;
mod trained;

pub use calibration::Calibration;
#[cfg(feature = "train")]
pub(crate) use description::Member;
pub use description::{Description, ProfileUse};
pub use format::FORMAT_VERSION;
pub use pretrained::{DEFAULT_MODEL, PRETRAINED, PretrainedModel};
pub use record::{EpochLog, ModeScores, Scores, TrainingRecord};
pub use trained::{MODEL_FILE, Model};
