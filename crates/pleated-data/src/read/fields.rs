//! Parses the small values in a line.

use std::str::FromStr;

use super::error::ReadCause;
use crate::limits::{MAX_ID_BYTES, MAX_RESIDUES};
use crate::protein::ProteinError;
use crate::state::State;

/// The parts of a line between white space.
pub(super) fn split_fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = line.split(u8::is_ascii_whitespace);
    parts.filter(|field| !field.is_empty())
}

pub(super) fn parse_field<T: FromStr>(
    field: &[u8],
    expected: &'static str,
) -> Result<T, ReadCause> {
    let text = std::str::from_utf8(field.trim_ascii()).ok();
    let value = text.and_then(|text| text.parse().ok());
    value.ok_or_else(|| ReadCause::unexpected(expected, field))
}

/// Parses a finite number. Profiles hold millions of one-digit integers, so these have a fast path.
#[inline]
pub(super) fn parse_number(field: &[u8]) -> Result<f32, ReadCause> {
    match *field {
        [digit @ b'0'..=b'9'] => Ok(f32::from(digit - b'0')),
        [b'-', digit @ b'0'..=b'9'] => Ok(-f32::from(digit - b'0')),
        _ => match parse_field::<f32>(field, "a number")? {
            value if value.is_finite() => Ok(value),
            _ => Err(ReadCause::unexpected("a finite number", field)),
        },
    }
}

/// Parses a non-negative integer, also as pandas and spreadsheets rewrite it: `7.0` or `1.811E+03`.
pub(super) fn parse_integer(field: &[u8], expected: &'static str) -> Result<u64, ReadCause> {
    parse_field(field, expected).or_else(|error| match parse_field::<f64>(field, expected) {
        Ok(value) if value.fract() == 0.0 && (0.0..1e15).contains(&value) => Ok(value as u64),
        _ => Err(error),
    })
}

pub(super) fn parse_state(letter: u8) -> Result<State, ReadCause> {
    State::from_letter(char::from(letter))
        .ok_or_else(|| ReadCause::unexpected("a state (one of HGIEBTSC)", [letter]))
}

/// Adds the residue of a row that states its position, in a format with a row for each residue.
pub(super) fn push_residue(
    sequence: &mut String,
    position: usize,
    cell: &[u8],
) -> Result<(), ReadCause> {
    if position != sequence.len() + 1 {
        return Err(ReadCause::unexpected(
            "positions that count up from 1",
            position.to_string(),
        ));
    }
    match *cell {
        _ if position > MAX_RESIDUES => return Err(ProteinError::TooLong.into()),
        [letter] if letter.is_ascii_alphabetic() => sequence.push(char::from(letter)),
        // PSI-BLAST keeps a row for a query's final stop.
        [b'*'] => sequence.push('*'),
        _ => return Err(ReadCause::unexpected("one amino acid", cell)),
    }
    Ok(())
}

/// A record's id, or one made from its line number if it has none.
pub(super) fn parse_id(bytes: &[u8], line: u64) -> String {
    if bytes.is_empty() {
        return format!("line_{line}");
    }
    let name = String::from_utf8_lossy(bytes);
    name[..name.floor_char_boundary(MAX_ID_BYTES)].to_owned()
}

/// Parses a torsion angle in degrees, where DSSP's 360 means undefined.
pub(super) fn parse_angle(field: &[u8]) -> Result<Option<f32>, ReadCause> {
    match parse_number(field)? {
        360.0 => Ok(None),
        angle @ -180.0..=180.0 => Ok(Some(angle)),
        _ => Err(ReadCause::unexpected(
            "an angle from -180 to 180, or 360",
            field,
        )),
    }
}

/// Whether a string of states has a letter that three-state labels lack.
pub(super) fn has_eight_state_letter(letters: &[u8]) -> bool {
    letters
        .iter()
        .any(|letter| b"GIBTS".contains(&letter.to_ascii_uppercase()))
}

/// `Some(values)`, unless every value is `None`.
pub(super) fn filter_known<T>(values: Vec<Option<T>>) -> Option<Vec<Option<T>>> {
    values.iter().any(Option::is_some).then_some(values)
}
