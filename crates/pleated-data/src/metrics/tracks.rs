//! The metrics of the real-valued tracks, pooled over residues.

use crate::names::named;
use crate::prediction::Prediction;
use crate::protein::Protein;
use crate::track::Track;

/// The number of equal-width probability bins of an expected calibration error.
pub(super) const CALIBRATION_BIN_COUNT: usize = 10;

/// The calibration bin of a probability.
pub(super) fn get_calibration_bin(probability: f32) -> usize {
    ((probability * CALIBRATION_BIN_COUNT as f32) as usize).min(CALIBRATION_BIN_COUNT - 1)
}

/// A metric of one [`Track`]. Its name is its key in a serialized [`Report`](crate::Report).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TrackMetric {
    /// Pearson's correlation of relative solvent accessibility, from −1 to 1.
    RsaPcc,
    /// The area under the ROC curve of disorder, from 0 to 1. A tie counts as one half.
    DisorderAuc,
    /// Matthews' correlation of disorder at a probability of 0.5, from −1 to 1.
    DisorderMcc,
    /// The expected calibration error of disorder over ten equal bins, from 0 to 1.
    DisorderCalibrationError,
    /// The mean absolute error of φ in degrees, wrapping at 180.
    PhiMae,
    /// The mean absolute error of ψ in degrees, wrapping at 180.
    PsiMae,
}

named!(TrackMetric, "metric", RsaPcc => "rsa_pcc", DisorderAuc => "disorder_auc",
    DisorderMcc => "disorder_mcc", DisorderCalibrationError => "disorder_calibration_error",
    PhiMae => "phi_mae", PsiMae => "psi_mae");

impl TrackMetric {
    /// Every metric, in the order of [`Track::ALL`].
    pub const ALL: [Self; 6] = [
        Self::RsaPcc,
        Self::DisorderAuc,
        Self::DisorderMcc,
        Self::DisorderCalibrationError,
        Self::PhiMae,
        Self::PsiMae,
    ];

    /// The track that the metric scores.
    pub fn track(self) -> Track {
        match self {
            Self::RsaPcc => Track::Rsa,
            Self::DisorderAuc | Self::DisorderMcc | Self::DisorderCalibrationError => {
                Track::Disorder
            }
            Self::PhiMae => Track::Phi,
            Self::PsiMae => Track::Psi,
        }
    }

    /// False for an error, where a lower value is better.
    pub fn is_higher_better(self) -> bool {
        matches!(self, Self::RsaPcc | Self::DisorderAuc | Self::DisorderMcc)
    }

    /// The number of decimals to print.
    pub(super) fn precision(self) -> usize {
        match self {
            Self::PhiMae | Self::PsiMae => 2,
            _ => 4,
        }
    }

    /// Computes the metric over `samples`, which are sorted by predicted value, counting each one
    /// `weight(sample)` times. `None` where it is undefined, as AUC is for labels of one class.
    pub(super) fn compute(
        self,
        samples: &[Sample],
        weight: impl Fn(&Sample) -> f64,
    ) -> Option<f64> {
        let total_weight: f64 = samples.iter().map(&weight).sum();
        let rows = samples.iter().map(|sample| {
            let (label, predicted) = (f64::from(sample.label), f64::from(sample.predicted));
            (label, predicted, weight(sample))
        });
        let value = match self {
            Self::RsaPcc => compute_correlation(rows, total_weight)?,
            Self::DisorderAuc => compute_auc(samples, &weight),
            Self::DisorderMcc => {
                let threshold = f64::from(Prediction::DISORDER_THRESHOLD);
                let predicted_classes = rows.map(|(label, predicted, weight)| {
                    (label, f64::from(predicted >= threshold), weight)
                });
                compute_correlation(predicted_classes, total_weight)?
            }
            Self::DisorderCalibrationError => {
                let mut gaps = [0.0; CALIBRATION_BIN_COUNT];
                for (label, predicted, weight) in rows {
                    gaps[get_calibration_bin(predicted as f32)] += weight * (predicted - label);
                }
                gaps.iter().map(|gap| gap.abs()).sum::<f64>() / total_weight
            }
            Self::PhiMae | Self::PsiMae => {
                let errors = rows.map(|(label, predicted, weight)| {
                    let difference = (predicted - label).abs() % 360.0;
                    weight * difference.min(360.0 - difference)
                });
                errors.sum::<f64>() / total_weight
            }
        };
        value.is_finite().then_some(value)
    }
}

/// Pearson's correlation of weighted `(label, predicted, weight)` rows: `None` for constant labels,
/// and 0 for constant predictions. Of two binary variables it is Matthews' correlation.
fn compute_correlation(
    rows: impl Iterator<Item = (f64, f64, f64)> + Clone,
    total_weight: f64,
) -> Option<f64> {
    let (label_sum, predicted_sum) = rows.clone().fold((0.0, 0.0), |sums, (x, y, weight)| {
        (sums.0 + weight * x, sums.1 + weight * y)
    });
    let (mut covariance, mut label_variance, mut predicted_variance) = (0.0, 0.0, 0.0);
    for (label, predicted, weight) in rows {
        let x = label - label_sum / total_weight;
        let y = predicted - predicted_sum / total_weight;
        covariance += weight * x * y;
        label_variance += weight * x * x;
        predicted_variance += weight * y * y;
    }
    let denominator = f64::sqrt(label_variance * predicted_variance);
    (label_variance > 0.0).then(|| covariance / denominator.max(f64::MIN_POSITIVE))
}

/// The Mann-Whitney statistic of sorted `samples` over the number of positive-negative pairs.
fn compute_auc(samples: &[Sample], weight: impl Fn(&Sample) -> f64) -> f64 {
    let (mut ordered_pairs, mut positives, mut negatives) = (0.0, 0.0, 0.0);
    for ties in samples.chunk_by(|a, b| a.predicted == b.predicted) {
        let (mut tied_positives, mut tied_negatives) = (0.0, 0.0);
        for sample in ties {
            tied_positives += weight(sample) * f64::from(sample.label);
            tied_negatives += weight(sample) * f64::from(1.0 - sample.label);
        }
        ordered_pairs += tied_positives * (negatives + tied_negatives / 2.0);
        positives += tied_positives;
        negatives += tied_negatives;
    }
    ordered_pairs / (positives * negatives)
}

/// One labelled residue of one track.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    /// The index of the residue's protein in its evaluation.
    pub protein_index: u32,
    pub label: f32,
    pub predicted: f32,
}

/// Sorts `samples` as [`TrackMetric::compute`] requires.
pub(super) fn sort_samples(mut samples: Vec<Sample>) -> Vec<Sample> {
    samples.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    samples
}

/// The samples of one protein; `None` if it has labels of `track` and `prediction` lacks the track.
pub(super) fn collect_samples(
    track: Track,
    protein: &Protein,
    prediction: &Prediction,
    protein_index: usize,
) -> Option<Vec<Sample>> {
    (0..protein.len())
        .filter_map(|index| Some((index, protein.label(track, index)?)))
        .map(|(index, label)| {
            Some(Sample {
                protein_index: protein_index as u32,
                label,
                predicted: prediction.track(track)?[index],
            })
        })
        .collect()
}
