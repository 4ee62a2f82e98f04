//! The subcommands.

mod check;
mod embed;
mod evaluate;
mod models;
mod predict;
mod train;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

use crate::{Cli, compute, console};

#[derive(Subcommand)]
pub enum Command {
    Predict(predict::Predict),
    Embed(embed::Embed),
    Evaluate(evaluate::Evaluate),
    Compare(evaluate::Compare),
    Train(train::Train),
    CrossValidate(train::CrossValidate),
    Search(train::Search),
    Join(models::Join),
    Models(models::Models),
    Check(check::Check),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(pleated completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Predict(command) => command.run(),
            Self::Embed(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Train(job) => compute::run(job),
            Self::CrossValidate(job) => compute::run(job),
            Self::Search(job) => compute::run(job),
            Self::Check(job) => compute::run(job),
            Self::Join(join) => join.run(),
            Self::Models(models) => models.run(),
            Self::Completions { shell } => {
                let mut script = vec![];
                clap_complete::generate(shell, &mut Cli::command(), "pleated", &mut script);
                console::print_result(String::from_utf8(script)?)
            }
        }
    }
}
