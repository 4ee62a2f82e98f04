//! Locks a run's output directory, and records the run in it before any work starts.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use super::{
    files::{CHECKPOINT_FILE, CONFIG_FILE, ChildRun, LOCK_FILE, OUTPUT_FILES, find_file},
    record::{RECORD_FILE, RunKind, RunRecord, write_json},
    saved::{Identity, Layout, SavedRun, read_config},
};
use crate::{
    error::{Error, Result, write_file},
    model::{MODEL_FILE, Model, config::Config},
};

/// What to do with a directory that already holds a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum OpenMode {
    /// Reject it, unless the run has no checkpoint or model yet.
    Create,
    /// Continue it, if it is the requested run.
    Resume,
    /// Like `Resume`, alongside other jobs that each work in their own subdirectory.
    Shared,
}

/// A directory that no other run can use while this value lives.
pub(super) struct RunDirectory {
    pub path: PathBuf,
    /// Whether this process started the run.
    is_new: bool,
    /// Whether `config.toml` keeps the requested config, from which a member derives its own.
    is_config_fixed: bool,
    _lock: File,
}

impl RunDirectory {
    /// Calls `work` with the directory at `path`, once that is locked and holds `record`'s run.
    pub fn run<T>(
        path: &Path,
        record: RunRecord,
        mode: OpenMode,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let directory = Self::open(path, record, mode)?;
        let result = work(&directory);
        // A run that can never reach a checkpoint must not make the corrected command fail.
        let is_invalid = matches!(
            result,
            Err(Error::Config(_) | Error::Data(_) | Error::Diverged { .. })
        );
        if is_invalid && directory.is_new && !has_results(path) {
            for name in [CONFIG_FILE, RECORD_FILE] {
                fs::remove_file(path.join(name)).ok();
            }
        }
        result
    }

    fn open(path: &Path, mut record: RunRecord, mode: OpenMode) -> Result<Self> {
        // The first check leaves a rejected directory unchanged; the second is under the lock.
        find_resumed_run(path, &record, mode)?;
        let lock = lock_directory(path, mode)?;
        let saved = find_resumed_run(path, &record, mode)?;
        let mut directory = Self {
            path: path.to_owned(),
            is_new: saved.is_none(),
            is_config_fixed: false,
            _lock: lock,
        };
        match saved.map(|saved| saved.identity) {
            // Only the checkpoints can confirm the data, so it cannot be recorded here.
            Some(Identity::Inferred { .. }) => return Ok(directory),
            Some(Identity::Recorded(saved)) => {
                record.sources.fill_from(&saved.sources);
                if record != *saved {
                    write_json(&path.join(RECORD_FILE), &record)?;
                }
            }
            None => write_json(&path.join(RECORD_FILE), &record)?,
        }
        match record.kind {
            RunKind::Join { .. } => {}
            RunKind::Search { .. } if !directory.is_new => {}
            _ => directory.write_config(&record.config)?,
        }
        directory.is_config_fixed = matches!(record.kind, RunKind::Member { .. });
        Ok(directory)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        write_file(&self.path.join(name), contents)
    }

    /// Writes `config.toml`, unless the file already has these values.
    pub fn write_config(&self, config: &Config) -> Result<()> {
        let saved = read_config(&self.path).ok().flatten();
        if self.is_config_fixed || saved.as_ref() == Some(config) {
            return Ok(());
        }
        self.write(CONFIG_FILE, config.to_toml()?)
    }
}

/// Joins `models` into one ensemble, and saves it in `output_directory`.
///
/// The directory must hold no model and no run, though it may hold the members' directories.
pub fn join_models(models: Vec<Model>, output_directory: impl AsRef<Path>) -> Result<Model> {
    let kind = RunKind::Join {
        models: models.iter().map(Model::checksum).collect(),
    };
    let ensemble = Model::join(models)?;
    let config = ensemble.description().config.clone();
    let record = RunRecord::new(kind, config, <_>::default(), <_>::default());
    RunDirectory::run(
        output_directory.as_ref(),
        record,
        OpenMode::Create,
        |directory| ensemble.save(&directory.path),
    )?;
    Ok(ensemble)
}

fn has_results(path: &Path) -> bool {
    find_file(path, CHECKPOINT_FILE)
        .or_else(|| find_file(path, MODEL_FILE))
        .is_some()
}

fn reject<T>(path: &Path, cause: impl Into<String>) -> Result<T> {
    Err(Error::Occupied {
        path: path.to_owned(),
        cause: cause.into(),
    })
}

/// Returns the saved run that `requested` continues, or `None` if it starts from nothing.
fn find_resumed_run(
    path: &Path,
    requested: &RunRecord,
    mode: OpenMode,
) -> Result<Option<SavedRun>> {
    // Listed before the record is read, which a concurrent job writes first.
    let existing_file = OUTPUT_FILES
        .into_iter()
        .find(|name| path.join(name).exists());
    let has_model = path.join(MODEL_FILE).exists();
    let Some(saved) = SavedRun::read(path)? else {
        return match existing_file {
            Some(name) => reject(
                path,
                format!(
                    "its {name} belongs to no run and would be overwritten; move the file, or choose another directory"
                ),
            ),
            None => Ok(None),
        };
    };
    let description = saved.describe();
    if matches!(requested.kind, RunKind::Join { .. }) {
        let holds_only_members = match &saved.identity {
            Identity::Recorded(record) => matches!(record.kind, RunKind::Join { .. }),
            Identity::Inferred { layout, .. } => *layout == Layout::Parent(ChildRun::Member),
        };
        return match (has_model, holds_only_members) {
            (true, _) => reject(
                path,
                format!("{MODEL_FILE} exists; choose another directory"),
            ),
            (_, false) => reject(
                path,
                format!("it holds {description}; choose another directory"),
            ),
            _ => Ok(None),
        };
    }
    if has_model && find_file(path, CHECKPOINT_FILE).is_none() {
        return reject(
            path,
            "it holds a model with no checkpoint; choose another directory",
        );
    }
    if mode == OpenMode::Create {
        return match (has_results(path), saved.kind()) {
            (true, Some(RunKind::Join { .. })) => reject(
                path,
                format!("it holds {description}; choose another directory"),
            ),
            (true, _) => reject(
                path,
                format!("it holds {description}; resume it, or choose another directory"),
            ),
            (false, _) => Ok(None),
        };
    }
    match saved.find_difference(requested, path) {
        Some(difference) => reject(path, format!("cannot resume: {difference}")),
        None => Ok(Some(saved)),
    }
}

fn lock_directory(path: &Path, mode: OpenMode) -> Result<File> {
    fs::create_dir_all(path).map_err(Error::io(path))?;
    let mut options = File::options();
    // NFS needs read access for a shared lock, and write access for an exclusive one.
    options.read(true).write(true).create(true);
    let lock = options
        .open(path.join(LOCK_FILE))
        .map_err(Error::io(path))?;
    let result = match mode {
        OpenMode::Shared => lock.try_lock_shared(),
        _ => lock.try_lock(),
    };
    match result {
        Err(TryLockError::WouldBlock) => reject(path, "another run is using it"),
        // Some cluster file systems have no locks; there the run continues without one.
        _ => Ok(lock),
    }
}
