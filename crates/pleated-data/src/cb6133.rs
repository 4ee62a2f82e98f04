//! Labelled proteins for training and evaluation, under the published splits of CB6133 and CB513
//! (Zhou & Troyanskaya 2014).
//!
//! An array is recognized by its row count, whether it is a file, in a directory or on standard
//! input. Proteins from any other input belong to whichever split is requested.

use std::path::Path;

use crate::protein::Protein;
use crate::read::error::{ReadCause, ReadError, Result};
use crate::read::notice::{NoticeKind, Notices};
use crate::read::reader::Reader;
use crate::split::published::ArrayRow;
pub use crate::split::published::Split;

/// Reads one published split of the array at `path`; see [`LabelledData::require_split`].
pub fn read_split(path: impl AsRef<Path>, split: Split) -> Result<Vec<Protein>> {
    LabelledData::read([Reader::open(path)?])?.require_split(split)
}

/// Every protein of a labelled input, with its row if it came from an array.
#[derive(Debug, Clone)]
pub struct LabelledData {
    name: String,
    rows: Vec<(Protein, Option<ArrayRow>)>,
    notices: Notices,
}

impl LabelledData {
    /// Reads each of `readers` in one pass, stopping at the first error. A reader with no labels is
    /// an error, as is a structure with no DSSP states. Notices go to the last reader's collection.
    pub fn read(readers: impl IntoIterator<Item = Reader>) -> Result<Self> {
        let (mut names, mut rows, mut notices) = (Vec::new(), Vec::new(), Notices::default());
        for mut reader in readers.into_iter().map(Reader::require_labels) {
            let (name, start) = (reader.name().to_owned(), rows.len());
            while let Some(protein) = reader.next() {
                rows.push((protein?, reader.last_array_row()));
            }
            if !rows[start..]
                .iter()
                .any(|(protein, _)| protein.has_labels())
            {
                return Err(ReadError::from(ReadCause::NoLabels).in_file(&name));
            }
            names.push(name);
            notices = reader.notices();
        }
        Ok(Self {
            name: names.join(", "),
            rows,
            notices,
        })
    }

    /// The array rows that are published as `split`, and no other protein; `None` if there are none.
    pub fn published_split(&self, split: Split) -> Option<Vec<Protein>> {
        self.filter_rows(split, |row| row.is_some_and(|row| row.is_in(split)))
    }

    /// As [`published_split`](Self::published_split), with an error in place of `None`.
    pub fn require_split(&self, split: Split) -> Result<Vec<Protein>> {
        self.published_split(split).ok_or_else(|| {
            let cause = match self.rows.iter().find_map(|(_, row)| *row) {
                Some(row) => ReadCause::NoSuchSplit {
                    rows: row.row_count,
                    split,
                },
                None => ReadCause::UnknownFormat("a CB6133 array (.npy), to take a split of"),
            };
            ReadError::from(cause).in_file(&self.name)
        })
    }

    /// The proteins to use as `split`: all but the array rows that are published as another split.
    /// If that leaves none, as when CB513 alone is cross-validated, all of them.
    pub fn select(&self, split: Split) -> Vec<Protein> {
        let is_selected =
            |row: Option<ArrayRow>| row.is_none_or(|row| !row.is_published() || row.is_in(split));
        let selected = self.filter_rows(split, is_selected);
        selected.unwrap_or_else(|| {
            self.rows
                .iter()
                .map(|(protein, _)| protein.clone())
                .collect()
        })
    }

    fn filter_rows(
        &self,
        split: Split,
        is_selected: impl Fn(Option<ArrayRow>) -> bool,
    ) -> Option<Vec<Protein>> {
        let rows = self.rows.iter().filter(|(_, row)| is_selected(*row));
        let proteins: Vec<_> = rows.map(|(protein, _)| protein.clone()).collect();
        let (name, count, total) = (&self.name, proteins.len(), self.rows.len());
        if (1..total).contains(&count) {
            let location = format_args!("{name}, {split} split, {count} of {total} proteins");
            self.notices.add(NoticeKind::PublishedSplit, location);
        }
        (count > 0).then_some(proteins)
    }
}
