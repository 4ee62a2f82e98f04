//! Text with no headers: one wrapped sequence, or a list of sequences.

use super::entry::{Entry, is_comment, is_header};
use super::error::{ReadCause, Result};
use super::format::InputFormat;
use super::lines::Lines;
use super::parser::Parser;
use super::residues::{is_evenly_wrapped, is_prose, prepare_residues, split_chains};
use super::source::{Origin, Source};
use crate::protein::Protein;
use crate::sequence::split_words;

/// The narrowest width at which tools wrap a sequence. Peptide lists are narrower.
const MIN_WRAP_WIDTH: usize = 50;

/// Below this length, a lone word in a file may be a status such as `done`.
const MIN_UNAMBIGUOUS_LENGTH: usize = 20;

const SEQUENCE_EXTENSIONS: [&str; 7] = ["fa", "faa", "fas", "fasta", "pep", "seq", "aa"];

/// `Ok(true)` if the head can only be one sequence, `Ok(false)` if it is no sequence at all, and an
/// error if it can also be a list.
pub(super) fn is_single_sequence(source: &Source) -> Result<bool, ReadCause> {
    let lines = source.head_lines().filter(|line| !is_comment(line));
    let lines: Vec<_> = lines.map(String::from_utf8_lossy).collect();
    let words: Vec<_> = lines.iter().flat_map(|line| split_words(line)).collect();
    let is_allowed = |c: char| c.is_ascii_alphabetic() || "-.*:/".contains(c);
    if lines.iter().any(|line| is_prose(line)) {
        return Ok(false);
    }
    if let [word] = words[..] {
        let may_be_status = word.len() < MIN_UNAMBIGUOUS_LENGTH
            && source.origin == Origin::DirectoryEntry
            && !source.has_any_extension(&SEQUENCE_EXTENSIONS);
        return Ok(!may_be_status && word.chars().all(|c| is_allowed(c) || c.is_ascii_digit()));
    }
    let [first, .., last] = words[..] else {
        return Ok(false);
    };
    if !words.iter().all(|word| word.chars().all(is_allowed)) {
        return Ok(false);
    }
    let width = first.len();
    let is_in_blocks = words.len() > lines.len() && matches!(width, 1 | 5 | 10);
    let has_short_last_line = last.len() < width && (width.is_multiple_of(10) || words.len() > 2);
    let has_final_stop = last.ends_with('*') && !first.ends_with('*');
    let unstopped: Vec<_> = words
        .iter()
        .map(|word| word.trim_end_matches('*'))
        .collect();
    if is_evenly_wrapped(&unstopped)
        && (is_in_blocks || has_final_stop || (width >= MIN_WRAP_WIDTH && has_short_last_line))
    {
        return Ok(true);
    }
    Err(ReadCause::AmbiguousFormat([
        (InputFormat::Sequence, "one sequence in several pieces"),
        (InputFormat::List, "a list of sequences"),
    ]))
}

/// Reads the whole input as one sequence, which is named after the file.
pub(super) fn read_sequence(source: Source) -> Result<Vec<Result<Protein>>> {
    let entry = Entry {
        id: source.stem(),
        line: 1,
        ..Entry::default()
    };
    let mut lines = Lines::new(source);
    let entry = entry.read_body(&mut lines)?;
    if lines.advance_to(is_header)? {
        let cause = ReadCause::unexpected("a sequence with no header", lines.line());
        return Err(cause.at_line(lines.number()));
    }
    let residues = entry.locate_error(prepare_residues(&entry.body, false));
    Ok(
        match residues.and_then(|text| entry.locate_error(split_chains(&entry.id, &text))) {
            Ok(chains) => chains.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        },
    )
}

/// Reads each whitespace-separated word as a protein, named after the file and its ordinal.
pub(super) struct SequenceList {
    lines: Lines,
    stem: String,
    /// The offset in the current line at which unread words start.
    offset: usize,
    count: usize,
}

impl SequenceList {
    pub fn new(source: Source) -> Self {
        Self {
            stem: source.stem(),
            lines: Lines::new(source),
            offset: 0,
            count: 0,
        }
    }
}

impl Parser for SequenceList {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        loop {
            let line = self.lines.trimmed();
            let rest = line
                .get(self.offset..)
                .unwrap_or_default()
                .trim_ascii_start();
            if rest.is_empty() {
                self.offset = 0;
                if self.lines.advance_to(|line| !is_comment(line))? {
                    continue;
                }
                return Ok(None);
            }
            let length = rest
                .iter()
                .position(u8::is_ascii_whitespace)
                .unwrap_or(rest.len());
            self.offset = line.len() - rest.len() + length;
            if rest[..length].iter().all(u8::is_ascii_digit) {
                continue;
            }
            self.count += 1;
            let id = format!("{}_{}", self.stem, self.count);
            let word = String::from_utf8_lossy(&rest[..length]);
            let protein =
                prepare_residues(&word, false).and_then(|text| Ok(Protein::new(&id, &text)?));
            return protein
                .map(Some)
                .map_err(|cause| cause.in_record(&id, self.lines.number()));
        }
    }
}
