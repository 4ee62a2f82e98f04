//! The formats of PSIPRED and S4PRED.

use super::record::{PredictionRecord, parse_probabilities, push_state};
use crate::limits::MAX_RESIDUES;
use crate::prediction::Prediction;
use crate::protein::ProteinError;
use crate::read::entry::Entry;
use crate::read::error::{ReadCause, Result};
use crate::read::fasta::Dialect;
use crate::read::fields::{
    has_eight_state_letter, parse_field, parse_id, push_residue, split_fields,
};
use crate::read::lines::Lines;
use crate::read::parser::Parser;
use crate::read::source::Source;
use crate::read::state_lines::ThreeLineBody;

const HEADING: &[u8] = b"# PSIPRED";

type LineParser = fn(&mut PredictionRecord, &[u8]) -> Result<(), ReadCause>;

/// `ss2` and `horiz`, where each protein starts with a heading.
pub(super) struct Blocks {
    lines: Lines,
    stem: String,
    parse_line: LineParser,
}

impl Blocks {
    pub fn vertical(source: Source) -> Self {
        Self::new(source, parse_vertical_line)
    }

    pub fn horizontal(source: Source) -> Self {
        Self::new(source, parse_horizontal_line)
    }

    fn new(source: Source, parse_line: LineParser) -> Self {
        Self {
            stem: source.stem(),
            lines: Lines::new(source),
            parse_line,
        }
    }
}

/// The protein's id, in a heading that Pleated wrote.
fn parse_heading_id(line: &[u8]) -> Option<&[u8]> {
    let find_end =
        |text: &[u8], mark: &[u8]| memchr::memmem::find(text, mark).map(|start| start + mark.len());
    let program = &line[find_end(line, b"(Pleated ")?..];
    program[find_end(program, b": ")?..].strip_suffix(b")")
}

pub(super) fn is_vertical_row(line: &[u8]) -> bool {
    line.contains(&b'.') && parse_vertical_line(&mut PredictionRecord::default(), line).is_ok()
}

fn parse_vertical_line(record: &mut PredictionRecord, line: &[u8]) -> Result<(), ReadCause> {
    let cells: Vec<_> = split_fields(line).take(7).collect();
    let [position, residue, state, coil, helix, strand] = cells[..] else {
        return Err(ReadCause::unexpected(
            "a position, residue, state and 3 probabilities",
            line,
        ));
    };
    push_residue(
        &mut record.seq,
        parse_field(position, "a position")?,
        residue,
    )?;
    record.p3.push(parse_probabilities([helix, strand, coil])?);
    push_state(&mut record.q3, state)
}

fn parse_horizontal_line(record: &mut PredictionRecord, line: &[u8]) -> Result<(), ReadCause> {
    let is_ruler = || {
        line.iter()
            .all(|byte| byte.is_ascii_digit() || byte.is_ascii_whitespace())
    };
    let (text, letters) = match (line.strip_prefix(b"Pred:"), line.strip_prefix(b"AA:")) {
        (Some(states), _) => (&mut record.q3, states),
        (_, Some(residues)) => (&mut record.seq, residues),
        _ if line.starts_with(b"Conf:") || is_ruler() => return Ok(()),
        _ => return Err(ReadCause::unexpected("a Conf:, Pred: or AA: line", line)),
    };
    text.push_str(&String::from_utf8_lossy(letters.trim_ascii()));
    if text.len() > MAX_RESIDUES {
        return Err(ProteinError::TooLong.into());
    }
    Ok(())
}

impl Parser<Prediction> for Blocks {
    fn next_record(&mut self) -> Result<Option<Prediction>> {
        let lines = &mut self.lines;
        let mut record = None;
        while lines.advance_to(|line| !line.is_empty())? {
            let (text, line) = (lines.trimmed(), lines.number());
            if text.starts_with(HEADING) && record.is_some() {
                lines.unread();
                break;
            }
            let record = record.get_or_insert_with(|| PredictionRecord {
                id: parse_heading_id(text)
                    .map_or_else(|| self.stem.clone(), |id| parse_id(id, line)),
                line,
                ..PredictionRecord::default()
            });
            if !text.starts_with(b"#") {
                (self.parse_line)(record, text).map_err(|cause| cause.at_line(line))?;
            }
        }
        record.map(PredictionRecord::into_prediction).transpose()
    }
}

/// A header, a line of residues, a line of states and, optionally, S4PRED's probabilities.
pub(super) struct ThreeLineFasta {
    lines: Lines,
    has_eight_states: bool,
}

impl ThreeLineFasta {
    pub fn new(source: Source) -> Self {
        Self {
            has_eight_states: Dialect::detect(&source).has_eight_states,
            lines: Lines::new(source),
        }
    }

    fn parse_entry(&mut self, entry: &Entry) -> Result<PredictionRecord, ReadCause> {
        let expected = "a line of residues, then a line of as many states";
        let body = ThreeLineBody::parse(&entry.body)
            .ok_or_else(|| ReadCause::unexpected(expected, &entry.body))?;
        let mut record = PredictionRecord {
            id: entry.id.clone(),
            line: entry.line,
            seq: body.residues,
            ..PredictionRecord::default()
        };
        if let [coil, helix, strand] = body.probability_rows[..] {
            let [coil, helix, strand] =
                [coil, helix, strand].map(|row| split_fields(row.as_bytes()));
            for ((helix, strand), coil) in helix.zip(strand).zip(coil) {
                record.p3.push(parse_probabilities([helix, strand, coil])?);
            }
        }
        self.has_eight_states |= has_eight_state_letter(body.states.as_bytes());
        match self.has_eight_states {
            true => record.q8 = body.states,
            false => record.q3 = body.states,
        }
        Ok(record)
    }
}

impl Parser<Prediction> for ThreeLineFasta {
    fn next_record(&mut self) -> Result<Option<Prediction>> {
        let Some(entry) = Entry::read(&mut self.lines)? else {
            return Ok(None);
        };
        entry
            .locate_error(self.parse_entry(&entry))?
            .into_prediction()
            .map(Some)
    }
}
