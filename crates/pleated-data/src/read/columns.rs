//! The columns of a table of proteins, and the header names that select them.

use std::str::FromStr;

use crate::names::{UnknownName, named};

/// The meaning of a column in a table of proteins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Column {
    /// The protein's name.
    Id,
    /// A chain id, which is appended to the name.
    Chain,
    /// The residues.
    Sequence,
    /// The residue count, which is checked.
    Length,
    /// PSSM scores.
    Pssm,
    /// Eight-state labels.
    Q8,
    /// Three-state labels.
    Q3,
    /// Labels that have eight states if the file uses any of G, I, B, T and S; otherwise three.
    States,
    /// 1 for each residue that is scored.
    Mask,
    /// 1 for each residue that has coordinates: both a mask and the inverse of disorder.
    Resolved,
    /// 1 for each disordered residue.
    Disorder,
    /// Accessible areas in Å².
    Asa,
    /// The backbone angles φ.
    Phi,
    /// The backbone angles ψ.
    Psi,
    /// An identifier shared by homologs.
    Cluster,
}

named!(
    Column, "column",
    Id => "id", Chain => "chain", Sequence => "seq", Length => "len", Pssm => "pssm", Q8 => "q8",
    Q3 => "q3", States => "states", Mask => "mask", Resolved => "resolved", Disorder => "disorder",
    Asa => "asa", Phi => "phi", Psi => "psi", Cluster => "cluster"
);

impl Column {
    /// Every column, in declaration order.
    pub(super) const ALL: [Self; 15] = {
        use Column::*;
        [
            Id, Chain, Sequence, Length, Pssm, Q8, Q3, States, Mask, Resolved, Disorder, Asa, Phi,
            Psi, Cluster,
        ]
    };

    /// The normalized header names that select this column by default, in order of precedence.
    pub(super) fn default_names(self) -> &'static [&'static str] {
        match self {
            Self::Id => &["id", "pdb_id", "name", "entry", "accession", "chain_id"],
            Self::Chain => &["chain_code", "chain_id"],
            Self::Sequence => &["seq", "sequence", "input"],
            Self::Length => &["len"],
            Self::Pssm => &["pssm"],
            Self::Q8 => &["q8", "sst8", "ss8", "dssp8"],
            Self::Q3 => &["q3", "sst3", "ss3", "dssp3"],
            Self::States => &["states", "ss", "sst", "dssp", "label", "labels", "expected"],
            Self::Mask => &["mask", "cb513_mask"],
            Self::Resolved => &["resolved"],
            Self::Disorder => &["disorder"],
            Self::Asa => &["asa"],
            Self::Phi => &["phi"],
            Self::Psi => &["psi"],
            Self::Cluster => &["cluster"],
        }
    }

    pub(super) fn is_label(self) -> bool {
        !matches!(
            self,
            Self::Id | Self::Chain | Self::Sequence | Self::Length | Self::Pssm
        )
    }
}

/// A header name without case, padding, quotes or comment marks, and with `_` for each space.
pub(super) fn normalize_name(name: &str) -> String {
    let is_padding = |c: char| c.is_whitespace() || c == '"' || c == '#';
    name.trim_matches(is_padding)
        .to_lowercase()
        .replace(' ', "_")
}

/// Selects a table's column by its header name. It parses from text such as `seq=protein`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnMapping {
    pub(super) column: Column,
    pub(super) name: String,
}

impl ColumnMapping {
    /// Reads `column` from the header `name`. An empty `name` disables the column.
    pub fn new(column: Column, name: &str) -> Self {
        Self {
            column,
            name: normalize_name(name),
        }
    }
}

/// Text that is not a [`ColumnMapping`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ColumnMappingError {
    /// The text has no `=`.
    #[error("expected COLUMN=NAME, such as seq=protein")]
    MissingSeparator,
    /// The text before `=` is not a [`Column`].
    #[error(transparent)]
    UnknownColumn(#[from] UnknownName),
}

impl FromStr for ColumnMapping {
    type Err = ColumnMappingError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, name) = text
            .split_once('=')
            .ok_or(ColumnMappingError::MissingSeparator)?;
        Ok(Self::new(column.trim().parse()?, name))
    }
}

/// The header names that can select `column`: its mapping if it has one, or else its defaults.
pub(super) fn list_header_names(column: Column, mappings: &[ColumnMapping]) -> Vec<&str> {
    match mappings.iter().rfind(|mapping| mapping.column == column) {
        Some(mapping) if mapping.name.is_empty() => Vec::new(),
        Some(mapping) => vec![&mapping.name],
        None => {
            let is_unmapped = |name: &&str| mappings.iter().all(|mapping| mapping.name != *name);
            column
                .default_names()
                .iter()
                .copied()
                .filter(is_unmapped)
                .collect()
        }
    }
}
