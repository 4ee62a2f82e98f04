//! `pleated train`, `pleated cross-validate` and `pleated search`.

mod progress;
mod setup;

use anyhow::{Result, bail};
use clap::Args;
use pleated::{
    Options,
    burn::tensor::backend::Backend,
    train::{Axis, FoldSummary, RunKind, ScoreSpread},
};

use self::setup::Setup;
use crate::{
    compute::{Compute, Job},
    console,
};

const DEFAULT_FOLD_COUNT: usize = 5;

/// Train a model
#[derive(Args)]
#[command(after_help = "\
Examples:
  pleated train train.tsv.gz --valid valid.tsv.gz --out my-model
  pleated train train.tsv.gz --valid valid.tsv.gz --out my-model --resume
  pleated train dssp/ --from dcrnn --out fine-tuned
  pleated train cb6133.npy.gz --preset paper --set ensemble.members=10 --out bagged --backend cuda
  pleated train train.tsv.gz --teacher esm-650m --unlabelled proteome.fasta --out distilled")]
pub struct Train {
    /// Train only this member, from 1, of the config's ensemble, for `pleated join`
    #[arg(long, value_name = "N")]
    member: Option<usize>,
    /// Hold out this fraction of DATA, such as 0.4, and print the model's scores on it
    #[arg(long, value_name = "FRACTION", conflicts_with = "member")]
    test_share: Option<f64>,
    #[command(flatten)]
    setup: Setup,
}

impl Job for Train {
    fn compute(&self) -> &Compute {
        &self.setup.compute
    }

    fn run<B: Backend>(self, device: &B::Device, options: Options) -> Result<()> {
        let trainer = self.setup.create_trainer::<B>(device, options)?;
        let (proteins, validation) = self.setup.read_data(&trainer.sources)?;
        let (validation, out) = (validation.as_deref(), &self.setup.out);
        let flags = match (
            self.member,
            self.test_share,
            self.setup.read_resumed_kind()?,
        ) {
            (None, None, Some(RunKind::Member { member })) => (Some(member), None),
            (None, None, Some(RunKind::HeldOutTest { test_share })) => (None, Some(test_share)),
            (member, test_share, _) => (member, test_share),
        };
        match flags {
            (Some(member), _) => drop(trainer.train_member(member, &proteins, validation, out)?),
            (_, Some(test_share)) => console::print_result(
                trainer
                    .train_and_test(&proteins, test_share, validation, out)?
                    .report(),
            )?,
            _ => drop(trainer.train(&proteins, validation, out)?),
        }
        console::print_message(format_args!("the model is in {}", out.display()));
        Ok(())
    }
}

/// Estimate a config's accuracy by stratified k-fold cross-validation
#[derive(Args)]
#[command(mut_arg("valid", |arg| arg.hide(true).conflicts_with("data")))]
#[command(
    after_help = "Example:\n  pleated cross-validate pisces.csv --preset ngram-cnn --folds 5 --out folds"
)]
pub struct CrossValidate {
    /// The number of folds [default: 5]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Run only this fold, from 1; a last run with --resume gathers them all
    #[arg(long, value_name = "N")]
    fold: Option<usize>,
    #[command(flatten)]
    setup: Setup,
}

impl Job for CrossValidate {
    fn compute(&self) -> &Compute {
        &self.setup.compute
    }

    fn run<B: Backend>(self, device: &B::Device, options: Options) -> Result<()> {
        let trainer = self.setup.create_trainer::<B>(device, options)?;
        let (proteins, _) = self.setup.read_data(&trainer.sources)?;
        let fold_count = match (self.folds, self.setup.read_resumed_kind()?) {
            (Some(folds), _) | (None, Some(RunKind::CrossValidation { folds })) => folds,
            _ => DEFAULT_FOLD_COUNT,
        };
        let folds = trainer.cross_validate(&proteins, fold_count, self.fold, &self.setup.out)?;
        console::print_result("fold\tproteins\tresidues\tq8\tq3")?;
        for (fold, evaluation) in (self.fold.unwrap_or(1)..).zip(&folds) {
            let report = evaluation.report();
            let label = format!("{fold}\t{}\t{}", report.proteins, report.residues);
            print_scores(&label, report.q8, report.q3)?;
        }
        let summary = FoldSummary::new(&folds);
        if let (q8, Some(ScoreSpread { mean, sd, .. })) = (summary.q8, summary.q3) {
            print_scores("mean\t\t", q8.map(|q8| q8.mean), mean)?;
            print_scores("sd\t\t", q8.map(|q8| q8.sd), sd)?;
        }
        Ok(())
    }
}

fn print_scores(label: &str, q8: Option<f64>, q3: f64) -> Result<()> {
    let q8 = q8.map(|q8| format!("{q8:.2}")).unwrap_or_default();
    console::print_result(format_args!("{label}\t{q8}\t{q3:.2}"))
}

/// Try every combination of some config values, then train the best
#[derive(Args)]
#[command(after_help = "\
Example:
  pleated search train.tsv.gz --preset ngram-lstm --out tuned \\
    --grid network.hidden=32,64,128 --grid training.rate=1e-3,3e-3 --folds 3")]
pub struct Search {
    /// A config key and the values to try; may be repeated
    #[arg(long, required_unless_present = "resume", value_name = "KEY=A,B,...")]
    grid: Vec<Axis>,
    /// Score each combination by cross-validation, instead of one validation set
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    #[command(flatten)]
    setup: Setup,
}

impl Job for Search {
    fn compute(&self) -> &Compute {
        &self.setup.compute
    }

    fn run<B: Backend>(self, device: &B::Device, options: Options) -> Result<()> {
        let trainer = self.setup.create_trainer::<B>(device, options)?;
        let (proteins, validation) = self.setup.read_data(&trainer.sources)?;
        let (validation, out) = (validation.as_deref(), &self.setup.out);
        let (grid, folds) = match (self.grid, self.setup.read_resumed_kind()?) {
            (grid, Some(RunKind::Search { grid: saved, folds })) => (
                if grid.is_empty() { saved } else { grid },
                self.folds.or(folds),
            ),
            (grid, _) if grid.is_empty() => {
                bail!("{} records no search to resume; give --grid", out.display())
            }
            (grid, _) => (grid, self.folds),
        };
        let search = trainer.search(&grid, folds, &proteins, validation, out)?;
        console::print_result("trial\taccuracy\tbest\tsettings")?;
        for (index, trial) in search.trials.iter().enumerate() {
            let (best, settings) = (index == search.best, trial.settings.join(" "));
            console::print_result(format_args!(
                "{}\t{:.2}\t{best}\t{settings}",
                index + 1,
                trial.accuracy
            ))?;
        }
        Ok(())
    }
}
