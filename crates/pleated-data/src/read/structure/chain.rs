//! A chain of a structure or a DSSP file, and its conversion to a protein.

use crate::annotations::{Annotations, ResidueNumber};
use crate::protein::{Protein, ProteinError};
use crate::read::error::{ReadCause, Result};
use crate::read::fields::filter_known;
use crate::state::State;

#[derive(Debug, Clone, Copy, Default)]
pub(in crate::read) struct Residue {
    pub letter: u8,
    pub number: Option<ResidueNumber>,
    pub state: Option<State>,
    pub area: Option<f32>,
    pub phi: Option<f32>,
    pub psi: Option<f32>,
    pub is_disordered: Option<bool>,
    /// Residues that the input lacks precede this one.
    pub follows_gap: bool,
}

#[derive(Debug, Clone, Default)]
pub(in crate::read) struct Chain {
    /// The author's id, which may be empty.
    pub id: String,
    pub line: Option<u64>,
    pub residues: Vec<Residue>,
}

impl Chain {
    /// The protein named `STEM_CHAIN`.
    pub fn into_protein(self, stem: &str) -> Result<Protein> {
        let id = match self.id.as_str() {
            "" => stem.to_owned(),
            chain => format!("{stem}_{chain}"),
        };
        let protein = self.build_protein(&id);
        protein.map_err(|error| ReadCause::from(error).in_record(&id, self.line))
    }

    fn map_residues<T>(&self, get_field: impl Fn(&Residue) -> T) -> Vec<T> {
        self.residues.iter().map(get_field).collect()
    }

    pub fn sequence(&self) -> String {
        self.residues
            .iter()
            .map(|residue| char::from(residue.letter))
            .collect()
    }

    fn build_protein(&self, id: &str) -> Result<Protein, ProteinError> {
        let states = self.map_residues(|residue| residue.state);
        let breaks = (1..self.residues.len()).filter(|&index| self.residues[index].follows_gap);
        let mut protein = Protein::new(id, &self.sequence())?.with_annotations(Annotations {
            description: None,
            chain: Some(self.id.clone()),
            residue_numbers: Some(self.map_residues(|residue| residue.number)),
            observed_states: Some(states.clone()),
            chain_breaks: breaks.collect(),
        })?;
        if let Some(states) = filter_known(states) {
            protein = protein.with_states(states)?;
        }
        if let Some(areas) = filter_known(self.map_residues(|residue| residue.area)) {
            protein = protein.with_areas(areas)?;
        }
        if let Some(angles) = filter_known(self.map_residues(|residue| residue.phi)) {
            protein = protein.with_phi(angles)?;
        }
        if let Some(angles) = filter_known(self.map_residues(|residue| residue.psi)) {
            protein = protein.with_psi(angles)?;
        }
        if let Some(flags) = filter_known(self.map_residues(|residue| residue.is_disordered)) {
            protein = protein.with_disorder(flags)?;
        }
        Ok(protein)
    }
}
