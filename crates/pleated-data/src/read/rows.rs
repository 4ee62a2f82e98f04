//! Rows of delimited text, under a header.

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::columns::normalize_name;
use super::error::{ReadCause, Result};
use super::lines::Lines;
use super::source::Source;
use crate::limits::MAX_RECORD_BYTES;

pub(super) const DELIMITERS: [u8; 4] = *b"\t,;|";

/// How many lines of title or comments may come before a header.
const MAX_TITLE_LINES: usize = 100;

/// The names of a table's columns.
pub(super) struct Header {
    line: Vec<u8>,
    delimiter: u8,
    pub names: Vec<String>,
    /// The column that holds residues, by which a line is recognized as a row.
    key_column: usize,
}

impl Header {
    /// Finds the first line that has a column of residues with one of these `names`.
    pub fn find(source: &Source, names: &[&str]) -> Option<Self> {
        let lines = source.head_lines().take(MAX_TITLE_LINES);
        lines
            .take_while(|line| !line.starts_with(b">"))
            .flat_map(|line| DELIMITERS.map(|delimiter| Self::split(line, delimiter)))
            .find(|header| header.find_column(names).is_some())
    }

    fn split(line: &[u8], delimiter: u8) -> Self {
        let cells = line.split(|&byte| byte == delimiter);
        let names = cells
            .map(|cell| normalize_name(&String::from_utf8_lossy(cell)))
            .collect();
        Self {
            line: line.to_vec(),
            delimiter,
            names,
            key_column: 0,
        }
    }

    /// Whether a line has as many cells as the header, and more than one.
    pub fn could_precede(&self, line: &[u8]) -> bool {
        let named = self.names.iter().filter(|name| !name.is_empty()).count();
        named > 1 && line.split(|&byte| byte == self.delimiter).count() >= named
    }

    pub fn find_column(&self, names: &[&str]) -> Option<usize> {
        find_name(&self.names, names)
    }

    /// Whether `line`, split with no regard to quotes, has residues in the key column.
    fn is_row(&self, line: &[u8]) -> bool {
        let cell = line
            .split(|&byte| byte == self.delimiter)
            .nth(self.key_column);
        let cell = cell.unwrap_or_default().trim_ascii();
        // The second line of a note has a first cell too, so that must be upper case.
        let is_residue = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'*';
        let is_lower_case = self.key_column > 0 && cell.iter().all(u8::is_ascii_lowercase);
        let has_other_cells = self.names.len() == 1 || line.contains(&self.delimiter);
        has_other_cells && !cell.is_empty() && (is_lower_case || cell.iter().all(is_residue))
    }
}

/// The index in `header` of the earliest of the normalized `candidates` that it has.
pub(super) fn find_name(header: &[String], candidates: &[&str]) -> Option<usize> {
    candidates
        .iter()
        .find_map(|candidate| header.iter().position(|name| name == candidate))
}

/// A cell, unless it is empty or is R's, pandas's or a spreadsheet's mark of a missing value.
pub(super) fn filter_missing(cell: &[u8]) -> Option<&[u8]> {
    Some(cell.trim_ascii()).filter(|&cell| {
        !matches!(
            cell,
            b"" | b"NA" | b"nan" | b"NaN" | b"n/a" | b"N/A" | b"#N/A"
        )
    })
}

/// A cursor over the rows after a header. Cells may be quoted as in CSV.
pub(super) struct Rows {
    pub header: Header,
    lines: Lines,
    splitter: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
    number: u64,
}

impl Rows {
    pub fn new(source: Source, header: Header, key_names: &[&str]) -> Result<Self> {
        let mut lines = Lines::new(source);
        lines.advance_to(|line| line == header.line)?;
        // Trimming the header lost any unnamed first column, such as the index that pandas writes.
        let names = Header::split(lines.line(), header.delimiter).names;
        let key_column = find_name(&names, key_names).unwrap_or(0);
        Ok(Self {
            splitter: ReaderBuilder::new().delimiter(header.delimiter).build(),
            header: Header {
                names,
                key_column,
                ..header
            },
            lines,
            bytes: Vec::new(),
            ends: vec![0; 32],
            width: 0,
            number: 0,
        })
    }

