//! The counts behind the scores of one alphabet of states.

use super::bootstrap::compute_ratio_interval;
use super::report::{ClassScores, Scores};
use super::sov::{self, Overlap, SovVariant};
use super::tracks::{CALIBRATION_BIN_COUNT, get_calibration_bin};

const SOV_VARIANTS: [SovVariant; 2] = [SovVariant::Sov99, SovVariant::Refine { lambda: 1.0 }];
pub(super) const SOV99_INDEX: usize = 0;
pub(super) const SOV_REFINE_INDEX: usize = 1;

/// `count` as a percentage of `total`; 0 if `total` is 0.
pub(super) fn to_percent(count: u64, total: u64) -> f64 {
    100.0 * count as f64 / total.max(1) as f64
}

/// The counts of one protein.
#[derive(Debug, Clone)]
pub(super) struct ProteinCounts {
    /// The index of the protein in its evaluation.
    pub protein_index: usize,
    pub correct_count: u64,
    pub residue_count: u64,
    /// One for each of [`SOV_VARIANTS`].
    pub overlaps: [Overlap; 2],
}

impl ProteinCounts {
    pub fn accuracy(&self) -> f64 {
        to_percent(self.correct_count, self.residue_count)
    }
}

/// Accumulates predictions over `N` states.
#[derive(Debug, Clone)]
pub(super) struct StateAccumulator<const N: usize> {
    pub confusion: [[u64; N]; N],
    pub proteins: Vec<ProteinCounts>,
    /// For each confidence bin, the summed confidence minus the number of correct predictions.
    overconfidence: Option<[f64; CALIBRATION_BIN_COUNT]>,
}

impl<const N: usize> StateAccumulator<N> {
    pub fn new() -> Self {
        Self {
            confusion: [[0; N]; N],
            proteins: Vec::new(),
            overconfidence: Some([0.0; CALIBRATION_BIN_COUNT]),
        }
    }

    /// Adds one protein's true classes, and its predicted classes with their probabilities.
    pub fn add(
        &mut self,
        protein_index: usize,
        labels: &[Option<usize>],
        predicted_classes: impl Iterator<Item = (usize, f32)>,
        has_confidence: bool,
    ) {
        let (predicted, confidence): (Vec<_>, Vec<_>) = predicted_classes.unzip();
        self.overconfidence = self.overconfidence.filter(|_| has_confidence);
        let (mut correct_count, mut residue_count) = (0, 0);
        for ((class, &predicted_class), &probability) in
            labels.iter().zip(&predicted).zip(&confidence)
        {
            let Some(class) = *class else { continue };
            self.confusion[class][predicted_class] += 1;
            residue_count += 1;
            correct_count += u64::from(class == predicted_class);
            if let Some(bins) = &mut self.overconfidence {
                bins[get_calibration_bin(probability)] +=
                    f64::from(probability) - f64::from(class == predicted_class);
            }
        }
        self.proteins.push(ProteinCounts {
            protein_index,
            correct_count,
            residue_count,
            overlaps: SOV_VARIANTS
                .map(|variant| sov::compute_overlap(labels, &predicted, variant, None)),
        });
    }

    pub fn residue_count(&self) -> u64 {
        self.confusion.as_flattened().iter().sum()
    }

    pub fn accuracy(&self) -> f64 {
        let correct_count = (0..N).map(|class| self.confusion[class][class]).sum();
        to_percent(correct_count, self.residue_count())
    }

    /// One variant of SOV in per cent, with the segments of all proteins pooled.
    pub fn pool_overlaps(&self, variant_index: usize) -> f64 {
        let overlaps = self
            .proteins
            .iter()
            .map(|counts| counts.overlaps[variant_index]);
        100.0 * overlaps.sum::<Overlap>().score()
    }

    pub fn compute_scores(&self, letters: [char; N]) -> Scores {
        let classes: Vec<_> = (0..N)
            .map(|class| self.compute_class_scores(class, letters[class]))
            .collect();
        let occurring = || classes.iter().filter(|class| class.residues > 0);
        let ratios: Vec<_> = (self.proteins.iter())
            .map(|counts| (counts.correct_count as f64, counts.residue_count as f64))
            .collect();
        let overlaps =
            |variant: usize| (self.proteins.iter()).map(move |counts| counts.overlaps[variant]);
        let mean = |variant| {
            100.0 * overlaps(variant).map(Overlap::score).sum::<f64>()
                / self.proteins.len().max(1) as f64
        };
        Scores {
            accuracy: self.accuracy(),
            interval: compute_ratio_interval(&ratios),
            macro_f1: occurring().map(|class| class.f1).sum::<f64>()
                / occurring().count().max(1) as f64,
            sov99: self.pool_overlaps(SOV99_INDEX),
            sov_refine: self.pool_overlaps(SOV_REFINE_INDEX),
            sov99_mean: mean(SOV99_INDEX),
            sov_refine_mean: mean(SOV_REFINE_INDEX),
            calibration_error: self.overconfidence.map(|bins| {
                100.0 * bins.iter().map(|gap| gap.abs()).sum::<f64>()
                    / self.residue_count().max(1) as f64
            }),
            classes,
        }
    }

    fn compute_class_scores(&self, class: usize, state: char) -> ClassScores {
        let correct_count = self.confusion[class][class];
        let true_count = self.confusion[class].iter().sum();
        let predicted_count = self.confusion.iter().map(|row| row[class]).sum();
        ClassScores {
            state,
            precision: to_percent(correct_count, predicted_count),
            recall: to_percent(correct_count, true_count),
            f1: to_percent(2 * correct_count, true_count + predicted_count),
            frequency: to_percent(true_count, self.residue_count()),
            residues: true_count,
        }
    }
}
