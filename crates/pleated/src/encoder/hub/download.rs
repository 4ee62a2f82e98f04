//! Downloads an encoder into the hub's cache.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use pleated_data::write_atomically;

use super::{
    cache::Repository,
    client::{Client, is_flag_set},
    observer::{DownloadEvent, DownloadObserver},
};
use crate::{
    cancellation::CancellationToken,
    encoder::files::{CONFIG_FILE, WEIGHT_FILE, hash_file},
    error::DownloadError,
};

type Result<T> = std::result::Result<T, DownloadError>;

/// The delay before each retry of a request.
const RETRY_DELAYS_MS: [u64; 3] = [500, 1000, 2000];
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(200);
const BUFFER_BYTES: usize = 1 << 18;

/// Downloads the repository's pinned revision, or else `main`, and returns its snapshot's directory.
pub(super) fn download_snapshot(
    repository: &Repository,
    observer: &DownloadObserver,
    cancellation: &CancellationToken,
) -> Result<PathBuf> {
    if is_flag_set("HF_HUB_OFFLINE") {
        return Err(DownloadError::Offline(repository.cache_directory.clone()));
    }
    let download = Download {
        repository,
        observer,
        cancellation,
        client: Client::from_environment()?,
    };
    let result = download.run();
    observer.notify(DownloadEvent::Finished);
    result
}

struct Download<'a> {
    repository: &'a Repository<'a>,
    observer: &'a DownloadObserver,
    cancellation: &'a CancellationToken,
    client: Client,
}

fn cache_error(path: &Path) -> impl Fn(io::Error) -> DownloadError {
    move |source| DownloadError::Cache {
        path: path.to_owned(),
        source,
    }
}

fn create_parent(path: &Path) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(cache_error(path))
}

fn write_cache_file(path: &Path, bytes: &[u8]) -> Result<()> {
    create_parent(path)?;
    write_atomically(path, bytes).map_err(cache_error(path))
}

