//! The output of `predict`, shared with the signal handler.

use std::{
    io,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use pleated::data::{Format, Writer};

use crate::signals::exit_on_interrupt;

/// The output, which a signal handler drops to remove the unfinished file.
static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

fn lock_writer() -> MutexGuard<'static, Option<Writer>> {
    WRITER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Access to [`WRITER`] for the length of a run. Dropping it removes an unfinished file.
pub struct Output;

impl Output {
    pub fn create(path: Option<&Path>, format: Format) -> Result<Self> {
        let mut writer = lock_writer();
        // A write to a pipe can block while it holds the lock, and leaves no file to remove.
        if path.is_some_and(|path| path.is_file() || path.is_dir() || !path.exists()) {
            exit_on_interrupt(|| {
                // The lock is held until the exit, so that the run cannot go on to report success.
                let mut writer = lock_writer();
                *writer = None;
                writer
            })?;
        }
        *writer = Some(match path {
            Some(path) => Writer::create(path, format)?,
            None => Writer::new(io::stdout(), format),
        });
        Ok(Self)
    }

    pub fn with_writer<T>(&self, action: impl FnOnce(&mut Writer) -> T) -> T {
        action(
            lock_writer()
                .as_mut()
                .expect("the writer exists until `self` is consumed"),
        )
    }

    pub fn finish(self) -> Result<()> {
        let mut writer = lock_writer();
        writer.take().map(Writer::finish).transpose()?;
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        *lock_writer() = None;
    }
}
