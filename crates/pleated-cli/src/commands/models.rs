//! `pleated models` and `pleated join`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use pleated::{Model, model::PRETRAINED, train::join_models};

use crate::console;

/// List the pretrained models, or describe one model
#[derive(Args)]
#[command(after_help = "Examples:\n  pleated models\n  pleated models my-model")]
pub struct Models {
    /// Print this model's config and how it was trained, as JSON
    #[arg(value_name = "NAME|DIR")]
    model: Option<PathBuf>,
}

impl Models {
    pub fn run(self) -> Result<()> {
        if let Some(model) = self.model {
            let model = Model::open(model)?;
            let members: Vec<_> = model.descriptions().collect();
            return console::print_result(serde_json::to_string_pretty(&members)?);
        }
        console::print_result("name        download    Q8    Q3  residues/s  encoder")?;
        for pretrained in PRETRAINED {
            let (download, encoder) = match &pretrained.model()?.description().encoder {
                Some(encoder) => (
                    format!("{} MB", encoder.bytes / 1_000_000),
                    encoder.name.clone(),
                ),
                None => ("none".into(), "none".into()),
            };
            let (name, [q8, q3], speed) = (
                pretrained.name,
                pretrained.cb513,
                pretrained.residues_per_second,
            );
            console::print_result(format_args!(
                "{name:<11} {download:>8} {q8:>5.1} {q3:>5.1} {speed:>11}  {encoder}"
            ))?;
        }
        console::print_result(
            "\nQ8 and Q3 are on CB513, from the sequence alone; speeds are on two Zen 3 cores.",
        )
    }
}

/// Join models into an ensemble that averages their probabilities
#[derive(Args)]
#[command(after_help = "Example:\n  pleated join member-1 member-2 member-3 --out ensemble")]
pub struct Join {
    /// The members
    #[arg(value_name = "NAME|DIR", required = true)]
    models: Vec<PathBuf>,
    /// The ensemble's directory
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
}

impl Join {
    pub fn run(self) -> Result<()> {
        let models = self.models.iter().map(Model::open);
        join_models(models.collect::<Result<_, _>>()?, &self.out)?;
        Ok(())
    }
}
