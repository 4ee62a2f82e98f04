//! A line for each epoch, and on a terminal a bar between them.

use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;
use pleated::train::Event;

use crate::console;

pub fn create_observer() -> impl Fn(Event) + Send + Sync {
    let current = Mutex::new(None::<ProgressBar>);
    move |event| {
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        let (stage, done, total) = match event {
            Event::Encoding { done, total } => ("encoding".to_owned(), done, total),
            Event::Labelling { done, total } => ("labelling".to_owned(), done, total),
            Event::Step { epoch, done, total } => (format!("epoch {epoch}"), done, total),
            Event::Started(directory) => {
                return console::print_message(format_args!("training in {}", directory.display()));
            }
            Event::Excluded(exclusion) => return console::print_message(exclusion),
            Event::ValidationReduced(reduction) => return console::print_message(reduction),
            Event::Epoch(log) => {
                *current = None;
                return console::print_message(log);
            }
            _ => return,
        };
        current.take_if(|bar| bar.prefix() != stage);
        let bar = current.get_or_insert_with(|| {
            if !matches!(event, Event::Step { .. }) {
                console::print_message(format_args!("{stage} {total} residues"));
            }
            let bar = console::create_progress_bar(Some(total as u64));
            bar.with_prefix(stage).with_position(done as u64)
        });
        bar.set_position(done as u64);
        bar.set_message(format!("{:.0} residues/s", bar.per_sec()));
    }
}
