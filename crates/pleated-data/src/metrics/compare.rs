//! Paired tests of the difference between two models, or two sets of runs.

use std::fmt;

use rand::RngExt;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::bootstrap::{Interval, compute_ratio_interval, create_rng, resample};
use super::evaluation::Evaluation;
use super::states::StateAccumulator;
use super::tracks::{Sample, TrackMetric};
use crate::state::Reduction;
use crate::track::Track;

const PERMUTATION_COUNT: u32 = 9999;

/// Why evaluations cannot be compared.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum CompareError {
    #[error("each side needs at least one run with a scored residue")]
    Empty,
    #[error("the runs were not scored on the same proteins and labels")]
    OtherProteins,
    #[error("the runs were not scored with the same reduction to three states")]
    OtherReduction,
    #[error("the proteins have no label that every run predicts")]
    NoCommonScore,
}

/// The result of [`compare`]. Scores have the units of a [`Report`](crate::Report).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The names of the first and the second side, for printing.
    pub names: [String; 2],
    /// The number of scored proteins.
    pub proteins: usize,
    /// The number of residues with a state label.
    pub residues: u64,
    /// How eight states were reduced to three.
    pub reduction: Reduction,
    /// Q8, if the labels and every run have eight states.
    pub q8: Option<Difference>,
    /// Q3, if there are state labels.
    pub q3: Option<Difference>,
    /// The metrics of the tracks that are labelled, and that every run predicts.
    pub tracks: Vec<(TrackMetric, Difference)>,
}

/// One score on both sides.
///
/// The interval and the p-value account for the sampling of test proteins, and treat the runs as
/// fixed. The variance between training runs is in `run_error`.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The first side's runs.
    pub first: Runs,
    /// The second side's runs.
    pub second: Runs,
    /// The second side's mean minus the first's.
    pub difference: f64,
    /// The difference's 95% interval, from a seeded, paired bootstrap over proteins.
    pub interval: Interval,
    /// Two-sided. For Q8 and Q3, from a paired permutation test over proteins, and 0.0001 or more;
    /// for a track, from the bootstrap, and about 0.002 or more.
    pub p_value: f64,
    /// The difference's standard error between runs, if each side has two or more.
    pub run_error: Option<f64>,
}

impl Difference {
    fn new([first, second]: [Runs; 2], interval: Interval, p_value: f64) -> Self {
        let variances = first.variance_of_mean().zip(second.variance_of_mean());
        Self {
            difference: second.mean - first.mean,
            run_error: variances.map(|(a, b)| (a + b).sqrt()),
            first,
            second,
            interval,
            p_value,
        }
    }
}

/// One score over the runs of one side.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Runs {
    /// The score of each run.
    pub scores: Vec<f64>,
    /// Their mean.
    pub mean: f64,
    /// Their sample standard deviation, if there are two or more.
    pub deviation: Option<f64>,
}

impl Runs {
    /// The mean and the standard deviation of one or more `scores`.
    pub fn new(scores: Vec<f64>) -> Self {
        let count = scores.len() as f64;
        let mean = scores.iter().sum::<f64>() / count;
        let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
        Self {
            deviation: (scores.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
            mean,
            scores,
        }
    }

    fn variance_of_mean(&self) -> Option<f64> {
        Some(self.deviation?.powi(2) / self.scores.len() as f64)
    }
}

/// An evaluation, with its proteins indexed in an order that every run shares.
struct AlignedRun<'a> {
    evaluation: &'a Evaluation,
    sorted_fingerprints: Vec<u64>,
    /// Each protein's index in `sorted_fingerprints`.
    ranks: Vec<usize>,
    samples: [Vec<Sample>; Track::ALL.len()],
}

impl<'a> AlignedRun<'a> {
    fn new(evaluation: &'a Evaluation) -> Self {
        let fingerprints = evaluation
            .proteins
            .iter()
            .map(|protein| protein.fingerprint);
        let mut sorted: Vec<_> = fingerprints.zip(0..).collect();
        sorted.sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        for (rank, &(_, index)) in sorted.iter().enumerate() {
            ranks[index] = rank;
        }
        Self {
            evaluation,
            sorted_fingerprints: sorted.into_iter().map(|(hash, _)| hash).collect(),
            ranks,
            samples: evaluation.get_sorted_samples(),
        }
    }
}

