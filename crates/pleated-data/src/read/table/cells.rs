//! Parses cells that hold one value for each residue. Values may be separated by commas or spaces,
//! and may be in brackets as Python prints a list; letters and digits need no separator.

use std::borrow::Cow;

use crate::profile::blosum::logistic;
use crate::read::error::ReadCause;
use crate::read::fields::{parse_integer, parse_number, parse_state};
use crate::read::rows::filter_missing;
use crate::state::State;

/// The characters around the letters of a list such as `['H', 'E']`.
const LIST_PUNCTUATION: &[u8] = b"[]'\", \n";

/// The letters that mark a residue whose state is unknown.
const UNKNOWN_STATES: &[u8] = b"?X";

fn split_values(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    let has_commas = cell.contains(&b',');
    let is_separator = move |byte: &u8| {
        if has_commas {
            *byte == b','
        } else {
            byte.is_ascii_whitespace()
        }
    };
    trim_brackets(cell)
        .split(is_separator)
        .filter(move |value| has_commas || !value.is_empty())
}

fn trim_brackets(mut value: &[u8]) -> &[u8] {
    while let [b'[' | b' ', rest @ ..] | [rest @ .., b']' | b' '] = value {
        value = rest;
    }
    value
}

/// Whether every character could belong to a string of states.
pub(super) fn is_state_cell(cell: &[u8]) -> bool {
    cell.iter().all(|byte| {
        parse_state(*byte).is_ok()
            || LIST_PUNCTUATION.contains(byte)
            || UNKNOWN_STATES.contains(byte)
    })
}

/// Parses the states of the residues for which `is_scored` is true.
pub(super) fn parse_states(
    cell: &[u8],
    residue_count: usize,
    is_scored: impl Fn(usize) -> bool,
) -> Result<Vec<Option<State>>, ReadCause> {
    // A space is coil, so spaces are removed only if the cell does not fit with them.
    let mut letters = Cow::from(if cell.len() == residue_count {
        cell
    } else {
        cell.trim_ascii()
    });
    if letters.len() > residue_count {
        let stripped: Vec<_> = cell
            .iter()
            .copied()
            .filter(|byte| !LIST_PUNCTUATION.contains(byte))
            .collect();
        letters = stripped.into();
    }
    let parse = |(index, letter): (usize, &u8)| {
        (is_scored(index) && !UNKNOWN_STATES.contains(letter))
            .then(|| parse_state(*letter))
            .transpose()
    };
    letters.iter().enumerate().map(parse).collect()
}

/// Parses 0 or 1 for each residue, with `None` for `-` or a missing value.
pub(super) fn parse_flags(
    cell: &[u8],
    expected: &'static str,
) -> Result<Vec<Option<bool>>, ReadCause> {
    let parse_flag = |value: &[u8]| match filter_missing(value) {
        Some(b"1" | b"1.0" | b"1." | b"true" | b"True") => Ok(Some(true)),
        Some(b"0" | b"0.0" | b"0." | b"false" | b"False") => Ok(Some(false)),
        Some(b"-") | None => Ok(None),
        Some(_) => Err(ReadCause::unexpected(expected, value)),
    };
    match cell.iter().all(|byte| b"01-".contains(byte)) {
        true => cell.chunks(1).map(parse_flag).collect(),
        false => split_values(cell).map(parse_flag).collect(),
    }
}

/// Parses the numbers of the residues for which `is_scored` is true.
pub(super) fn parse_numbers(
    cell: &[u8],
    is_scored: impl Fn(usize) -> bool,
    parse: impl Fn(&[u8]) -> Result<Option<f32>, ReadCause>,
) -> Result<Vec<Option<f32>>, ReadCause> {
    let parse_value = |(index, value)| {
        filter_missing(value)
            .filter(|_| is_scored(index))
            .map_or(Ok(None), &parse)
    };
    split_values(cell).enumerate().map(parse_value).collect()
}

pub(super) fn parse_area(value: &[u8]) -> Result<Option<f32>, ReadCause> {
    match parse_number(value)? {
        area @ 0.0.. => Ok(Some(area)),
        _ => Err(ReadCause::unexpected("an area of 0 or more", value)),
    }
}

pub(super) fn parse_profile(
    cell: &[u8],
    residue_count: usize,
) -> Result<Vec<[f32; 20]>, ReadCause> {
    let mut profile = vec![[0.0; 20]; residue_count];
    let (mut scores, mut count) = (split_values(cell), 0);
    for (value, score) in profile.as_flattened_mut().iter_mut().zip(&mut scores) {
        *value = logistic(parse_number(score)?);
        count += 1;
    }
    ReadCause::check_count(
        "PSSM scores (20 for each residue)",
        count + scores.count(),
        20 * residue_count,
    )?;
    Ok(profile)
}

/// An integer as itself, and any other text as its FNV-1a hash, which is the same in every file.
pub(super) fn parse_cluster(cell: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    parse_integer(cell, "").unwrap_or_else(|_| cell.iter().fold(0xcbf2_9ce4_8422_2325, step))
}
