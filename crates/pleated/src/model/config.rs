//! Everything that decides a training run's result, as TOML.

mod difference;
mod limits;

use pleated_data::split::Grouping;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

pub use self::difference::ConfigDifference;
use crate::{
    error::{Error, Result},
    nn::DcrnnConfig,
    nn::tasks::Task,
};

macro_rules! presets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../presets/", $name, ".toml")))),*] };
}

const PRESETS: [(&str, &str); 9] = presets![
    "dcrnn",
    "dcrnn-small",
    "paper",
    "small",
    "fine-tune",
    "esm-35m",
    "esm-650m",
    "ngram-cnn",
    "ngram-lstm"
];

/// A network and how to train it. The default is the paper's network and training settings.
///
/// ```
/// let config = pleated::Config::preset("paper")?.set("network.hidden=64")?;
/// assert_eq!(config.network.hidden, 64);
/// # Ok::<(), pleated::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The network.
    pub network: DcrnnConfig,
    /// The optimizer and its schedule.
    pub training: TrainingConfig,
    /// Which proteins are used, and how.
    pub data: DataConfig,
    /// Learning from a teacher's probabilities.
    pub distillation: DistillationConfig,
    /// Bagging.
    pub ensemble: EnsembleConfig,
}

/// How the learning rate changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// Li & Yu's: halve it after `patience` epochs with no better score, and stop under `min_rate`.
    Plateau,
    /// Raise it over the first fraction `warm_up` of the run, then lower it linearly to zero.
    WarmUpDecay,
}

/// The validation score that picks the best epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Criterion {
    /// The mean of the states' F1 scores.
    F1,
    /// Q8, or Q3 for a network of three states.
    Accuracy,
}

/// The size of a training batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BatchSize {
    /// This many proteins, drawn at random.
    Proteins(usize),
    /// Proteins of similar length, up to this many residues. Much faster on a GPU.
    Residues(usize),
}

/// The optimizer and its schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainingConfig {
    /// Decides the initial weights, the splits, the shuffling and dropout.
    pub seed: u64,
    /// The most passes over the labelled proteins.
    pub epochs: usize,
    /// The size of a batch.
    pub batch: BatchSize,
    /// Adam's largest learning rate.
    pub rate: f64,
    /// How the rate changes.
    pub schedule: Schedule,
    /// See [`Schedule::WarmUpDecay`].
    pub warm_up: f64,
    /// See [`Schedule::Plateau`].
    pub patience: usize,
    /// See [`Schedule::Plateau`].
    pub min_rate: f64,
    /// The score that picks the best epoch.
    pub criterion: Criterion,
    /// AdamW's decoupled decay.
    pub weight_decay: f64,
    /// The paper's λ₂: the weight in the loss of the weights' L2 norm, unsquared.
    pub l2: f64,
    /// The paper's λ₁: the weight in the loss of accessibility.
    pub accessibility_weight: f64,
    /// The weight in the loss of relative accessibility.
    pub rsa_weight: f64,
    /// The weight in the loss of disorder.
    pub disorder_weight: f64,
    /// The weight in the loss of each backbone angle.
    pub angle_weight: f64,
    /// The largest norm of a gradient.
    pub clip: f64,
    /// Whether the model's file holds 16-bit weights, at half the size.
    pub half_weights: bool,
}

impl Default for TrainingConfig {
    fn default() -> Self {
        Self {
            seed: 0,
            epochs: 200,
            batch: BatchSize::Proteins(128),
            rate: 1e-3,
            schedule: Schedule::Plateau,
            warm_up: 0.05,
            patience: 10,
            min_rate: 1e-4,
            criterion: Criterion::F1,
            weight_decay: 0.0,
            l2: 1e-3,
            accessibility_weight: 1.0,
            rsa_weight: 1.0,
            disorder_weight: 1.0,
            angle_weight: 1.0,
            clip: 1.0,
            half_weights: false,
        }
    }
}

impl TrainingConfig {
    /// The weight of `task` in the joint loss.
    pub fn get_task_weight(&self, task: Task) -> f64 {
        match task {
            Task::States | Task::ThreeStates => 1.0,
            Task::Accessibility => self.accessibility_weight,
            Task::Rsa => self.rsa_weight,
            Task::Disorder => self.disorder_weight,
            Task::Phi | Task::Psi => self.angle_weight,
        }
    }
}

