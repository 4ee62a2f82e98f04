//! `run.json`: the kind, config and inputs of the run that a directory holds.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use pleated_data::{Protein, Track};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::grid::Axis;
use crate::{
    error::{Error, Result, write_file},
    model::config::Config,
};

/// The name of the file that records which run a directory holds.
pub const RECORD_FILE: &str = "run.json";
const RECORD_VERSION: u32 = 1;

/// What a run does with its config and data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunKind {
    /// One network.
    Network,
    /// Every member of an ensemble.
    Ensemble,
    /// One member of an ensemble.
    Member {
        /// The member's number, from 1.
        member: usize,
    },
    /// A network or an ensemble, scored on a held-out fraction of the data.
    HeldOutTest {
        /// That fraction.
        test_share: f64,
    },
    /// A cross-validation.
    CrossValidation {
        /// The number of folds.
        folds: usize,
    },
    /// A grid search.
    Search {
        /// The grid.
        grid: Vec<Axis>,
        /// The number of folds that score a trial, or `None` for one validation set.
        folds: Option<usize>,
    },
    /// An ensemble of models that were trained elsewhere.
    Join {
        /// The checksum of each joined model.
        models: Vec<String>,
    },
}

impl RunKind {
    /// The kind of a plain training run with `config`.
    pub(super) fn for_config(config: &Config) -> Self {
        match config.ensemble.members {
            1 => Self::Network,
            _ => Self::Ensemble,
        }
    }
}

impl fmt::Display for RunKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => write!(formatter, "a single network"),
            Self::Ensemble => write!(formatter, "an ensemble"),
            Self::Member { member } => write!(formatter, "ensemble member {member}"),
            Self::HeldOutTest { test_share } => {
                write!(formatter, "a held-out test with test-share {test_share}")
            }
            Self::CrossValidation { folds } => {
                write!(formatter, "a cross-validation with {folds} folds")
            }
            Self::Search { grid, folds } => {
                write!(formatter, "a search with grid")?;
                for axis in grid {
                    write!(formatter, " `{axis}`")?;
                }
                folds.map_or(Ok(()), |folds| write!(formatter, " and {folds} folds"))
            }
            Self::Join { .. } => write!(formatter, "a joined ensemble"),
        }
    }
}

/// Where a run's optional inputs were read from, so that a resumed run can read them again.
/// The checksums, not these paths, decide whether the inputs are the same.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InputSources {
    /// The validation data.
    pub validation: Vec<PathBuf>,
    /// The name or path of the model that training starts from.
    pub start: Option<PathBuf>,
    /// The name or path of the teacher.
    pub teacher: Option<PathBuf>,
    /// The proteins that the teacher labels.
    pub unlabelled: Vec<PathBuf>,
}

impl InputSources {
    /// Takes each input that is absent here from `saved`.
    pub fn fill_from(&mut self, saved: &Self) {
        if self.validation.is_empty() {
            self.validation.clone_from(&saved.validation);
        }
        if self.start.is_none() {
            self.start.clone_from(&saved.start);
        }
        if self.teacher.is_none() {
            self.teacher.clone_from(&saved.teacher);
            self.unlabelled.clone_from(&saved.unlabelled);
        }
    }

    /// Makes the paths absolute, and omits those that cannot be opened again, such as pipes.
    pub(super) fn to_absolute(&self) -> Self {
        let resolve = |path: &PathBuf| {
            let path = fs::canonicalize(path).ok()?;
            ((path.is_file() || path.is_dir()) && path.to_str().is_some()).then_some(path)
        };
        // A model that is not on disk is a pretrained one.
        let resolve_model = |name: &PathBuf| match name.exists() {
            true => resolve(name),
            false => Some(name.clone()),
        };
        Self {
            validation: self.validation.iter().filter_map(resolve).collect(),
            start: self.start.as_ref().and_then(resolve_model),
            teacher: self.teacher.as_ref().and_then(resolve_model),
            unlabelled: self.unlabelled.iter().filter_map(resolve).collect(),
        }
    }
}

