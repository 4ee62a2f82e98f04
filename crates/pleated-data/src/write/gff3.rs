//! Features in GFF3, with the types of the Sequence Ontology.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::provenance::{Provenance, describe_source};
use super::text::{append, append_probabilities, list_gap_positions, to_single_line};
use crate::annotations::Annotations;
use crate::prediction::Prediction;
use crate::segments::Segment;
use crate::state::State3;

/// What a sequence id must escape: all but `[a-zA-Z0-9.:^*$@!+_?|-]`.
const SEQID_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b':')
    .remove(b'^')
    .remove(b'*')
    .remove(b'$')
    .remove(b'@')
    .remove(b'!')
    .remove(b'+')
    .remove(b'_')
    .remove(b'?')
    .remove(b'|')
    .remove(b'-');

/// What an attribute value must escape.
const VALUE_ESCAPES: &AsciiSet = &CONTROLS.add(b'%').add(b';').add(b'=').add(b'&').add(b',');

pub(super) fn append_header(out: &mut Vec<u8>, provenance: Option<&Provenance>) {
    append!(
        out,
        "##gff-version 3\n# {}\n",
        to_single_line(&describe_source(provenance))
    );
}

pub(super) fn append_features(
    out: &mut Vec<u8>,
    prediction: &Prediction,
    provenance: Option<&Provenance>,
) {
    let (annotations, length) = (prediction.annotations(), prediction.len());
    let id = Some(prediction.id())
        .filter(|id| !id.is_empty())
        .unwrap_or("unnamed");
    let seqid = utf8_percent_encode(id, SEQID_ESCAPES).to_string();
    append!(out, "##sequence-region {seqid} 1 {length}\n");
    append!(out, "{seqid}\tPleated\tpolypeptide\t1\t{length}\t.\t.\t.\t");
    append!(out, "Name={}", utf8_percent_encode(id, VALUE_ESCAPES));
    append_attribute(out, "Note", annotations.description.as_deref());
    append_attribute(out, "model", provenance.map(|source| &*source.model));
    append_attribute(out, "checksum", provenance.map(|source| &*source.checksum));
    append!(out, ";profile={}", prediction.is_profile_used());
    if !annotations.chain_breaks.is_empty() {
        append!(out, ";gaps_before={}", list_gap_positions(annotations));
    }
    out.push(b'\n');
    for segment in prediction.segments() {
        let names = match segment.state {
            State3::H => ["peptide_helix", "helix"],
            State3::E => ["beta_strand", "strand"],
            State3::C => continue,
        };
        append_feature(out, &seqid, names, &segment, annotations);
    }
    for region in prediction.disordered_regions().unwrap_or_default() {
        let names = [
            "intrinsically_unstructured_polypeptide_region",
            "disordered",
        ];
        append_feature(out, &seqid, names, &region, annotations);
    }
    out.extend_from_slice(b"###\n");
}

fn append_feature<S>(
    out: &mut Vec<u8>,
    seqid: &str,
    [feature_type, name]: [&str; 2],
    segment: &Segment<S>,
    annotations: &Annotations,
) {
    let (start, end) = (segment.start, segment.end);
    append!(out, "{seqid}\tPleated\t{feature_type}\t{start}\t{end}");
    append_probabilities(out, b'\t', &[segment.conf]);
    append!(out, "\t.\t.\tName={name}");
    if let Some(numbers) = &annotations.residue_numbers {
        for (key, position) in [("resnum_start", start), ("resnum_end", end)] {
            let number = numbers[position - 1].map(|number| number.to_string());
            append_attribute(out, key, number.as_deref());
        }
    }
    out.push(b'\n');
}

fn append_attribute(out: &mut Vec<u8>, key: &str, value: Option<&str>) {
    if let Some(value) = value.filter(|value| !value.is_empty()) {
        append!(out, ";{key}={}", utf8_percent_encode(value, VALUE_ESCAPES));
    }
}
