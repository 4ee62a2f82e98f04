//! Turns the sequence text of a record into proteins, and rejects text that only resembles one.

use std::borrow::Cow;

use super::error::ReadCause;
use crate::annotations::{Annotations, ResidueNumber};
use crate::limits::MAX_CHAINS;
use crate::protein::{Protein, ProteinError};
use crate::sequence::split_words;

/// Words that databases and scripts write in place of a missing sequence, in any letter case.
const PLACEHOLDER_WORDS: [&str; 9] = [
    "sequence",
    "unavailable",
    "available",
    "error",
    "found",
    "unknown",
    "none",
    "null",
    "n/a",
];

/// The longest of [`PLACEHOLDER_WORDS`], with punctuation.
const MAX_PLACEHOLDER_LENGTH: usize = 12;

/// The separators of a complex's chains: ColabFold's and ProteinMPNN's.
const CHAIN_SEPARATORS: [char; 2] = [':', '/'];

/// Whether all words have one length, except that the last may be shorter.
pub(super) fn is_evenly_wrapped(words: &[&str]) -> bool {
    let width = words.first().map_or(0, |word| word.len());
    words.split_last().is_none_or(|(last, others)| {
        last.len() <= width && others.iter().all(|word| word.len() == width)
    })
}

fn is_capitalized(word: &[u8]) -> bool {
    matches!(word, [b'A'..=b'Z', rest @ ..] if !rest.is_empty() && rest.iter().all(u8::is_ascii_lowercase))
}

/// Whether a line is natural language or three-letter codes, whose letters would pass as residues.
pub(super) fn is_prose(line: &str) -> bool {
    let is_three_letter_code =
        |word: &str| word.len() >= 9 && word.as_bytes().chunks(3).all(is_capitalized);
    if line.len() > MAX_PLACEHOLDER_LENGTH && line.bytes().all(|byte| byte.is_ascii_graphic()) {
        return is_three_letter_code(line);
    }
    let words: Vec<_> = split_words(line).collect();
    let is_placeholder = |word: &&str| {
        let word = word.trim_end_matches([':', '.']);
        word == "nan"
            || word == "NaN"
            || PLACEHOLDER_WORDS
                .iter()
                .any(|placeholder| word.eq_ignore_ascii_case(placeholder))
    };
    match words[..] {
        // GenBank and UniProt write blocks of ten.
        [first, _, ..] if first.len() == 10 && is_evenly_wrapped(&words) => false,
        _ if words.iter().any(is_placeholder) => true,
        [] => false,
        [word] => is_three_letter_code(word),
        _ => {
            words.iter().any(|word| is_capitalized(word.as_bytes()))
                || (!is_evenly_wrapped(&words) && line.contains(['b', 'j', 'o', 'u', 'z']))
        }
    }
}

/// Whether `text` is a row of an alignment, so that its `.` is a gap and not gffread's stop.
pub(super) fn has_gaps(text: &str) -> bool {
    text.contains('-') || text.contains("...")
}

/// Validates `text`, and prepares it for [`Protein::new`].
pub(super) fn prepare_residues(text: &str, is_aligned: bool) -> Result<Cow<'_, str>, ReadCause> {
    let unstopped = text.trim_end_matches(['\n', '*']);
    let is_plain = |byte: u8| byte.is_ascii_uppercase() || byte == b'\n';
    if unstopped.len() > MAX_PLACEHOLDER_LENGTH && unstopped.bytes().all(is_plain) {
        return Ok(unstopped.replace('\n', "").into());
    }
    if let Some(line) = text.lines().find(|line| is_prose(line)) {
        return Err(ReadCause::unexpected("one-letter amino acid codes", line));
    }
    Ok(match text.contains('.') && !is_aligned && !has_gaps(text) {
        true => text.replace('.', "*").into(),
        false => text.into(),
    })
}

/// The id of one chain of a complex, by its index.
pub(super) fn format_chain_id(id: &str, index: usize) -> String {
    format!("{id}_{}", index + 1)
}

/// The protein in `residues`, or one for each chain of a complex.
pub(super) fn split_chains(id: &str, residues: &str) -> Result<Vec<Protein>, ProteinError> {
    if memchr::memchr2(b':', b'/', residues.as_bytes()).is_none() {
        return Ok(vec![Protein::new(id, residues)?]);
    }
    let chains = residues.splitn(MAX_CHAINS, CHAIN_SEPARATORS).enumerate();
    chains
        .map(|(index, chain)| Protein::new(format_chain_id(id, index), chain))
        .collect()
}

/// Sets the description, and the numbering of an id such as `name/94-312` if its range fits.
pub(super) fn annotate_from_header(
    protein: Protein,
    description: Option<String>,
) -> Result<Protein, ProteinError> {
    let annotations = Annotations {
        description,
        residue_numbers: parse_id_range(protein.id(), protein.len()),
        ..Annotations::default()
    };
    protein.with_annotations(annotations)
}

fn parse_id_range(id: &str, residue_count: usize) -> Option<Vec<Option<ResidueNumber>>> {
    let (start, end) = id.rsplit_once('/')?.1.split_once('-')?;
    let range = start.parse::<i32>().ok()?..=end.parse().ok()?;
    let to_number = |number| {
        Some(ResidueNumber {
            number,
            insertion_code: None,
        })
    };
    (range.size_hint().0 == residue_count).then(|| range.map(to_number).collect())
}