impl Download<'_> {
    fn run(&self) -> Result<PathBuf> {
        let (repository, name) = (self.repository, self.repository.name);
        // Concurrent jobs wait here, and then find the files without a request.
        let _lock = self.acquire_lock()?;
        if let Some(snapshot) = repository.find_snapshot() {
            return Ok(snapshot);
        }
        let pinned = repository.pinned_revision();
        let url = self
            .client
            .build_url(name, pinned.unwrap_or("main"), WEIGHT_FILE);
        let metadata = self.retry(|| self.client.fetch_metadata(&url))?;
        let invalid = |cause| DownloadError::InvalidResponse {
            url: url.clone(),
            cause,
        };
        let commit = pinned.or(metadata.commit.as_deref());
        let commit = commit.ok_or_else(|| invalid("it has no X-Repo-Commit header"))?;
        let sha256 = repository.sha256.or(metadata.sha256.as_deref());
        let sha256 = sha256.ok_or_else(|| invalid("its ETag is not a SHA-256 checksum"))?;

        let config = self.retry(|| self.fetch_config(commit))?;
        let blob = repository.join(&format!("blobs/{sha256}"));
        if !hash_file(&blob).is_ok_and(|(found, _)| found == sha256) {
            let url = self.client.build_url(name, commit, WEIGHT_FILE);
            self.download_blob(&url, &blob, sha256, metadata.size)?;
        }
        let snapshot = repository.join(&format!("snapshots/{commit}"));
        link_blob(&blob, &snapshot.join(WEIGHT_FILE))?;
        // Absent or a dangling link, which a write would follow.
        let config_path = snapshot.join(CONFIG_FILE);
        if !config_path.is_file() {
            fs::remove_file(&config_path).ok();
            write_cache_file(&config_path, &config)?;
        }
        if pinned.is_none() {
            write_cache_file(&repository.join("refs/main"), commit.as_bytes())?;
        }
        Ok(snapshot)
    }

    fn acquire_lock(&self) -> Result<File> {
        let (repository, name) = (self.repository, self.repository.name);
        let directory = repository
            .cache_directory
            .join(".locks")
            .join(repository.directory_name());
        let path = directory.join("pleated.lock");
        create_parent(&path)?;
        let lock = File::create(&path).map_err(cache_error(&path))?;
        // Any other error means a file system without locks, where the checksum is the only guard.
        let is_held = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if is_held() {
            self.observer.notify(DownloadEvent::Waiting { name });
            while is_held() {
                self.check_cancellation()?;
                thread::sleep(LOCK_POLL_INTERVAL);
            }
        }
        Ok(lock)
    }

    fn check_cancellation(&self) -> Result<()> {
        self.cancellation
            .check()
            .map_err(|_| DownloadError::Cancelled)
    }

    /// Repeats `request` after each failure that may be transient, a bounded number of times.
    fn retry<T>(&self, request: impl Fn() -> Result<T>) -> Result<T> {
        for delay in RETRY_DELAYS_MS.map(Duration::from_millis) {
            match request() {
                Err(
                    error @ (DownloadError::Timeout { .. }
                    | DownloadError::Transport { .. }
                    | DownloadError::Status {
                        status: 408 | 429 | 500..,
                        ..
                    }),
                ) => self.observer.notify(DownloadEvent::Retrying {
                    error: &error,
                    delay,
                }),
                result => return result,
            }
            thread::sleep(delay);
            self.check_cancellation()?;
        }
        request()
    }

    fn fetch_config(&self, commit: &str) -> Result<Vec<u8>> {
        let url = self
            .client
            .build_url(self.repository.name, commit, CONFIG_FILE);
        let (mut body, _) = self.client.fetch_body(&url, 0)?;
        let bytes = body
            .read_to_vec()
            .map_err(|error| self.client.convert_error(&url, error))?;
        // A proxy's login page must not enter the cache.
        match serde_json::from_slice::<serde_json::Value>(&bytes) {
            Ok(_) => Ok(bytes),
            Err(_) => Err(DownloadError::InvalidResponse {
                url,
                cause: "it is not JSON",
            }),
        }
    }

    /// Downloads `url` to `blob`, which gets its name only once its checksum is `sha256`.
    fn download_blob(
        &self,
        url: &str,
        blob: &Path,
        sha256: &str,
        total_bytes: Option<u64>,
    ) -> Result<()> {
        // Not `.incomplete`, which the hub's own client writes under a lock of its own.
        let partial = blob.with_extension("pleated-partial");
        create_parent(&partial)?;
        let name = self.repository.name;
        self.observer
            .notify(DownloadEvent::Started { name, total_bytes });
        loop {
            let is_resumed = partial.exists();
            self.retry(|| self.append_remainder(url, &partial, total_bytes))?;
            let (found, _) = hash_file(&partial).map_err(cache_error(&partial))?;
            if found == sha256 {
                return fs::rename(&partial, blob).map_err(cache_error(blob));
            }
            fs::remove_file(&partial).map_err(cache_error(&partial))?;
            // Otherwise the bytes of an earlier process may be the corrupt ones.
            if !is_resumed {
                return Err(DownloadError::Checksum {
                    url: url.to_owned(),
                    found,
                    expected: sha256.to_owned(),
                });
            }
        }
    }

    /// Downloads the bytes that the file at `path` still lacks.
    fn append_remainder(&self, url: &str, path: &Path, total_bytes: Option<u64>) -> Result<()> {
        let to_error = cache_error(path);
        let length = fs::metadata(path).map_or(0, |metadata| metadata.len());
        let is_resumable = total_bytes.is_some_and(|total| length < total);
        let (body, mut received_bytes) = self
            .client
            .fetch_body(url, if is_resumable { length } else { 0 })?;
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path);
        let mut file = file.map_err(&to_error)?;
        file.set_len(received_bytes).map_err(&to_error)?;
        file.seek(SeekFrom::End(0)).map_err(&to_error)?;
        let (mut reader, mut buffer) = (body.into_reader(), vec![0; BUFFER_BYTES]);
        loop {
            self.check_cancellation()?;
            let count = reader
                .read(&mut buffer)
                .map_err(|error| self.client.convert_error(url, error))?;
            if count == 0 {
                break;
            }
            file.write_all(&buffer[..count]).map_err(&to_error)?;
            received_bytes += count as u64;
            self.observer
                .notify(DownloadEvent::Progress { received_bytes });
        }
        // A body with no length of its own also ends when its connection is closed.
        if total_bytes.is_some_and(|total| received_bytes < total) {
            return Err(self
                .client
                .convert_error(url, io::Error::from(io::ErrorKind::UnexpectedEof)));
        }
        file.sync_all().map_err(to_error)
    }
}

/// Makes `link`, in a snapshot's directory, refer to `blob`.
fn link_blob(blob: &Path, link: &Path) -> Result<()> {
    create_parent(link)?;
    fs::remove_file(link).ok();
    #[cfg(unix)]
    {
        let target = Path::new("../../blobs").join(blob.file_name().unwrap_or_default());
        if std::os::unix::fs::symlink(target, link).is_ok() {
            return Ok(());
        }
    }
    // The hub's own client also moves the blob where there are no symbolic links.
    fs::rename(blob, link).map_err(cache_error(link))
}
