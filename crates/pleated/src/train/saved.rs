//! Identifies the run that a directory holds, and compares a requested run with it.

use std::{fs, path::Path};

use super::{
    files::{CHECKPOINT_FILE, CONFIG_FILE, ChildRun, LOCK_FILE, SEARCH_FILE},
    record::{InputSources, RunKind, RunRecord},
    resume::read_checkpoint,
};
use crate::{
    error::{Error, Result},
    model::{MODEL_FILE, config::Config},
    seed,
};

/// The base seeds that are tried when only a member's derived seed was saved.
const MAX_RECOVERED_SEED: u64 = 10_000;

/// The seed of an ensemble's `member`, within the range of TOML's signed integers.
pub(super) fn derive_member_seed(base_seed: u64, member: usize) -> u64 {
    seed::derive(base_seed, format_args!("{} {member}", seed::MEMBER)) >> 1
}

/// The run that a directory holds.
#[derive(Debug, Clone)]
pub struct SavedRun {
    config: Config,
    /// Whether release 0.1.0 wrote that config.
    pub(super) is_legacy: bool,
    pub(super) identity: Identity,
}

#[derive(Debug, Clone)]
pub(super) enum Identity {
    Recorded(Box<RunRecord>),
    /// There is no record, because release 0.1.0 wrote the directory or its members were trained
    /// separately. The checkpoints still identify their data.
    Inferred {
        layout: Layout,
        is_seed_known: bool,
    },
}

/// What the file names in a directory show of its run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Network,
    Member(Option<usize>),
    Parent(ChildRun),
}

impl Layout {
    fn matches(self, kind: &RunKind) -> bool {
        match (self, kind) {
            (Self::Member(saved), RunKind::Member { member }) => {
                saved.is_none_or(|saved| saved == *member)
            }
            (Self::Network, RunKind::Network | RunKind::HeldOutTest { .. })
            | (Self::Parent(ChildRun::Member), RunKind::Ensemble | RunKind::HeldOutTest { .. })
            | (Self::Parent(ChildRun::Fold), RunKind::CrossValidation { .. })
            | (Self::Parent(ChildRun::Trial), RunKind::Search { .. }) => true,
            _ => false,
        }
    }
}

impl SavedRun {
    /// Identifies the run in `directory`. Returns `None` if no run has started there.
    pub fn read(directory: impl AsRef<Path>) -> Result<Option<Self>> {
        let directory = directory.as_ref();
        // A concurrent job writes its record before anything else, so the record is read last.
        let inferred = Self::infer(directory);
        let Some(record) = RunRecord::read(directory)? else {
            return inferred;
        };
        // `config.toml` is preferred so that an edit is applied or rejected, never ignored. That of
        // a search is its best trial's.
        let config = match record.kind {
            RunKind::Search { .. } | RunKind::Join { .. } => None,
            _ => read_config(directory)?,
        };
        Ok(Some(Self {
            config: config.unwrap_or_else(|| record.config.clone()),
            is_legacy: false,
            identity: Identity::Recorded(Box::new(record)),
        }))
    }

    fn infer(directory: &Path) -> Result<Option<Self>> {
        let has_file = |name| directory.join(name).exists();
        if has_file(MODEL_FILE) && !has_file(CONFIG_FILE) && !has_file(CHECKPOINT_FILE) {
            let (kind, config) = (RunKind::Join { models: vec![] }, Config::default());
            let record = RunRecord::new(kind, config.clone(), <_>::default(), <_>::default());
            let identity = Identity::Recorded(Box::new(record));
            return Ok(Some(Self {
                config,
                is_legacy: false,
                identity,
            }));
        }
        for child in ChildRun::ALL {
            for path in child.list_directories(directory) {
                if let Some(run) = Self::read(path)? {
                    return Self::infer_parent(directory, child, run).map(Some);
                }
            }
        }
        // Without either file, a `config.toml` is the user's own.
        if !has_file(CHECKPOINT_FILE) && !has_file(LOCK_FILE) {
            return Ok(None);
        }
        let config = match read_config(directory)? {
            Some(config) => Some(config),
            None => read_checkpoint(&directory.join(CHECKPOINT_FILE))?
                .map(|checkpoint| checkpoint.fingerprint.config),
        };
        Ok(config.map(Self::infer_network))
    }

    fn infer_parent(directory: &Path, child: ChildRun, child_run: Self) -> Result<Self> {
        let own_config = match child {
            ChildRun::Member => read_config(directory)?,
            _ => None,
        };
        let identity = Identity::Inferred {
            layout: Layout::Parent(child),
            is_seed_known: own_config.is_some() || child_run.is_seed_known(),
        };
        let config = own_config.unwrap_or(child_run.config);
        Ok(Self {
            config,
            is_legacy: child_run.is_legacy,
            identity,
        })
    }

