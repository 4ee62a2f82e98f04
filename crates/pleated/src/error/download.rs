//! Why an encoder could not be fetched.

use std::{io, path::PathBuf};

/// Why an encoder is neither in the hub's cache nor downloaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum DownloadError {
    #[error("it is not a hub name of the form owner/model")]
    InvalidName,
    #[error("there is no home directory for the cache; set HF_HOME")]
    NoCacheDirectory,
    #[error("it is not in the cache at {}, and HF_HUB_OFFLINE is set", .0.display())]
    Offline(PathBuf),
    #[error("it is not in the cache at {}; give its directory, or build with the `download` feature", .0.display())]
    NotBuilt(PathBuf),
    #[error("HF_HUB_DOWNLOAD_TIMEOUT is `{0}`, not a positive number of seconds")]
    InvalidTimeout(String),
    #[error("{url} returned HTTP status {status} {reason}")]
    Status {
        url: String,
        status: u16,
        reason: &'static str,
    },
    #[error("{url} timed out after {seconds} s without data (HF_HUB_DOWNLOAD_TIMEOUT)")]
    Timeout { url: String, seconds: f64 },
    #[error("the request for {url} failed")]
    Transport { url: String, source: io::Error },
    #[error("{url} returned an invalid response: {cause}")]
    InvalidResponse { url: String, cause: &'static str },
    #[error("{url} has SHA-256 {found}, but the expected checksum is {expected}")]
    Checksum {
        url: String,
        found: String,
        expected: String,
    },
    #[error("cannot write to the cache at {}", path.display())]
    Cache { path: PathBuf, source: io::Error },
    #[error("cancelled")]
    Cancelled,
}
