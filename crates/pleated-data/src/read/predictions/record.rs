//! The values that a prediction file gives for one protein.

use crate::prediction::{ParsedLabels, Prediction};
use crate::protein::Protein;
use crate::read::error::{ReadCause, Result};
use crate::read::fields::{parse_number, parse_state};
use crate::read::state_lines::parse_states;
use crate::state::{Reduction, State};
use crate::track::Track;

/// A prediction as a file states it. Whatever the file lacks is empty.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct PredictionRecord {
    pub id: String,
    #[serde(skip)]
    pub line: u64,
    pub seq: String,
    pub q8: String,
    pub q3: String,
    pub p8: Vec<[f32; 8]>,
    pub p3: Vec<[f32; 3]>,
    pub accessibility: Vec<[f32; 4]>,
    pub rsa: Vec<f32>,
    pub disorder: Vec<f32>,
    pub phi: Vec<f32>,
    pub psi: Vec<f32>,
}

impl PredictionRecord {
    pub fn into_prediction(self) -> Result<Prediction> {
        let (id, line) = (self.id.clone(), self.line);
        self.build_prediction()
            .map_err(|cause| cause.in_record(&id, line))
    }

    fn build_prediction(self) -> Result<Prediction, ReadCause> {
        let protein = Protein::new(self.id, &self.seq)?;
        let (eight, three) = (parse_states(&self.q8)?, parse_states(&self.q3)?);
        protein.check_length("states", eight.len().max(three.len()))?;
        let optional = [
            eight.len(),
            three.len(),
            self.p8.len(),
            self.p3.len(),
            self.accessibility.len(),
        ];
        for count in optional.into_iter().filter(|&count| count > 0) {
            protein.check_length("rows", count)?;
        }
        let probabilities = [
            self.p8.as_flattened(),
            self.p3.as_flattened(),
            self.accessibility.as_flattened(),
            &self.disorder,
        ];
        if let Some(value) = probabilities
            .into_iter()
            .flatten()
            .find(|value| !(0.0..=1.0).contains(*value))
        {
            return Err(ReadCause::unexpected(
                "a probability from 0 to 1",
                value.to_string(),
            ));
        }
        let three: Vec<_> = three
            .into_iter()
            .map(|state| Reduction::Usual.reduce(state))
            .collect();
        let letters_only = if eight.is_empty() {
            self.p3.is_empty()
        } else {
            self.p8.is_empty()
        };
        let prediction = match (eight.is_empty(), letters_only) {
            (true, false) => Prediction::three_state(&protein, self.p3),
            (true, true) => Prediction::three_state(
                &protein,
                encode_one_hot(three.iter().map(|state| state.index())),
            ),
            (false, false) => Prediction::new(&protein, self.p8, None),
            (false, true) => Prediction::new(
                &protein,
                encode_one_hot(eight.iter().map(|state| state.index())),
                None,
            ),
        };
        let mut prediction = prediction.with_accessibility(filter_non_empty(self.accessibility));
        let tracks = [self.rsa, self.disorder, self.phi, self.psi];
        for (track, values) in Track::ALL.into_iter().zip(tracks) {
            if !values.is_empty() {
                protein.check_length("track values", values.len())?;
                prediction = prediction.with_track(track, values);
            }
        }
        prediction.parsed_labels = ParsedLabels {
            states: filter_non_empty(eight)
                .or_else(|| Some(three.iter().copied().map(State::from).collect())),
            states3: filter_non_empty(three),
            letters_only,
        };
        Ok(prediction)
    }
}

fn filter_non_empty<T>(values: Vec<T>) -> Option<Vec<T>> {
    (!values.is_empty()).then_some(values)
}

/// Probabilities of 1 for the given classes.
fn encode_one_hot<const N: usize>(classes: impl Iterator<Item = usize>) -> Vec<[f32; N]> {
    classes
        .map(|class| std::array::from_fn(|index| f32::from(index == class)))
        .collect()
}

pub(super) fn parse_probabilities<const N: usize>(
    cells: [&[u8]; N],
) -> Result<[f32; N], ReadCause> {
    let mut row = [0.0; N];
    for (value, cell) in row.iter_mut().zip(cells) {
        *value = parse_number(cell)?;
    }
    Ok(row)
}

pub(super) fn push_state(letters: &mut String, cell: &[u8]) -> Result<(), ReadCause> {
    let &[letter] = cell else {
        return Err(ReadCause::unexpected("one state", cell));
    };
    letters.push(parse_state(letter)?.letter());
    Ok(())
}