    /// Release 0.1.0 saved a member's config with the derived seed, and without the member's number.
    fn infer_network(mut config: Config) -> Self {
        let (mut layout, mut is_seed_known) = (Layout::Network, true);
        let members = 1..=config.ensemble.members;
        let is_derived = config.training.seed > u64::from(u32::MAX);
        if is_derived {
            let mut candidates = (0..=MAX_RECOVERED_SEED)
                .flat_map(|seed| members.clone().map(move |member| (seed, member)));
            match candidates
                .find(|&(seed, member)| derive_member_seed(seed, member) == config.training.seed)
            {
                Some((seed, member)) => {
                    (config.training.seed, layout) = (seed, Layout::Member(Some(member)));
                }
                None if config.ensemble.members > 1 => {
                    (layout, is_seed_known) = (Layout::Member(None), false);
                }
                None => {}
            }
        }
        let identity = Identity::Inferred {
            layout,
            is_seed_known,
        };
        Self {
            config,
            is_legacy: true,
            identity,
        }
    }

    fn is_seed_known(&self) -> bool {
        !matches!(
            self.identity,
            Identity::Inferred {
                is_seed_known: false,
                ..
            }
        )
    }

    /// The config to resume with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The kind of run. Release 0.1.0 did not record it, and only its members can be identified.
    pub fn kind(&self) -> Option<RunKind> {
        match &self.identity {
            Identity::Recorded(record) => Some(record.kind.clone()),
            Identity::Inferred {
                layout: Layout::Member(member),
                ..
            } => member.map(|member| RunKind::Member { member }),
            Identity::Inferred { .. } => None,
        }
    }

    /// Where the run's optional inputs were read from, if that was recorded.
    pub fn sources(&self) -> Option<&InputSources> {
        match &self.identity {
            Identity::Recorded(record) => Some(&record.sources),
            Identity::Inferred { .. } => None,
        }
    }

    pub(super) fn describe(&self) -> String {
        let layout = match &self.identity {
            Identity::Recorded(record) => return record.kind.to_string(),
            Identity::Inferred { layout, .. } => *layout,
        };
        match layout {
            Layout::Network => RunKind::Network.to_string(),
            Layout::Member(Some(member)) => RunKind::Member { member }.to_string(),
            Layout::Member(None) => "an ensemble member".into(),
            Layout::Parent(ChildRun::Member) => RunKind::Ensemble.to_string(),
            Layout::Parent(ChildRun::Fold) => "a cross-validation".into(),
            Layout::Parent(ChildRun::Trial) => "a search".into(),
        }
    }

    /// Describes the first reason why `requested` is not this run, which is in `directory`.
    pub(super) fn find_difference(
        &self,
        requested: &RunRecord,
        directory: &Path,
    ) -> Option<String> {
        let (saved_config, is_same_kind) = match &self.identity {
            Identity::Recorded(record) => (&record.config, record.kind == requested.kind),
            Identity::Inferred { layout, .. } => (&self.config, layout.matches(&requested.kind)),
        };
        let (given, saved) = (
            requested.config.ensemble.members,
            saved_config.ensemble.members,
        );
        if !is_same_kind {
            let key = match given == saved {
                true => String::new(),
                false => format!(" (ensemble.members is {given}, but the saved run has {saved})"),
            };
            let (saved, requested) = (self.describe(), &requested.kind);
            return Some(format!(
                "it holds {saved}, but {requested} is requested{key}"
            ));
        }
        let mut config = requested.config.clone();
        // More epochs could change a search's best trial, after its final model has been started.
        if !directory.join(SEARCH_FILE).exists() {
            config.training.epochs = saved_config.training.epochs;
        }
        // A member's weights do not depend on the number of members.
        if matches!(requested.kind, RunKind::Member { .. }) {
            config.ensemble.members = saved;
        }
        match &self.identity {
            Identity::Recorded(record) => describe_config_difference(&config, saved_config)
                .or_else(|| requested.checksums.find_difference(&record.checksums)),
            // The saved config is a trial's, which the trial itself compares.
            Identity::Inferred {
                layout: Layout::Parent(ChildRun::Trial),
                ..
            } => None,
            Identity::Inferred {
                is_seed_known: true,
                ..
            } => describe_config_difference(&config, saved_config),
            Identity::Inferred { .. } => {
                if config.training.seed == saved_config.training.seed {
                    return Some(
                        "release 0.1.0 did not save training.seed; give the same --seed again"
                            .into(),
                    );
                }
                config.training.seed = saved_config.training.seed;
                describe_config_difference(&config, saved_config)
            }
        }
    }
}

fn describe_config_difference(given: &Config, saved: &Config) -> Option<String> {
    let difference = given.find_difference(saved)?;
    Some(format!(
        "{} is {}, but the saved run has {}",
        difference.key, difference.left, difference.right
    ))
}

/// Reads the `config.toml` in `directory`. Keys that a later release added take their defaults,
/// which are the behaviour of the release that wrote the file.
pub(super) fn read_config(directory: &Path) -> Result<Option<Config>> {
    let path = directory.join(CONFIG_FILE);
    let exists = path.exists();
    exists
        .then(|| overlay_file(&Config::default(), &path))
        .transpose()
}

pub(super) fn overlay_file(config: &Config, path: &Path) -> Result<Config> {
    let text = fs::read_to_string(path).map_err(Error::io(path))?;
    config.overlay(&text).map_err(|error| match error {
        Error::Config(cause) => Error::Config(format!("{}: {cause}", path.display())),
        error => error,
    })
}
