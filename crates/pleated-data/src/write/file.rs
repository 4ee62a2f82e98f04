//! Files that are either complete or absent.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Replaces a file atomically: a crash or a power failure leaves either the old one or the new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_atomically_with(path, |file| file.write_all(bytes))
}

/// [`write_atomically`], for contents that `write` produces incrementally.
pub fn write_atomically_with(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = OutputFile::create(path)?;
    write(file.as_file_mut())?;
    file.commit()?;
    // The file is complete whether or not its new name has reached the disk, and not every system
    // can sync a directory.
    let _ = File::open(get_parent_directory(path)).and_then(|directory| directory.sync_all());
    Ok(())
}

pub(super) enum OutputFile {
    /// A regular file under a temporary name, and its final path.
    Temporary(NamedTempFile, PathBuf),
    /// A pipe or device, which renaming would destroy.
    InPlace(File),
}

impl OutputFile {
    /// Creates the file at `path`, or at its target if it is a symbolic link.
    pub fn create(path: &Path) -> io::Result<Self> {
        let Ok(existing) = fs::metadata(path) else {
            return Self::create_replacement(path.to_owned());
        };
        // These lead to a descriptor that is already open, perhaps for appending.
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
            .iter()
            .any(|prefix| path.starts_with(prefix));
        if is_descriptor || !existing.is_file() {
            return File::options().append(true).open(path).map(Self::InPlace);
        }
        let mut file = Self::create_replacement(fs::canonicalize(path)?)?;
        file.as_file_mut().set_permissions(existing.permissions())?;
        Ok(file)
    }

    /// Creates a file that will replace whatever is at `path`, even a symbolic link.
    pub fn create_replacement(path: PathBuf) -> io::Result<Self> {
        // Opening it here gives the default permissions, and an error without the temporary name.
        let mut code = None;
        let open = |path: &Path| File::create_new(path).inspect_err(|e| code = e.raw_os_error());
        let temporary = tempfile::Builder::new()
            .prefix(".pleated-")
            .suffix(".tmp")
            .make_in(get_parent_directory(&path), open)
            .map_err(|error| code.map_or(error, io::Error::from_raw_os_error))?;
        Ok(Self::Temporary(temporary, path))
    }

    pub fn temporary_path(&self) -> Option<&Path> {
        match self {
            Self::Temporary(temporary, _) => Some(temporary.path()),
            Self::InPlace(_) => None,
        }
    }

    fn as_file_mut(&mut self) -> &mut File {
        match self {
            Self::Temporary(temporary, _) => temporary.as_file_mut(),
            Self::InPlace(file) => file,
        }
    }

    /// Syncs the file, then gives it its final name. A network file system or a quota may report a
    /// failed write only at the sync.
    pub fn commit(self) -> io::Result<()> {
        if let Self::Temporary(temporary, path) = self {
            temporary.as_file().sync_all()?;
            temporary.persist(path)?;
        }
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.as_file_mut().flush()
    }
}

fn get_parent_directory(path: &Path) -> &Path {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn file_that_fails_to_sync_does_not_get_its_final_name() {
        let directory = tempfile::tempdir().unwrap();
        let temporary_path = NamedTempFile::new_in(&directory).unwrap().into_temp_path();
        // A pipe accepts writes, and fails at `fsync`.
        let (_reader, pipe) = io::pipe().unwrap();
        let pipe = File::from(std::os::fd::OwnedFd::from(pipe));
        let temporary = NamedTempFile::from_parts(pipe, temporary_path);
        let mut file = OutputFile::Temporary(temporary, directory.path().join("out.tsv"));
        file.write_all(b"rows").unwrap();
        assert!(file.commit().is_err());
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    }
}
