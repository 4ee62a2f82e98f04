//! The tables: a row for each residue (`tsv`, `netsurfp`), segment or protein.

use super::text::{
    append, append_decimal, append_integer, append_probabilities, append_track_value,
    to_single_line,
};
use crate::annotations::Annotations;
use crate::prediction::{Prediction, argmax};
use crate::state::Reduction;
use crate::track::{Track, get_max_area};

pub(super) const NETSURFP_HEADER: &str = "id, seq, n, rsa, asa, q3, p[q3_H], p[q3_E], p[q3_C], q8, \
    p[q8_G], p[q8_H], p[q8_I], p[q8_B], p[q8_E], p[q8_S], p[q8_T], p[q8_C], phi, psi, disorder\n";

/// The optional groups of columns in one table.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Columns {
    /// Residue numbers, observed states and gaps.
    pub has_numbering: bool,
    /// A variant's change from its wild type.
    pub has_changes: bool,
}

/// `text` as a cell that spreadsheets and CSV readers treat as text.
fn escape_cell(text: &str, delimiter: char) -> String {
    let mut cell = to_single_line(text);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        cell.insert(0, '\'');
    }
    if cell.contains(['"', delimiter]) {
        cell = format!("\"{}\"", cell.replace('"', "\"\""));
    }
    cell
}

fn append_missing_cells(out: &mut Vec<u8>, count: usize) {
    (0..count).for_each(|_| out.extend_from_slice(b"\tNA"));
}

fn append_track_cell(out: &mut Vec<u8>, track: Track, value: Option<f32>) {
    match value {
        Some(value) => append_track_value(out, b'\t', track, value),
        None => append_missing_cells(out, 1),
    }
}

fn append_residue_number(out: &mut Vec<u8>, annotations: &Annotations, index: usize) {
    match annotations.residue_number(index) {
        Some(number) => append!(out, "\t{number}"),
        None => append_missing_cells(out, 1),
    }
}

pub(super) fn append_tsv_header(out: &mut Vec<u8>, columns: Columns) {
    out.extend_from_slice(
        b"id\tpos\taa\tq8\tq3\tconf\tp8_H\tp8_G\tp8_I\tp8_E\tp8_B\tp8_T\tp8_S\tp8_C\t\
        p3_H\tp3_E\tp3_C\tacc\tp_buried\tp_absolute\tp_relative\tp_exposed",
    );
    for track in Track::ALL {
        append!(out, "\t{track}");
    }
    if columns.has_numbering {
        out.extend_from_slice(b"\tresnum\tobserved\tgap_before");
    }
    if columns.has_changes {
        out.extend_from_slice(b"\tvariant\twild_type_q3\tdelta_p3_H\tdelta_p3_E\tdelta_p3_C");
        for track in Track::ALL {
            append!(out, "\tdelta_{track}");
        }
    }
    out.push(b'\n');
}

pub(super) fn append_tsv_rows(out: &mut Vec<u8>, prediction: &Prediction, columns: Columns) {
    let id = escape_cell(prediction.id(), '\t') + "\t";
    let residues = prediction
        .sequence()
        .bytes()
        .zip(prediction.probabilities());
    for (index, (residue, row)) in residues.enumerate() {
        let (state, confidence) = prediction.get_state(index);
        let q3 = prediction.get_state3(index, Reduction::Usual).0.letter() as u8;
        out.extend_from_slice(id.as_bytes());
        append_integer(out, index + 1, 0);
        if prediction.has_eight_states() {
            out.extend_from_slice(&[b'\t', residue, b'\t', state.letter() as u8, b'\t', q3]);
            append_probabilities(out, b'\t', &[confidence]);
            append_probabilities(out, b'\t', row);
        } else {
            out.extend_from_slice(&[b'\t', residue, b'\t', b'N', b'A', b'\t', q3]);
            append_probabilities(out, b'\t', &[confidence]);
            append_missing_cells(out, row.len());
        }
        append_probabilities(out, b'\t', &Reduction::Usual.sum(row));
        if let Some(classes) = prediction.accessibility() {
            out.extend_from_slice(&[b'\t', b'0' + argmax(&classes[index]) as u8]);
            append_probabilities(out, b'\t', &classes[index]);
        } else {
            append_missing_cells(out, 5);
        }
        for track in Track::ALL {
            append_track_cell(
                out,
                track,
                prediction.track(track).map(|values| values[index]),
            );
        }
        if columns.has_numbering {
            append_numbering_cells(out, prediction.annotations(), index);
        }
        if columns.has_changes {
            append_change_cells(out, prediction, index);
        }
        out.push(b'\n');
    }
}

fn append_numbering_cells(out: &mut Vec<u8>, annotations: &Annotations, index: usize) {
    append_residue_number(out, annotations, index);
    match (annotations.observed_states.as_ref()).and_then(|states| states[index]) {
        Some(state) => out.extend_from_slice(&[b'\t', state.letter() as u8]),
        None => append_missing_cells(out, 1),
    }
    out.extend_from_slice(&[b'\t', b'0' + u8::from(annotations.has_gap_before(index))]);
}

