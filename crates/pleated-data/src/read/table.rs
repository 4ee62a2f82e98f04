//! Tables with one protein in each row: delimited text, and JSON objects whose keys are columns.

mod cells;
mod row_source;
mod schema;

use self::row_source::{JsonRows, RowSource};
use self::schema::Schema;
use super::columns::{Column, list_header_names};
use super::error::{ReadCause, Result, make_excerpt};
use super::fields::has_eight_state_letter;
use super::notice::{NoticeKind, Notifier};
use super::parser::{ParseSettings, Parser};
use super::rows::{Header, Rows};
use super::source::Source;
use crate::protein::Protein;

/// The first line that names a sequence column.
pub(super) fn find_header(source: &Source, settings: &ParseSettings) -> Option<Header> {
    Header::find(
        source,
        &list_header_names(Column::Sequence, &settings.columns),
    )
}

pub(super) fn describe_missing_header(source: &Source) -> ReadCause {
    ReadCause::NoSequenceColumn(make_excerpt(source.head_lines().next().unwrap_or_default()))
}

pub(super) fn open_delimited(source: Source, settings: &ParseSettings) -> Result<Box<dyn Parser>> {
    let open_rows = |source: Source| {
        let header =
            find_header(&source, settings).ok_or_else(|| describe_missing_header(&source))?;
        let rows = Rows::new(
            source,
            header,
            &list_header_names(Column::Sequence, &settings.columns),
        )?;
        schema::check_mappings(&rows.header.names, settings)?;
        Ok(rows)
    };
    Ok(Box::new(Table::new(source, settings, open_rows)?))
}

pub(super) fn open_json(source: Source, settings: &ParseSettings) -> Result<Box<dyn Parser>> {
    Ok(Box::new(Table::new(source, settings, |source| {
        Ok(JsonRows::new(source))
    })?))
}

struct Table<R> {
    rows: R,
    settings: ParseSettings,
    schema: Schema,
    ignores_states_column: bool,
    has_eight_states: bool,
    notifier: Notifier,
}

/// What the first rows show of [`Column::States`], whose names (`label`) may mean something else.
#[derive(Default)]
struct StateSurvey {
    has_states: bool,
    /// The first value that is not states.
    other_value: Option<String>,
    has_eight_states: bool,
}

impl<R: RowSource> Table<R> {
    fn new(
        source: Source,
        settings: &ParseSettings,
        open_rows: impl Fn(Source) -> Result<R>,
    ) -> Result<Self> {
        let mut survey = StateSurvey::default();
        let mut preview = open_rows(source.preview())?;
        let mut schema = Schema::default();
        while preview.advance().unwrap_or(false) {
            schema.update(preview.names(), settings);
            if let Some(cell) = schema.get_value(&preview, Column::States) {
                let is_states = cells::is_state_cell(cell);
                survey.has_states |= is_states;
                if !is_states {
                    survey.other_value.get_or_insert_with(|| make_excerpt(cell));
                }
                survey.has_eight_states |= is_states && has_eight_state_letter(cell);
            }
        }
        let notifier = source.notifier.clone();
        let is_optional = !survey.has_states && !schema::is_mapped(Column::States, settings);
        let other_value = survey.other_value.filter(|_| is_optional);
        if let Some(value) = &other_value {
            notifier.notify(NoticeKind::IgnoredColumn, format_args!("{value:?}"));
        }
        Ok(Self {
            rows: open_rows(source)?,
            settings: settings.clone(),
            schema,
            ignores_states_column: other_value.is_some(),
            has_eight_states: survey.has_eight_states,
            notifier,
        })
    }
}

impl<R: RowSource> Parser for Table<R> {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        if !self.rows.advance()? {
            return Ok(None);
        }
        self.schema.update(self.rows.names(), &self.settings);
        if self.ignores_states_column {
            self.schema.disable(Column::States);
        }
        let id = self.schema.get_id(&self.rows);
        let protein =
            self.schema
                .build_protein(&self.rows, &id, &mut self.has_eight_states, &self.notifier);
        protein
            .map(Some)
            .map_err(|cause| cause.in_record(&id, self.rows.line()))
    }
}
