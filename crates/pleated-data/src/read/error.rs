//! The causes of a read failure, and its location.

use std::{fmt, io};

use super::format::InputFormat;
use crate::limits::{
    MAX_ALIGNMENT_CELLS, MAX_ALIGNMENT_ROWS, MAX_ARRAY_ROWS, MAX_DOCUMENT_BYTES, MAX_RECORD_BYTES,
    MAX_STRUCTURE_RESIDUES,
};
use crate::protein::ProteinError;
use crate::split::published::Split;

pub(crate) type Result<T, E = ReadError> = std::result::Result<T, E>;

/// The maximum number of input characters that a message quotes.
const MAX_EXCERPT_CHARACTERS: usize = 80;

/// The cause of a [`ReadError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ReadCause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Protein(#[from] ProteinError),
    #[error("invalid JSON: {0}")]
    Json(serde_json::Error),
    #[error("invalid structure file: {0}")]
    InvalidStructure(Box<dyn std::error::Error + Send + Sync>),
    #[error("the input is empty: it holds no protein")]
    Empty,
    #[error("unknown format; expected {0}")]
    UnknownFormat(&'static str),
    #[error("{format} is not supported; {conversion}")]
    UnsupportedFormat {
        format: &'static str,
        conversion: &'static str,
    },
    #[error(
        "ambiguous format: this is either {} or {}; choose with --input-format {} or \
         --input-format {}",
        .0[0].1, .0[1].1, .0[0].0, .0[1].0
    )]
    AmbiguousFormat([(InputFormat, &'static str); 2]),
    #[error(
        "no table header names a sequence column (the first line is {0:?}); add a header such as \
         `id,seq`, or name the column with --columns seq=NAME"
    )]
    NoSequenceColumn(String),
    #[error("--columns names {name:?}, but the table has only {}", header.join(", "))]
    MissingColumn { name: String, header: Vec<String> },
    #[error(
        "`disorder` is written as in the ProtTrans tables, where 1.0 marks a resolved residue, but \
         the header is not theirs; choose with --columns resolved=disorder or --columns \
         disorder=disorder"
    )]
    AmbiguousDisorder,
    #[error(
        "this is a string of secondary structure states, not a sequence; put it under its \
         sequence as three-line FASTA, or use --input-format fasta if it is a sequence"
    )]
    StatesAsSequence,
    #[error(
        "the alignment has no query: its first row is a search hit, as phmmer and hmmsearch write \
         it; use jackhmmer, or put the query first"
    )]
    NoQuery,
    #[error(
        "this structure has no DSSP states; assign them with `mkdssp INPUT annotated.cif`, and \
         give annotated.cif instead"
    )]
    Structure,
    #[error(
        "the input has no secondary structure labels; expected a table with a q8 or q3 column \
         (--columns maps other names), three-line FASTA, DSSP, ss.txt or mkdssp's mmCIF"
    )]
    NoLabels,
    #[error("expected a PSSM, HHM or alignment, found {0}")]
    NotProfile(InputFormat),
    #[error("{file} has no profile for {id}")]
    MissingProfile { file: String, id: String },
    #[error("{file} has no profile for {id}: {source}")]
    MismatchedProfile {
        file: String,
        id: String,
        source: ProteinError,
    },
    #[error("{} and {} hold different predictions for this protein; remove one", .0[0], .0[1])]
    ConflictingPredictions([String; 2]),
    #[error("expected {expected}, found {found:?}")]
    Unexpected {
        expected: &'static str,
        found: String,
    },
    #[error("the file is truncated: it ends before {0}")]
    Truncated(&'static str),
    #[error("expected {expected} {what}, found {found}")]
    Count {
        what: &'static str,
        found: usize,
        expected: usize,
    },
    #[error(
        "{field} states {stated} {what}, but there are {found}: the input is truncated or edited"
    )]
    StatedCount {
        field: &'static str,
        what: &'static str,
        stated: usize,
        found: usize,
    },
    #[error("a line or record is longer than the limit of {MAX_RECORD_BYTES} bytes")]
    RecordTooLarge,
    #[error("the structure file is larger than the limit of {MAX_DOCUMENT_BYTES} bytes")]
    DocumentTooLarge,
    #[error("the structure is over the limit of {MAX_STRUCTURE_RESIDUES} residues")]
    StructureTooLarge,
    #[error(
        "the alignment is over the limit of {MAX_ALIGNMENT_ROWS} sequences or \
         {MAX_ALIGNMENT_CELLS} cells; filter it first, with hhfilter for example"
    )]
    AlignmentTooLarge,
    #[error("the header claims {0} proteins, over the limit of {MAX_ARRAY_ROWS}")]
    ArrayTooLarge(u64),
    #[error("an array of {rows} proteins has no published {split} split")]
    NoSuchSplit { rows: u64, split: Split },
}

impl ReadCause {
    pub(crate) fn unexpected(expected: &'static str, found: impl AsRef<[u8]>) -> Self {
        Self::Unexpected {
            expected,
            found: make_excerpt(found),
        }
    }

    /// Fails unless `found` equals the count that the format requires.
    pub(crate) fn check_count(
        what: &'static str,
        found: usize,
        expected: usize,
    ) -> Result<(), Self> {
        if found == expected {
            return Ok(());
        }
        Err(Self::Count {
            what,
            found,
            expected,
        })
    }

    /// Fails unless `found` equals the count that the input's `field` states.
    pub(crate) fn check_stated_count(
        field: &'static str,
        what: &'static str,
        stated: usize,
        found: usize,
    ) -> Result<(), Self> {
        if found == stated {
            return Ok(());
        }
        Err(Self::StatedCount {
            field,
            what,
            stated,
            found,
        })
    }

    /// An error that ends the file.
    pub(crate) fn at_line(self, line: impl Into<Option<u64>>) -> ReadError {
        ReadError {
            line: line.into(),
            ..self.into()
        }
    }

    /// An error that invalidates one record only.
    pub(crate) fn in_record(self, id: &str, line: impl Into<Option<u64>>) -> ReadError {
        ReadError {
            record: Some(id.to_owned()),
            is_recoverable: true,
            ..self.at_line(line)
        }
    }
}

/// The start of `text`, for a message.
pub(super) fn make_excerpt(text: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(text.as_ref());
    match text.char_indices().nth(MAX_EXCERPT_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// A failure to read, with the file, line and record where it happened.
#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    file: String,
    line: Option<u64>,
    record: Option<String>,
    cause: Box<ReadCause>,
    is_recoverable: bool,
}

impl ReadError {
    /// The path or name of the input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line number, from 1; for an invalid record, that of its first line.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The id of the invalid record.
    pub fn record(&self) -> Option<&str> {
        self.record.as_deref()
    }

    /// The cause.
    pub fn cause(&self) -> &ReadCause {
        &self.cause
    }

    /// Whether reading can continue: only one record, or one file of a directory, was lost.
    pub fn is_record_error(&self) -> bool {
        self.is_recoverable
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        file.clone_into(&mut self.file);
        self
    }

    pub(super) fn recoverable_if(mut self, condition: bool) -> Self {
        self.is_recoverable |= condition;
        self
    }
}

impl<C: Into<ReadCause>> From<C> for ReadError {
    fn from(cause: C) -> Self {
        Self {
            file: String::new(),
            line: None,
            record: None,
            cause: Box::new(cause.into()),
            is_recoverable: false,
        }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(formatter, ", line {line}")?;
        }
        if let Some(record) = &self.record {
            write!(formatter, ", record {:?}", make_excerpt(record))?;
        }
        write!(formatter, ": {}", self.cause)
    }
}
