//! The NumPy arrays of CB6133 and CB513 (Zhou & Troyanskaya 2014).
//!
//! A row is 700 positions of 57 channels, or of 55 without the two terminus flags.

pub(super) mod npy;

use std::ops::Range;

use self::npy::Npy;
use super::error::{ReadCause, Result};
use super::parser::Parser;
use super::source::Source;
use crate::limits::MAX_ARRAY_ROWS;
use crate::protein::Protein;
use crate::split::published::ArrayRow;
use crate::state::{Accessibility, State};

const POSITIONS: usize = 700;
const RESIDUE_ORDER: &[u8; 21] = b"ACEDGFIHKMLNQPSRTWVYX";
const STATE_ORDER: [State; 8] = {
    use State::*;
    [C, B, E, G, I, H, S, T]
};
const FIRST_STATE: usize = 22;
/// The channels at the end: two of accessibility, then 21 of profile and one of padding.
const TAIL: usize = 24;

pub(super) struct Array {
    npy: Npy,
    stem: String,
    rows: Range<u64>,
    values: Vec<f32>,
}

impl Array {
    pub fn new(source: Source) -> Result<Self> {
        let stem = source.stem();
        let npy = Npy::new(source.into_stream())?;
        let (rows, channels) = match npy.shape[..] {
            [rows, 39_900] | [rows, 700, 57] => (rows, 57),
            [rows, 38_500] | [rows, 700, 55] => (rows, 55),
            _ => {
                let expected =
                    "a shape of (N, 39900) or (N, 700, 57), or the same with 55 channels";
                return Err(ReadCause::unexpected(expected, format!("{:?}", npy.shape)).into());
            }
        };
        if rows > MAX_ARRAY_ROWS {
            return Err(ReadCause::ArrayTooLarge(rows).into());
        }
        Ok(Self {
            npy,
            stem,
            rows: 0..rows,
            values: vec![0.0; POSITIONS * channels],
        })
    }

    fn build_protein(&self, id: &str) -> Result<Protein, ReadCause> {
        let mut sequence = String::new();
        let (mut states, mut classes, mut profile) = (Vec::new(), Vec::new(), Vec::new());
        let mut in_padding = false;
        for position in self.values.chunks_exact(self.values.len() / POSITIONS) {
            let Some(&residue) = decode_one_hot::<21>(position)?.map(|index| &RESIDUE_ORDER[index])
            else {
                in_padding = true;
                continue;
            };
            if in_padding {
                return Err(ReadCause::unexpected("padding to the row's end", [residue]));
            }
            let state = decode_one_hot::<8>(&position[FIRST_STATE..])?;
            let tail = &position[position.len() - TAIL..];
            sequence.push(char::from(residue));
            states.push(state.map(|index| STATE_ORDER[index]));
            classes.push(state.map(|_| Accessibility::new(tail[0] > 0.5, tail[1] > 0.5)));
            // The array's profile has X between W and Y.
            profile.push(std::array::from_fn(|i| tail[2 + i + usize::from(i == 19)]));
        }
        let mut protein = Protein::new(id, &sequence)?.with_states(states)?;
        // No protein is entirely buried or has a profile of zeros: such channels were never filled.
        if classes
            .iter()
            .flatten()
            .any(|&class| class != Accessibility::Buried)
        {
            protein = protein.with_accessibility(classes)?;
        }
        if profile.as_flattened().iter().any(|&value| value != 0.0) {
            protein = protein.with_profile(profile)?;
        }
        Ok(protein)
    }
}

/// Which of the first `N` channels is set, if one is.
fn decode_one_hot<const N: usize>(channels: &[f32]) -> Result<Option<usize>, ReadCause> {
    let channels: [f32; N] = std::array::from_fn(|index| channels[index]);
    let index = channels.iter().position(|&value| value == 1.0);
    match channels.iter().filter(|&&value| value != 0.0).count() {
        0 => Ok(None),
        1 if index.is_some() => Ok(index),
        _ => Err(ReadCause::unexpected(
            "one-hot channels",
            format!("{channels:?}"),
        )),
    }
}

impl Parser for Array {
    fn next_record(&mut self) -> Result<Option<Protein>> {
        let Some(row) = self.rows.next() else {
            return Ok(None);
        };
        self.npy.read(&mut self.values)?;
        let id = format!("{}_{row}", self.stem);
        self.build_protein(&id)
            .map(Some)
            .map_err(|cause| cause.in_record(&id, None))
    }

    fn last_array_row(&self) -> Option<ArrayRow> {
        Some(ArrayRow {
            index: self.rows.start.checked_sub(1)?,
            row_count: self.rows.end,
        })
    }
}
