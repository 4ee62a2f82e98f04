//! Tables with a row for each residue: Pleated's TSV, NetSurfP's CSV, and Porter's ss3 and ss8.

use super::record::{PredictionRecord, parse_probabilities, push_state};
use crate::prediction::Prediction;
use crate::read::error::{ReadCause, Result};
use crate::read::fields::{parse_id, parse_integer, parse_number, push_residue};
use crate::read::parser::Parser;
use crate::read::rows::{Header, Rows};
use crate::read::source::Source;
use crate::state::State;
use crate::track::Track;

const RESIDUE: &[&str] = &["aa", "seq"];

/// Porter heads its positions with a `#`, which leaves an empty name.
const POSITION: &[&str] = &["pos", "n", ""];

pub(super) fn find_header(source: &Source) -> Option<Header> {
    let header = Header::find(source, &["aa", "p[q3_h]"])?;
    header.find_column(POSITION)?;
    header.find_column(&["q8", "q3", "ss"])?;
    Some(header)
}

pub(super) struct ResidueTable {
    rows: Rows,
    stem: String,
    /// The current row belongs to the next protein.
    has_pending_row: bool,
    id: Option<usize>,
    position: Option<usize>,
    residue: Option<usize>,
    q8: Option<usize>,
    q3: Option<usize>,
    p8: [Option<usize>; 8],
    p3: [Option<usize>; 3],
    accessibility: [Option<usize>; 4],
    tracks: [Option<usize>; Track::ALL.len()],
}

impl ResidueTable {
    pub fn new(source: Source, header: Header) -> Result<Self> {
        let stem = source.stem();
        let rows = Rows::new(source, header, RESIDUE)?;
        let column = |names: &[&str]| rows.header.find_column(names);
        let p8 = State::ALL.map(|state| {
            let letter = state.letter().to_ascii_lowercase().to_string();
            column(&[&format!("p8_{letter}"), &format!("p[q8_{letter}]"), &letter])
        });
        let (ss8, ss3) = match column(&["ss"]) {
            ss if p8.contains(&None) => (None, ss),
            ss => (ss, None),
        };
        Ok(Self {
            stem,
            has_pending_row: false,
            id: column(&["id"]),
            position: column(POSITION),
            residue: column(RESIDUE),
            q8: column(&["q8"]).or(ss8),
            q3: column(&["q3"]).or(ss3),
            p8,
            p3: [
                column(&["p3_h", "p[q3_h]", "helix"]),
                column(&["p3_e", "p[q3_e]", "sheet"]),
                column(&["p3_c", "p[q3_c]", "coil"]),
            ],
            accessibility: ["p_buried", "p_absolute", "p_relative", "p_exposed"]
                .map(|name| column(&[name])),
            tracks: Track::ALL.map(|track| column(&[track.name()])),
            rows,
        })
    }

    fn get_id(&self) -> String {
        match self.rows.cell(self.id) {
            [] => self.stem.clone(),
            // NetSurfP keeps FASTA's mark, and Pleated puts a quote before a formula.
            [b'>', id @ ..] => parse_id(id, self.rows.number()),
            id @ [b'\'', b'=' | b'+' | b'-' | b'@', ..] => parse_id(&id[1..], 0),
            id => parse_id(id, 0),
        }
    }

    fn push_probabilities<const N: usize>(
        &self,
        rows: &mut Vec<[f32; N]>,
        columns: [Option<usize>; N],
    ) -> Result<(), ReadCause> {
        let cells = columns.map(|column| self.rows.value(column));
        if !cells.contains(&None) {
            rows.push(parse_probabilities(cells.map(Option::unwrap_or_default))?);
        }
        Ok(())
    }

    /// Adds the current row, unless it starts another protein.
    fn push_row(&self, record: &mut PredictionRecord) -> Result<bool, ReadCause> {
        self.rows.check_width(self.q8.max(self.q3).unwrap_or(0))?;
        let position = parse_integer(self.rows.cell(self.position), "a position")? as usize;
        if position == 1 && !record.seq.is_empty() {
            return Ok(false);
        }
        push_residue(&mut record.seq, position, self.rows.cell(self.residue))?;
        for (letters, column) in [(&mut record.q8, self.q8), (&mut record.q3, self.q3)] {
            if let Some(cell) = self.rows.value(column) {
                push_state(letters, cell)?;
            }
        }
        self.push_probabilities(&mut record.p8, self.p8)?;
        self.push_probabilities(&mut record.p3, self.p3)?;
        self.push_probabilities(&mut record.accessibility, self.accessibility)?;
        let tracks = [
            &mut record.rsa,
            &mut record.disorder,
            &mut record.phi,
            &mut record.psi,
        ];
        for (values, column) in tracks.into_iter().zip(self.tracks) {
            values.extend(self.rows.value(column).map(parse_number).transpose()?);
        }
        Ok(true)
    }
}

impl Parser<Prediction> for ResidueTable {
    fn next_record(&mut self) -> Result<Option<Prediction>> {
        let mut record = None;
        while std::mem::take(&mut self.has_pending_row) || self.rows.advance()? {
            let line = self.rows.number();
            let record = record.get_or_insert_with(|| PredictionRecord {
                id: self.get_id(),
                line,
                ..PredictionRecord::default()
            });
            if !self.push_row(record).map_err(|cause| cause.at_line(line))? {
                self.has_pending_row = true;
                break;
            }
        }
        record.map(PredictionRecord::into_prediction).transpose()
    }
}
