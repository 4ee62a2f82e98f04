//! Non-fatal messages about inputs, aggregated so that memory does not grow with the input.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// The maximum number of locations that one notice lists.
const MAX_LOCATIONS: usize = 5;

/// What a [`Notice`] reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum NoticeKind {
    /// An alignment or HHM is under [`MIN_ALIGNMENT_DEPTH`](crate::MIN_ALIGNMENT_DEPTH).
    ShallowAlignment,
    /// A file in a directory of profiles or predictions is not one, or is an intermediate result.
    SkippedFile,
    /// Text before the first FASTA header.
    IgnoredText,
    /// An alignment file was split at a row that starts another alignment.
    ConcatenatedAlignment,
    /// A family alignment has no query, so its first row was read as the query.
    FamilyAlignment,
    /// A PSSM lacks the statistics that PSI-BLAST writes after the last row.
    UnterminatedPssm,
    /// A table's `length` differs from the number of residues.
    LengthMismatch,
    /// A column such as `label` holds something other than states.
    IgnoredColumn,
    /// A chain of a structure is not a protein.
    NonProteinChain,
    /// A chain's coordinates disagree with its declared sequence.
    InconsistentChain,
    /// The states of a structure were assigned to a predicted model.
    PredictedModel,
    /// Only the rows of one published split of an array were used.
    PublishedSplit,
}

impl NoticeKind {
    /// The counted noun in the singular, and the rest of the message.
    fn get_message_parts(self) -> (&'static str, &'static str) {
        match self {
            Self::ShallowAlignment => (
                "alignment",
                "too shallow for a profile, so the sequence alone is used",
            ),
            Self::SkippedFile => ("file", "skipped"),
            Self::IgnoredText => ("line", "of text ignored before the first '>' header"),
            Self::ConcatenatedAlignment => ("row", "read as the query of another alignment"),
            Self::FamilyAlignment => (
                "family alignment",
                "without a query, so the first row is used",
            ),
            Self::UnterminatedPssm => (
                "PSSM",
                "without PSI-BLAST's closing statistics, and possibly truncated",
            ),
            Self::LengthMismatch => ("row", "whose `length` differs from the residue count"),
            Self::IgnoredColumn => ("column", "ignored, because the values are not states"),
            Self::NonProteinChain => ("non-protein chain", "skipped"),
            Self::InconsistentChain => (
                "chain",
                "whose coordinates are incomplete or disagree with the declared sequence",
            ),
            Self::PredictedModel => (
                "structure",
                "labelled from a predicted model, not from an experiment",
            ),
            Self::PublishedSplit => ("published split", "used"),
        }
    }
}

/// All occurrences of one kind of non-fatal event.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// What happened.
    pub kind: NoticeKind,
    /// How many times it happened.
    pub count: usize,
    /// The files, lines or records of the first five occurrences.
    pub locations: Vec<String>,
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, predicate) = self.kind.get_message_parts();
        let plural = if self.count == 1 { "" } else { "s" };
        let (count, locations) = (self.count, self.locations.join("; "));
        write!(formatter, "{count} {noun}{plural} {predicate}: {locations}")?;
        match count.saturating_sub(self.locations.len()) {
            0 => Ok(()),
            remaining => write!(formatter, "; and {remaining} more"),
        }
    }
}

/// Collects [`Notice`]s from any thread. Clones share one collection.
///
/// ```
/// let reader = pleated_data::Reader::new("#A3M#\n>q\nMKVL\n".as_bytes(), "q.a3m");
/// let notices = reader.notices();
/// assert_eq!(reader.count(), 1);
/// assert_eq!(notices.take()[0].kind, pleated_data::NoticeKind::ShallowAlignment);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Notices(Arc<Mutex<BTreeMap<NoticeKind, Notice>>>);

impl Notices {
    /// Counts one occurrence of `kind` at `location`.
    pub fn add(&self, kind: NoticeKind, location: impl fmt::Display) {
        let mut notices = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let notice = notices.entry(kind).or_insert(Notice {
            kind,
            count: 0,
            locations: Vec::new(),
        });
        notice.count += 1;
        if notice.locations.len() < MAX_LOCATIONS {
            notice.locations.push(location.to_string());
        }
    }

    /// Removes and returns the notices so far, one for each kind.
    pub fn take(&self) -> Vec<Notice> {
        let mut notices = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *notices).into_values().collect()
    }
}

/// Adds notices about one file.
#[derive(Clone, Default)]
pub(super) struct Notifier {
    pub notices: Notices,
    pub file: String,
}

impl Notifier {
    pub fn notify(&self, kind: NoticeKind, detail: impl fmt::Display) {
        self.notices
            .add(kind, format_args!("{}, {detail}", self.file));
    }
}
