//! Reads predictions back: Pleated's own, and other tools'.

mod json;
pub(super) mod layout;
mod psipred;
mod record;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use self::layout::create_prediction_parser;
use super::error::{ReadCause, ReadError, Result};
use super::inputs::Inputs;
use super::notice::{NoticeKind, Notices};
use super::records::Records;
use crate::prediction::Prediction;
use crate::protein::Protein;
use crate::sequence::standardize_sequence;

/// A prediction and the file that it came from.
struct FilePrediction {
    prediction: Prediction,
    file: Arc<str>,
}

/// Reads every prediction in a file, a directory or `-`, stopping at the first error.
///
/// The letters in a file are kept, even where its probabilities favour another state. A directory's
/// other files are skipped. Two files that disagree on one id and sequence are an error.
/// [`pair`](crate::pair) matches the result to labelled proteins.
pub fn read_predictions(path: impl AsRef<Path>) -> Result<Vec<Prediction>> {
    let entries = read_entries(path.as_ref(), &Notices::default())?;
    let mut first_entries = HashMap::new();
    for entry in &entries {
        let key = (entry.prediction.id(), entry.prediction.sequence());
        check_agreement(first_entries.entry(key).or_insert(entry), entry, key.0)?;
    }
    Ok(entries.into_iter().map(|entry| entry.prediction).collect())
}

/// Reads the predictions of `proteins` as [`read_predictions`] does, for [`pair`](crate::pair), and
/// adds the skipped files to `notices`.
///
/// Tools rename proteins, so any prediction of a protein's sequence is a candidate for it, unless
/// it has another protein's id. Candidates from two files that disagree are an error; of those
/// that agree, one with eight states is preferred, then one with probabilities.
pub fn read_predictions_for(
    path: impl AsRef<Path>,
    proteins: &[Protein],
    notices: &Notices,
) -> Result<Vec<Prediction>> {
    let entries = read_entries(path.as_ref(), notices)?;
    let get_key = |sequence, id| (standardize_sequence(sequence), id);
    let protein_keys: HashSet<_> = proteins
        .iter()
        .map(|protein| get_key(protein.sequence(), Some(protein.id())))
        .collect();
    // An entry whose id names no protein is stored under its sequence alone.
    let mut groups = HashMap::<_, Vec<_>>::new();
    for entry in &entries {
        let (sequence, id) = get_key(entry.prediction.sequence(), Some(entry.prediction.id()));
        let id = id.filter(|_| protein_keys.contains(&(sequence.clone(), id)));
        groups.entry((sequence, id)).or_default().push(entry);
    }
    let mut first_by_sequence = HashMap::new();
    for entry in &entries {
        first_by_sequence
            .entry(standardize_sequence(entry.prediction.sequence()))
            .or_insert(entry);
    }
    let mut predictions = Vec::new();
    for protein in proteins {
        let keys = [Some(protein.id()), None].map(|id| get_key(protein.sequence(), id));
        let candidates = keys
            .iter()
            .filter_map(|key| groups.get(key))
            .flatten()
            .copied();
        let Some(mut best) = candidates
            .clone()
            .next()
            .or(first_by_sequence.get(&keys[0].0).copied())
        else {
            continue;
        };
        for candidate in candidates {
            check_agreement(best, candidate, protein.id())?;
            if candidate.file != best.file && rank_detail(candidate) > rank_detail(best) {
                best = candidate;
            }
        }
        predictions.push(best.prediction.clone());
    }
    Ok(predictions)
}

fn rank_detail(entry: &FilePrediction) -> (bool, bool) {
    (
        entry.prediction.has_eight_states(),
        !entry.prediction.parsed_labels.letters_only,
    )
}

/// Fails if two files give different states for the protein `id`.
fn check_agreement(first: &FilePrediction, second: &FilePrediction, id: &str) -> Result<()> {
    let (a, b) = (&first.prediction, &second.prediction);
    let have_eight_states = a.has_eight_states() && b.has_eight_states();
    if first.file == second.file || (a.q3() == b.q3() && (!have_eight_states || a.q8() == b.q8())) {
        return Ok(());
    }
    let cause =
        ReadCause::ConflictingPredictions([first, second].map(|entry| entry.file.to_string()));
    Err(cause.in_record(id, None).in_file(&second.file))
}

fn read_entries(path: &Path, notices: &Notices) -> Result<Vec<FilePrediction>> {
    let mut inputs = Inputs::open(path)?;
    // PSIPRED leaves its first pass, NAME.ss, beside its result, NAME.ss2.
    inputs.exclude(|path| {
        let is_first_pass = path.extension().is_some_and(|extension| extension == "ss")
            && path.with_extension("ss2").is_file();
        if is_first_pass {
            notices.add(NoticeKind::SkippedFile, path.display());
        }
        is_first_pass
    });
    let mut records = Records::new(inputs);
    let (mut entries, mut file) = (Vec::new(), Arc::<str>::from(""));
    while let Some(record) = records.next_record(notices, |source| {
        file = source.notifier.file.as_str().into();
        create_prediction_parser(source)
    }) {
        match record {
            Ok(prediction) => entries.push(FilePrediction {
                prediction,
                file: file.clone(),
            }),
            Err(error) => records.skip_unrelated_file(error, notices)?,
        }
    }
    if entries.is_empty() {
        let error = ReadError::from(ReadCause::UnknownFormat(layout::SUPPORTED_FORMATS));
        return Err(error.in_file(&path.display().to_string()));
    }
    Ok(entries)
}
