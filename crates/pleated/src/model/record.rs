//! What is recorded of a training run.

use std::fmt;

use pleated_kernels::Precision;
use serde::Serialize;

use super::config::Criterion;

/// How a network was trained. All counts are zero for one that was trained outside Pleated's loop.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TrainingRecord {
    /// The release of Pleated.
    pub release: String,
    /// Burn's name for the backend.
    pub backend: String,
    /// The precision of matrix multiplications.
    pub precision: Precision,
    /// The residues of the labelled training proteins.
    pub labelled_residues: usize,
    /// The residues that a teacher labelled.
    pub model_labelled_residues: usize,
    /// The [`Model::checksum`](crate::Model::checksum) of that teacher.
    pub teacher: Option<String>,
    /// The checksum of the model that training started from.
    pub start: Option<String>,
    /// The epochs that were run.
    pub epochs: usize,
    /// The epoch whose weights were kept, from 1; 0 if no epoch improved on the start model.
    pub best_epoch: usize,
    /// That epoch's validation scores.
    pub validation: Scores,
}

/// Validation scores for one kind of input. A score is absent if the set has no labels for it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModeScores {
    /// The states' cross-entropy or, with no state labels, the sum of the other tasks' losses.
    pub loss: f64,
    /// In per cent; absent for a network of three states.
    pub q8: Option<f64>,
    /// In per cent, with the usual reduction.
    pub q3: Option<f64>,
    /// The mean of the states' F1 scores, in per cent.
    pub f1: Option<f64>,
    /// Pearson's correlation of relative accessibility.
    pub rsa_pcc: Option<f64>,
    /// The area under disorder's ROC curve.
    pub disorder_auc: Option<f64>,
    /// The mean absolute error of φ, in degrees.
    pub phi_mae: Option<f64>,
    /// The mean absolute error of ψ, in degrees.
    pub psi_mae: Option<f64>,
}

impl ModeScores {
    /// What the best epoch maximizes: the criterion, plus the mean over the scored tracks of
    /// 100 × the correlation or AUC, or 100 − the angular error. With neither, the negated loss.
    pub fn score(&self, criterion: Criterion) -> f64 {
        let score = match criterion {
            Criterion::F1 => self.f1,
            Criterion::Accuracy => self.q8.or(self.q3),
        };
        let fractions = [self.rsa_pcc, self.disorder_auc].into_iter().flatten();
        let errors = [self.phi_mae, self.psi_mae].into_iter().flatten();
        let tracks = fractions.map(|fraction| 100.0 * fraction);
        let tracks: Vec<_> = tracks.chain(errors.map(|error| 100.0 - error)).collect();
        match tracks.len() {
            0 => score.unwrap_or(-self.loss),
            count => score.unwrap_or(0.0) + tracks.iter().sum::<f64>() / count as f64,
        }
    }

    /// Every score but the loss, with its column name in `log.tsv`.
    pub fn columns(&self) -> [(&'static str, Option<f64>); 7] {
        [
            ("q8", self.q8),
            ("q3", self.q3),
            ("f1", self.f1),
            ("rsa_pcc", self.rsa_pcc),
            ("disorder_auc", self.disorder_auc),
            ("phi_mae", self.phi_mae),
            ("psi_mae", self.psi_mae),
        ]
    }
}

/// Validation scores for each kind of input that both the network and the data allow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// From the sequence alone.
    pub sequence: Option<ModeScores>,
    /// With profiles.
    pub profile: Option<ModeScores>,
}

impl Scores {
    /// The kinds of input that were scored, by name.
    pub fn modes(&self) -> impl Iterator<Item = (&'static str, ModeScores)> + use<> {
        let modes = [("sequence", self.sequence), ("profile", self.profile)];
        modes
            .into_iter()
            .filter_map(|(name, scores)| Some((name, scores?)))
    }

    /// The criterion's mean over the kinds of input.
    pub fn score(&self, criterion: Criterion) -> f64 {
        let sum: f64 = self
            .modes()
            .map(|(_, scores)| scores.score(criterion))
            .sum();
        sum / self.modes().count() as f64
    }
}

/// One epoch's figures.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EpochLog {
    /// From 1.
    pub epoch: usize,
    /// The last step's learning rate.
    pub rate: f64,
    /// The mean of the batches' joint losses.
    pub loss: f64,
    /// The residues trained on.
    pub residues: usize,
    /// The duration of training, without validation.
    pub seconds: f64,
    /// The scores afterwards.
    pub validation: Scores,
}

impl fmt::Display for EpochLog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "epoch {}: loss {:.4}", self.epoch, self.loss)?;
        for (input, scores) in self.validation.modes() {
            write!(formatter, "; {input}")?;
            for (name, score) in scores.columns() {
                match (name, score) {
                    ("q8" | "q3", Some(score)) => {
                        write!(formatter, " {} {score:.2}", name.to_uppercase())?
                    }
                    ("f1", _) | (_, None) => {}
                    (_, Some(score)) => write!(formatter, " {name} {score:.3}")?,
                }
            }
        }
        let speed = self.residues as f64 / self.seconds;
        write!(formatter, "; rate {:.1e}; {speed:.0} residues/s", self.rate)
    }
}
