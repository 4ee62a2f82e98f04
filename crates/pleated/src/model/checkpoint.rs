//! The state from which an interrupted training run continues.

use super::{config::Config, record::EpochLog};
use crate::weights::tensors::Tensors;

/// The inputs of a run: its config, and checksums of the rest.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RunFingerprint {
    pub config: Config,
    pub data: String,
    pub encoder: Option<String>,
    pub start: Option<String>,
    pub teacher: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct TrainingProgress {
    pub history: Vec<EpochLog>,
    /// Optimizer steps in the whole run.
    pub step_count: u64,
    /// The finished batches of the current epoch.
    pub batch_count: usize,
    /// The sum of their losses.
    pub loss_sum: f32,
    /// Their duration.
    pub seconds: f64,
    /// Set for a run that began in format version 1, where the start model is not epoch 0, its
    /// calibration is not inherited, and `auto` precision is not int8.
    pub began_in_format_1: bool,
}

#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub fingerprint: RunFingerprint,
    pub progress: TrainingProgress,
    /// The weights, and Adam's first and second moments.
    pub state: [Tensors; 3],
    /// The best epoch's weights; empty until the first epoch ends.
    pub best_weights: Tensors,
}
