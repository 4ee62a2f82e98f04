//! The labels in the categories that mkdssp adds to an mmCIF file.

use std::collections::HashMap;

use molframe_cif::DataBlock;

use super::row::{Row, list_rows};
use crate::read::error::{ReadCause, Result};
use crate::read::fields::parse_state;
use crate::read::structure::chain::Chain;
use crate::state::State;

/// A chain, with the index of each `label_seq_id` that has coordinates.
pub(super) struct IndexedChain {
    pub chain: Chain,
    pub indices: HashMap<i64, usize>,
    pub has_backbone: Vec<bool>,
}

/// Sets the labels that mkdssp wrote; false if there are none. The helices and sheets of an
/// unannotated file come from its authors or from other programs, and are ignored.
pub(super) fn assign_labels(
    block: &DataBlock,
    chains: &mut [IndexedChain],
    chain_indices: &HashMap<&str, usize>,
) -> Result<bool> {
    let find_residue = |chains: &[IndexedChain], row: Row, asym_item, seq_item| {
        let chain_index = *chain_indices.get(&*row.get_text(asym_item)?)?;
        Some((
            chain_index,
            *chains[chain_index]
                .indices
                .get(&row.get_integer(seq_item)?)?,
        ))
    };
    if list_rows(block, "dssp_struct_summary").next().is_some() {
        for row in list_rows(block, "dssp_struct_summary") {
            let Some((chain_index, index)) =
                find_residue(chains, row, "label_asym_id", "label_seq_id")
            else {
                continue;
            };
            let letter = row
                .get_text("secondary_structure")
                .and_then(|text| text.bytes().next());
            let get_angle = |item| {
                row.get_float(item)
                    .filter(|angle| angle.abs() <= 180.0)
                    .map(|angle| angle as f32)
            };
            let residue = &mut chains[chain_index].chain.residues[index];
            residue.state = Some(parse_state(letter.unwrap_or(b' '))?);
            residue.area = row
                .get_float("accessibility")
                .map(|area| area as f32)
                .filter(|area| area.is_finite());
            (residue.phi, residue.psi) = (get_angle("phi"), get_angle("psi"));
        }
        return Ok(true);
    }
    let is_dssp = |row: Row| {
        row.get_text("criteria")
            .is_some_and(|text| text.eq_ignore_ascii_case("DSSP"))
    };
    if !list_rows(block, "struct_conf_type").any(is_dssp) {
        return Ok(false);
    }
    for row in list_rows(block, "struct_conf") {
        let start = find_residue(chains, row, "beg_label_asym_id", "beg_label_seq_id");
        let end = find_residue(chains, row, "end_label_asym_id", "end_label_seq_id");
        let (Some((chain_index, start)), Some((_, end))) = (start, end) else {
            continue;
        };
        let state = parse_conformation(
            &row.get_text("conf_type_id").unwrap_or_default(),
            start == end,
        )?;
        let residues = chains[chain_index]
            .chain
            .residues
            .get_mut(start..=end)
            .unwrap_or_default();
        // DSSP's ranges are disjoint, and stopping at an overlap keeps the total time linear.
        for residue in residues
            .iter_mut()
            .take_while(|residue| residue.state.is_none())
        {
            residue.state = Some(state);
        }
    }
    // Coil has no range unless mkdssp ran with --write-other.
    for chain in chains {
        for (residue, &has_backbone) in chain.chain.residues.iter_mut().zip(&chain.has_backbone) {
            residue.state = residue.state.or(Some(State::C)).filter(|_| has_backbone);
        }
    }
    Ok(true)
}

fn parse_conformation(name: &str, is_single_residue: bool) -> Result<State, ReadCause> {
    Ok(match name {
        "HELX_RH_AL_P" => State::H,
        "HELX_RH_3T_P" => State::G,
        "HELX_RH_PI_P" => State::I,
        // Strands and isolated bridges share a name.
        "STRN" if is_single_residue => State::B,
        "STRN" => State::E,
        "TURN_TY1_P" => State::T,
        "BEND" => State::S,
        "HELX_LH_PP_P" | "OTHER" => State::C,
        _ => {
            return Err(ReadCause::unexpected(
                "one of mkdssp's conformation types",
                name,
            ));
        }
    })
}
