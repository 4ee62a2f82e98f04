//! Lists the files behind a path, and opens them one at a time.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use walkdir::WalkDir;

use super::decompress::ByteStream;
use super::error::{ReadCause, ReadError, Result};
use super::notice::{Notices, Notifier};
use super::source::{Origin, Source};

/// The progress of a [`Reader`](crate::Reader). Clones share one counter.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    consumed: Arc<AtomicU64>,
    total: Option<u64>,
}

impl Progress {
    /// The bytes read so far, counted before decompression.
    pub fn consumed(&self) -> u64 {
        self.consumed.load(Ordering::Relaxed)
    }

    /// The total size of the input in bytes; unknown for a pipe.
    pub fn total(&self) -> Option<u64> {
        self.total
    }
}

struct CountingStream(ByteStream, Progress);

impl Read for CountingStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.consumed.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// The inputs still to be read: one stream, one file, or the files of a directory.
///
/// A directory is listed once, up front. Each file is opened only when it is read.
pub(super) struct Inputs {
    stream: Option<ByteStream>,
    paths: Vec<PathBuf>,
    next_index: usize,
    is_directory: bool,
    name: String,
    progress: Progress,
}

impl Inputs {
    fn from_paths(paths: Vec<PathBuf>, name: &str) -> Self {
        let progress = Progress {
            total: sum_file_sizes(&paths),
            ..Progress::default()
        };
        Self {
            stream: None,
            paths,
            next_index: 0,
            is_directory: false,
            name: name.to_owned(),
            progress,
        }
    }

    pub fn from_stream(stream: ByteStream, name: &str) -> Self {
        Self {
            stream: Some(stream),
            progress: Progress::default(),
            ..Self::from_paths(Vec::new(), name)
        }
    }

    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self {
                paths: vec![path.to_owned()],
                next_index: 1,
                ..Self::from_stream(Box::new(io::stdin()), "stdin")
            });
        }
        let name = path.display().to_string();
        let open = || -> Result<Self, ReadCause> {
            let is_directory = path.metadata()?.is_dir();
            let paths = match is_directory {
                true => list_directory(path)?,
                false => vec![path.to_owned()],
            };
            Ok(Self {
                is_directory,
                ..Self::from_paths(paths, &name)
            })
        };
        open().map_err(|cause| ReadError::from(cause).in_file(&name))
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub fn exclude(&mut self, mut is_excluded: impl FnMut(&Path) -> bool) {
        if self.is_directory && self.next_index == 0 {
            self.paths.retain(|path| !is_excluded(path));
            self.progress.total = sum_file_sizes(&self.paths);
        }
    }

    pub fn next_source(&mut self, notices: &Notices) -> Result<Option<Source>> {
        if let Some(path) = self.paths.get(self.next_index) {
            self.next_index += 1;
            self.name = path.display().to_string();
            self.stream = Some(Box::new(File::open(path)?));
        }
        let Some(stream) = self.stream.take() else {
            return Ok(None);
        };
        let origin = match &self.paths[..] {
            _ if self.is_directory => Origin::DirectoryEntry,
            [path] if path == Path::new("-") => Origin::Stdin,
            _ => Origin::Named,
        };
        let notifier = Notifier {
            notices: notices.clone(),
            file: self.name.clone(),
        };
        let stream = Box::new(CountingStream(stream, self.progress()));
        Ok(Some(Source::new(stream, origin, notifier)?))
    }

    /// The name of the input that was opened last.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_directory(&self) -> bool {
        self.is_directory
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }
}

/// The total size in bytes, unless a path is not a regular file.
fn sum_file_sizes(paths: &[PathBuf]) -> Option<u64> {
    let get_size = |path: &PathBuf| Some(path.metadata().ok().filter(Metadata::is_file)?.len());
    paths.iter().map(get_size).sum()
}

/// The regular files under `directory` that are not hidden, sorted by name.
fn list_directory(directory: &Path) -> Result<Vec<PathBuf>, ReadCause> {
    let walk = WalkDir::new(directory).min_depth(1).follow_links(true);
    let entries = walk
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths = Vec::new();
    for entry in entries {
        let entry = entry.map_err(io::Error::from)?;
        if entry.file_type().is_file() {
            paths.push(entry.into_path());
        }
    }
    if paths.is_empty() {
        return Err(ReadCause::Empty);
    }
    Ok(paths)
}
