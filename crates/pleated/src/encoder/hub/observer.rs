//! Progress of a download.

use std::{fmt, sync::Arc, time::Duration};

use crate::error::DownloadError;

/// A step of an encoder's download.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum DownloadEvent<'a> {
    /// Another process is downloading this encoder, and this one waits for it.
    Waiting {
        /// The encoder's hub name.
        name: &'a str,
    },
    /// The download of the weights starts.
    Started {
        /// The encoder's hub name.
        name: &'a str,
        /// The size of the weights, if the server states it.
        total_bytes: Option<u64>,
    },
    /// More of the weights have been received.
    Progress {
        /// The bytes received so far, including those of earlier attempts.
        received_bytes: u64,
    },
    /// A request failed, and is sent again after `delay`.
    Retrying {
        /// The failure.
        error: &'a DownloadError,
        /// The time until the next attempt.
        delay: Duration,
    },
    /// The download has ended, successfully or not.
    Finished,
}

/// Receives each [`DownloadEvent`]. The default ignores them.
#[derive(Clone, Default)]
pub struct DownloadObserver(Option<Arc<Callback>>);

type Callback = dyn Fn(DownloadEvent) + Send + Sync;

impl DownloadObserver {
    /// An observer that calls `callback`.
    pub fn new(callback: impl Fn(DownloadEvent) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    #[cfg(feature = "download")]
    pub(super) fn notify(&self, event: DownloadEvent) {
        if let Some(callback) = &self.0 {
            callback(event);
        }
    }
}

impl fmt::Debug for DownloadObserver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_set = self.0.is_some();
        formatter
            .debug_tuple("DownloadObserver")
            .field(&is_set)
            .finish()
    }
}