    /// Moves past empty rows, comments and repeats of the header to the next row; false at the end.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let header = &self.header;
            let is_comment =
                |line: &[u8]| line.starts_with(b"#") && !line.contains(&header.delimiter);
            let is_row = |line: &[u8]| !line.is_empty() && line != header.line && !is_comment(line);
            if !self.lines.advance_to(is_row)? {
                return Ok(false);
            }
            self.number = self.lines.number();
            self.split()?;
            if (0..self.width).any(|column| !self.cell(column).is_empty()) {
                return Ok(true);
            }
        }
    }

    /// Splits the row that starts on the current line.
    ///
    /// A cell may span lines if it is quoted. An unmatched `"` in a note would also consume the rows
    /// after it, so it is literal if its line and the next are both rows.
    fn split(&mut self) -> Result<()> {
        self.width = 0;
        let mut filled = 0;
        if self.append_line(&mut filled)? {
            return Ok(());
        }
        let first_line = self.lines.line().to_vec();
        let starts_as_row = self.header.is_row(&first_line);
        let mut is_second_line = true;
        loop {
            let has_line = self.lines.advance_to(|line| !line.is_empty())?;
            let is_row = has_line && starts_as_row && self.header.is_row(self.lines.line());
            if is_second_line && (is_row || (starts_as_row && !has_line)) {
                if has_line {
                    self.lines.unread();
                }
                self.split_literally(&first_line);
                return Ok(());
            }
            if is_row || !has_line {
                let cause = ReadCause::unexpected("a quote that closes the cell", first_line);
                return Err(cause.at_line(self.number));
            }
            if self.append_line(&mut filled)? {
                return Ok(());
            }
            is_second_line = false;
        }
    }

    fn split_literally(&mut self, line: &[u8]) {
        self.splitter.reset();
        self.bytes.clear();
        self.width = 0;
        for cell in line.split(|&byte| byte == self.header.delimiter) {
            self.bytes.extend_from_slice(cell);
            self.ends.resize(self.ends.len().max(self.width + 1), 0);
            self.ends[self.width] = self.bytes.len();
            self.width += 1;
        }
    }

    /// Adds the current line to the row, of which `filled` bytes are written; true if that ends it.
    fn append_line(&mut self, filled: &mut usize) -> Result<bool> {
        let required = *filled + self.lines.line().len() + 2;
        if required > MAX_RECORD_BYTES {
            return Err(ReadCause::RecordTooLarge.at_line(self.number));
        }
        self.bytes.resize(required.max(self.bytes.len()), 0);
        for mut input in [self.lines.line(), b"\n"] {
            while !input.is_empty() {
                let (bytes, ends) = (&mut self.bytes[*filled..], &mut self.ends[self.width..]);
                let (result, read, written, ended) = self.splitter.read_record(input, bytes, ends);
                input = &input[read..];
                *filled += written;
                self.width += ended;
                match result {
                    ReadRecordResult::Record => return Ok(true),
                    ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.width, 0),
                    _ => {}
                }
            }
        }
        Ok(false)
    }

    /// A cell as it was written; empty if the row or the table has no such column.
    pub fn untrimmed_cell(&self, column: impl Into<Option<usize>>) -> &[u8] {
        match column.into().filter(|&column| column < self.width) {
            Some(0) => &self.bytes[..self.ends[0]],
            Some(column) => &self.bytes[self.ends[column - 1]..self.ends[column]],
            None => &[],
        }
    }

    pub fn cell(&self, column: impl Into<Option<usize>>) -> &[u8] {
        self.untrimmed_cell(column).trim_ascii()
    }

    /// A cell, unless its value is missing.
    pub fn value(&self, column: Option<usize>) -> Option<&[u8]> {
        filter_missing(self.cell(column))
    }

    /// Fails if the row stops before `last_required`, or has values past the header's end.
    pub fn check_width(&self, last_required: usize) -> Result<(), ReadCause> {
        let expected = self.header.names.len();
        let overflows = (expected..self.width).any(|column| !self.cell(column).is_empty());
        if overflows || self.width <= last_required {
            return ReadCause::check_count("cells", self.width, expected);
        }
        Ok(())
    }

    /// The line where the row starts.
    pub fn number(&self) -> u64 {
        self.number
    }
}
