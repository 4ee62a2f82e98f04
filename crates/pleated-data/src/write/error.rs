//! The error of a writer.

use std::io;
use std::path::Path;

/// A failure to write, with the output that was being written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {target}: {cause}")]
pub struct WriteError {
    target: String,
    cause: io::Error,
}

impl WriteError {
    pub(super) fn new(target: impl AsRef<Path>, cause: io::Error) -> Self {
        let target = target.as_ref().display().to_string();
        Self { target, cause }
    }

    /// Whether the reading end of a pipe was closed, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        self.cause.kind() == io::ErrorKind::BrokenPipe
    }

    /// The underlying error.
    pub fn cause(&self) -> &io::Error {
        &self.cause
    }
}