/// Which proteins are used, and how.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataConfig {
    /// Excludes proteins that have no profile.
    pub only_with_profile: bool,
    /// Excludes proteins longer than this.
    pub max_length: usize,
    /// Longer proteins are trained on in crops, drawn anew in each epoch. Prediction never crops.
    pub piece_length: usize,
    /// The probability that a protein's profile is hidden in an epoch, so that one network learns to
    /// predict with and without.
    pub hide_profile: f64,
    /// From 0 to 1: how far each epoch moves a profile's scores towards BLOSUM62's, as in a
    /// shallower alignment, and rescales them.
    pub profile_variation: f64,
    /// The most proteins of one cluster in an epoch, drawn anew each time; 0 for no limit.
    pub per_cluster: usize,
    /// The fraction held out for validation when no validation set is given.
    pub validation_share: f64,
    /// What stays on one side of a split.
    pub grouping: Grouping,
}

impl Default for DataConfig {
    fn default() -> Self {
        Self {
            only_with_profile: false,
            max_length: pleated_data::MAX_RESIDUES,
            piece_length: 700,
            hide_profile: 0.0,
            profile_variation: 0.0,
            per_cluster: 0,
            validation_share: 0.05,
            grouping: Grouping::Related,
        }
    }
}

/// Learning from a teacher's probabilities, when the run has a teacher.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DistillationConfig {
    /// Passes over the model-labelled proteins, before those over the real labels.
    pub epochs: usize,
    /// The fraction of the model-labelled proteins that each later epoch mixes in.
    pub replay: f64,
}

impl Default for DistillationConfig {
    fn default() -> Self {
        Self {
            epochs: 10,
            replay: 0.2,
        }
    }
}

/// Bagging, as in Li & Yu.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EnsembleConfig {
    /// The number of networks; with 1 there is no bagging.
    pub members: usize,
    /// The proteins that each member holds out at random for its validation.
    pub validation_proteins: usize,
}

impl Default for EnsembleConfig {
    fn default() -> Self {
        Self {
            members: 1,
            validation_proteins: 512,
        }
    }
}

fn to_config_error(error: impl ToString) -> Error {
    Error::Config(error.to_string().trim_end().replace("\nin `", " in `"))
}

impl Config {
    /// The names that [`Config::preset`] knows.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|&(name, _)| name)
    }

    /// A named config.
    pub fn preset(name: &str) -> Result<Self> {
        let found = PRESETS
            .iter()
            .find(|preset| preset.0.eq_ignore_ascii_case(name));
        let (_, text) = found.ok_or_else(|| {
            let known = Self::presets().collect::<Vec<_>>().join(", ");
            to_config_error(format!("there is no preset `{name}`; choose from {known}"))
        })?;
        Self::default().overlay(text)
    }

    /// This config with the values that a TOML document gives.
    pub fn overlay(&self, document: &str) -> Result<Self> {
        // Read as a whole config first, for errors that show the line.
        toml::from_str::<Self>(document).map_err(to_config_error)?;
        let mut merged = self.to_table()?;
        for (name, section) in document.parse::<Table>().map_err(to_config_error)? {
            if let (Some(Value::Table(old)), Value::Table(new)) = (merged.get_mut(&name), section) {
                old.extend(new);
            }
        }
        merged
            .try_into::<Self>()
            .map_err(to_config_error)?
            .validate()
    }

    /// This config with one value changed, as in `network.hidden=64`, `network.cell=lstm` or
    /// `network.convolutions.0.channels=32`.
    pub fn set(&self, assignment: &str) -> Result<Self> {
        let malformed =
            || to_config_error(format!("`{assignment}` is not like `network.hidden=64`"));
        let (key, text) = assignment.split_once('=').ok_or_else(malformed)?;
        let (parents, field) = key.trim().rsplit_once('.').ok_or_else(malformed)?;
        let mut root = Value::Table(self.to_table()?);
        let parent =
            parents
                .split('.')
                .try_fold(&mut root, |value, name| match name.parse::<usize>() {
                    Ok(index) => value.get_mut(index),
                    Err(_) => value.get_mut(name),
                });
        let parent = parent.and_then(Value::as_table_mut);
        let parent =
            parent.ok_or_else(|| to_config_error(format!("there is no table `{parents}`")))?;
        if parents == "training.batch" {
            // Its one key says which kind of size it is.
            parent.clear();
        }
        let value = text.trim().parse().unwrap_or_else(|_| text.trim().into());
        parent.insert(field.to_owned(), value);
        root.try_into::<Self>().map_err(to_config_error)?.validate()
    }

    /// Every value, as a document that [`Config::overlay`] reads.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(to_config_error)
    }

    /// The first key whose value in this config differs from that in `other`.
    pub fn find_difference(&self, other: &Self) -> Option<ConfigDifference> {
        let [left, right] = [self, other].map(|config| serde_json::json!(config));
        difference::find_difference(&left, &right)
    }

    fn to_table(&self) -> Result<Table> {
        Table::try_from(self).map_err(to_config_error)
    }

    fn validate(self) -> Result<Self> {
        self.check().map(|()| self)
    }
}
