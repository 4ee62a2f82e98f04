//! Stratified k-fold cross-validation.

use std::path::Path;

use burn::tensor::backend::Backend;
use pleated_data::{
    Evaluation, Format, Prediction, Protein, Report, Writer, split::stratified_folds,
};
use serde::Serialize;

use super::{
    directory::{OpenMode, RunDirectory},
    files::{CROSS_VALIDATION_FILE, ChildRun, OUT_OF_FOLD_FILE},
    record::{RunKind, write_json},
    trainer::{Trainer, gather_proteins},
};
use crate::{
    error::{Error, Result},
    seed,
};

/// The mean and the sample standard deviation of one score over the folds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScoreSpread {
    /// The mean; each fold has the same weight.
    pub mean: f64,
    /// The standard deviation, with n − 1 degrees of freedom.
    pub sd: f64,
}

impl ScoreSpread {
    /// Returns `None` unless there are at least two scores, and every one is present.
    fn from_scores(scores: impl Iterator<Item = Option<f64>>) -> Option<Self> {
        let scores = scores.collect::<Option<Vec<f64>>>()?;
        let count = scores.len() as f64;
        let mean = scores.iter().sum::<f64>() / count;
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        let sd = (squares / (count - 1.0)).sqrt();
        (scores.len() > 1).then_some(Self { mean, sd })
    }
}

/// The scores of a cross-validation, in per cent.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FoldSummary {
    /// Absent for three states, or for a single fold.
    pub q8: Option<ScoreSpread>,
    /// Absent for a single fold.
    pub q3: Option<ScoreSpread>,
}

impl FoldSummary {
    /// Summarizes the result of [`Trainer::cross_validate`].
    pub fn new(folds: &[Evaluation]) -> Self {
        let reports: Vec<_> = folds.iter().map(Evaluation::report).collect();
        Self {
            q8: ScoreSpread::from_scores(reports.iter().map(|report| report.q8)),
            q3: ScoreSpread::from_scores(reports.iter().map(|report| Some(report.q3))),
        }
    }
}

/// The contents of [`CROSS_VALIDATION_FILE`].
#[derive(Serialize)]
struct CrossValidationFile<'a> {
    #[serde(flatten)]
    summary: FoldSummary,
    folds: Vec<FoldEntry<'a>>,
}

#[derive(Serialize)]
struct FoldEntry<'a> {
    fold: usize,
    /// The ids of the proteins that the fold holds out.
    members: Vec<&'a str>,
    scores: Report,
}

impl<B: Backend> Trainer<B> {
    /// For each fold, trains on the other folds in the subdirectory `fold-N`, and scores this one.
    /// Writes each fold's members and scores to `cross-validation.json`, and every protein's
    /// out-of-fold prediction to `out-of-fold.tsv`.
    ///
    /// `only_fold` (from 1) runs a single fold, and writes neither file. Such jobs can share
    /// `output_directory`; a last call that resumes without `only_fold` gathers their results.
    pub fn cross_validate(
        &self,
        proteins: &[Protein],
        fold_count: usize,
        only_fold: Option<usize>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Vec<Evaluation>> {
        let (path, proteins) = (output_directory.as_ref(), self.select(proteins)?);
        if let Some(fold) = only_fold.filter(|fold| !(1..=fold_count).contains(fold)) {
            return Err(Error::Config(format!(
                "fold {fold} is outside 1 to folds = {fold_count}"
            )));
        }
        let folds = self.assign_folds(&proteins, fold_count)?;
        let kind = RunKind::CrossValidation { folds: fold_count };
        let record = self.create_record(kind, &proteins, None)?;
        let mode = only_fold.map_or(self.open_mode(), |_| OpenMode::Shared);
        RunDirectory::run(path, record, mode, |directory| {
            let trainer = self.with_shared_cache(path);
            let (mut evaluations, mut predictions) = (vec![], vec![]);
            for fold in only_fold.map_or(1..=fold_count, |fold| fold..=fold) {
                let training = [&folds[..fold - 1], &folds[fold..]].concat().concat();
                let (held_out, path) = (&folds[fold - 1], ChildRun::Fold.path(path, fold));
                let model = trainer.train(&gather_proteins(&proteins, &training), None, &path)?;
                let (evaluation, fold_predictions) =
                    trainer.test(&model, &gather_proteins(&proteins, held_out), &path)?;
                evaluations.push(evaluation);
                predictions.extend(held_out.iter().copied().zip(fold_predictions));
            }
            if only_fold.is_none() {
                write_predictions(&directory.path.join(OUT_OF_FOLD_FILE), predictions)?;
                write_folds(directory, &proteins, &folds, &evaluations)?;
            }
            Ok(evaluations)
        })
    }

    /// The indices of each fold's proteins.
    fn assign_folds(&self, proteins: &[Protein], fold_count: usize) -> Result<Vec<Vec<usize>>> {
        if !(2..=proteins.len()).contains(&fold_count) {
            return Err(Error::Config(format!(
                "folds is {fold_count}, outside 2 to the number of proteins, {}",
                proteins.len()
            )));
        }
        let seed = seed::derive(self.config.training.seed, seed::FOLDS);
        let folds = stratified_folds(proteins, fold_count, self.config.data.grouping, seed);
        match folds.iter().any(Vec::is_empty) {
            true => Err(Error::Data(format!(
                "the proteins form fewer unrelated groups than the {fold_count} folds"
            ))),
            false => Ok(folds),
        }
    }
}

/// Writes the predictions in the order of their indices, which is the input's.
fn write_predictions(path: &Path, mut predictions: Vec<(usize, Prediction)>) -> Result<()> {
    predictions.sort_by_key(|&(index, _)| index);
    let mut writer = Writer::create(path, Format::Tsv)?;
    for (_, prediction) in &predictions {
        writer.write(prediction)?;
    }
    writer.finish()?;
    Ok(())
}

fn write_folds(
    directory: &RunDirectory,
    proteins: &[Protein],
    folds: &[Vec<usize>],
    evaluations: &[Evaluation],
) -> Result<()> {
    let entries = (1..).zip(folds).zip(evaluations);
    let entries = entries.map(|((fold, indices), evaluation)| FoldEntry {
        fold,
        members: indices.iter().map(|&index| proteins[index].id()).collect(),
        scores: evaluation.report(),
    });
    let file = CrossValidationFile {
        summary: FoldSummary::new(evaluations),
        folds: entries.collect(),
    };
    write_json(&directory.path.join(CROSS_VALIDATION_FILE), &file)
}
