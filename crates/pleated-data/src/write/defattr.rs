//! ChimeraX's attribute assignment file: control lines, then `\tresidue\tvalue` lines.

use std::collections::HashMap;
use std::io;

use super::provenance::{Provenance, describe_source};
use super::text::{append, append_decimal, to_single_line};
use crate::prediction::Prediction;
use crate::track::Track;

/// The chains of one file, each with its protein's id. A protein with no chain id has `None`, and
/// applies to every chain.
#[derive(Clone, Default)]
pub(super) struct ChainSet(HashMap<Option<String>, String>);

impl ChainSet {
    /// Adds the chain of `prediction`, unless its values would overwrite another protein's.
    pub fn insert(&mut self, prediction: &Prediction) -> io::Result<()> {
        let (id, chain) = (prediction.id(), &prediction.annotations().chain);
        let reject = |message| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        if let Some(chain) = chain
            && !chain
                .chars()
                .all(|character| character.is_ascii_alphanumeric())
        {
            return reject(format!(
                "the chain id {chain:?} of {id} is not alphanumeric"
            ));
        }
        let conflict = match chain {
            Some(_) => self.0.get(chain).or(self.0.get(&None)),
            None => self.0.values().next(),
        };
        if let Some(other) = conflict {
            return reject(format!(
                "{other} and {id} would set attributes of the same residues; \
                 write to a directory, for a file for each"
            ));
        }
        self.0.insert(chain.clone(), id.to_owned());
        Ok(())
    }
}

pub(super) fn append_header(out: &mut Vec<u8>, provenance: Option<&Provenance>) {
    append!(out, "# {}\n", to_single_line(&describe_source(provenance)));
    append!(
        out,
        "# Open the structure and this file, then: color byattribute r:pleated_helix\n"
    );
}

pub(super) fn append_attributes(out: &mut Vec<u8>, prediction: &Prediction) {
    let annotations = prediction.annotations();
    let chain = annotations
        .chain
        .as_deref()
        .filter(|chain| !chain.is_empty());
    let chain = chain.map_or(String::new(), |chain| format!("/{chain}"));
    let specifiers: Vec<_> = (0..prediction.len())
        .filter_map(|index| {
            Some((
                index,
                format!("\t{chain}:{}", annotations.residue_number(index)?),
            ))
        })
        .collect();
    append!(out, "# {}\n", to_single_line(prediction.id()));
    let mut append_attribute = |name: &str, values: &[f32]| {
        append!(out, "attribute: pleated_{name}\nrecipient: residues\n");
        for (index, specifier) in &specifiers {
            out.extend_from_slice(specifier.as_bytes());
            append_decimal(out, b'\t', values[*index], 3);
            out.push(b'\n');
        }
    };
    for (state_index, name) in ["helix", "strand", "coil"].into_iter().enumerate() {
        let values = prediction.probabilities3().map(|row| row[state_index]);
        append_attribute(name, &values.collect::<Vec<_>>());
    }
    append_attribute("conf", &prediction.conf3());
    for track in Track::ALL {
        if let Some(values) = prediction.track(track) {
            append_attribute(track.name(), values);
        }
    }
    if let Some(change) = prediction.change() {
        let magnitudes = (0..prediction.len()).map(|index| change.magnitude(index));
        append_attribute("change", &magnitudes.collect::<Vec<_>>());
    }
}