/// Compares two models, or two sets of runs, that were scored on the same proteins in any order.
pub fn compare(first: &[Evaluation], second: &[Evaluation]) -> Result<Comparison, CompareError> {
    let sides = [first, second].map(|runs| runs.iter().map(AlignedRun::new).collect::<Vec<_>>());
    let (Some(reference), false) = (sides[0].first(), second.is_empty()) else {
        return Err(CompareError::Empty);
    };
    for run in sides.iter().flatten() {
        if run.ranks.is_empty() {
            return Err(CompareError::Empty);
        } else if run.evaluation.reduction != reference.evaluation.reduction {
            return Err(CompareError::OtherReduction);
        } else if run.sorted_fingerprints != reference.sorted_fingerprints {
            return Err(CompareError::OtherProteins);
        }
    }
    let tracks = TrackMetric::ALL.into_iter();
    let tracks = tracks.filter_map(|metric| Some((metric, compare_track(&sides, metric)?)));
    let comparison = Comparison {
        names: ["first", "second"].map(String::from),
        proteins: reference.ranks.len(),
        residues: reference.evaluation.three_states.residue_count(),
        reduction: reference.evaluation.reduction,
        q8: compare_accuracy(&sides, |run| run.eight_states.as_ref()),
        q3: compare_accuracy(&sides, |run| Some(&run.three_states)),
        tracks: tracks.collect(),
    };
    if comparison.q3.is_none() && comparison.tracks.is_empty() {
        return Err(CompareError::NoCommonScore);
    }
    Ok(comparison)
}

