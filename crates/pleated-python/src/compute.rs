//! The arguments that choose where and how a network runs.

use std::{num::NonZeroU16, path::PathBuf, process, sync::OnceLock};

use pleated::{
    BackendName, CancellationToken, DynDevice, Options, Precision,
    encoder::{DownloadEvent, DownloadObserver},
};
use pyo3::{exceptions::PyRuntimeError, prelude::*};

use crate::{
    error::parse_name,
    runtime::{Message, Messages, Pool},
};

#[derive(Clone)]
pub struct Compute {
    pub backend: BackendName,
    pub device: Option<usize>,
    pub precision: Precision,
    pub threads: Option<NonZeroU16>,
    pub encoder: Option<PathBuf>,
}

impl Compute {
    pub fn parse(
        backend: &str,
        device: Option<usize>,
        precision: &str,
        threads: Option<NonZeroU16>,
        encoder: Option<PathBuf>,
    ) -> PyResult<Self> {
        Ok(Self {
            backend: parse_name(backend)?,
            device,
            precision: parse_name(precision)?,
            threads,
            encoder,
        })
    }

    /// The pool for this process. A GPU is rejected in a fork of a process that used one.
    pub fn get_pool(&self, py: Python) -> PyResult<Pool> {
        static GPU_PROCESS_ID: OnceLock<u32> = OnceLock::new();
        if self.backend != BackendName::Cpu
            && *GPU_PROCESS_ID.get_or_init(process::id) != process::id()
        {
            return Err(PyRuntimeError::new_err(
                "a forked process cannot use a GPU after its parent has; use multiprocessing's \"spawn\" start method",
            ));
        }
        Pool::get(py, self.threads)
    }

    pub fn open(
        &self,
        messages: &Messages,
        cancellation: CancellationToken,
    ) -> pleated::Result<(DynDevice, Options)> {
        let messages = messages.clone();
        let download_observer = DownloadObserver::new(move |event| {
            let text = match event {
                DownloadEvent::Waiting { name } => {
                    format!("waiting for another process that is downloading {name}")
                }
                DownloadEvent::Started { name, .. } => format!("downloading {name}"),
                DownloadEvent::Retrying { error, delay } => {
                    format!("{error}; retrying in {delay:?}")
                }
                _ => return,
            };
            // At this level it is shown even if logging is not configured.
            messages.push(Message::Log("warning", text));
        });
        let options = Options {
            precision: self.precision,
            encoder_folder: self.encoder.clone(),
            download_observer,
            cancellation,
            ..Options::default()
        };
        Ok((DynDevice::open(self.backend, self.device)?, options))
    }
}
