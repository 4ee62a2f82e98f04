//! One interface to the rows of delimited text and of JSON.

use serde_json::{Map, Value};

use crate::read::columns::normalize_name;
use crate::read::error::{ReadCause, Result};
use crate::read::json::JsonObjects;
use crate::read::rows::Rows;
use crate::read::source::Source;

pub(super) trait RowSource: Send {
    /// Moves to the next row; false at the end.
    fn advance(&mut self) -> Result<bool>;

    /// The normalized names of the current row's cells.
    fn names(&self) -> &[String];

    /// A cell as it was written; empty if the row has no such cell.
    fn cell(&self, index: usize) -> &[u8];

    /// The line where the row starts.
    fn line(&self) -> u64;

    /// Fails if the row stops before `last_required`, or has more cells than names.
    fn check_width(&self, _last_required: usize) -> Result<(), ReadCause> {
        Ok(())
    }
}

impl RowSource for Rows {
    fn advance(&mut self) -> Result<bool> {
        Rows::advance(self)
    }

    fn names(&self) -> &[String] {
        &self.header.names
    }

    fn cell(&self, index: usize) -> &[u8] {
        self.untrimmed_cell(index)
    }

    fn line(&self) -> u64 {
        self.number()
    }

    fn check_width(&self, last_required: usize) -> Result<(), ReadCause> {
        Rows::check_width(self, last_required)
    }
}

/// Presents each JSON object as a row of text cells.
pub(super) struct JsonRows {
    objects: JsonObjects,
    names: Vec<String>,
    cells: Vec<String>,
}

impl JsonRows {
    pub fn new(source: Source) -> Self {
        Self {
            objects: JsonObjects::new(source),
            names: Vec::new(),
            cells: Vec::new(),
        }
    }
}

/// The text of a value in a delimited table: arrays are flattened and comma-separated.
fn format_cell(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => "NA".to_owned(),
        Value::Array(items) => items
            .into_iter()
            .map(format_cell)
            .collect::<Vec<_>>()
            .join(","),
        other => other.to_string(),
    }
}

impl RowSource for JsonRows {
    fn advance(&mut self) -> Result<bool> {
        let Some(object) = self.objects.next_object::<Map<String, Value>>()? else {
            return Ok(false);
        };
        let members = object
            .into_iter()
            .map(|(key, value)| (normalize_name(&key), format_cell(value)));
        (self.names, self.cells) = members.unzip();
        Ok(true)
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn cell(&self, index: usize) -> &[u8] {
        self.cells.get(index).map_or(&[], String::as_bytes)
    }

    fn line(&self) -> u64 {
        self.objects.line
    }
}
