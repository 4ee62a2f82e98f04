//! The iterator over the proteins of an input.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::detect::choose_format;
use super::dispatch::create_parser;
use super::error::Result;
use super::inputs::{Inputs, Progress};
use super::notice::{NoticeKind, Notices};
use super::options::{ProfilePolicy, ReadOptions};
use super::parser::Usage;
use super::records::Records;
use crate::protein::Protein;
use crate::split::published::ArrayRow;

/// Streams the proteins of an input, whose format and compression are detected.
///
/// Memory depends on the largest record, not on the size of the input. After an error that
/// [is about one record](crate::ReadError::is_record_error) the reader continues; after any other
/// it ends.
///
/// ```
/// let fasta = ">good\nMKVL\n>empty\n>also_good\nGSHM\n";
/// let records: Vec<_> = pleated_data::Reader::new(fasta.as_bytes(), "in.fa").collect();
/// assert_eq!(
///     records[1].as_ref().unwrap_err().to_string(),
///     "in.fa, line 3, record \"empty\": the sequence has no residues"
/// );
/// assert_eq!(records[2].as_ref().unwrap().sequence(), "GSHM");
/// ```
pub struct Reader {
    records: Records<Protein>,
    options: ReadOptions,
    /// Whether the current file is a PSSM, HHM or alignment.
    is_profile_file: bool,
}

impl Reader {
    /// Opens a file, a directory (every file under it that is not hidden, sorted by name), or `-`
    /// for standard input. No file is held open until it is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Inputs::open(path.as_ref()).map(Self::from_inputs)
    }

    /// Reads from any source of bytes. `name` is treated as a file name: it appears in errors, its
    /// extension counts, and its stem names a protein that has no id.
    pub fn new(source: impl Read + Send + 'static, name: &str) -> Self {
        Self::from_inputs(Inputs::from_stream(Box::new(source), name))
    }

    fn from_inputs(inputs: Inputs) -> Self {
        Self {
            records: Records::new(inputs),
            options: ReadOptions::default(),
            is_profile_file: false,
        }
    }

    /// Sets the format, column names and profiles, and where notices go.
    pub fn with_options(mut self, options: &ReadOptions) -> Self {
        let usage = self.options.settings.usage;
        self.options = options.clone();
        self.options.settings.usage = usage;
        self
    }

    /// Reads sequences, profiles and annotations only, as prediction needs: invalid labels are
    /// then not an error.
    pub fn without_labels(mut self) -> Self {
        self.options.settings.usage = Usage::Unlabelled;
        self
    }

    /// Makes a structure with no DSSP states an error.
    pub(crate) fn require_labels(mut self) -> Self {
        self.options.settings.usage = Usage::Labelled;
        self
    }

    /// The files that this reader reads, in order: `-` for standard input, and none for
    /// [`Reader::new`]. A directory was listed by [`Reader::open`], so later files are not read.
    pub fn paths(&self) -> &[PathBuf] {
        self.records.inputs.paths()
    }

    /// Removes the files for which `is_excluded` is true from a directory's listing.
    ///
    /// It has no effect on a file that was named itself, or once reading has started. Call it
    /// before [`progress`](Self::progress), whose total it changes.
    pub fn exclude(&mut self, is_excluded: impl FnMut(&Path) -> bool) {
        self.records.inputs.exclude(is_excluded);
    }

    /// A handle that reports the bytes read, to any thread.
    pub fn progress(&self) -> Progress {
        self.records.inputs.progress()
    }

    /// A handle to the non-fatal messages about what was skipped or assumed.
    pub fn notices(&self) -> Notices {
        self.options.notices.clone()
    }

    /// The name of the current file, or of the input before reading starts.
    pub(crate) fn name(&self) -> &str {
        self.records.inputs.name()
    }

    /// The location of the last protein, if it came from a CB6133 array.
    pub(crate) fn last_array_row(&self) -> Option<ArrayRow> {
        self.records.parser.as_ref()?.last_array_row()
    }

    fn apply_options(&self, mut protein: Protein) -> Result<Protein> {
        if !self.options.settings.reads_labels() {
            protein = protein.without_labels();
        }
        let expects_profile = match &self.options.profiles {
            ProfilePolicy::FromInput => self.is_profile_file,
            ProfilePolicy::Discard => return Ok(protein.without_profile()),
            ProfilePolicy::Replace(profiles) => {
                let id = protein.id().to_owned();
                let result = profiles.attach_to(protein);
                protein =
                    result.map_err(|cause| cause.in_record(&id, None).in_file(self.name()))?;
                true
            }
        };
        if expects_profile && protein.profile().is_none() {
            self.options
                .notices
                .add(NoticeKind::ShallowAlignment, protein.id());
        }
        Ok(protein)
    }
}

impl Iterator for Reader {
    type Item = Result<Protein>;

    fn next(&mut self) -> Option<Self::Item> {
        let ReadOptions {
            settings, notices, ..
        } = &self.options;
        let record = self.records.next_record(notices, |source| {
            let format = choose_format(&source, settings)?;
            self.is_profile_file = format.is_profile();
            create_parser(format, source, settings)
        })?;
        Some(record.and_then(|protein| self.apply_options(protein)))
    }
}

/// Reads every protein that [`Reader::open`] finds, stopping at the first error.
pub fn read_all(path: impl AsRef<Path>) -> Result<Vec<Protein>> {
    Reader::open(path)?.collect()
}