fn append_change_cells(out: &mut Vec<u8>, prediction: &Prediction, index: usize) {
    let Some(change) = prediction.change() else {
        return append_missing_cells(out, 5 + Track::ALL.len());
    };
    let wild_type_state = change.wild_type.get_state3(index, Reduction::Usual).0;
    append!(out, "\t{}\t{}", change.variant, wild_type_state.letter());
    for delta in change.delta_p3(index) {
        append_decimal(out, b'\t', delta, 3);
    }
    for track in Track::ALL {
        append_track_cell(out, track, change.delta_track(track, index));
    }
}

pub(super) fn append_segments_header(out: &mut Vec<u8>, columns: Columns) {
    out.extend_from_slice(b"id\tstart\tend\tstate\tconf");
    if columns.has_numbering {
        out.extend_from_slice(b"\tresnum_start\tresnum_end\tgap_before");
    }
    out.push(b'\n');
}

pub(super) fn append_segment_rows(out: &mut Vec<u8>, prediction: &Prediction, columns: Columns) {
    let (id, annotations) = (escape_cell(prediction.id(), '\t'), prediction.annotations());
    for segment in prediction.segments() {
        let (start, end) = (segment.start, segment.end);
        append!(out, "{id}\t{start}\t{end}\t{}", segment.state.letter());
        append_probabilities(out, b'\t', &[segment.conf]);
        if columns.has_numbering {
            append_residue_number(out, annotations, start - 1);
            append_residue_number(out, annotations, end - 1);
            append!(out, "\t{}", u8::from(annotations.has_gap_before(start - 1)));
        }
        out.push(b'\n');
    }
}

pub(super) fn append_summary_header(out: &mut Vec<u8>, columns: Columns) {
    out.extend_from_slice(b"id\tlength\thelix\tstrand\tcoil\tdisordered");
    if columns.has_changes {
        out.extend_from_slice(b"\tvariant\tchanged_residues\tmax_change\tmax_change_resnum");
    }
    out.push(b'\n');
}

pub(super) fn append_summary_row(out: &mut Vec<u8>, prediction: &Prediction, columns: Columns) {
    append!(
        out,
        "{}\t{}",
        escape_cell(prediction.id(), '\t'),
        prediction.len()
    );
    append_probabilities(out, b'\t', &prediction.state_fractions());
    append_track_cell(out, Track::Disorder, prediction.disordered_fraction());
    match prediction.change() {
        _ if !columns.has_changes => {}
        Some(change) => {
            append!(
                out,
                "\t{}\t{}",
                change.variant,
                change.changed_residue_count()
            );
            let magnitudes = (0..prediction.len()).map(|index| (index, change.magnitude(index)));
            let largest = magnitudes.max_by(|a, b| a.1.total_cmp(&b.1));
            match largest.filter(|&(_, magnitude)| magnitude > 0.0) {
                Some((index, magnitude)) => {
                    append_probabilities(out, b'\t', &[magnitude]);
                    append_residue_number(out, prediction.annotations(), index);
                }
                None => out.extend_from_slice(b"\t0.000\tNA"),
            }
        }
        None => append_missing_cells(out, 4),
    }
    out.push(b'\n');
}

/// A value that the model does not predict is `nan`, which still parses as a number.
pub(super) fn append_netsurfp_rows(out: &mut Vec<u8>, prediction: &Prediction) {
    let id = escape_cell(&format!(">{}", prediction.id()), ',');
    let residues = prediction
        .sequence()
        .bytes()
        .zip(prediction.probabilities());
    for (index, (residue, row)) in residues.enumerate() {
        let append_track = |out: &mut Vec<u8>, track| match prediction.track(track) {
            Some(values) => append_track_value(out, b',', track, values[index]),
            None => out.extend_from_slice(b",nan"),
        };
        out.extend_from_slice(id.as_bytes());
        out.extend_from_slice(&[b',', residue, b',']);
        append_integer(out, index + 1, 0);
        append_track(out, Track::Rsa);
        match prediction.rsa().zip(get_max_area(residue)) {
            Some((rsa, max_area)) => append_decimal(out, b',', rsa[index] * max_area, 1),
            None => out.extend_from_slice(b",nan"),
        }
        out.extend_from_slice(&[
            b',',
            prediction.get_state3(index, Reduction::Usual).0.letter() as u8,
        ]);
        append_probabilities(out, b',', &Reduction::Usual.sum(row));
        if prediction.has_eight_states() {
            let [h, g, i, e, b, t, s, c] = *row;
            out.extend_from_slice(&[b',', prediction.get_state(index).0.letter() as u8]);
            append_probabilities(out, b',', &[g, h, i, b, e, s, t, c]);
        } else {
            out.extend_from_slice(b",,nan,nan,nan,nan,nan,nan,nan,nan");
        }
        for track in [Track::Phi, Track::Psi, Track::Disorder] {
            append_track(out, track);
        }
        out.push(b'\n');
    }
}
