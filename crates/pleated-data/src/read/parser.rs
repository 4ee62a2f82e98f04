//! The interface of each format's parser.

use super::columns::ColumnMapping;
use super::error::Result;
use super::format::InputFormat;
use crate::protein::Protein;
use crate::split::published::ArrayRow;

/// Reads the records of one input in one format.
pub(super) trait Parser<T = Protein>: Send {
    /// The next record, or `None` at the end. It is called again after a record error.
    fn next_record(&mut self) -> Result<Option<T>>;

    /// The location of the last record, if the input is a CB6133 array.
    fn last_array_row(&self) -> Option<ArrayRow> {
        None
    }
}

/// A parser for records that were all read up front.
impl<T: Send> Parser<T> for std::vec::IntoIter<Result<T>> {
    fn next_record(&mut self) -> Result<Option<T>> {
        self.next().transpose()
    }
}

/// What the caller does with an input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Usage {
    /// It takes whatever the input has.
    #[default]
    Everything,
    /// It discards the labels, so parsers do not validate them.
    Unlabelled,
    /// It trains or evaluates, so a structure must have states.
    Labelled,
    /// It takes profiles, so aligned FASTA is an alignment.
    Profiles,
}

/// The settings that choose and configure a parser.
#[derive(Debug, Clone, Default)]
pub(super) struct ParseSettings {
    pub format: Option<InputFormat>,
    pub columns: Vec<ColumnMapping>,
    pub usage: Usage,
}

impl ParseSettings {
    pub fn reads_labels(&self) -> bool {
        matches!(self.usage, Usage::Everything | Usage::Labelled)
    }
}
