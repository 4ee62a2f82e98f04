//! A JSON object for each protein, on one line.

use super::provenance::Provenance;
use super::text::{
    append, append_decimal, append_json_string, append_probabilities, append_track_value,
    list_gap_positions,
};
use crate::annotations::Annotations;
use crate::prediction::{Change, Prediction};
use crate::segments::Segment;
use crate::state::State;
use crate::track::Track;

pub(super) fn append_object(
    out: &mut Vec<u8>,
    prediction: &Prediction,
    provenance: Option<&Provenance>,
) {
    append_identity(out, prediction);
    if let Some(provenance) = provenance {
        append_string(out, "model", &provenance.model);
        append_string(out, "checksum", &provenance.checksum);
    }
    append!(out, ",\"profile\":{}", prediction.is_profile_used());
    append_string(out, "seq", prediction.sequence());
    if prediction.has_eight_states() {
        append_string(out, "q8", &prediction.q8());
    }
    append_string(out, "q3", &prediction.q3());
    append_key(out, "conf");
    append_array(out, prediction.conf(), |out, value| {
        append_probabilities(out, b',', &[value])
    });
    if prediction.has_eight_states() {
        append_rows(out, "p8", prediction.probabilities().iter().copied());
    }
    append_rows(out, "p3", prediction.probabilities3());
    if let Some(classes) = prediction.accessibility() {
        append_rows(out, "accessibility", classes.iter().copied());
    }
    for track in Track::ALL {
        if let Some(values) = prediction.track(track) {
            append_track(out, track.name(), track, values.iter().copied());
        }
    }
    append_key(out, "segments");
    append_array(out, prediction.segments(), |out, segment| {
        append_segment(out, &segment, Some(segment.state.letter()))
    });
    if let Some(regions) = prediction.disordered_regions() {
        append_key(out, "disordered_regions");
        append_array(out, regions, |out, region| {
            append_segment(out, &region, None)
        });
    }
    append_annotations(out, prediction.annotations());
    if let Some(change) = prediction.change() {
        append_change(out, change);
    }
    out.push(b'}');
}

/// Opens an object, and appends the id and the description.
pub(super) fn append_identity(out: &mut Vec<u8>, prediction: &Prediction) {
    out.extend_from_slice(b"{\"id\":");
    append_json_string(out, prediction.id());
    if let Some(description) = &prediction.annotations().description {
        append_string(out, "description", description);
    }
}

fn append_annotations(out: &mut Vec<u8>, annotations: &Annotations) {
    if let Some(chain) = &annotations.chain {
        append_string(out, "chain", chain);
    }
    if let Some(numbers) = &annotations.residue_numbers {
        append_key(out, "resnum");
        append_array(out, numbers, |out, number| match number {
            Some(number) if number.insertion_code.is_some() => {
                out.push(b',');
                append_json_string(out, &number.to_string());
            }
            Some(number) => append!(out, ",\"{number}\""),
            None => out.extend_from_slice(b",null"),
        });
    }
    if let Some(states) = &annotations.observed_states {
        let letters = states.iter().map(|state| state.map_or('?', State::letter));
        append_string(out, "observed", &letters.collect::<String>());
    }
    if !annotations.chain_breaks.is_empty() {
        append!(
            out,
            ",\"gaps_before\":[{}]",
            list_gap_positions(annotations)
        );
    }
}

fn append_change(out: &mut Vec<u8>, change: Change<'_>) {
    let indices = 0..change.wild_type.len();
    append_string(out, "variant", change.variant);
    append_string(out, "wild_type_q3", &change.wild_type.q3());
    append_key(out, "delta_p3");
    append_array(out, indices.clone(), |out, index| {
        out.push(b',');
        append_array(out, change.delta_p3(index), |out, delta| {
            append_decimal(out, b',', delta, 3)
        });
    });
    for track in Track::ALL {
        if change.wild_type.track(track).is_some() {
            let deltas = indices
                .clone()
                .filter_map(|index| change.delta_track(track, index));
            append_track(out, &format!("delta_{track}"), track, deltas);
        }
    }
}

fn append_segment<S>(out: &mut Vec<u8>, segment: &Segment<S>, state: Option<char>) {
    append!(
        out,
        ",{{\"start\":{},\"end\":{}",
        segment.start,
        segment.end
    );
    if let Some(state) = state {
        append!(out, ",\"state\":\"{state}\"");
    }
    out.extend_from_slice(b",\"conf\"");
    append_probabilities(out, b':', &[segment.conf]);
    out.push(b'}');
}

fn append_key(out: &mut Vec<u8>, key: &str) {
    append!(out, ",\"{key}\":");
}

pub(super) fn append_string(out: &mut Vec<u8>, key: &str, text: &str) {
    append_key(out, key);
    append_json_string(out, text);
}

fn append_track(out: &mut Vec<u8>, key: &str, track: Track, values: impl Iterator<Item = f32>) {
    append_key(out, key);
    append_array(out, values, |out, value| {
        append_track_value(out, b',', track, value)
    });
}

/// Appends an array. `append_item` starts each item with a comma; the first becomes the bracket.
#[inline]
fn append_array<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    append_item: impl Fn(&mut Vec<u8>, T),
) {
    let start = out.len();
    items.into_iter().for_each(|item| append_item(out, item));
    match out.get_mut(start) {
        Some(comma) => *comma = b'[',
        None => out.push(b'['),
    }
    out.push(b']');
}

fn append_rows<const N: usize>(out: &mut Vec<u8>, key: &str, rows: impl Iterator<Item = [f32; N]>) {
    append_key(out, key);
    append_array(out, rows, |out, row| {
        out.push(b',');
        append_array(out, [row], |out, row| append_probabilities(out, b',', &row));
    });
}
