//! Profiles from their own files, and the rule that matches them to proteins.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::detect::choose_format;
use super::dispatch::create_parser;
use super::error::{ReadCause, ReadError, Result};
use super::format::InputFormat;
use super::inputs::Inputs;
use super::notice::Notices;
use super::parser::{ParseSettings, Usage};
use super::records::Records;
use crate::protein::Protein;

/// The profiles in a PSSM, HHM, alignment or table, or in a directory of them.
#[derive(Debug, Clone)]
pub struct ProfileSet {
    name: String,
    paths: Vec<PathBuf>,
    queries: Vec<Protein>,
    /// Indices into `queries`, keyed by a sequence, an id, or both.
    indices: HashMap<(Option<String>, Option<String>), usize>,
}

impl ProfileSet {
    /// Reads every profile under `path`. FASTA whose rows line up is an alignment here, whatever
    /// its extension. A directory's other files are skipped, and added to `notices`.
    pub fn open(path: impl AsRef<Path>, notices: &Notices) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let settings = ParseSettings {
            usage: Usage::Profiles,
            ..ParseSettings::default()
        };
        let mut records = Records::new(Inputs::open(path.as_ref())?);
        let (mut queries, mut format, mut stem) = (Vec::new(), InputFormat::Fasta, String::new());
        while let Some(record) = records.next_record(notices, |source| {
            use InputFormat::{Cb6133, Jsonl, Table};
            (format, stem) = (choose_format(&source, &settings)?, source.stem());
            if !format.is_profile() && !matches!(format, Table | Jsonl | Cb6133) {
                return Err(ReadCause::NotProfile(format).into());
            }
            create_parser(format, source, &settings)
        }) {
            match record {
                Ok(query) if format.is_profile() || query.profile().is_some() => {
                    queries.push((query.without_labels(), stem.clone()));
                }
                Ok(_) => {}
                Err(error) => records.skip_unrelated_file(error, notices)?,
            }
        }
        if queries.is_empty() {
            return Err(ReadError::from(ReadCause::NotProfile(format)).in_file(&name));
        }
        // The first entry for a key wins, so shallow alignments go last.
        queries.sort_by_key(|(query, _)| query.profile().is_none());
        let (queries, stems): (Vec<_>, Vec<_>) = queries.into_iter().unzip();
        let mut indices = HashMap::new();
        let by_stem = stems.iter().map(String::as_str).enumerate();
        for (index, id) in queries.iter().map(Protein::id).enumerate().chain(by_stem) {
            for key in list_keys(queries[index].sequence(), id) {
                indices.entry(key).or_insert(index);
            }
        }
        Ok(Self {
            name,
            paths: records.inputs.paths().to_vec(),
            queries,
            indices,
        })
    }

    /// The files that were read.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Gives `protein` the profile with its sequence and id; else one with its sequence; else one
    /// with its id. A profile's id is its query's or its file's stem. A shallow alignment leaves the
    /// protein with no profile.
    pub fn attach_to(&self, protein: Protein) -> Result<Protein, ReadCause> {
        let keys = list_keys(protein.sequence(), protein.id());
        let index = keys.iter().find_map(|key| self.indices.get(key).copied());
        // A file's only profile is tried under any id, so that an error shows the mismatch.
        let index = index.or((self.queries.len() == 1 && self.paths.len() == 1).then_some(0));
        let (file, id) = (self.name.clone(), protein.id().to_owned());
        let Some(index) = index else {
            return Err(ReadCause::MissingProfile { file, id });
        };
        let result = protein.with_profile_from(&self.queries[index]);
        result.map_err(|source| ReadCause::MismatchedProfile { file, id, source })
    }
}

/// A protein's lookup keys, in order of precedence.
fn list_keys(sequence: &str, id: &str) -> [(Option<String>, Option<String>); 3] {
    let (sequence, id) = (Some(sequence.to_owned()), Some(id.to_owned()));
    [(sequence.clone(), id.clone()), (sequence, None), (None, id)]
}
