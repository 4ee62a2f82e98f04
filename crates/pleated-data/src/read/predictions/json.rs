//! Pleated's `json` and `jsonl`.

use super::record::PredictionRecord;
use crate::prediction::Prediction;
use crate::read::error::Result;
use crate::read::fields::parse_id;
use crate::read::json::JsonObjects;
use crate::read::parser::Parser;

pub(super) struct JsonPredictions(pub JsonObjects);

impl Parser<Prediction> for JsonPredictions {
    fn next_record(&mut self) -> Result<Option<Prediction>> {
        let Some(record) = self.0.next_object::<PredictionRecord>()? else {
            return Ok(None);
        };
        let (id, line) = (parse_id(record.id.as_bytes(), self.0.line), self.0.line);
        PredictionRecord { id, line, ..record }
            .into_prediction()
            .map(Some)
    }
}
