//! `pleated evaluate` and `pleated compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use pleated::{
    DynDevice, DynPredictor, Options, Protein, charts,
    data::{
        Evaluation, InputFiles, Notices, Reduction, compare, pair, read_predictions_for,
        write_atomically,
    },
};

use crate::{
    compute::Compute,
    console,
    inputs::{ModelArg, TestData, print_notices},
    named_model::NamedModel,
};

/// Where predictions come from.
enum Source {
    Model(NamedModel),
    Predictions(PathBuf),
}

impl Source {
    fn argument(&self) -> &Path {
        match self {
            Self::Model(model) => &model.argument,
            Self::Predictions(path) => path,
        }
    }
}

#[derive(Args)]
struct Scoring {
    #[command(flatten)]
    data: TestData,
    /// Eight states to three: usual (HGI, EB, the rest) or li-yu (H, E, the rest)
    #[arg(long, default_value = "usual")]
    reduction: Reduction,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    compute: Compute,
}

impl Scoring {
    fn list_inputs<'a>(
        &self,
        sources: impl IntoIterator<Item = &'a Source>,
        options: &Options,
    ) -> InputFiles {
        let mut inputs: InputFiles = self.data.input.profile.iter().collect();
        inputs.add(&self.data.data);
        for source in sources {
            match source {
                Source::Model(model) => inputs.extend(model.list_files(options)),
                Source::Predictions(path) => inputs.add(path),
            }
        }
        inputs
    }

    fn evaluate(
        &self,
        source: &Source,
        proteins: &[Protein],
        device: &DynDevice,
        options: &Options,
    ) -> Result<Evaluation> {
        match source {
            Source::Predictions(path) => self.evaluate_file(path, proteins),
            Source::Model(model) => {
                let profiles = proteins.iter().filter_map(Protein::profile);
                model.warn_of_unused_profiles(profiles.count());
                let predictor = DynPredictor::on_device(&model.model, device, options)?;
                let _spinner = console::create_progress_bar(None).with_prefix("evaluating");
                Ok(predictor.evaluate(proteins, self.reduction)?)
            }
        }
    }

    fn evaluate_file(&self, path: &Path, proteins: &[Protein]) -> Result<Evaluation> {
        let notices = Notices::default();
        let predictions = read_predictions_for(path, proteins, &notices)?;
        print_notices(&notices);
        let pairing = pair(proteins, &predictions);
        // A score of the remaining proteins would be mistaken for one of the whole set.
        if let [first, ..] = pairing.unpredicted[..] {
            let (path, missing_count) = (path.display(), pairing.unpredicted.len());
            bail!(
                "{path} lacks predictions for {missing_count} of the {} proteins, such as {}",
                proteins.len(),
                first.id()
            );
        }
        let mut evaluation = Evaluation::new(self.reduction);
        for (protein, prediction) in pairing.pairs {
            evaluation.add(protein, prediction)?;
        }
        Ok(evaluation)
    }
}

/// Score a model, or another tool's predictions, on labelled proteins
#[derive(Args)]
#[command(after_help = "\
Examples:
  pleated evaluate cb513.tsv.gz --json
  pleated evaluate dssp/ --model my-model --plot confusion.svg
  pleated evaluate cb513.tsv.gz --predictions psipred-results/")]
pub struct Evaluate {
    #[command(flatten)]
    model: ModelArg,
    /// Score this file or directory of predictions, instead of a model
    #[arg(long, value_name = "PATH", conflicts_with = "model")]
    predictions: Option<PathBuf>,
    /// Draw the confusion matrix in this SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let (device, options) = self.scoring.compute.open()?;
        let scoring = &self.scoring;
        let source = match &self.predictions {
            Some(path) => Source::Predictions(path.clone()),
            None => Source::Model(NamedModel::from_flag(&self.model)?),
        };
        let inputs = scoring.list_inputs([&source], &options);
        inputs.check_stdout()?;
        if let Some(path) = &self.plot {
            inputs.check_output_file(path)?;
            ensure!(
                (path.extension()).is_none_or(|extension| extension.eq_ignore_ascii_case("svg")),
                "--plot {}: the only plot format is SVG; use the extension .svg",
                path.display()
            );
        }
        let proteins = scoring.data.read()?;
        let report = (scoring.evaluate(&source, &proteins, &device, &options)?).report();
        ensure!(
            report.has_scores(),
            "{} predicts none of the labels in {}",
            source.argument().display(),
            scoring.data.data.display()
        );
        if let Some(path) = &self.plot {
            ensure!(
                report.residues > 0,
                "--plot needs secondary structure labels"
            );
            write_atomically(path, charts::confusion_matrix(&report)?.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        console::print_report(&report, scoring.json)
    }
}

/// Test whether two models, sets of runs or files of predictions differ on the same proteins
#[derive(Args)]
#[command(after_help = "\
Each difference is the second side's score minus the first's.

Examples:
  pleated compare cb513.tsv.gz --first dcrnn --second esm-35m
  pleated compare cb513.tsv.gz --first lstm-seed-* --second gru-seed-*
  pleated compare cb513.tsv.gz --first-predictions psipred-results/ --second dcrnn")]
pub struct Compare {
    /// A model, several runs of one config, or files of predictions
    #[arg(long, num_args = 1.., value_name = "NAME|DIR|FILE", required_unless_present = "first_predictions")]
    first: Vec<PathBuf>,
    /// The model, runs or files to compare them with
    #[arg(long, num_args = 1.., value_name = "NAME|DIR|FILE", required_unless_present = "second_predictions")]
    second: Vec<PathBuf>,
    /// A file or directory of predictions, instead of --first
    #[arg(long, value_name = "PATH", conflicts_with = "first")]
    first_predictions: Option<PathBuf>,
    /// A file or directory of predictions, instead of --second
    #[arg(long, value_name = "PATH", conflicts_with = "second")]
    second_predictions: Option<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
}

/// The runs of one side. A file is a model only if its extension is `.safetensors`.
fn open_side(arguments: &[PathBuf], predictions: Option<&PathBuf>) -> Result<Vec<Source>> {
    let open = |path: &PathBuf| match path.extension() {
        Some(extension) if path.is_file() && extension != "safetensors" => {
            Ok(Source::Predictions(path.clone()))
        }
        _ => NamedModel::open(path).map(Source::Model),
    };
    let predictions = predictions.cloned().map(Source::Predictions);
    arguments
        .iter()
        .map(open)
        .chain(predictions.map(Ok))
        .collect()
}

fn describe_side(sources: &[Source]) -> String {
    let name = sources[0].argument().display();
    match sources.len() {
        1 => name.to_string(),
        count => format!("{name} and {} more", count - 1),
    }
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let (device, options) = self.scoring.compute.open()?;
        let scoring = &self.scoring;
        let first = open_side(&self.first, self.first_predictions.as_ref())?;
        let second = open_side(&self.second, self.second_predictions.as_ref())?;
        (scoring.list_inputs(first.iter().chain(&second), &options)).check_stdout()?;
        let proteins = scoring.data.read()?;
        let evaluate_side = |sources: &[Source]| -> Result<Vec<_>> {
            let evaluate = |source| scoring.evaluate(source, &proteins, &device, &options);
            sources.iter().map(evaluate).collect()
        };
        let mut comparison = compare(&evaluate_side(&first)?, &evaluate_side(&second)?)?;
        comparison.names = [describe_side(&first), describe_side(&second)];
        console::print_report(&comparison, scoring.json)
    }
}
