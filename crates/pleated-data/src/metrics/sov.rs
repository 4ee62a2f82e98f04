//! Segment overlap scores, in time linear in the length.
//!
//! - SOV'99: Zemla, Venclovas, Fidelis & Rost 1999, Proteins 34:220.
//! - SOV_refine: Liu & Wang 2018, Source Code for Biology and Medicine 13:1.
//!
//! An unlabelled residue ends the segments on both sides of it, true and predicted.

use std::iter::Sum;
use std::ops::Range;

/// The allowance δ for disagreement at the ends of a segment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SovVariant {
    /// None.
    Zero,
    /// Up to half of the shorter segment, as in SOV'99.
    Sov99,
    /// A fraction of an allowance for the whole chain, as in SOV_refine.
    Refine {
        /// The scale of the allowance; 1 by default.
        lambda: f64,
    },
}

/// A score as a fraction, which can be summed over proteins.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Overlap {
    numerator: f64,
    denominator: f64,
}

impl Overlap {
    /// The score, from 0 to 1; 0 if there was no segment.
    pub fn score(self) -> f64 {
        self.numerator / self.denominator.max(1.0)
    }
}

impl Sum for Overlap {
    fn sum<I: Iterator<Item = Self>>(overlaps: I) -> Self {
        overlaps.fold(Self::default(), |a, b| Self {
            numerator: a.numerator + b.numerator,
            denominator: a.denominator + b.denominator,
        })
    }
}

/// Scores one chain, over every state or over `only` one.
///
/// ```
/// use pleated_data::sov::{SovVariant, compute_overlap};
///
/// let truth = b"CHHHHHHHHHHC".map(Some);
/// assert_eq!(compute_overlap(&truth, b"CHCHCHCHCHCC", SovVariant::Sov99, None).score(), 0.125);
/// ```
pub fn compute_overlap<T: Copy + PartialEq>(
    truth: &[Option<T>],
    predicted: &[T],
    variant: SovVariant,
    only: Option<T>,
) -> Overlap {
    let masked: Vec<_> = truth
        .iter()
        .zip(predicted)
        .map(|(t, &p)| t.map(|_| p))
        .collect();
    let (truth, predicted) = (find_segments(truth), find_segments(&masked));
    let allowance_per_residue = compute_allowance_per_residue(&truth);
    let mut total = Overlap::default();
    for (state, span) in truth
        .iter()
        .filter(|(state, _)| only.is_none_or(|only| only == *state))
    {
        let first = predicted.partition_point(|(_, other)| other.end <= span.start);
        let overlapping = predicted[first..]
            .iter()
            .take_while(|(_, other)| other.start < span.end);
        let length = span.len() as f64;
        let mut pair_count = 0;
        for (_, other) in overlapping.filter(|(other, _)| other == state) {
            let intersection = (span.end.min(other.end) - span.start.max(other.start)) as f64;
            let union = (span.end.max(other.end) - span.start.min(other.start)) as f64;
            let allowance = match variant {
                SovVariant::Zero => 0.0,
                SovVariant::Sov99 => intersection.min((span.len().min(other.len()) / 2) as f64),
                SovVariant::Refine { lambda } => {
                    lambda * allowance_per_residue * length * intersection / union
                }
            };
            total.numerator += length * (intersection + allowance).min(union) / union;
            pair_count += 1;
        }
        total.denominator += length * f64::from(pair_count.max(1));
    }
    total
}

fn find_segments<T: Copy + PartialEq>(states: &[Option<T>]) -> Vec<(T, Range<usize>)> {
    let mut end = 0;
    let segment = |run: &[Option<T>]| {
        end += run.len();
        Some((run[0]?, end - run.len()..end))
    };
    states.chunk_by(|a, b| a == b).filter_map(segment).collect()
}

/// SOV_refine's allowance for the chain, over the chain's length.
fn compute_allowance_per_residue<T: Copy + PartialEq>(truth: &[(T, Range<usize>)]) -> f64 {
    let mut occurring = Vec::new();
    let (mut length, mut squares) = (0.0, 0.0);
    for (state, span) in truth {
        if !occurring.contains(state) {
            occurring.push(*state);
        }
        length += span.len() as f64;
        squares += (span.len() as f64).powi(2);
    }
    occurring.len() as f64 * length / squares
}
