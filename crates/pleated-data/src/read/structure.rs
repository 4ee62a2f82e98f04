//! Structures in the PDB format and in mmCIF: one protein for each protein chain.

pub(super) mod chain;
mod mmcif;
mod model;
mod monomers;
mod pdb;

use self::chain::Chain;
use super::error::{ReadCause, Result};
use super::parser::Usage;
use super::source::Source;
use crate::protein::Protein;

pub(super) fn read_pdb(source: Source, usage: Usage) -> Result<Vec<Result<Protein>>> {
    build_proteins(&source.stem(), pdb::read_chains(source)?, usage)
}

pub(super) fn read_mmcif(source: Source, usage: Usage) -> Result<Vec<Result<Protein>>> {
    build_proteins(&source.stem(), mmcif::read_chains(source)?, usage)
}

fn build_proteins(stem: &str, chains: Vec<Chain>, usage: Usage) -> Result<Vec<Result<Protein>>> {
    let mut residues = chains.iter().flat_map(|chain| &chain.residues);
    if usage == Usage::Labelled && !residues.any(|residue| residue.state.is_some()) {
        return Err(ReadCause::Structure.into());
    }
    Ok(chains
        .into_iter()
        .map(|chain| chain.into_protein(stem))
        .collect())
}
