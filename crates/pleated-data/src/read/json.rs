//! Streams the objects of JSON Lines, or of one JSON array, in memory bounded by the largest.

use serde::de::DeserializeOwned;

use super::error::{ReadCause, Result};
use super::lines::Lines;
use super::source::Source;
use crate::limits::MAX_RECORD_BYTES;

/// Whether the head starts with an object, or with an array of objects.
pub(super) fn is_json(source: &Source) -> bool {
    let mut symbols = source
        .head()
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .peekable();
    symbols.next_if_eq(&&b'[');
    symbols.take(2).eq(b"{\"")
}

pub(super) struct JsonObjects {
    lines: Lines,
    /// The offset in the current line of the first unread byte.
    offset: usize,
    is_in_array: bool,
    /// The line where the last object starts.
    pub line: u64,
}

impl JsonObjects {
    pub fn new(source: Source) -> Self {
        Self {
            lines: Lines::new(source),
            offset: 0,
            is_in_array: false,
            line: 0,
        }
    }

    /// The next byte, with a newline after each line.
    fn next_byte(&mut self) -> Result<Option<u8>> {
        if let Some(&byte) = self.lines.line().get(self.offset) {
            self.offset += 1;
            return Ok(Some(byte));
        }
        self.offset = 0;
        Ok(self.lines.advance()?.then_some(b'\n'))
    }

    /// Skips the punctuation between objects; false at the end of the input.
    fn advance_to_object(&mut self) -> Result<bool> {
        while let Some(byte) = self.next_byte()? {
            match byte {
                b'{' => return Ok(true),
                b'[' | b']' => self.is_in_array = byte == b'[',
                b',' | b' ' | b'\t' | b'\n' => {}
                _ => {
                    let cause = ReadCause::unexpected("a JSON object", self.lines.line());
                    return Err(cause.at_line(self.lines.number()));
                }
            }
        }
        match self.is_in_array {
            true => {
                Err(ReadCause::Truncated("the end of the JSON array").at_line(self.lines.number()))
            }
            false => Ok(false),
        }
    }

    pub fn next_object<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if !self.advance_to_object()? {
            return Ok(None);
        }
        self.line = self.lines.number();
        let (mut text, mut depth) = (vec![b'{'], 1);
        let (mut is_in_string, mut is_escaped) = (false, false);
        while depth > 0 {
            let truncated = || ReadCause::Truncated("the end of a JSON object");
            let byte = self
                .next_byte()?
                .ok_or_else(|| truncated().at_line(self.line))?;
            text.push(byte);
            match byte {
                _ if text.len() > MAX_RECORD_BYTES => {
                    return Err(ReadCause::RecordTooLarge.at_line(self.line));
                }
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' => is_in_string = !is_in_string,
                b'{' if !is_in_string => depth += 1,
                b'}' if !is_in_string => depth -= 1,
                _ => {}
            }
        }
        serde_json::from_slice(&text)
            .map(Some)
            .map_err(|error| ReadCause::Json(error).at_line(self.line))
    }
}
