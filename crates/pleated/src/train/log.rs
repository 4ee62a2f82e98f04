//! What training reports.

use std::path::Path;

use super::selection::{Exclusion, ValidationReduction};
use crate::model::{EpochLog, ModeScores};

/// Progress, in residues.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A network's run begins or resumes in this directory.
    Started(&'a Path),
    /// Proteins are excluded from the training or validation set.
    Excluded(Exclusion<'a>),
    /// `ensemble.validation_proteins` would leave too few proteins for training, and is reduced.
    ValidationReduced(ValidationReduction),
    /// An encoder's features are being cached.
    Encoding {
        /// Residues done.
        done: usize,
        /// Residues to do in all.
        total: usize,
    },
    /// A teacher is labelling proteins.
    Labelling {
        /// Residues done.
        done: usize,
        /// Residues to do in all.
        total: usize,
    },
    /// A batch was trained on.
    Step {
        /// The epoch, from 1.
        epoch: usize,
        /// Residues done in this epoch.
        done: usize,
        /// Residues in this epoch.
        total: usize,
    },
    /// An epoch has ended and its checkpoint is written.
    Epoch(&'a EpochLog),
}

/// `log.tsv`: a row for each epoch and kind of input.
pub(super) fn format_table(history: &[EpochLog]) -> String {
    let names = ModeScores::default()
        .columns()
        .map(|(name, _)| name)
        .join("\t");
    let mut table = format!("epoch\trate\tloss\tresidues\tseconds\tinput\tvalid_loss\t{names}\n");
    for log in history {
        for (input, scores) in log.validation.modes() {
            let cells = scores
                .columns()
                .map(|(_, score)| score.map(|score| format!("{score:.3}")).unwrap_or_default());
            table += &format!(
                "{}\t{:.3e}\t{:.5}\t{}\t{:.3}\t{input}\t{:.5}\t{}\n",
                log.epoch,
                log.rate,
                log.loss,
                log.residues,
                log.seconds,
                scores.loss,
                cells.join("\t")
            );
        }
    }
    table
}
