//! The layout of the Hugging Face cache, which other tools share:
//! `models--OWNER--NAME/{blobs/SHA256, refs/main, snapshots/COMMIT/FILE}`.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    encoder::files::{CONFIG_FILE, WEIGHT_FILE},
    error::DownloadError,
};

/// The commit of each supported encoder, so that a change on the hub affects no run.
const PINNED_REVISIONS: [(&str, &str); 4] = [
    (
        "facebook/esm2_t6_8M_UR50D",
        "c731040fcd8d73dceaa04b0a8e6329b345b0f5df",
    ),
    (
        "facebook/esm2_t12_35M_UR50D",
        "6fbf070e65b0b7291e7bbcd451118c216cff79d8",
    ),
    (
        "facebook/esm2_t30_150M_UR50D",
        "a695f6045e2e32885fa60af20c13cb35398ce30c",
    ),
    (
        "facebook/esm2_t33_650M_UR50D",
        "08e4846e537177426273712802403f7ba8261b6c",
    ),
];

/// One encoder's part of the cache.
pub(super) struct Repository<'a> {
    pub name: &'a str,
    /// The expected checksum of the weights.
    pub sha256: Option<&'a str>,
    pub cache_directory: PathBuf,
}

impl<'a> Repository<'a> {
    pub fn open(name: &'a str, sha256: Option<&'a str>) -> Result<Self, DownloadError> {
        // The name comes from a model file, and becomes part of a URL and a path.
        if name.split('/').count() > 2 || !name.split('/').all(is_path_segment) {
            return Err(DownloadError::InvalidName);
        }
        let cache_directory = get_path_variable("HF_HUB_CACHE")
            .or_else(|| get_path_variable("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(get_hub_home()?.join("hub")));
        Ok(Self {
            name,
            sha256: sha256.filter(|text| is_sha256(text)),
            cache_directory: cache_directory.ok_or(DownloadError::NoCacheDirectory)?,
        })
    }

    pub fn pinned_revision(&self) -> Option<&'static str> {
        let mut revisions = PINNED_REVISIONS.into_iter();
        revisions
            .find_map(|(name, revision)| name.eq_ignore_ascii_case(self.name).then_some(revision))
    }

    pub fn directory_name(&self) -> String {
        format!("models--{}", self.name.replace('/', "--"))
    }

    /// The path of `relative_path` in the repository's directory.
    pub fn join(&self, relative_path: &str) -> PathBuf {
        self.cache_directory
            .join(self.directory_name())
            .join(relative_path)
    }

    /// A complete snapshot: one with the expected weights, or else the pinned revision's, or else,
    /// for an encoder with no pinned revision, that of `refs/main`.
    pub fn find_snapshot(&self) -> Option<PathBuf> {
        let snapshots = self.join("snapshots");
        let is_complete = |snapshot: &PathBuf| {
            [CONFIG_FILE, WEIGHT_FILE]
                .iter()
                .all(|name| snapshot.join(name).is_file())
        };
        let entries = fs::read_dir(&snapshots).into_iter().flatten().flatten();
        let matching = entries.map(|entry| entry.path()).filter(|snapshot| {
            self.sha256.is_some() && read_blob_name(snapshot).as_deref() == self.sha256
        });
        let revision = match self.pinned_revision() {
            Some(revision) => Some(revision.to_owned()),
            None => fs::read_to_string(self.join("refs/main")).ok(),
        };
        let default = revision.map(|revision| snapshots.join(revision.trim()));
        matching.chain(default).find(is_complete)
    }
}

/// The name of the blob that a snapshot's weights link to, which is their SHA-256.
fn read_blob_name(snapshot: &Path) -> Option<String> {
    let blob = fs::read_link(snapshot.join(WEIGHT_FILE)).ok()?;
    Some(blob.file_name()?.to_str()?.to_owned())
}

pub(super) fn is_path_segment(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    !text.is_empty() && !text.starts_with('.') && text.bytes().all(is_allowed)
}

pub(super) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// An environment variable that holds a path. As in the hub's own client, `~` is expanded.
pub(super) fn get_path_variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

pub(super) fn get_hub_home() -> Option<PathBuf> {
    let get_user_cache =
        || get_path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    get_path_variable("HF_HOME").or_else(|| Some(get_user_cache()?.join("huggingface")))
}
