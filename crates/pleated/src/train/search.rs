//! Grid search over config values.

use std::path::Path;

use burn::tensor::backend::Backend;
use pleated_data::{Evaluation, Protein};
use serde::Serialize;

use super::{
    directory::RunDirectory,
    files::{ChildRun, SEARCH_FILE},
    grid::{Axis, expand_grid},
    record::{RunKind, write_json},
    selection::select_proteins,
    trainer::Trainer,
};
use crate::{
    error::{Error, Result},
    model::{Model, config::Config},
    seed,
};

/// One point of a grid.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// Its changes to the config, as [`Config::set`] takes them.
    pub settings: Vec<String>,
    /// Its Q8, or Q3 if the network or the labels have three states.
    pub accuracy: f64,
}

/// The result of a grid search.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Search {
    /// Every trial, in the grid's order.
    pub trials: Vec<Trial>,
    /// The index of the best trial.
    pub best: usize,
    /// The best config, trained again on all the proteins.
    pub model: Model,
}

/// How a trial is scored.
enum Scoring {
    CrossValidation {
        fold_count: usize,
    },
    HeldOut {
        training: Vec<Protein>,
        scored: Vec<Protein>,
    },
}

impl<B: Backend> Trainer<B> {
    /// Trains every combination of the axes' values in the subdirectories `trial-N`, then the best
    /// in `output_directory`.
    ///
    /// Given `fold_count`, a trial's score is its mean over a cross-validation. Otherwise it is its
    /// score on `validation`, or on one held-out fraction that all trials have in common.
    pub fn search(
        &self,
        grid: &[Axis],
        fold_count: Option<usize>,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Search> {
        let (path, points) = (output_directory.as_ref(), expand_grid(grid)?);
        let apply_settings = |settings: &Vec<String>| {
            let mut settings = settings.iter();
            settings.try_fold(self.config.clone(), |config, setting| config.set(setting))
        };
        let configs = points
            .iter()
            .map(apply_settings)
            .collect::<Result<Vec<_>>>()?;
        check_comparable(&configs, fold_count.map(|_| proteins))?;
        let scoring = self.choose_scoring(fold_count, proteins, validation)?;
        let kind = RunKind::Search {
            grid: grid.to_vec(),
            folds: fold_count,
        };
        let record = self.create_record(kind, proteins, validation)?;
        RunDirectory::run(path, record, self.open_mode(), |directory| {
            let (mut trainer, mut trials) = (self.with_shared_cache(path), vec![]);
            for ((number, settings), config) in (1..).zip(points).zip(&configs) {
                trainer.config = config.clone();
                let path = ChildRun::Trial.path(path, number);
                let accuracy = trainer.score_trial(&scoring, proteins, &path)?;
                trials.push(Trial { settings, accuracy });
            }
            // Reversed, so that the first of equal trials is the best.
            let best = (0..trials.len())
                .rev()
                .max_by(|&left, &right| trials[left].accuracy.total_cmp(&trials[right].accuracy))
                .expect("a grid has at least one point");
            trainer.config = configs[best].clone();
            let (proteins, validation) = trainer.select_data(proteins, validation)?;
            let trainer = trainer.fit_ensemble(proteins.len(), path)?;
            write_json(&path.join(SEARCH_FILE), &trials)?;
            let model = trainer.train_in(directory, &proteins, validation.as_deref())?;
            Ok(Search {
                trials,
                best,
                model,
            })
        })
    }

    fn choose_scoring(
        &self,
        fold_count: Option<usize>,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
    ) -> Result<Scoring> {
        if let Some(fold_count) = fold_count {
            return Ok(Scoring::CrossValidation { fold_count });
        }
        let (training, scored) = match self.select_data(proteins, validation)? {
            (proteins, Some(validation)) => (proteins, validation),
            (proteins, None) => {
                let count = self.count_validation_proteins(proteins.len());
                self.split(&proteins, count, seed::SEARCHING)?
            }
        };
        Ok(Scoring::HeldOut { training, scored })
    }

    fn score_trial(&self, scoring: &Scoring, proteins: &[Protein], path: &Path) -> Result<f64> {
        let evaluations = match scoring {
            Scoring::CrossValidation { fold_count } => {
                self.cross_validate(proteins, *fold_count, None, path)?
            }
            Scoring::HeldOut { training, scored } => {
                let model = self.train(training, Some(scored), path)?;
                vec![self.test(&model, scored, path)?.0]
            }
        };
        let reports = evaluations.iter().map(Evaluation::report);
        let sum: f64 = reports.map(|report| report.q8.unwrap_or(report.q3)).sum();
        Ok(sum / evaluations.len() as f64)
    }
}

/// Rejects trials whose scores would be of different metrics or, where `cross_validated` is given,
/// of different proteins.
fn check_comparable(configs: &[Config], cross_validated: Option<&[Protein]>) -> Result<()> {
    let first = &configs[0];
    if configs
        .iter()
        .any(|config| config.network.three_states != first.network.three_states)
    {
        return Err(Error::Config(
            "a grid over network.three_states would rank Q3 against Q8; run one search for each value".into(),
        ));
    }
    let Some(proteins) = cross_validated else {
        return Ok(());
    };
    let select = |config: &Config| select_proteins(proteins, config, |_| {});
    let expected = select(first)?;
    for config in configs.iter().filter(|config| {
        config.data != first.data || config.network.tasks() != first.network.tasks()
    }) {
        if select(config)? != expected {
            return Err(Error::Config(
                "with folds, the trials would be scored on different proteins, as the grid changes which are excluded; search without folds".into(),
            ));
        }
    }
    Ok(())
}
