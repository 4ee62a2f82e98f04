//! Weights the sequences of an alignment, in time linear in its size.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use super::blosum::BACKGROUND;
use super::column::{ProfileColumn, attach_profile};
use crate::limits::{MAX_ALIGNMENT_CELLS, MAX_ALIGNMENT_ROWS};
use crate::protein::Protein;
use crate::read::error::ReadCause;
use crate::sequence::{UNKNOWN, get_residue_index};

const GAP: u8 = UNKNOWN + 1;
const SYMBOLS: usize = GAP as usize + 1;

/// How many columns on each side contribute to a column's depth.
const WINDOW: usize = 20;

/// How many different amino acids are expected among 0, 1, 2… random ones.
static EXPECTED_DISTINCT_COUNTS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let distinct_count = |draws| BACKGROUND.iter().map(|p| 1.0 - (1.0 - p).powi(draws)).sum();
    (0..=400).map(distinct_count).collect()
});

/// Aligned sequences, reduced to the columns where the first (the query) has a residue.
pub(crate) struct Alignment {
    query: Vec<u8>,
    in_query: Vec<bool>,
    cells: Vec<u8>,
    rows: usize,
}

impl Alignment {
    /// Starts from the query's row. Anything but a letter is a gap.
    pub fn new(query: &[u8]) -> Result<Self, ReadCause> {
        let mut alignment = Self {
            query: query
                .iter()
                .copied()
                .filter(u8::is_ascii_alphabetic)
                .collect(),
            in_query: query.iter().map(u8::is_ascii_alphabetic).collect(),
            cells: Vec::new(),
            rows: 0,
        };
        alignment.push(query)?;
        Ok(alignment)
    }

    pub fn check_size(rows: usize, cells: usize) -> Result<(), ReadCause> {
        if rows > MAX_ALIGNMENT_ROWS || cells > MAX_ALIGNMENT_CELLS {
            return Err(ReadCause::AlignmentTooLarge);
        }
        Ok(())
    }

    /// Adds a row as wide as the query's.
    pub fn push(&mut self, row: &[u8]) -> Result<(), ReadCause> {
        ReadCause::check_count("aligned columns", row.len(), self.in_query.len())?;
        self.rows += 1;
        Self::check_size(self.rows, self.cells.len() + self.query.len())?;
        let kept = row.iter().zip(&self.in_query).filter(|(_, kept)| **kept);
        self.cells.extend(kept.map(|(letter, _)| match letter {
            b'A'..=b'Z' | b'a'..=b'z' => get_residue_index(letter.to_ascii_uppercase()),
            _ => GAP,
        }));
        Ok(())
    }

    /// The query's residues.
    pub fn query(&self) -> &[u8] {
        &self.query
    }

    /// A span of the query, with its profile.
    pub fn build_protein(&self, id: &str, span: Range<usize>) -> Result<Protein, ReadCause> {
        let query = Protein::new(id, &String::from_utf8_lossy(&self.query[span.clone()]))?;
        let mut seen = HashSet::new();
        let rows = self.cells.chunks_exact(self.query.len());
        let rows = rows
            .map(|row| &row[span.clone()])
            .filter(|&row| seen.insert(row));
        let rows: Vec<_> = rows.filter_map(trim_end_gaps).collect();
        Ok(attach_profile(query, &compute_columns(&rows, span.len()))?)
    }
}

/// The column where a row starts, and its symbols from there. Gaps at its ends carry no information.
fn trim_end_gaps(row: &[u8]) -> Option<(usize, &[u8])> {
    let start = row.iter().position(|&symbol| symbol != GAP)?;
    let end = row.iter().rposition(|&symbol| symbol != GAP)?;
    Some((start, &row[start..=end]))
}

/// Sums a weight for each row into each column's symbols.
fn sum_weights(
    rows: &[(usize, &[u8])],
    width: usize,
    weight: impl Fn(usize, &[u8]) -> f32,
) -> Vec<[f32; SYMBOLS]> {
    let mut sums = vec![[0.0; SYMBOLS]; width];
    for &(start, row) in rows {
        let weight = weight(start, row);
        for (sum, &symbol) in sums[start..].iter_mut().zip(row) {
            sum[usize::from(symbol)] += weight;
        }
    }
    sums
}

fn compute_columns(rows: &[(usize, &[u8])], width: usize) -> Vec<ProfileColumn> {
    let counts = sum_weights(rows, width, |_, _| 1.0);
    let distinct_count = |counts: &[f32]| counts.iter().filter(|&&n| n > 0.0).count() as f32;
    let symbols: Vec<f32> = counts.iter().map(|counts| distinct_count(counts)).collect();
    let distinct_counts: Vec<f32> = counts
        .iter()
        .map(|counts| distinct_count(&counts[..20]))
        .collect();
    // Position-based weights (Henikoff & Henikoff 1994), averaged over each row's own extent.
    let weighted = sum_weights(rows, width, |start, row| {
        let weight = |(column, &symbol): (usize, &u8)| {
            1.0 / (symbols[column] * counts[column][usize::from(symbol)])
        };
        (start..).zip(row).map(weight).sum::<f32>() / row.len() as f32
    });
    let column = |index: usize| {
        let nearby = &distinct_counts[index.saturating_sub(WINDOW)..width.min(index + WINDOW + 1)];
        ProfileColumn {
            weights: std::array::from_fn(|residue| weighted[index][residue]),
            depth: estimate_independent_count(nearby).min(counts[index].iter().sum()) - 1.0,
        }
    };
    (0..width).map(column).collect()
}

/// How many random sequences would be as varied as the more varied half of these columns.
fn estimate_independent_count(distinct_counts: &[f32]) -> f32 {
    let mut sorted = distinct_counts.to_vec();
    sorted.sort_unstable_by(f32::total_cmp);
    let upper = &sorted[sorted.len() / 2..];
    let distinct_count = upper.iter().sum::<f32>() / upper.len() as f32;
    let above = EXPECTED_DISTINCT_COUNTS
        .partition_point(|&expected| expected < distinct_count)
        .max(1);
    match EXPECTED_DISTINCT_COUNTS.get(above) {
        Some(high) => {
            above as f32 - (high - distinct_count) / (high - EXPECTED_DISTINCT_COUNTS[above - 1])
        }
        None => above as f32,
    }
}
