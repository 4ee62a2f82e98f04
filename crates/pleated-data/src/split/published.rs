//! The published splits of CB6133 and CB513 (Zhou & Troyanskaya 2014).

use std::ops::Range;

use crate::names::named;

/// A published split of CB6133.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// The training proteins: every row of a filtered array.
    Train,
    /// The validation proteins.
    Validation,
    /// The test proteins: every row of CB513.
    Test,
}

named!(Split, "split", Train => "train", Validation => "validation", Test => "test");

impl Split {
    /// The split's rows in the published array of `row_count` proteins, if it has such a split.
    pub fn rows(self, row_count: u64) -> Option<Range<u64>> {
        Some(match (row_count, self) {
            (6133, Self::Train) => 0..5600,
            (6133, Self::Test) => 5605..5877,
            (6133, Self::Validation) => 5877..6133,
            (5926, Self::Train) => 0..5430,
            (5926, Self::Test) => 5435..5690,
            (5926, Self::Validation) => 5690..5926,
            (5534 | 5365, Self::Train) | (514, Self::Test) => 0..row_count,
            _ => return None,
        })
    }
}

/// The location of a protein in a CB6133 array.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ArrayRow {
    pub index: u64,
    pub row_count: u64,
}

impl ArrayRow {
    /// Whether the array has the row count of a published one.
    pub fn is_published(self) -> bool {
        let splits = [Split::Train, Split::Test];
        splits
            .iter()
            .any(|split| split.rows(self.row_count).is_some())
    }

    pub fn is_in(self, split: Split) -> bool {
        split
            .rows(self.row_count)
            .is_some_and(|rows| rows.contains(&self.index))
    }
}
