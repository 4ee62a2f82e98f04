//! Finds an encoder's files in the Hugging Face cache, and downloads them into it.

mod cache;
#[cfg(feature = "download")]
mod client;
#[cfg(feature = "download")]
mod download;
mod observer;

use std::path::PathBuf;

pub use observer::{DownloadEvent, DownloadObserver};

use self::cache::Repository;
use crate::{
    cancellation::CancellationToken,
    error::{DownloadError, Error, Result},
};

/// Returns the directory of the encoder `name` in the hub's cache, after downloading it if it is
/// absent and the `download` feature is on.
///
/// `sha256` is the expected checksum of its weights, if known.
pub(crate) fn fetch_encoder(
    name: &str,
    sha256: Option<&str>,
    observer: &DownloadObserver,
    cancellation: &CancellationToken,
) -> Result<PathBuf> {
    let fetch = || {
        let repository = Repository::open(name, sha256)?;
        match repository.find_snapshot() {
            Some(directory) => Ok(directory),
            None => download_snapshot(&repository, observer, cancellation),
        }
    };
    fetch().map_err(|source| match source {
        DownloadError::Cancelled => Error::Cancelled,
        source => Error::Download {
            name: name.to_owned(),
            source,
        },
    })
}

#[cfg(feature = "download")]
use download::download_snapshot;

#[cfg(not(feature = "download"))]
fn download_snapshot(
    repository: &Repository,
    _: &DownloadObserver,
    _: &CancellationToken,
) -> Result<PathBuf, DownloadError> {
    Err(DownloadError::NotBuilt(repository.cache_directory.clone()))
}
