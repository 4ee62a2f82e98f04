//! Format version 2, which adds the real-valued tasks. Structs that it shares with version 1 are
//! declared there.

use std::collections::BTreeMap;

use pleated_data::{Track, split::Grouping};
use pleated_kernels::{Cell, Precision};

use super::{
    stored::stored_struct,
    v1::{Convolutions, Distillation, Encoder, Ensemble, Header},
};
use crate::{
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

pub(super) type CheckpointHeader = Header<Fingerprint, Progress>;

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
    "tracks" tracks: Vec<Track>,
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
    "rsa_weight" rsa_weight: f64,
    "disorder_weight" disorder_weight: f64,
    "angle_weight" angle_weight: f64,
});

stored_struct!(Data => config::DataConfig {
    "only_with_profile" only_with_profile: bool,
    "max_length" max_length: usize,
    "piece_length" piece_length: usize,
    "hide_profile" hide_profile: f64,
    "validation_share" validation_share: f64,
    "grouping" grouping: Grouping,
    "per_cluster" per_cluster: usize,
    "profile_variation" profile_variation: f64,
});

stored_struct!(ModeScores => record::ModeScores {
    "loss" loss: f64,
    "q8" q8: Option<f64>,
    "q3" q3: Option<f64>,
    "f1" f1: Option<f64>,
    "rsa_pcc" rsa_pcc: Option<f64>,
    "disorder_auc" disorder_auc: Option<f64>,
    "phi_mae" phi_mae: Option<f64>,
    "psi_mae" psi_mae: Option<f64>,
});

stored_struct!(Config => config::Config {
    "network" network: Network,
    "training" training: Training,
    "data" data: Data,
    "distillation" distillation: Distillation,
    "ensemble" ensemble: Ensemble,
});

stored_struct!(Scores => record::Scores {
    "sequence" sequence: Option<ModeScores>,
    "profile" profile: Option<ModeScores>,
});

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
});

stored_struct!(EpochLog => record::EpochLog {
    "epoch" epoch: usize,
    "rate" rate: f64,
    "loss" loss: f64,
    "residues" residues: usize,
    "seconds" seconds: f64,
    "validation" validation: Scores,
});

stored_struct!(Fingerprint => RunFingerprint {
    "config" config: Config,
    "data" data: String,
    "encoder" encoder: Option<String>,
    "start" start: Option<String>,
    "teacher" teacher: Option<String>,
});

stored_struct!(Progress => TrainingProgress {
    "history" history: Vec<EpochLog>,
    "steps" step_count: u64,
    "batches" batch_count: usize,
    "loss" loss_sum: f32,
    "seconds" seconds: f64,
    "ignores_start_model" began_in_format_1: bool,
});

stored_struct!(Calibration => calibration::Calibration {
    "with_profile" with_profile: BTreeMap<Task, f32>,
    "without_profile" without_profile: BTreeMap<Task, f32>,
});

stored_struct!(Description => description::Description {
    "config" config: Config,
    "tokenizer" tokenizer: Vec<String>,
    "encoder" encoder: Option<Encoder>,
    "profile" profile: ProfileUse,
    "trained_tasks" trained_tasks: Tasks,
    "calibration" calibration: Calibration,
    "record" record: TrainingRecord,
});