/// The SHA-256 of each input of a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct InputChecksums {
    pub data: Option<String>,
    pub validation: Option<String>,
    pub start: Option<String>,
    pub teacher: Option<String>,
    pub unlabelled: Option<String>,
}

impl InputChecksums {
    /// Describes the first input that differs from `saved`.
    pub fn find_difference(&self, saved: &Self) -> Option<String> {
        let inputs = [
            ("training data (DATA)", &self.data, &saved.data),
            (
                "validation data (--valid)",
                &self.validation,
                &saved.validation,
            ),
            ("starting model (--from)", &self.start, &saved.start),
            ("teacher (--teacher)", &self.teacher, &saved.teacher),
            (
                "unlabelled data (--unlabelled)",
                &self.unlabelled,
                &saved.unlabelled,
            ),
        ];
        let (name, given, saved) = inputs
            .into_iter()
            .find(|(_, given, saved)| given != saved)?;
        Some(match (given, saved) {
            (None, _) => format!("the saved run has a {name} input, but none is given"),
            (_, None) => format!("a {name} input is given, but the saved run has none"),
            _ => format!("the {name} differs from the saved run's"),
        })
    }
}

/// A checksum of the order, sequences, labels, clusters and profiles of `proteins`, not their ids.
pub(super) fn hash_proteins(proteins: &[Protein]) -> String {
    const TRACKS: [Track; 4] = [Track::Rsa, Track::Disorder, Track::Phi, Track::Psi];
    let (mut hasher, mut bytes) = (Sha256::new(), vec![]);
    for protein in proteins {
        let (sequence, cluster) = (protein.sequence(), protein.cluster());
        hasher.update(format!(
            "\n{sequence} {cluster:?} {}",
            protein.has_eight_states()
        ));
        bytes.clear();
        for index in 0..protein.len() {
            let state = protein.states().and_then(|states| states[index]);
            let class = protein.accessibility().and_then(|classes| classes[index]);
            bytes.push(state.map_or(u8::MAX, |state| state.index() as u8));
            bytes.push(class.map_or(u8::MAX, |class| class.index() as u8));
            for (tag, track) in (0u8..).zip(TRACKS) {
                if let Some(value) = protein.label(track, index) {
                    bytes.push(tag);
                    bytes.extend(value.to_le_bytes());
                }
            }
        }
        // Quantized, because the last bit of the logistic function differs between systems.
        let profile = protein.profile().unwrap_or_default().as_flattened();
        bytes.extend(profile.iter().map(|value| (value * 255.0) as u8));
        hasher.update(&bytes);
    }
    hex::encode(hasher.finalize())
}

/// The contents of [`RECORD_FILE`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct RunRecord {
    version: u32,
    #[serde(flatten)]
    pub kind: RunKind,
    /// The config as requested: before a member's seed is derived or a grid's values are applied.
    pub config: Config,
    pub checksums: InputChecksums,
    pub sources: InputSources,
}

impl RunRecord {
    pub fn new(
        kind: RunKind,
        config: Config,
        checksums: InputChecksums,
        sources: InputSources,
    ) -> Self {
        Self {
            version: RECORD_VERSION,
            kind,
            config,
            checksums,
            sources,
        }
    }

    /// Reads the record in `directory`, if there is one.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let path = directory.join(RECORD_FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.map_err(Error::io(&path))?,
        };
        let to_error = |error: serde_json::Error| Error::corrupt(&path, error);
        let Header { version } = serde_json::from_slice(&bytes).map_err(to_error)?;
        if version > RECORD_VERSION {
            return Err(Error::LaterFormat {
                path,
                found: version,
                supported: RECORD_VERSION,
            });
        }
        serde_json::from_slice(&bytes).map(Some).map_err(to_error)
    }
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(value).expect("records and reports are plain data");
    write_file(path, json)
}
