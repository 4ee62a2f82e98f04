//! A model's metadata.

use std::borrow::Cow;

use pleated_data::Protein;
use serde::{Deserialize, Serialize};

use super::{calibration::Calibration, config::Config, record::TrainingRecord};
use crate::{
    batch::Tokenizer, encoder::EncoderIdentity, nn::tasks::Tasks, weights::tensors::Tensors,
};

/// Whether a network was trained with profiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProfileUse {
    /// It was trained with none, so it is given none.
    Never,
    /// It was trained on proteins with and without.
    Optional,
    /// Every training protein had one. A protein without gets its BLOSUM62 rows, as from a search
    /// with no hits.
    Always,
}

impl ProfileUse {
    /// The protein with the profile that such a network expects.
    pub(crate) fn adapt(self, protein: &Protein) -> Cow<'_, Protein> {
        match (self, protein.profile()) {
            (Self::Never, Some(_)) => Cow::Owned(protein.clone().without_profile()),
            (Self::Always, None) => Cow::Owned(protein.clone().with_substitution_profile()),
            _ => Cow::Borrowed(protein),
        }
    }
}

/// Everything about a network but its weights.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// The network and the training settings.
    pub config: Config,
    /// The vocabulary.
    pub tokenizer: Tokenizer,
    /// The encoder whose features it reads.
    pub encoder: Option<EncoderIdentity>,
    /// What it does with profiles.
    pub profile: ProfileUse,
    /// Those of the network's tasks that training had labels for. Predictions report only these.
    pub trained_tasks: Tasks,
    /// The temperature of each task.
    pub calibration: Calibration,
    /// How it was trained.
    pub record: TrainingRecord,
}

impl Description {
    /// The width of the encoder's features; 0 with no encoder.
    pub(crate) fn encoder_width(&self) -> usize {
        self.encoder
            .as_ref()
            .map_or(0, |encoder| encoder.shape.features)
    }

    /// Turns rows of the network's outputs for `protein` into calibrated values.
    pub(crate) fn activate(&self, protein: &Protein, rows: &mut [f32]) {
        let has_profile = protein.profile().is_some();
        let get_temperature = |task| self.calibration.get_temperature(task, has_profile);
        self.config.network.tasks().activate(rows, get_temperature);
    }
}

/// One network of a model.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    pub description: Description,
    pub tensors: Tensors,
}
