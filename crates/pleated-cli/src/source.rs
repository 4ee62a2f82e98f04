//! The stream of proteins that a command's arguments name.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indicatif::ProgressBar;
use pleated::{
    Protein,
    data::{Progress, ReadError, Reader, is_redirect_target},
};

use crate::{
    console,
    inputs::{InputArgs, ReaderFactory},
};

#[derive(Args)]
pub struct SourceArgs {
    /// Sequences, profiles, alignments, structures or tables: files, directories or `-`
    #[arg(value_name = "INPUT", required_unless_present = "sequence")]
    inputs: Vec<PathBuf>,
    /// A sequence; may be repeated
    #[arg(long, value_name = "RESIDUES")]
    sequence: Vec<String>,
    #[command(flatten)]
    input: InputArgs,
}

/// Unlabelled proteins. Invalid records are reported and skipped.
pub struct ProteinSource {
    readers: Vec<Reader>,
    /// Excluded from input directories: at the end of a pipe, one of them may be the output.
    empty_files: Vec<PathBuf>,
    skipped_count: usize,
    fatal_error: Option<ReadError>,
    /// Prints the readers' notices when dropped.
    _factory: ReaderFactory,
}

impl SourceArgs {
    /// The files and directories that are read.
    pub fn list_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().chain(&self.input.profile)
    }

    pub fn open(&self) -> Result<ProteinSource> {
        let factory = self.input.open()?;
        let (mut readers, mut empty_files) = (vec![], vec![]);
        for input in &self.inputs {
            let mut reader = factory.open_path(input)?;
            reader.exclude(is_redirect_target);
            reader.exclude(|path| {
                let is_empty = path.metadata().is_ok_and(|metadata| metadata.len() == 0);
                empty_files.extend(is_empty.then(|| path.to_owned()));
                is_empty
            });
            readers.push(reader);
        }
        for (residues, number) in self.sequence.iter().zip(1..) {
            readers.push(factory.open_sequence(residues, &format!("sequence_{number}")));
        }
        Ok(ProteinSource {
            readers,
            empty_files,
            skipped_count: 0,
            fatal_error: None,
            _factory: factory,
        })
    }
}

impl ProteinSource {
    /// The progress of each input.
    pub fn list_progress(&self) -> Vec<Progress> {
        self.readers.iter().map(Reader::progress).collect()
    }

    /// The valid proteins, up to the first error that is not one record's. Messages go above `bar`.
    pub fn read_proteins(&mut self, bar: &ProgressBar) -> impl Iterator<Item = Protein> {
        let mut skip_record = |error: anyhow::Error| {
            self.skipped_count += 1;
            bar.suspend(|| console::print_message(format_args!("error: {error:#}")));
        };
        for path in self.empty_files.drain(..) {
            skip_record(anyhow::anyhow!("{}: the file is empty", path.display()));
        }
        let records = self.readers.drain(..).flat_map(Reader::without_labels);
        let records = records.map_while(|record| match record {
            Err(error) if !error.is_record_error() => {
                self.fatal_error = Some(error);
                None
            }
            record => Some(record),
        });
        records.filter_map(move |record| record.map_err(|error| skip_record(error.into())).ok())
    }

    /// The number of skipped records, or the error that ended the input.
    pub fn finish(self) -> Result<usize> {
        (self.fatal_error).map_or(Ok(self.skipped_count), |error| Err(error.into()))
    }
}
