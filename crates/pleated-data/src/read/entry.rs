//! A `>` header and the lines under it: the syntax that FASTA, A3M and `ss.txt` share.

use super::error::{ReadCause, Result};
use super::fields::{parse_id, split_fields};
use super::lines::Lines;
use crate::limits::MAX_RECORD_BYTES;

/// The two-character record types of PIR, as in `>P1;name`.
const PIR_TYPES: [&str; 10] = ["P1", "F1", "D1", "DL", "DC", "RL", "RC", "N1", "N3", "XX"];

/// The minimum length at which an upper-case word is a sequence, not a title or description.
const MIN_UNMARKED_SEQUENCE: usize = 15;

pub(super) fn is_comment(line: &[u8]) -> bool {
    matches!(line.first(), Some(b';' | b'#' | b'!'))
}

/// The text after `>`, if the line is a header. Concatenating files can leave a byte-order mark or
/// a NUL before it.
pub(super) fn strip_header_mark(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.strip_prefix(b"\0").unwrap_or(line).strip_prefix(b">")
}

pub(super) fn is_header(line: &[u8]) -> bool {
    strip_header_mark(line).is_some()
}

/// Whether a line that should be free text is residues.
pub(super) fn is_unmarked_sequence(line: &[u8]) -> bool {
    let letters = line.strip_suffix(b"*").unwrap_or(line);
    (letters.len() >= MIN_UNMARKED_SEQUENCE || letters.len() < line.len())
        && letters.iter().all(u8::is_ascii_uppercase)
}

/// A header and the lines under it.
#[derive(Default)]
pub(super) struct Entry {
    pub id: String,
    pub description: Option<String>,
    pub line: u64,
    pub follows_nul: bool,
    /// The lines as they were written, without comments and empty lines, each ending in `\n`.
    pub body: String,
    /// The last comment before the next header.
    pub last_comment: Vec<u8>,
}

impl Entry {
    /// Reads the entry under the next header.
    pub fn read(lines: &mut Lines) -> Result<Option<Self>> {
        if !lines.advance_to(is_header)? {
            return Ok(None);
        }
        let text = strip_header_mark(lines.trimmed())
            .unwrap_or_default()
            .trim_ascii();
        let word = split_fields(text).next().unwrap_or_default();
        let mut entry = Self {
            id: parse_id(word, lines.number()),
            description: parse_description(&text[word.len()..]),
            line: lines.number(),
            follows_nul: lines.trimmed().starts_with(b"\0"),
            ..Self::default()
        };
        let is_pir = entry
            .id
            .split_once(';')
            .is_some_and(|(code, _)| PIR_TYPES.contains(&code));
        if is_pir && lines.advance()? {
            match lines.trimmed() {
                line if is_header(line) || is_unmarked_sequence(line) => lines.unread(),
                line => entry.description = parse_description(line),
            }
        }
        entry.read_body(lines).map(Some)
    }

    /// Reads the lines up to the next header.
    pub fn read_body(mut self, lines: &mut Lines) -> Result<Self> {
        while lines.advance()? {
            let line = lines.trimmed();
            if is_header(line) {
                lines.unread();
                break;
            }
            if is_comment(line) {
                line.clone_into(&mut self.last_comment);
            } else if !lines.line().is_empty() {
                self.body.push_str(&String::from_utf8_lossy(lines.line()));
                self.body.push('\n');
            }
            if self.body.len() > MAX_RECORD_BYTES {
                return Err(ReadCause::RecordTooLarge.at_line(self.line));
            }
        }
        Ok(self)
    }

    /// Makes the error of `result` a record error of this entry.
    pub fn locate_error<T>(&self, result: Result<T, impl Into<ReadCause>>) -> Result<T> {
        result.map_err(|cause| cause.into().in_record(&self.id, self.line))
    }
}

pub(super) fn parse_description(text: &[u8]) -> Option<String> {
    Some(text.trim_ascii())
        .filter(|text| !text.is_empty())
        .map(|text| parse_id(text, 0))
}
