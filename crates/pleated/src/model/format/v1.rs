//! Format version 1, written by release 0.1.0. Its keys never change.

use pleated_data::split::Grouping;
use pleated_kernels::{Cell, Precision};
use serde::Deserialize;

use super::stored::{Decode, stored_struct};
use crate::{
    encoder,
    model::{
        calibration,
        checkpoint::{RunFingerprint, TrainingProgress},
        config::{self, BatchSize, Criterion, Schedule},
        description::{self, ProfileUse},
        record,
    },
    nn::{
        self,
        tasks::{Task, Tasks},
    },
};

stored_struct!(Convolutions => nn::Convolutions {
    "widths" widths: Vec<usize>,
    "channels" channels: usize,
});

stored_struct!(Network => nn::DcrnnConfig {
    "ngram" ngram: usize,
    "embedding" embedding: usize,
    "profile" profile: bool,
    "encoder" encoder: Option<String>,
    "projection" projection: usize,
    "encoder_dropout" encoder_dropout: f64,
    "convolutions" convolutions: Vec<Convolutions>,
    "convolution_dropout" convolution_dropout: f64,
    "cell" cell: Cell,
    "hidden" hidden: usize,
    "layers" layers: usize,
    "bidirectional" bidirectional: bool,
    "local_features" local_features: bool,
    "dense" dense: Vec<usize>,
    "dropout" dropout: f64,
    "output_width" output_width: usize,
    "three_states" three_states: bool,
    "accessibility" accessibility: bool,
} with {
    tracks: vec![],
});

stored_struct!(Training => config::TrainingConfig {
    "seed" seed: u64,
    "epochs" epochs: usize,
    "batch" batch: BatchSize,
    "rate" rate: f64,
    "schedule" schedule: Schedule,
    "warm_up" warm_up: f64,
    "patience" patience: usize,
    "min_rate" min_rate: f64,
    "criterion" criterion: Criterion,
    "weight_decay" weight_decay: f64,
    "l2" l2: f64,
    "accessibility_weight" accessibility_weight: f64,
    "clip" clip: f64,
    "half_weights" half_weights: bool,
} with {
    rsa_weight: 1.0,
    disorder_weight: 1.0,
    angle_weight: 1.0,
});

stored_struct!(Data => config::DataConfig {
    "only_with_profile" only_with_profile: bool,
    "max_length" max_length: usize,
    "piece_length" piece_length: usize,
    "hide_profile" hide_profile: f64,
    "validation_share" validation_share: f64,
    "grouping" grouping: Grouping,
} with {
    per_cluster: 0,
    profile_variation: 0.0,
});

stored_struct!(Distillation => config::DistillationConfig {
    "epochs" epochs: usize,
    "replay" replay: f64,
});

stored_struct!(Ensemble => config::EnsembleConfig {
    "members" members: usize,
    "validation_proteins" validation_proteins: usize,
});

stored_struct!(EncoderShape => encoder::EncoderShape {
    "hidden_size" features: usize,
    "intermediate_size" feed_forward: usize,
    "num_attention_heads" heads: usize,
    "num_hidden_layers" layers: usize,
});

stored_struct!(Encoder => encoder::EncoderIdentity {
    "name" name: String,
    "sha256" sha256: String,
    "bytes" bytes: u64,
    "shape" shape: EncoderShape,
});

stored_struct!(ModeScores => record::ModeScores {
    "loss" loss: f64,
    "q8" q8: Option<f64>,
    "q3" q3: Option<f64>,
    "f1" f1: Option<f64>,
} with {
    rsa_pcc: None,
    disorder_auc: None,
    phi_mae: None,
    psi_mae: None,
});

stored_struct!(Config => config::Config {
    "network" network: Network,
    "training" training: Training,
    "data" data: Data,
    "distillation" distillation: Distillation,
    "ensemble" ensemble: Ensemble,
} with {});

stored_struct!(Scores => record::Scores {
    "sequence" sequence: Option<ModeScores>,
    "profile" profile: Option<ModeScores>,
} with {});

stored_struct!(TrainingRecord => record::TrainingRecord {
    "release" release: String,
    "backend" backend: String,
    "precision" precision: Precision,
    "labelled_residues" labelled_residues: usize,
    "model_labelled_residues" model_labelled_residues: usize,
    "teacher" teacher: Option<String>,
    "start" start: Option<String>,
    "epochs" epochs: usize,
    "best_epoch" best_epoch: usize,
    "validation" validation: Scores,
} with {});

stored_struct!(EpochLog => record::EpochLog {
    "epoch" epoch: usize,
    "rate" rate: f64,
    "loss" loss: f64,
    "residues" residues: usize,
    "seconds" seconds: f64,
    "validation" validation: Scores,
} with {});

stored_struct!(Fingerprint => RunFingerprint {
    "config" config: Config,
    "data" data: String,
    "encoder" encoder: Option<String>,
    "start" start: Option<String>,
    "teacher" teacher: Option<String>,
} with {});

stored_struct!(Progress => TrainingProgress {
    "history" history: Vec<EpochLog>,
    "steps" step_count: u64,
    "batches" batch_count: usize,
    "loss" loss_sum: f32,
    "seconds" seconds: f64,
} with {
    began_in_format_1: true,
});

/// The temperatures of the states and of accessibility.
#[derive(Deserialize)]
struct Calibration {
    with_profile: [f32; 2],
    without_profile: [f32; 2],
}

#[derive(Deserialize)]
pub(super) struct Description {
    config: Config,
    tokeniser: Vec<String>,
    encoder: Option<Encoder>,
    profile: ProfileUse,
    accessibility: bool,
    calibration: Calibration,
    record: TrainingRecord,
}

impl Decode<description::Description> for Description {
    fn decode(self) -> description::Description {
        let config: config::Config = self.config.decode();
        let tasks = config.network.tasks();
        let by_task = |temperatures: [f32; 2]| tasks.iter().zip(temperatures).collect();
        let is_trained = |&task: &Task| task != Task::Accessibility || self.accessibility;
        description::Description {
            trained_tasks: Tasks::new(tasks.iter().filter(is_trained)),
            calibration: calibration::Calibration {
                with_profile: by_task(self.calibration.with_profile),
                without_profile: by_task(self.calibration.without_profile),
            },
            config,
            tokenizer: self.tokeniser.decode(),
            encoder: self.encoder.decode(),
            profile: self.profile,
            record: self.record.decode(),
        }
    }
}

/// The description in a checkpoint.
#[derive(serde::Serialize, Deserialize)]
pub(super) struct Header<F, P> {
    pub origin: F,
    pub position: P,
}

pub(super) type CheckpointHeader = Header<Fingerprint, Progress>;

impl<F, P> Decode<(RunFingerprint, TrainingProgress)> for Header<F, P>
where
    F: Decode<RunFingerprint>,
    P: Decode<TrainingProgress>,
{
    fn decode(self) -> (RunFingerprint, TrainingProgress) {
        (self.origin.decode(), self.position.decode())
    }
}
