//! HH-suite's profile HMMs.

use super::a3m::is_column;
use super::entry::{parse_description, strip_header_mark};
use super::error::{ReadCause, Result};
use super::fields::{parse_field, parse_id, split_fields};
use super::lines::Lines;
use super::parser::Parser;
use super::pssm::MatrixHeader;
use super::residues::annotate_from_header;
use crate::limits::{MAX_RECORD_BYTES, MAX_RESIDUES};
use crate::profile::column::{ProfileColumn, attach_profile};
use crate::protein::{Protein, ProteinError};

/// The index of `Neff` among a match state's transitions.
const NEFF_INDEX: usize = 7;

pub(super) struct Hhm(pub Lines);

/// HHM files hold probabilities as −1000 log₂ p, with `*` for zero.
fn parse_probability(field: &[u8]) -> Result<f32, ReadCause> {
    match field {
        b"*" => Ok(0.0),
        _ => Ok((parse_field::<u32>(field, "an integer or '*'")? as f32 / -1000.0).exp2()),
    }
}

/// Converts HH-suite's measure of diversity, from 1 to 20, to PSI-BLAST's count of sequences. With
/// this curve, the two programs' files for one alignment give nearly the same profile.
fn convert_neff_to_depth(neff: f32) -> f32 {
    let excess = (neff - 1.0).clamp(0.0, 19.0);
    1.5 * excess + 0.3 * excess * excess
}

fn has_key(line: &[u8], key: &str) -> bool {
    split_fields(line).next() == Some(key.as_bytes())
}

impl Hhm {
    fn advance_to(&mut self, part: &'static str, predicate: impl Fn(&[u8]) -> bool) -> Result<()> {
        if self.0.advance_to(predicate)? {
            return Ok(());
        }
        Err(ReadCause::Truncated(part).at_line(self.0.number()))
    }

    /// Reads up to the `NULL` line, and returns the A3M rows of the `SEQ` section.
    fn read_seq_rows(&mut self) -> Result<Vec<Vec<u8>>> {
        let (mut rows, mut byte_count) = (Vec::<Vec<u8>>::new(), 0);
        loop {
            self.advance_to("the NULL line", |line| !line.is_empty())?;
            let line = self.0.trimmed();
            // A wrapped sequence may end in a line that reads NULL or HMM, but that is one field.
            if has_key(line, "NULL") && split_fields(line).count() > 1 {
                return Ok(rows);
            }
            byte_count += line.len();
            if byte_count > MAX_RECORD_BYTES {
                continue;
            }
            if strip_header_mark(line).is_some() {
                rows.push(Vec::new());
            } else if let Some(row) = rows.last_mut() {
                row.extend(
                    line.iter()
                        .filter(|symbol| symbol.is_ascii_alphabetic() || **symbol == b'-'),
                );
            }
        }
    }

    /// Reads from the `HMM` line to the `//`, and returns each match state's letter and column.
    fn read_match_states(&mut self) -> Result<(Vec<u8>, Vec<ProfileColumn>)> {
        const END: &str = "the \"//\" that ends a model";
        let order = self
            .0
            .parse_line(|line| match MatrixHeader::parse(&line[3..]) {
                Some(header) => Ok(header.order),
                None => Err(ReadCause::unexpected("the twenty amino acids", line)),
            })?;
        // The names of the transitions, and those of the start state.
        self.advance_to(END, |line| line.starts_with(b"M->M"))?;
        self.advance_to(END, |line| !line.is_empty())?;
        let (mut letters, mut columns) = (Vec::new(), Vec::new());
        loop {
            self.advance_to(END, |line| !line.is_empty())?;
            if self.0.trimmed() == b"//" {
                return Ok((letters, columns));
            }
            let weights = self.0.parse_line(|line| {
                let cells: Vec<_> = split_fields(line).take(22).collect();
                ReadCause::check_count("fields", cells.len(), 22)?;
                match *cells[0] {
                    _ if letters.len() == MAX_RESIDUES => return Err(ProteinError::TooLong.into()),
                    [letter] if letter.is_ascii_alphabetic() || letter == b'-' => {
                        letters.push(letter.to_ascii_uppercase());
                    }
                    _ => return Err(ReadCause::unexpected("one amino acid", cells[0])),
                }
                let mut weights = [0.0; 20];
                for (index, cell) in order.into_iter().zip(&cells[2..]) {
                    weights[index] = parse_probability(cell)?;
                }
                Ok(weights)
            })?;
            self.advance_to(END, |line| !line.is_empty())?;
            let neff: u32 = self.0.parse_line(|line| {
                parse_field(split_fields(line).nth(NEFF_INDEX).unwrap_or(line), "Neff")
            })?;
            let depth = convert_neff_to_depth(neff as f32 / 1000.0);
            columns.push(ProfileColumn { weights, depth });
        }
    }
}

/// Maps match states onto the query's A3M row. With `hhmake -M 50` the query has gaps in match
/// states, which are dropped, and insertions between them, which get no observations.
fn project_onto_query(
    id: &str,
    row: &[u8],
    columns: Vec<ProfileColumn>,
) -> Result<Protein, ProteinError> {
    let mut match_columns = columns.into_iter();
    let mut columns = Vec::new();
    for symbol in row {
        let column = is_column(symbol).then(|| match_columns.next()).flatten();
        if *symbol != b'-' {
            columns.push(column.unwrap_or(ProfileColumn {
                weights: [0.0; 20],
                depth: 0.0,
            }));
        }
    }
    attach_profile(Protein::new(id, &String::from_utf8_lossy(row))?, &columns)
}

impl Parser for Hhm {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        if !self.0.advance_to(|line| has_key(line, "NAME"))? {
            return Ok(None);
        }
        let start = self.0.number();
        let name = self.0.trimmed()["NAME".len()..].trim_ascii();
        let word = split_fields(name).next().unwrap_or_default();
        let (id, description) = (
            parse_id(word, start),
            parse_description(&name[word.len()..]),
        );
        self.advance_to("the LENG line", |line| has_key(line, "LENG"))?;
        let length = self.0.parse_line(|line| {
            parse_field(split_fields(line).nth(1).unwrap_or(line), "a length")
        })?;
        let rows = self.read_seq_rows()?;
        self.advance_to("the HMM line", |line| has_key(line, "HMM"))?;
        let (letters, columns) = self.read_match_states()?;
        let is_query = |row: &&Vec<u8>| row.iter().filter(|symbol| is_column(symbol)).eq(&letters);
        let query = rows.iter().find(is_query).unwrap_or(&letters);
        let protein = ReadCause::check_stated_count("LENG", "match states", length, columns.len())
            .and_then(|()| {
                Ok(annotate_from_header(
                    project_onto_query(&id, query, columns)?,
                    description,
                )?)
            });
        protein
            .map(Some)
            .map_err(|cause| cause.in_record(&id, start))
    }
}
