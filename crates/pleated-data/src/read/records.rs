//! Runs a parser over each input in turn, and adds the input's name to its errors.

use super::error::{ReadCause, ReadError, Result};
use super::inputs::Inputs;
use super::notice::{NoticeKind, Notices};
use super::parser::Parser;
use super::source::Source;

pub(super) struct Records<T> {
    pub inputs: Inputs,
    pub parser: Option<Box<dyn Parser<T>>>,
    has_records: bool,
}

impl<T> Records<T> {
    pub fn new(inputs: Inputs) -> Self {
        Self {
            inputs,
            parser: None,
            has_records: false,
        }
    }

    pub fn next_record(
        &mut self,
        notices: &Notices,
        create_parser: impl FnMut(Source) -> Result<Box<dyn Parser<T>>>,
    ) -> Option<Result<T>> {
        let record = self.advance(notices, create_parser).transpose()?;
        self.has_records = true;
        Some(record.map_err(|error| {
            if !error.is_record_error() {
                self.parser = None;
            }
            error
                .in_file(self.inputs.name())
                .recoverable_if(self.inputs.is_directory())
        }))
    }

    fn advance(
        &mut self,
        notices: &Notices,
        mut create_parser: impl FnMut(Source) -> Result<Box<dyn Parser<T>>>,
    ) -> Result<Option<T>> {
        loop {
            if let Some(parser) = &mut self.parser {
                match parser.next_record()? {
                    Some(record) => return Ok(Some(record)),
                    None if self.has_records => self.parser = None,
                    None => return Err(ReadCause::Empty.into()),
                }
            }
            let Some(source) = self.inputs.next_source(notices)? else {
                return Ok(None);
            };
            self.parser = Some(create_parser(source)?);
            self.has_records = false;
        }
    }

    /// Turns `error` into a notice if it only says that a file in a directory is of another kind.
    /// Tools leave queries and logs beside the profiles and predictions that they write.
    pub fn skip_unrelated_file(&self, error: ReadError, notices: &Notices) -> Result<()> {
        let is_unrelated = matches!(
            error.cause(),
            ReadCause::UnknownFormat(_)
                | ReadCause::UnsupportedFormat { .. }
                | ReadCause::AmbiguousFormat(_)
                | ReadCause::NoSequenceColumn(_)
                | ReadCause::NotProfile(_)
                | ReadCause::Empty
        );
        if !(is_unrelated && self.inputs.is_directory()) {
            return Err(error);
        }
        notices.add(NoticeKind::SkippedFile, error.file());
        Ok(())
    }
}
