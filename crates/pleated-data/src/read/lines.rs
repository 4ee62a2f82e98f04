//! Numbered lines of bounded length.

use std::io::{BufRead, ErrorKind};

use super::error::{ReadCause, Result};
use super::source::{BufferedStream, Source};
use crate::limits::{MAX_DOCUMENT_BYTES, MAX_RECORD_BYTES};

/// A cursor over lines that end in LF, CRLF or CR.
pub(super) struct Lines {
    stream: BufferedStream,
    line: Vec<u8>,
    number: u64,
    after_carriage_return: bool,
    is_unread: bool,
}

impl Lines {
    pub fn new(source: Source) -> Self {
        Self {
            stream: source.into_stream(),
            line: Vec::new(),
            number: 0,
            after_carriage_return: false,
            is_unread: false,
        }
    }

    /// Moves to the next line; false at the end.
    pub fn advance(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.is_unread) {
            return Ok(true);
        }
        self.line.clear();
        let number = self.number + 1;
        loop {
            let buffer = match self.stream.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                buffer => buffer.map_err(|error| ReadCause::Io(error).at_line(number))?,
            };
            if buffer.is_empty() && self.line.is_empty() {
                return Ok(false);
            }
            if std::mem::take(&mut self.after_carriage_return) && buffer.starts_with(b"\n") {
                self.stream.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            if self.line.len() + length > MAX_RECORD_BYTES {
                return Err(ReadCause::RecordTooLarge.at_line(number));
            }
            self.line.extend_from_slice(&buffer[..length]);
            self.after_carriage_return = buffer.get(length) == Some(&b'\r');
            self.stream.consume(length + usize::from(end.is_some()));
            if end.is_some() || length == 0 {
                self.number = number;
                return Ok(true);
            }
        }
    }

    /// Moves to the next line that satisfies `predicate`; false if there is none.
    pub fn advance_to(&mut self, predicate: impl Fn(&[u8]) -> bool) -> Result<bool> {
        while self.advance()? {
            if predicate(self.trimmed()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the next [`advance`](Self::advance) stay on this line.
    pub fn unread(&mut self) {
        self.is_unread = true;
    }

    /// Appends the current line to a document that is parsed as a whole.
    pub fn append_to(&self, document: &mut String) -> Result<()> {
        if document.len() + self.line.len() > MAX_DOCUMENT_BYTES {
            return Err(ReadCause::DocumentTooLarge.into());
        }
        document.push_str(&String::from_utf8_lossy(&self.line));
        document.push('\n');
        Ok(())
    }

    /// Applies `parse` to the trimmed line, and adds the line number to its error.
    pub fn parse_line<T>(&self, parse: impl FnOnce(&[u8]) -> Result<T, ReadCause>) -> Result<T> {
        parse(self.trimmed()).map_err(|cause| cause.at_line(self.number))
    }

    pub fn line(&self) -> &[u8] {
        &self.line
    }

    pub fn trimmed(&self) -> &[u8] {
        self.line.trim_ascii()
    }

    pub fn number(&self) -> u64 {
        self.number
    }
}
