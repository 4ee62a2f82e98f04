//! The `pleated` command.

mod commands;
mod compute;
mod console;
mod download;
mod inputs;
mod named_model;
mod signals;
mod source;

use std::{io, process::ExitCode};

use clap::Parser;
use pleated::data::WriteError;

use crate::{commands::Command, inputs::Skipped};

/// Predicts each residue's secondary structure (Q8, Q3), solvent accessibility, disorder and
/// backbone angles.
#[derive(Parser)]
#[command(
    name = "pleated",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  pleated predict proteins.fasta -o proteins.tsv
  pleated predict --sequence MQIFVKTLTGKTITLEVEPS --format horiz
  pleated evaluate test.tsv --model esm-650m
  pleated train chains/ --from dcrnn --out my-model

Exit codes: 0 success; 1 failure; 2 invalid arguments; 3 success, but invalid records were skipped."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::print_message(format_args!("error: {error:#}"));
            ExitCode::from(if error.is::<Skipped>() { 3 } else { 1 })
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let write_cause = error.downcast_ref::<WriteError>().map(WriteError::cause);
    let cause = write_cause.or(error.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
