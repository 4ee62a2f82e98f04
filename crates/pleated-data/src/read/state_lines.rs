//! Tells lines of states from lines of residues. Every state letter is also an amino acid, so the
//! evidence is the length of the line and the runs in it.

use super::error::ReadCause;
use super::fields::parse_state;
use crate::protein::Protein;
use crate::state::{Reduction, State};

/// The number of rows of probabilities that S4PRED's `--save-conf` appends.
const PROBABILITY_ROW_COUNT: usize = 3;

/// How strongly a line's letters indicate states.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    Weak,
    Ambiguous,
    Strong,
}

/// The body of a three-line record: residues, then as many states, each on any number of lines.
pub(super) struct ThreeLineBody<'a> {
    pub residues: String,
    /// In upper case.
    pub states: String,
    /// S4PRED's rows of coil, helix and strand probabilities, or none.
    pub probability_rows: Vec<&'a str>,
}

impl<'a> ThreeLineBody<'a> {
    /// Splits `body` at the line boundary that has as many state letters after it as residues before.
    pub fn parse(body: &'a str) -> Option<Self> {
        let last_line = body.trim_end().lines().next_back()?;
        if !is_state_line(last_line) && !is_probability_row(last_line) {
            return None;
        }
        let mut lines: Vec<_> = body
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        let start = lines.len().saturating_sub(PROBABILITY_ROW_COUNT);
        let has_probabilities = lines[start..].iter().all(|line| is_probability_row(line));
        let probability_rows = lines.split_off(if has_probabilities {
            start
        } else {
            lines.len()
        });
        // DSSP's coil is a space, so one line of states that fits as it stands is not trimmed.
        let is_exact =
            matches!(lines[..], [residues, states] if residues.trim().len() == states.len());
        for line in lines.iter_mut().take(if is_exact { 1 } else { usize::MAX }) {
            *line = line.trim();
        }
        let total: usize = lines.iter().map(|line| line.len()).sum();
        let mut residue_count = 0;
        let boundary = 1 + lines.iter().position(|line| {
            residue_count += line.len();
            2 * residue_count == total
        })?;
        let (residues, states) = (lines[..boundary].concat(), lines[boundary..].concat());
        let is_residue = |byte: u8| byte.is_ascii_alphabetic();
        (residues.bytes().all(is_residue) && is_state_line(&states)).then(|| Self {
            residues,
            states: states.to_ascii_uppercase(),
            probability_rows,
        })
    }

    pub fn evidence(&self) -> Evidence {
        let (states, length) = (self.states.as_str(), self.states.len());
        let is_coil = |letter: char| "CL- ".contains(letter);
        let has_coil_ends = states.starts_with(is_coil) && states.ends_with(is_coil);
        let has_segment = states.contains("HHH") || states.contains("EEE");
        let has_c = states.contains('C');
        if !self.probability_rows.is_empty()
            || (has_c && (consists_of(states, "HEC") || length >= 20))
            || (has_coil_ends && length >= 8 && (has_c || has_segment))
        {
            Evidence::Strong
        } else if (length >= 4 && consists_of(states, "HE")) || (length >= 8 && has_c) {
            Evidence::Ambiguous
        } else {
            Evidence::Weak
        }
    }
}

fn consists_of(text: &str, alphabet: &str) -> bool {
    text.chars().all(|letter| alphabet.contains(letter))
}

pub(super) fn is_state_line(line: &str) -> bool {
    line.chars()
        .all(|letter| State::from_letter(letter).is_some())
}

fn is_probability_row(line: &str) -> bool {
    line.contains('.')
        && line
            .split_whitespace()
            .all(|field| field.parse::<f32>().is_ok())
}

/// Whether a line is a string of states even with no sequence to compare its length to.
pub(super) fn is_state_string(line: &str) -> bool {
    if line.len() < 10 || !is_state_line(line) {
        return false;
    }
    let line = line.to_ascii_uppercase();
    let has_coil = line.contains('C') || (line.starts_with('L') && line.ends_with('L'));
    let repeat_count = line
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0] == pair[1])
        .count();
    let has_segment = line.contains("HHH") || line.contains("EEE");
    (has_coil && consists_of(&line, "HEC") && 3 * repeat_count >= line.len())
        || (has_coil && has_segment && line.len() >= 20 && 2 * repeat_count >= line.len())
}

/// Attaches `states` as eight-state labels, or else as three-state labels.
pub(super) fn attach_states(
    protein: Protein,
    states: Vec<Option<State>>,
    has_eight_states: bool,
) -> Result<Protein, ReadCause> {
    if has_eight_states {
        return Ok(protein.with_states(states)?);
    }
    let reduce = |state: Option<State>| state.map(|state| Reduction::Usual.reduce(state));
    Ok(protein.with_three_states(states.into_iter().map(reduce).collect())?)
}

pub(super) fn parse_states(letters: &str) -> Result<Vec<State>, ReadCause> {
    letters.bytes().map(parse_state).collect()
}
