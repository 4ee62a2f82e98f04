//! Turns the amino acids observed at each position into profile rows.

use std::array::from_fn;

use super::blosum::{BACKGROUND, LAMBDA, REPLACEMENTS, get_substitution_row, logistic, normalize};
use crate::protein::{Protein, ProteinError};
use crate::sequence::UNKNOWN;

/// An alignment or HHM gives no profile below this depth: the number of independent sequences
/// beside the query, averaged over its positions. The protein is then predicted from its sequence.
pub const MIN_ALIGNMENT_DEPTH: f32 = 3.5;

/// The amino acids of the homologs at one position of a query.
pub(crate) struct ProfileColumn {
    /// The weight of each amino acid, on any scale.
    pub weights: [f32; 20],
    /// The number of independent sequences beside the query.
    pub depth: f32,
}

impl ProfileColumn {
    fn compute_profile_row(&self, residue: u8) -> [f32; 20] {
        if residue == UNKNOWN || self.depth <= 0.0 || self.weights.iter().sum::<f32>() <= 0.0 {
            return get_substitution_row(residue);
        }
        let observed = normalize(self.weights);
        let expected = from_fn(|to| {
            (0..20)
                .map(|from| observed[from] * REPLACEMENTS[from][to])
                .sum()
        });
        let smoothed =
            self.mix_with_prior(&observed, &expected, self.count_pseudocounts(&observed));
        // Networks were trained on PSI-BLAST's files, whose scores are integers.
        from_fn(|index| logistic(((smoothed[index] / BACKGROUND[index]).ln() / LAMBDA).round()))
    }

    /// PSI-BLAST's rule, from the information in a lightly smoothed column.
    fn count_pseudocounts(&self, observed: &[f32; 20]) -> f32 {
        let smoothed = self.mix_with_prior(observed, &BACKGROUND, 5.5);
        let terms = smoothed.iter().zip(BACKGROUND);
        let information: f32 = terms.map(|(p, background)| p * (p / background).ln()).sum();
        let fraction = (0.0457 / information.max(1e-4).powf(0.8)).min(0.999);
        500.0 * fraction / (1.0 - fraction)
    }

    fn mix_with_prior(
        &self,
        observed: &[f32; 20],
        prior: &[f32; 20],
        pseudocounts: f32,
    ) -> [f32; 20] {
        normalize(from_fn(|i| {
            self.depth * observed[i] + pseudocounts * prior[i]
        }))
    }
}

/// Gives a query the profile of its columns, unless they are too shallow.
pub(crate) fn attach_profile(
    query: Protein,
    columns: &[ProfileColumn],
) -> Result<Protein, ProteinError> {
    query.check_length("profile rows", columns.len())?;
    let depth = columns.iter().map(|column| column.depth).sum::<f32>() / columns.len() as f32;
    if depth < MIN_ALIGNMENT_DEPTH {
        return Ok(query);
    }
    let rows = columns.iter().zip(query.residue_indices());
    let profile = rows
        .map(|(column, residue)| column.compute_profile_row(residue))
        .collect();
    query.with_profile(profile)
}
