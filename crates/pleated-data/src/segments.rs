//! Decodes per-residue probabilities into segments that are physically possible.
//!
//! The decoder is a Viterbi search with minimum durations. It maximizes the expected number of
//! correct residues, which is the sum of the chosen states' probabilities, in time linear in the
//! length. No segment crosses a chain break.

use std::ops::Range;

use serde::Serialize;

use crate::state::State3;

/// The minimum lengths of a helix (one turn of a 3₁₀-helix), a strand and a coil. On the validation
/// set, longer minimums and a penalty for each transition cost more Q3 and gain little SOV.
const MIN_STATE_LENGTHS: [usize; 3] = [3, 2, 1];

/// The minimum lengths of a disordered and of an ordered region.
const MIN_DISORDER_LENGTHS: [usize; 2] = [4, 1];

/// Consecutive residues of one protein.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Segment<S = State3> {
    /// The position of the first residue, from 1.
    pub start: usize,
    /// The position of the last residue, from 1 and inclusive.
    pub end: usize,
    /// The state of every residue.
    pub state: S,
    /// The mean probability of `state` over the residues.
    pub conf: f32,
}

/// The state of a disordered [`Segment`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Disordered;

impl<S> Segment<S> {
    /// The indices of the residues, from 0.
    pub fn indices(&self) -> Range<usize> {
        self.start - 1..self.end
    }

    fn with_state<T>(self, state: T) -> Segment<T> {
        Segment {
            start: self.start,
            end: self.end,
            state,
            conf: self.conf,
        }
    }
}

/// Decodes rows of helix, strand and coil probabilities into segments that cover every residue.
pub(crate) fn decode_states(rows: &[[f32; 3]], chain_breaks: &[usize]) -> Vec<Segment> {
    let segments = decode(rows, MIN_STATE_LENGTHS, chain_breaks).into_iter();
    segments
        .map(|segment| segment.with_state(State3::ALL[segment.state]))
        .collect()
}

/// Decodes probabilities of disorder into the disordered regions.
pub(crate) fn decode_disorder(values: &[f32], chain_breaks: &[usize]) -> Vec<Segment<Disordered>> {
    let rows: Vec<_> = values.iter().map(|&value| [value, 1.0 - value]).collect();
    let segments = decode(&rows, MIN_DISORDER_LENGTHS, chain_breaks).into_iter();
    segments
        .filter(|segment| segment.state == 0)
        .map(|segment| segment.with_state(Disordered))
        .collect()
}

/// Each residue's state in `segments`, which cover a protein.
pub(crate) fn expand_states(segments: &[Segment]) -> impl Iterator<Item = State3> {
    (segments.iter()).flat_map(|segment| segment.indices().map(|_| segment.state))
}

fn decode<const N: usize>(
    rows: &[[f32; N]],
    min_lengths: [usize; N],
    chain_breaks: &[usize],
) -> Vec<Segment<usize>> {
    let mut segments = Vec::new();
    let mut offset = 0;
    for &boundary in chain_breaks.iter().chain([&rows.len()]) {
        let fragment = &rows[offset..boundary.clamp(offset, rows.len())];
        for run in find_best_path(fragment, min_lengths).chunk_by(|a, b| a == b) {
            let sum: f32 = rows[offset..][..run.len()]
                .iter()
                .map(|row| row[run[0]])
                .sum();
            segments.push(Segment {
                start: offset + 1,
                end: offset + run.len(),
                state: run[0],
                conf: sum / run.len() as f32,
            });
            offset += run.len();
        }
    }
    segments
}

/// The class of each row on the best path. The last class must have a minimum length of 1.
fn find_best_path<const N: usize>(rows: &[[f32; N]], min_lengths: [usize; N]) -> Vec<usize> {
    // `scores[end][class]` is the best score of `rows[..end]` whose last segment is a complete one
    // of `class`. `steps[end][class]` is the last step to it: the previous class, and a row count.
    let mut scores = vec![[f64::NEG_INFINITY; N]; rows.len() + 1];
    let mut steps = vec![[(N as u8 - 1, 1u8); N]; rows.len() + 1];
    scores[0][N - 1] = 0.0;
    let find_best_class = |scores: &[f64; N]| {
        (0..N).rev().fold(N - 1, |best, class| {
            if scores[class] > scores[best] {
                class
            } else {
                best
            }
        })
    };
    for end in 1..=rows.len() {
        for (class, &length) in min_lengths.iter().enumerate() {
            let Some(start) = end.checked_sub(length) else {
                continue;
            };
            let previous = find_best_class(&scores[start]);
            let gain: f64 = rows[start..end]
                .iter()
                .map(|row| f64::from(row[class]))
                .sum();
            let opened = scores[start][previous] + gain;
            let extended = scores[end - 1][class] + f64::from(rows[end - 1][class]);
            (scores[end][class], steps[end][class]) = if extended >= opened {
                (extended, (class as u8, 1))
            } else {
                (opened, (previous as u8, length as u8))
            };
        }
    }
    let mut path = vec![0; rows.len()];
    let (mut end, mut class) = (rows.len(), find_best_class(&scores[rows.len()]));
    while end > 0 {
        let (previous, length) = steps[end][class];
        let start = end - usize::from(length);
        path[start..end].fill(class);
        (end, class) = (start, usize::from(previous));
    }
    path
}
