//! The three-state formats of PSIPRED and S4PRED.

use super::text::{
    append, append_integer, append_probabilities, list_gap_positions, to_single_line,
};
use crate::prediction::Prediction;
use crate::state::Reduction;

const BLOCK_LENGTH: usize = 60;
const TICK_INTERVAL: usize = 10;

/// The layouts have no field for an id, so it goes in the brackets that name the program.
fn append_heading(out: &mut Vec<u8>, layout: &str, prediction: &Prediction) {
    let (version, id) = (env!("CARGO_PKG_VERSION"), to_single_line(prediction.id()));
    append!(out, "# PSIPRED {layout} (Pleated {version}: {id})\n");
}

pub(super) fn append_fasta(out: &mut Vec<u8>, prediction: &Prediction) {
    let (id, sequence) = (to_single_line(prediction.id()), prediction.sequence());
    append!(out, ">{id}");
    if !prediction.annotations().chain_breaks.is_empty() {
        append!(
            out,
            " gaps_before={}",
            list_gap_positions(prediction.annotations())
        );
    }
    append!(out, "\n{sequence}\n{}\n", prediction.q3());
}

pub(super) fn append_ss2(out: &mut Vec<u8>, prediction: &Prediction) {
    append_heading(out, "VFORMAT", prediction);
    out.push(b'\n');
    let residues = prediction
        .sequence()
        .bytes()
        .zip(prediction.probabilities3());
    for (index, (residue, [helix, strand, coil])) in residues.enumerate() {
        let state = prediction.get_state3(index, Reduction::Usual).0;
        append_integer(out, index + 1, 4);
        out.extend_from_slice(&[b' ', residue, b' ', state.letter() as u8, b' ']);
        for probability in [coil, helix, strand] {
            out.push(b' ');
            append_probabilities(out, b' ', &[probability]);
        }
        out.push(b'\n');
    }
}

pub(super) fn append_horiz(out: &mut Vec<u8>, prediction: &Prediction) {
    append_heading(out, "HFORMAT", prediction);
    let confidence: Vec<u8> = prediction
        .probabilities3()
        .map(compute_margin)
        .map(to_decile_digit)
        .collect();
    let states = prediction.q3();
    for start in (0..prediction.len()).step_by(BLOCK_LENGTH) {
        let end = prediction.len().min(start + BLOCK_LENGTH);
        for (label, line) in [
            (b"\nConf: ", &confidence[..]),
            (b"\nPred: ", states.as_bytes()),
            (b"\n  AA: ", prediction.sequence().as_bytes()),
        ] {
            out.extend_from_slice(label);
            out.extend_from_slice(&line[start..end]);
        }
        out.extend_from_slice(b"\n      ");
        for position in (start + TICK_INTERVAL..=end).step_by(TICK_INTERVAL) {
            append_integer(out, position, TICK_INTERVAL);
        }
        // PSIPRED's ruler stops four columns before the last residue.
        out.extend(std::iter::repeat_n(
            b' ',
            (end % TICK_INTERVAL).saturating_sub(4),
        ));
        out.extend_from_slice(b"\n\n");
    }
}

/// PSIPRED's confidence: the highest probability minus the second highest.
fn compute_margin([a, b, c]: [f32; 3]) -> f32 {
    let (high, low) = (a.max(b), a.min(b));
    high.max(c) - high.min(c).max(low)
}

/// The tenth that `probability` falls in, as a digit.
fn to_decile_digit(probability: f32) -> u8 {
    b'0' + ((probability * 10.0) as u8).min(9)
}
