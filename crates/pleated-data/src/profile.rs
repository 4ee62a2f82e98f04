//! Profiles on PSI-BLAST's scale, from the amino acids seen at each position.
//!
//! Observed frequencies are mixed with pseudocounts from BLOSUM62 (Altschul et al. 1997), of which
//! a varied column gets more than a conserved one (Altschul et al. 2009).

pub(crate) mod alignment;
pub(crate) mod blosum;
pub(crate) mod column;

pub use column::MIN_ALIGNMENT_DEPTH;
