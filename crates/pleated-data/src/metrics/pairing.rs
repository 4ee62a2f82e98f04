//! Matches predictions from a file to labelled proteins.

use std::collections::HashMap;

use crate::prediction::Prediction;
use crate::protein::Protein;
use crate::sequence::standardize_sequence;

/// The result of [`pair`].
#[derive(Debug, Clone, Default)]
pub struct Pairing<'a> {
    /// Each protein that has a prediction, in the order given, ready for
    /// [`Evaluation::add`](crate::Evaluation::add).
    pub pairs: Vec<(&'a Protein, &'a Prediction)>,
    /// The proteins that have none. Scores over the rest are not scores of the whole set.
    pub unpredicted: Vec<&'a Protein>,
}

/// Finds each protein's prediction by sequence, since tools rename proteins or drop their names.
/// Among predictions of one sequence, the one with the protein's id is chosen, and otherwise the first.
pub fn pair<'a>(proteins: &'a [Protein], predictions: &'a [Prediction]) -> Pairing<'a> {
    let mut index = HashMap::new();
    for prediction in predictions {
        for id in [Some(prediction.id()), None] {
            index
                .entry((standardize_sequence(prediction.sequence()), id))
                .or_insert(prediction);
        }
    }
    let mut pairing = Pairing::default();
    for protein in proteins {
        let find = |id| index.get(&(standardize_sequence(protein.sequence()), id));
        match find(Some(protein.id())).or_else(|| find(None)) {
            Some(prediction) => pairing.pairs.push((protein, prediction)),
            None => pairing.unpredicted.push(protein),
        }
    }
    pairing
}
