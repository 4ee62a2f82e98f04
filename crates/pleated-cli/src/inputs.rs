//! The flags that select a command's proteins and say how to read them.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use pleated::{
    Model, Protein,
    data::{
        ColumnMapping, InputFormat, Notices, ProfileSet, ReadOptions, Reader,
        cb6133::{LabelledData, Split},
    },
    model::DEFAULT_MODEL,
};

use crate::console;

/// The job was completed for all records but this many.
#[derive(Debug)]
pub struct Skipped(pub usize);

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = if self.0 == 1 {
            "record was"
        } else {
            "records were"
        };
        write!(formatter, "{} {records} left out, as listed above", self.0)
    }
}

impl std::error::Error for Skipped {}

/// The input flags of every command that reads proteins.
#[derive(Args)]
pub struct InputArgs {
    /// The format of every input [default: by its signature, extension or content]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = create_format_parser())]
    input_format: Option<InputFormat>,
    /// A table's own names for columns, as in id=gene,seq=protein,q8=structure
    #[arg(long, value_name = "COLUMN=NAME,...", value_delimiter = ',')]
    columns: Vec<ColumnMapping>,
    /// A PSSM, HHM or alignment, or a directory of them, with a profile for each protein
    #[arg(long, value_name = "PATH")]
    pub profile: Option<PathBuf>,
    /// Use the sequence alone, even where the input has a profile
    #[arg(long, conflicts_with = "profile")]
    no_profile: bool,
}

fn create_format_parser() -> impl TypedValueParser<Value = InputFormat> {
    let names = InputFormat::ALL.iter().map(|format| format.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<InputFormat>())
}

impl InputArgs {
    /// Reads the profiles, if the flags name any.
    pub fn open(&self) -> Result<ReaderFactory> {
        let mut options = ReadOptions::default()
            .with_format(self.input_format)
            .with_columns(self.columns.clone());
        if let Some(path) = &self.profile {
            let profiles = ProfileSet::open(path, options.notices())?;
            options = options.with_profiles(profiles);
        } else if self.no_profile {
            options = options.without_profiles();
        }
        Ok(ReaderFactory(options))
    }
}

/// Creates readers under the input flags. It prints their notices when it is dropped, so that a
/// run that fails prints them too.
pub struct ReaderFactory(ReadOptions);

impl ReaderFactory {
    pub fn open_path(&self, path: &Path) -> Result<Reader> {
        Ok(Reader::open(path)?.with_options(&self.0))
    }

    /// A reader of the value of `--sequence`, to which `--input-format` does not apply.
    pub fn open_sequence(&self, text: &str, name: &str) -> Reader {
        let format = (!text.trim_start().starts_with('>')).then_some(InputFormat::Sequence);
        let options = self.0.clone().with_format(format);
        Reader::new(io::Cursor::new(text.to_owned()), name).with_options(&options)
    }

    pub fn read_labelled(&self, paths: &[PathBuf]) -> Result<LabelledData> {
        let readers = paths.iter().map(|path| self.open_path(path));
        Ok(LabelledData::read(readers.collect::<Result<Vec<_>>>()?)?)
    }
}

impl Drop for ReaderFactory {
    fn drop(&mut self) {
        print_notices(self.0.notices());
    }
}

pub fn print_notices(notices: &Notices) {
    for notice in notices.take() {
        console::print_message(format_args!("note: {notice}"));
    }
}

/// The proteins that a model is scored on.
#[derive(Args)]
pub struct TestData {
    /// Labelled proteins: a table, DSSP, mkdssp's mmCIF, ss.txt, three-line FASTA or a CB6133
    /// array; a file, a directory or `-`
    pub data: PathBuf,
    /// The split of a CB6133 array: train, validation or test [default: test, where it has one]
    #[arg(long)]
    split: Option<Split>,
    #[command(flatten)]
    pub input: InputArgs,
}

impl TestData {
    pub fn read(&self) -> Result<Vec<Protein>> {
        let factory = self.input.open()?;
        let data = factory.read_labelled(std::slice::from_ref(&self.data))?;
        Ok(match self.split {
            Some(split) => data.require_split(split)?,
            None => data.select(Split::Test),
        })
    }
}

#[derive(Args)]
pub struct ModelArg {
    /// A model's directory, or a pretrained model (see `pleated models`) [default: dcrnn]
    #[arg(long, value_name = "NAME|DIR")]
    pub model: Option<PathBuf>,
}

impl ModelArg {
    pub fn open(&self) -> pleated::Result<Model> {
        let path = self.model.as_ref();
        path.map_or_else(|| Model::pretrained(DEFAULT_MODEL), Model::open)
    }
}
