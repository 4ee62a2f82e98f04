//! The progress bar of `predict`.

use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;
use pleated::data::Progress;

use crate::console;

/// Shows residues written, out of a total that is estimated from the bytes read so far.
pub struct ResidueProgress {
    pub bar: ProgressBar,
    inputs: Vec<Progress>,
    total_bytes: Option<u64>,
    read_residue_count: AtomicUsize,
}

impl ResidueProgress {
    pub fn new(inputs: Vec<Progress>) -> Self {
        let total_bytes: Option<u64> = inputs.iter().map(Progress::total).sum();
        Self {
            bar: console::create_progress_bar(total_bytes).with_prefix("predicting"),
            inputs,
            total_bytes,
            read_residue_count: AtomicUsize::new(0),
        }
    }

    pub fn add_read(&self, residue_count: usize) {
        if let (false, Some(total_bytes)) = (self.bar.is_hidden(), self.total_bytes) {
            let previous = (self.read_residue_count).fetch_add(residue_count, Ordering::Relaxed);
            let consumed: u64 = self.inputs.iter().map(Progress::consumed).sum();
            let scale = total_bytes as f64 / consumed.max(1) as f64;
            (self.bar).set_length(((previous + residue_count) as f64 * scale) as u64);
        }
    }

    pub fn add_written(&self, residue_count: usize) {
        if !self.bar.is_hidden() {
            self.bar.inc(residue_count as u64);
            let rate = self.bar.position() as f64 / self.bar.elapsed().as_secs_f64();
            self.bar.set_message(format!("{rate:.0} residues/s"));
        }
    }
}
