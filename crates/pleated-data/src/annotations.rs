//! Facts from an input record that outputs repeat, and that no network reads.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::state::State;

/// A residue's number in a structure or a construct.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ResidueNumber {
    /// The author's number.
    pub number: i32,
    /// The insertion code, if there is one.
    pub insertion_code: Option<char>,
}

impl fmt::Display for ResidueNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.number)?;
        self.insertion_code
            .map_or(Ok(()), |code| write!(formatter, "{code}"))
    }
}

/// Facts from an input record that a [`Prediction`](crate::Prediction) inherits from its
/// [`Protein`](crate::Protein).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Annotations {
    /// The text after the id in the record's header.
    pub description: Option<String>,
    /// The author's chain id, for a structure or DSSP input.
    pub chain: Option<String>,
    /// Each residue's number, with `None` for a residue that the input does not number.
    pub residue_numbers: Option<Vec<Option<ResidueNumber>>>,
    /// For a structure or DSSP input, each residue's known state, with `None` where it is unknown.
    pub observed_states: Option<Vec<Option<State>>>,
    /// The sorted indices of the residues that follow a gap whose residues the input lacks.
    pub chain_breaks: Vec<usize>,
}

impl Annotations {
    /// Whether there are residue numbers, observed states or chain breaks for an output to give.
    pub fn has_numbering(&self) -> bool {
        self.residue_numbers.is_some()
            || self.observed_states.is_some()
            || !self.chain_breaks.is_empty()
    }

    /// The number of the residue at `index`: its position from 1 if the input numbers no residue.
    pub fn residue_number(&self, index: usize) -> Option<ResidueNumber> {
        let position = ResidueNumber {
            number: index as i32 + 1,
            insertion_code: None,
        };
        self.residue_numbers
            .as_ref()
            .map_or(Some(position), |numbers| numbers[index])
    }

    /// Whether the residue at `index` follows a gap.
    pub fn has_gap_before(&self, index: usize) -> bool {
        self.chain_breaks.binary_search(&index).is_ok()
    }
}
