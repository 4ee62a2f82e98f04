//! Keeps a command from replacing its inputs, or from reading its own output.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;
use walkdir::WalkDir;

use super::format::{Format, is_directory_path};

/// An output that overlaps an input.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum OverlapError {
    #[error("the output {output} is also an input ({input}); choose another output path")]
    SameFile { output: PathBuf, input: PathBuf },
    #[error(
        "the output {output} is inside the input directory {input}, so a later run would read it; \
         choose an output path outside that directory"
    )]
    InsideInputDirectory { output: PathBuf, input: PathBuf },
    #[error(
        "a file written to the directory {output} could replace the input {input}; \
         choose another output directory"
    )]
    ContainsInput { output: PathBuf, input: PathBuf },
}

/// The identity of a regular file or a directory, which links and path spellings do not change.
///
/// It is the hash of a [`Handle`], which would hold a descriptor open for each input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct FileId(u64);

impl FileId {
    fn from_handle(handle: &Handle) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(handle))
    }

    /// `None` for a missing path, and for a pipe or device, which opening could block or consume.
    fn from_path(path: &Path) -> Option<Self> {
        (path.metadata().ok()).filter(|metadata| metadata.is_file() || metadata.is_dir())?;
        Some(Self::from_handle(&Handle::from_path(path).ok()?))
    }

    /// `None` unless the standard stream is redirected to a regular file.
    fn from_stream(stream: io::Result<Handle>) -> Option<Self> {
        let handle = stream.ok()?;
        let is_file = handle.as_file().metadata().ok()?.is_file();
        is_file.then(|| Self::from_handle(&handle))
    }
}

/// Every file and directory that a command reads, by identity, to check its outputs against before
/// it does any work.
///
/// ```
/// use pleated_data::InputFiles;
///
/// let root = tempfile::tempdir()?;
/// let directory = root.path().join("in");
/// std::fs::create_dir(&directory)?;
/// let inputs = InputFiles::from_iter([&directory]);
/// assert!(inputs.check_output_file(directory.join("out.tsv")).is_err());
/// inputs.check_output_file(root.path().join("out.tsv"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct InputFiles {
    files: HashMap<FileId, PathBuf>,
    /// Each input directory and its subdirectories, with the path that was added.
    directories: HashMap<FileId, PathBuf>,
}

impl InputFiles {
    /// No inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file, `-` for standard input, or a directory with everything under it that is not
    /// hidden. For a directory of which only one file is read, such as a model's, add that file.
    ///
    /// A path that cannot be opened is ignored: reading it reports the error.
    pub fn add(&mut self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        if path == Path::new("-") {
            let id = FileId::from_stream(Handle::stdin());
            return (self.files).extend(id.map(|id| (id, "standard input".into())));
        }
        let entries = WalkDir::new(path).follow_links(true).into_iter();
        let visible = entries.filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        });
        for entry in visible.flatten() {
            match FileId::from_path(entry.path()) {
                Some(id) if entry.file_type().is_dir() => self.directories.insert(id, path.into()),
                Some(id) => self.files.insert(id, entry.into_path()),
                None => None,
            };
        }
    }

    /// Rejects a `path` at which a [`Writer`](crate::Writer) of `format` would overlap an input.
    pub fn check_output(&self, path: impl AsRef<Path>, format: Format) -> Result<(), OverlapError> {
        let path = path.as_ref();
        if !is_directory_path(path) {
            return self.check_output_file(path);
        }
        self.check_output_directory(path, |name| {
            (name.extension()).is_some_and(|own| own.eq_ignore_ascii_case(format.extension()))
        })
    }

    /// Rejects a file to be written that is an input, or that is inside an input directory.
    pub fn check_output_file(&self, path: impl AsRef<Path>) -> Result<(), OverlapError> {
        let path = path.as_ref();
        self.check_identity(FileId::from_path(path), path)?;
        self.check_location(path)
    }

    /// Rejects a directory to be written that is inside an input directory, or that holds an input
    /// which could be replaced.
    ///
    /// `is_written` gets the path of each existing entry, relative to `path`, and returns whether
    /// the command could write that file, or write inside that subdirectory.
    pub fn check_output_directory(
        &self,
        path: impl AsRef<Path>,
        is_written: impl Fn(&Path) -> bool,
    ) -> Result<(), OverlapError> {
        let path = path.as_ref();
        self.check_location(path)?;
        let entries = WalkDir::new(path).min_depth(1).into_iter();
        let mut written = entries
            .filter_entry(|entry| entry.path().strip_prefix(path).is_ok_and(&is_written))
            .flatten();
        match written.find_map(|entry| self.files.get(&FileId::from_path(entry.path())?)) {
            Some(input) => Err(OverlapError::ContainsInput {
                output: path.into(),
                input: input.clone(),
            }),
            None => Ok(()),
        }
    }

    /// Rejects a standard output that appends to an input.
    ///
    /// An empty file passes, as in `predict . > out.tsv`: exclude it from the input with
    /// [`is_redirect_target`].
    pub fn check_stdout(&self) -> Result<(), OverlapError> {
        let has_content = |handle: &Handle| {
            (handle.as_file().metadata()).is_ok_and(|metadata| metadata.len() > 0)
        };
        match Handle::stdout() {
            Ok(handle) if has_content(&handle) => {
                self.check_identity(FileId::from_stream(Ok(handle)), "stream".as_ref())
            }
            _ => Ok(()),
        }
    }

    fn check_identity(&self, id: Option<FileId>, output: &Path) -> Result<(), OverlapError> {
        match id.and_then(|id| self.files.get(&id)) {
            Some(input) => Err(OverlapError::SameFile {
                output: output.into(),
                input: input.clone(),
            }),
            None => Ok(()),
        }
    }

    fn check_location(&self, output: &Path) -> Result<(), OverlapError> {
        let anchored = Path::new(".").join(output);
        let directory = anchored.ancestors().find(|ancestor| ancestor.is_dir());
        match directory.and_then(|directory| self.directories.get(&FileId::from_path(directory)?)) {
            Some(input) => Err(OverlapError::InsideInputDirectory {
                output: output.into(),
                input: input.clone(),
            }),
            None => Ok(()),
        }
    }
}

impl<P: AsRef<Path>> Extend<P> for InputFiles {
    fn extend<I: IntoIterator<Item = P>>(&mut self, paths: I) {
        paths.into_iter().for_each(|path| self.add(path));
    }
}

impl<P: AsRef<Path>> FromIterator<P> for InputFiles {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        let mut inputs = Self::new();
        inputs.extend(paths);
        inputs
    }
}

/// Whether this process's standard output or standard error is redirected to the file at `path`.
pub fn is_redirect_target(path: &Path) -> bool {
    let targets = [Handle::stdout(), Handle::stderr()].map(FileId::from_stream);
    (targets.into_iter().flatten()).any(|target| FileId::from_path(path) == Some(target))
}
