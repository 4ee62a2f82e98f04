//! Recognizes the layouts of prediction files, and creates their parsers.

use memchr::memmem;

use super::json::JsonPredictions;
use super::psipred::{self, Blocks, ThreeLineFasta};
use super::table::{self, ResidueTable};
use crate::prediction::Prediction;
use crate::protein::Protein;
use crate::read::entry::Entry;
use crate::read::error::{ReadCause, Result};
use crate::read::json::{JsonObjects, is_json};
use crate::read::lines::Lines;
use crate::read::parser::Parser;
use crate::read::rows::Header;
use crate::read::source::Source;
use crate::read::state_lines::ThreeLineBody;

pub(super) const SUPPORTED_FORMATS: &str = "predictions in Pleated's tsv, json or jsonl, PSIPRED's \
    ss2 or horiz, S4PRED's FASTA, NetSurfP's CSV, or Porter's ss3 or ss8";

/// The layouts that hold nothing but predictions.
pub(in crate::read) enum Layout {
    Vertical,
    Horizontal,
    Json,
    Table(Header),
}

/// Whether JSON has a key that Pleated writes and labelled data lacks.
pub(in crate::read) fn has_prediction_keys(source: &Source) -> bool {
    let keys = [
        "\"conf\"",
        "\"p3\"",
        "\"p8\"",
        "\"profile\":true",
        "\"profile\":false",
    ];
    keys.iter()
        .any(|key| memmem::find(source.head(), key.as_bytes()).is_some())
}

impl Layout {
    pub fn detect(source: &Source) -> Option<Self> {
        let first = source.head_lines().next()?;
        if first.starts_with(b"# PSIPRED HFORMAT") || first.starts_with(b"Conf: ") {
            Some(Self::Horizontal)
        } else if first.starts_with(b"# PSIPRED VFORMAT") || psipred::is_vertical_row(first) {
            Some(Self::Vertical)
        } else if is_json(source) {
            Some(Self::Json)
        } else {
            table::find_header(source).map(Self::Table)
        }
    }
}

/// Whether any record in the head has a line of states, which a query's FASTA file lacks.
fn has_three_line_record(source: &Source) -> bool {
    let mut lines = Lines::new(source.preview());
    let mut entries = std::iter::from_fn(|| Entry::read(&mut lines).ok()?);
    entries.any(|entry| ThreeLineBody::parse(&entry.body).is_some())
}

pub(in crate::read) fn create_prediction_parser(
    source: Source,
) -> Result<Box<dyn Parser<Prediction>>> {
    Ok(match Layout::detect(&source) {
        Some(Layout::Vertical) => Box::new(Blocks::vertical(source)),
        Some(Layout::Horizontal) => Box::new(Blocks::horizontal(source)),
        Some(Layout::Json) => Box::new(JsonPredictions(JsonObjects::new(source))),
        Some(Layout::Table(header)) => Box::new(ResidueTable::new(source, header)?),
        None if has_three_line_record(&source) => Box::new(ThreeLineFasta::new(source)),
        None if source.head_lines().next().is_none() => return Err(ReadCause::Empty.into()),
        None => return Err(ReadCause::UnknownFormat(SUPPORTED_FORMATS).into()),
    })
}

/// Takes the sequences out of a file of predictions. Its states are not true labels.
pub(in crate::read) struct PredictedSequences(pub Box<dyn Parser<Prediction>>);

impl Parser for PredictedSequences {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let to_protein =
            |prediction: Prediction| Protein::new(prediction.id(), prediction.sequence());
        Ok(self.0.next_record()?.map(to_protein).transpose()?)
    }
}
