//! Messages about an encoder's download, and on a terminal a progress bar.

use std::{
    error::Error,
    sync::{Mutex, PoisonError},
};

use indicatif::{HumanBytes, ProgressBar};
use pleated::encoder::{DownloadEvent, DownloadObserver};

use crate::console;

pub fn create_observer() -> DownloadObserver {
    let bar = Mutex::new(ProgressBar::hidden());
    DownloadObserver::new(move |event| {
        let mut bar = bar.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            DownloadEvent::Waiting { name } => console::print_message(format_args!(
                "waiting for another process that is downloading {name}"
            )),
            DownloadEvent::Started { name, total_bytes } => {
                console::print_message(format_args!("downloading {name}"));
                *bar = console::create_progress_bar(total_bytes).with_prefix("downloading");
            }
            DownloadEvent::Progress { received_bytes } => {
                bar.set_position(received_bytes);
                bar.set_message(HumanBytes(received_bytes).to_string());
            }
            DownloadEvent::Retrying { error, delay } => {
                let cause = error.source().map(|cause| format!(": {cause}"));
                let cause = cause.unwrap_or_default();
                bar.suspend(|| {
                    console::print_message(format_args!("{error}{cause}; retrying in {delay:?}"))
                });
            }
            DownloadEvent::Finished => bar.finish_and_clear(),
            _ => {}
        }
    })
}