/// The scores of both sides, if every run has one.
fn score_sides(
    sides: &[Vec<AlignedRun<'_>>; 2],
    score: impl Fn(&AlignedRun<'_>) -> Option<f64>,
) -> Option<[Runs; 2]> {
    let [first, second] =
        (sides.each_ref()).map(|runs| runs.iter().map(&score).collect::<Option<_>>());
    Some([first?, second?].map(Runs::new))
}

fn compare_accuracy<const N: usize>(
    sides: &[Vec<AlignedRun<'_>>; 2],
    get_counts: impl Fn(&Evaluation) -> Option<&StateAccumulator<N>>,
) -> Option<Difference> {
    let scores = score_sides(sides, |run| {
        let counts = get_counts(run.evaluation)?;
        (counts.residue_count() > 0).then(|| counts.accuracy())
    })?;
    // For each protein, the second side's mean gain in correct residues, and the residue count.
    let mut gains = vec![(0.0, 0.0); sides[0][0].ranks.len()];
    for (runs, sign) in sides.iter().zip([-1.0, 1.0]) {
        let mut totals = vec![0; gains.len()];
        for run in runs {
            for counts in &get_counts(run.evaluation)?.proteins {
                let rank = run.ranks[counts.protein_index];
                totals[rank] += counts.correct_count;
                gains[rank].1 = counts.residue_count as f64;
            }
        }
        for (gain, total) in gains.iter_mut().zip(totals) {
            gain.0 += sign * total as f64 / runs.len() as f64;
        }
    }
    gains.retain(|gain| gain.1 > 0.0);
    Some(Difference::new(
        scores,
        compute_ratio_interval(&gains),
        run_permutation_test(&gains),
    ))
}

/// How often swapping the sides for a random half of the proteins gives as large a total gain.
fn run_permutation_test(gains: &[(f64, f64)]) -> f64 {
    let observed = gains.iter().map(|gain| gain.0).sum::<f64>().abs();
    let mut rng = create_rng();
    let as_large = (0..PERMUTATION_COUNT).filter(|_| {
        let swapped = (gains.iter()).map(|gain| if rng.random() { gain.0 } else { -gain.0 });
        // The tolerance makes ties count despite rounding.
        swapped.sum::<f64>().abs() >= observed - 1e-6
    });
    (as_large.count() + 1) as f64 / f64::from(PERMUTATION_COUNT + 1)
}

fn compare_track(sides: &[Vec<AlignedRun<'_>>; 2], metric: TrackMetric) -> Option<Difference> {
    let score_weighted = |weights: &[f64]| {
        score_sides(sides, |run| {
            let get_weight = |sample: &Sample| weights[run.ranks[sample.protein_index as usize]];
            metric.compute(&run.samples[metric.track().index()], get_weight)
        })
    };
    let protein_count = sides[0][0].ranks.len();
    let scores = score_weighted(&vec![1.0; protein_count])?;
    let differences = resample(protein_count, |draw_counts| {
        score_weighted(draw_counts).map(|[first, second]| second.mean - first.mean)
    });
    let count_with_sign = |sign: f64| {
        differences
            .iter()
            .filter(|&&value| sign * value >= 0.0)
            .count()
    };
    let tail_count = count_with_sign(1.0).min(count_with_sign(-1.0));
    let p_value = 2.0 * (tail_count + 1) as f64 / (differences.len() + 1) as f64;
    Some(Difference::new(
        scores,
        Interval::from_resamples(differences),
        p_value.min(1.0),
    ))
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("first", &self.names[0])?;
        map.serialize_entry("second", &self.names[1])?;
        map.serialize_entry("direction", "second minus first")?;
        map.serialize_entry("proteins", &self.proteins)?;
        map.serialize_entry("residues", &self.residues)?;
        map.serialize_entry("reduction", &self.reduction)?;
        map.serialize_entry("q8", &self.q8)?;
        map.serialize_entry("q3", &self.q3)?;
        for metric in TrackMetric::ALL {
            let entry = self.tracks.iter().find(|entry| entry.0 == metric);
            map.serialize_entry(metric.name(), &entry.map(|entry| &entry.1))?;
        }
        map.end()
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (precision, width) = (f.precision().unwrap_or(2), f.width().unwrap_or(0));
        let spread = (self.deviation).map(|deviation| format!(" ± {deviation:.precision$}"));
        let text = format!("{:.precision$}{}", self.mean, spread.unwrap_or_default());
        write!(f, "{text:>width$}")
    }
}

impl Comparison {
    /// The cells of one score's row.
    fn format_row(
        &self,
        name: &str,
        score: &Difference,
        precision: usize,
        is_higher_better: bool,
    ) -> [String; 8] {
        let better = match score.difference {
            0.0 => "neither",
            difference => &self.names[usize::from((difference > 0.0) == is_higher_better)],
        };
        [
            name.into(),
            format!("{:.precision$}", score.first),
            format!("{:.precision$}", score.second),
            format!("{:+.precision$}", score.difference),
            format!("{:.precision$}", score.interval),
            format!("{:.4}", score.p_value),
            (score.run_error).map_or("-".into(), |error| format!("{error:.precision$}")),
            better.into(),
        ]
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.names;
        write!(f, "{} proteins", self.proteins)?;
        if self.q3.is_some() {
            write!(
                f,
                ", {} scored residues; Q3 by the {} reduction",
                self.residues, self.reduction
            )?;
        }
        writeln!(f, "\ndifference = {second} minus {first}\n")?;
        let header = [
            "",
            first,
            second,
            "difference",
            "95% interval",
            "p",
            "run error",
            "better",
        ];
        let mut rows = vec![header.map(String::from)];
        for (name, score) in [("Q8", &self.q8), ("Q3", &self.q3)] {
            rows.extend(
                score
                    .iter()
                    .map(|score| self.format_row(name, score, 2, true)),
            );
        }
        for (metric, score) in &self.tracks {
            rows.push(self.format_row(
                metric.name(),
                score,
                metric.precision(),
                metric.is_higher_better(),
            ));
        }
        let get_width = |column: usize| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        for row in &rows {
            write!(f, "{:1$}", row[0], get_width(0))?;
            for (column, cell) in row.iter().enumerate().skip(1) {
                write!(f, "  {cell:>0$}", get_width(column))?;
            }
            writeln!(f)?;
        }
        writeln!(
            f,
            "\nThe interval and p are over proteins, and exclude the variance between training runs.\n\
             Given several runs, ± is their standard deviation, and the run error is the standard\n\
             error of the difference."
        )
    }
}
