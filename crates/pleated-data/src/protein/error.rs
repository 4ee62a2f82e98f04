//! The causes of an invalid protein.

use crate::limits::MAX_RESIDUES;

/// Why a sequence, or something attached to it, is not a valid protein. Positions count from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ProteinError {
    #[error("the sequence has no residues")]
    Empty,
    #[error("the sequence is longer than the limit of {MAX_RESIDUES} residues")]
    TooLong,
    #[error("{character:?} at position {position} is not an amino acid")]
    Character { character: char, position: usize },
    #[error(
        "a stop ('*' or '.') inside the sequence at position {position}; split it there, or write X"
    )]
    InternalStop { position: usize },
    #[error(
        "':' or '/' at position {position} joins two chains; give each chain as its own sequence"
    )]
    JoinedChains { position: usize },
    #[error("the sequence looks like DNA or RNA; translate it to protein first")]
    NucleicAcid,
    #[error("{found} {what} for {residues} residues")]
    Length {
        what: &'static str,
        found: usize,
        residues: usize,
    },
    #[error("a profile value at position {position} is not between 0 and 1")]
    ProfileRange { position: usize },
    #[error("the profile has {profile} at position {position}, where the sequence has {sequence}")]
    ProfileResidue {
        position: usize,
        profile: char,
        sequence: char,
    },
}
