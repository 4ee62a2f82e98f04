//! The names in a run directory.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use super::record::RECORD_FILE;
use crate::model::MODEL_FILE;

/// The name of the file in which a run writes its whole config.
pub const CONFIG_FILE: &str = "config.toml";
pub(super) const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
pub(super) const LOCK_FILE: &str = ".lock";
pub(super) const HELD_OUT_FILE: &str = "held-out.json";
pub(super) const SEARCH_FILE: &str = "search.json";
pub(super) const CROSS_VALIDATION_FILE: &str = "cross-validation.json";
pub(super) const OUT_OF_FOLD_FILE: &str = "out-of-fold.tsv";

/// The name of every file that a run of any kind can write at the top of its directory.
pub(super) const OUTPUT_FILES: [&str; 10] = [
    RECORD_FILE,
    CONFIG_FILE,
    MODEL_FILE,
    CHECKPOINT_FILE,
    "log.tsv",
    "curves.svg",
    HELD_OUT_FILE,
    SEARCH_FILE,
    CROSS_VALIDATION_FILE,
    OUT_OF_FOLD_FILE,
];

/// A run inside another run's directory, named like `member-1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ChildRun {
    Trial,
    Fold,
    Member,
}

impl ChildRun {
    /// In order of precedence: a search can end with an ensemble in its own directory.
    pub const ALL: [Self; 3] = [Self::Trial, Self::Fold, Self::Member];

    fn prefix(self) -> &'static str {
        match self {
            Self::Trial => "trial-",
            Self::Fold => "fold-",
            Self::Member => "member-",
        }
    }

    fn parse_number(self, name: &OsStr) -> Option<usize> {
        name.to_str()?.strip_prefix(self.prefix())?.parse().ok()
    }

    fn is_child_name(name: &OsStr) -> bool {
        Self::ALL
            .iter()
            .any(|child| child.parse_number(name).is_some())
    }

    /// The directory of child `number`, from 1.
    pub fn path(self, parent: &Path, number: usize) -> PathBuf {
        parent.join(format!("{}{number}", self.prefix()))
    }

    /// The directories of this kind that exist in `parent`, by ascending number.
    pub fn list_directories(self, parent: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let numbers = entries.filter_map(|entry| self.parse_number(&entry.file_name()));
        let mut numbers: Vec<_> = numbers.collect();
        numbers.sort_unstable();
        let paths = numbers.into_iter().map(|number| self.path(parent, number));
        paths.filter(|path| path.is_dir()).collect()
    }
}

/// A file named `name` of the run in `directory`, or of a run inside it.
pub(super) fn find_file(directory: &Path, name: &str) -> Option<PathBuf> {
    let mut children = ChildRun::ALL
        .into_iter()
        .flat_map(|child| child.list_directories(directory));
    let own = Some(directory.join(name)).filter(|path| path.exists());
    own.or_else(|| children.find_map(|child| find_file(&child, name)))
}

/// The directory of the outermost run that contains the run in `directory`.
pub(super) fn find_root_run(directory: &Path) -> &Path {
    let is_root = |path: &&Path| !ChildRun::is_child_name(path.file_name().unwrap_or_default());
    directory.ancestors().find(is_root).unwrap_or(directory)
}

/// Whether a run can write the file, or inside the directory, at `relative_path` in its directory.
pub(super) fn is_output_path(relative_path: &Path) -> bool {
    let name = relative_path.file_name().unwrap_or_default();
    OUTPUT_FILES.iter().any(|file| name == *file) || ChildRun::is_child_name(name)
}
