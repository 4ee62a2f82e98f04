//! Intervals from resampling whole proteins, because the residues of one are correlated.

use std::fmt;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

const RESAMPLE_COUNT: usize = 1000;

/// A 95% interval, in the unit of its score.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Interval {
    /// The 2.5th percentile.
    pub low: f64,
    /// The 97.5th percentile.
    pub high: f64,
}

impl Interval {
    /// The central 95% of `values`; zeros if there are none.
    pub(super) fn from_resamples(mut values: Vec<f64>) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        values.sort_by(f64::total_cmp);
        let tail_count = (values.len() / 40).max(1);
        Self {
            low: values[tail_count - 1],
            high: values[values.len() - tail_count],
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (precision, width) = (f.precision().unwrap_or(2), f.width().unwrap_or(0));
        let text = format!("{:.precision$} to {:.precision$}", self.low, self.high);
        write!(f, "{text:>width$}")
    }
}

/// A generator with a fixed seed, so that the same scores always give the same report.
pub(super) fn create_rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(0)
}

/// The defined values of `statistic` over resamples of `protein_count` proteins. It gets the number
/// of times that each protein was drawn.
pub(super) fn resample(
    protein_count: usize,
    statistic: impl Fn(&[f64]) -> Option<f64>,
) -> Vec<f64> {
    let mut rng = create_rng();
    let mut draw_counts = vec![0.0; protein_count];
    let draw = |_| {
        draw_counts.fill(0.0);
        for _ in 0..protein_count {
            draw_counts[rng.random_range(0..protein_count)] += 1.0;
        }
        statistic(&draw_counts)
    };
    (0..RESAMPLE_COUNT).filter_map(draw).collect()
}

/// The interval, in per cent, of summed numerators over summed denominators, given one pair for
/// each protein.
pub(super) fn compute_ratio_interval(ratios: &[(f64, f64)]) -> Interval {
    Interval::from_resamples(resample(ratios.len(), |draw_counts| {
        let (mut numerator, mut denominator) = (0.0, 0.0);
        for (ratio, count) in ratios.iter().zip(draw_counts) {
            numerator += count * ratio.0;
            denominator += count * ratio.1;
        }
        (denominator > 0.0).then(|| 100.0 * numerator / denominator)
    }))
}
