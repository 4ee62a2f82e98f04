//! The residues that have coordinates in a structure's first model.

use std::collections::HashMap;

use super::chain::Residue;
use super::monomers::{get_amino_acid_letter, is_nucleotide};
use crate::annotations::ResidueNumber;

/// The atoms that DSSP needs in a residue; each is one bit of [`ModelResidue::backbone_bits`].
const BACKBONE_ATOMS: [&str; 4] = ["N", "CA", "C", "O"];

/// The largest distance in Å between the Cα atoms of bonded residues; a trans peptide has 3.8.
const MAX_BONDED_DISTANCE: f64 = 4.3;

/// One atom's row, from either format.
pub(super) struct Atom<'a> {
    pub name: &'a str,
    /// The key that groups atoms into chains.
    pub chain_key: &'a str,
    pub author_chain: &'a str,
    pub residue_name: &'a str,
    pub number: Option<ResidueNumber>,
    /// mmCIF's `label_seq_id`: the position in the declared sequence.
    pub seq_id: Option<i64>,
    pub is_hetero: bool,
    pub position: Option<[f64; 3]>,
}

pub(super) struct ModelResidue {
    pub name: String,
    pub number: Option<ResidueNumber>,
    pub seq_id: Option<i64>,
    is_hetero: bool,
    backbone_bits: u8,
    alpha_carbon: Option<[f64; 3]>,
}

impl ModelResidue {
    pub fn has_backbone(&self) -> bool {
        self.backbone_bits == 0b1111
    }

    /// Whether the two Cα atoms are within bonding distance; `None` if either is missing.
    fn is_bonded_to(&self, other: &Self) -> Option<bool> {
        let pairs = self.alpha_carbon?.into_iter().zip(other.alpha_carbon?);
        Some(pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>() <= MAX_BONDED_DISTANCE.powi(2))
    }
}

pub(super) struct ModelChain {
    pub key: String,
    pub author_id: String,
    pub residues: Vec<ModelResidue>,
}

impl ModelChain {
    pub fn has_nucleotides(&self) -> bool {
        self.residues
            .iter()
            .any(|residue| is_nucleotide(&residue.name))
    }

    /// The amino acids of the polymer, without solvent and ligands, with `follows_gap` set at each
    /// chain break.
    pub fn list_amino_acids(&self) -> Vec<(&ModelResidue, Residue)> {
        let mut amino_acids: Vec<(&ModelResidue, Residue)> = Vec::new();
        for (index, residue) in self.residues.iter().enumerate() {
            let letter = get_amino_acid_letter(&residue.name);
            let neighbors =
                [index.wrapping_sub(1), index + 1].map(|index| self.residues.get(index));
            let is_linked = neighbors
                .iter()
                .flatten()
                .any(|other| residue.is_bonded_to(other) == Some(true));
            let is_amino_acid = letter.is_some() || residue.backbone_bits & 0b111 == 0b111;
            if !is_amino_acid || (residue.is_hetero && !is_linked) {
                continue;
            }
            let follows_gap = amino_acids.last().is_some_and(|(previous, _)| {
                let numbers = previous.number.zip(residue.number);
                let is_consecutive = numbers.is_none_or(|(a, b)| a.number.abs_diff(b.number) <= 1);
                !residue.is_bonded_to(previous).unwrap_or(is_consecutive)
            });
            let (letter, number) = (letter.unwrap_or(b'X'), residue.number);
            amino_acids.push((
                residue,
                Residue {
                    letter,
                    number,
                    follows_gap,
                    ..Residue::default()
                },
            ));
        }
        amino_acids
    }
}

/// Chains in order of first appearance.
#[derive(Default)]
pub(super) struct Model {
    pub chains: Vec<ModelChain>,
    indices: HashMap<String, usize>,
}

impl Model {
    pub fn get_chain(&self, key: &str) -> Option<&ModelChain> {
        Some(&self.chains[*self.indices.get(key)?])
    }

    pub fn push_atom(&mut self, atom: &Atom) {
        let index = self
            .indices
            .get(atom.chain_key)
            .copied()
            .unwrap_or_else(|| {
                self.indices
                    .insert(atom.chain_key.to_owned(), self.chains.len());
                self.chains.push(ModelChain {
                    key: atom.chain_key.to_owned(),
                    author_id: atom.author_chain.to_owned(),
                    residues: Vec::new(),
                });
                self.chains.len() - 1
            });
        let residues = &mut self.chains[index].residues;
        // Alternative residue types at one position share its number; the first is kept.
        if residues
            .last()
            .is_none_or(|last| (last.number, last.seq_id) != (atom.number, atom.seq_id))
        {
            residues.push(ModelResidue {
                name: atom.residue_name.to_ascii_uppercase(),
                number: atom.number,
                seq_id: atom.seq_id,
                is_hetero: atom.is_hetero,
                backbone_bits: 0,
                alpha_carbon: None,
            });
        }
        let bit = BACKBONE_ATOMS.iter().position(|&name| name == atom.name);
        if let (Some(residue), Some(bit)) = (residues.last_mut(), bit) {
            residue.backbone_bits |= 1 << bit;
            if atom.name == "CA" {
                residue.alpha_carbon = residue.alpha_carbon.or(atom.position);
            }
        }
    }
}
