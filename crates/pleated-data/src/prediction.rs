//! A predictor's output for one protein.

use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::annotations::Annotations;
use crate::protein::Protein;
use crate::segments::{Disordered, Segment, decode_disorder, decode_states};
use crate::state::{Reduction, State, State3};
use crate::track::Track;

/// Probabilities for each residue of one protein.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    id: String,
    sequence: String,
    probabilities: Vec<[f32; 8]>,
    accessibility: Option<Vec<[f32; 4]>>,
    tracks: [Option<Vec<f32>>; Track::ALL.len()],
    annotations: Annotations,
    eight_states: bool,
    is_profile_used: bool,
    /// For a variant, its name and its wild type's prediction.
    wild_type: Option<(String, Arc<Prediction>)>,
    pub(crate) parsed_labels: ParsedLabels,
}

/// The letters in a file of predictions. They take precedence over its probabilities, which are rounded and may
/// come from another head of the network.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ParsedLabels {
    pub states: Option<Vec<State>>,
    pub states3: Option<Vec<State3>>,
    /// The file had no probabilities, so there is no confidence to judge.
    pub letters_only: bool,
}

/// The index of the largest value; the first, if several tie.
#[inline]
pub(crate) fn argmax<const N: usize>(values: &[f32; N]) -> usize {
    let (mut best, mut largest) = (0, values[0]);
    for (index, &value) in values.iter().enumerate().skip(1) {
        best = std::hint::select_unpredictable(value > largest, index, best);
        largest = if value > largest { value } else { largest };
    }
    best
}

impl Prediction {
    /// The probability of disorder from which a residue counts as disordered.
    pub const DISORDER_THRESHOLD: f32 = 0.5;

    /// Makes a prediction from rows in the order of [`State::ALL`] and of
    /// [`Accessibility::ALL`](crate::Accessibility::ALL).
    ///
    /// # Panics
    ///
    /// If there is not one row for each residue.
    pub fn new(
        protein: &Protein,
        probabilities: Vec<[f32; 8]>,
        accessibility: Option<Vec<[f32; 4]>>,
    ) -> Self {
        assert_eq!(
            probabilities.len(),
            protein.len(),
            "expected one row for each residue"
        );
        let prediction = Self {
            id: protein.id().to_owned(),
            sequence: protein.sequence().to_owned(),
            probabilities,
            accessibility: None,
            tracks: Default::default(),
            annotations: protein.annotations().clone(),
            eight_states: true,
            is_profile_used: false,
            wild_type: None,
            parsed_labels: ParsedLabels::default(),
        };
        prediction.with_accessibility(accessibility)
    }

    /// Makes a prediction of helix, strand and coil only, which gets no Q8 score.
    ///
    /// # Panics
    ///
    /// If there is not one row for each residue.
    pub fn three_state(protein: &Protein, probabilities: Vec<[f32; 3]>) -> Self {
        let widen = |[h, e, c]: [f32; 3]| [h, 0.0, 0.0, e, 0.0, 0.0, 0.0, c];
        let probabilities = probabilities.into_iter().map(widen).collect();
        Self {
            eight_states: false,
            ..Self::new(protein, probabilities, None)
        }
    }

    /// Sets the accessibility probabilities.
    ///
    /// # Panics
    ///
    /// If there is not one row for each residue.
    pub fn with_accessibility(mut self, accessibility: Option<Vec<[f32; 4]>>) -> Self {
        if let Some(rows) = &accessibility {
            assert_eq!(rows.len(), self.len(), "expected one row for each residue");
        }
        self.accessibility = accessibility;
        self
    }

    /// Sets the values of one track.
    ///
    /// # Panics
    ///
    /// If there is not one value for each residue.
    pub fn with_track(mut self, track: Track, values: Vec<f32>) -> Self {
        assert_eq!(
            values.len(),
            self.len(),
            "{track} needs one value for each residue"
        );
        self.tracks[track.index()] = Some(values);
        self
    }

    /// Records whether the network read a profile of the protein.
    pub fn with_profile_used(mut self, is_profile_used: bool) -> Self {
        self.is_profile_used = is_profile_used;
        self
    }

    pub(crate) fn with_wild_type(mut self, variant: String, wild_type: Arc<Self>) -> Self {
        assert_eq!(
            wild_type.len(),
            self.len(),
            "{variant} and its wild type differ in length"
        );
        self.wild_type = Some((variant, wild_type));
        self
    }

    /// Whether the network read a profile of the protein, and not its sequence alone.
    pub fn is_profile_used(&self) -> bool {
        self.is_profile_used
    }

    /// The change from the wild type, for a prediction of a [`VariantScan`](crate::VariantScan).
    pub fn change(&self) -> Option<Change<'_>> {
        self.wild_type.as_ref().map(|(variant, wild_type)| Change {
            variant,
            wild_type,
            mutant: self,
        })
    }

    /// The helices, strands and coils that cover the protein, in order.
    ///
    /// They are the best path on which a helix has at least 3 residues, a strand has at least 2,
    /// and no segment crosses a chain break. So they can differ from [`q3`](Self::q3).
    ///
    /// ```
    /// use pleated_data::{Prediction, Protein, State3};
    ///
    /// let (helix, coil) = ([0.7, 0.0, 0.3], [0.1, 0.0, 0.9]);
    /// let rows = vec![helix, coil, coil, helix, helix, helix];
    /// let segments = Prediction::three_state(&Protein::new("p", "MKVLAE")?, rows).segments();
    /// let spans: Vec<_> = segments.iter().map(|s| (s.start, s.end, s.state)).collect();
    /// assert_eq!(spans, [(1, 3, State3::C), (4, 6, State3::H)]);
    /// # Ok::<(), pleated_data::ProteinError>(())
    /// ```
    pub fn segments(&self) -> Vec<Segment> {
        self.decode_segments(Reduction::Usual)
    }

    pub(crate) fn decode_segments(&self, reduction: Reduction) -> Vec<Segment> {
        let rows = self.probabilities.iter().map(|row| reduction.sum(row));
        decode_states(&rows.collect::<Vec<_>>(), &self.annotations.chain_breaks)
    }

    /// The fractions of residues in the helices, strands and coils of [`segments`](Self::segments).
    pub fn state_fractions(&self) -> [f32; 3] {
        let mut counts = [0; 3];
        for segment in self.segments() {
            counts[segment.state.index()] += segment.indices().len();
        }
        counts.map(|count| count as f32 / self.len() as f32)
    }

    /// The disordered regions of at least 4 residues, if disorder was predicted.
    pub fn disordered_regions(&self) -> Option<Vec<Segment<Disordered>>> {
        Some(decode_disorder(
            self.disorder()?,
            &self.annotations.chain_breaks,
        ))
    }

    /// The fraction of residues that reach [`DISORDER_THRESHOLD`](Self::DISORDER_THRESHOLD), if
    /// disorder was predicted.
    pub fn disordered_fraction(&self) -> Option<f32> {
        let disordered = self
            .disorder()?
            .iter()
            .filter(|&&value| value >= Self::DISORDER_THRESHOLD);
        Some(disordered.count() as f32 / self.len() as f32)
    }

    /// What the input said of the protein.
    pub fn annotations(&self) -> &Annotations {
        &self.annotations
    }

    /// The protein's name.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The protein's residues.
    pub fn sequence(&self) -> &str {
        &self.sequence
    }

    /// The number of residues.
    #[allow(clippy::len_without_is_empty, reason = "a protein is never empty")]
    pub fn len(&self) -> usize {
        self.sequence.len()
    }

    /// False for a [`three_state`](Self::three_state) prediction, whose eight-state methods only
    /// ever give H, E and C.
    pub fn has_eight_states(&self) -> bool {
        self.eight_states
    }

    /// The probabilities of each residue, in the order H G I E B T S C.
    pub fn probabilities(&self) -> &[[f32; 8]] {
        &self.probabilities
    }

    /// The probabilities of helix, strand and coil, under the usual reduction.
    pub fn probabilities3(&self) -> impl Iterator<Item = [f32; 3]> {
        let rows = self.probabilities.iter();
        rows.map(|row| Reduction::Usual.sum(row))
    }

    /// The probabilities of the four accessibility classes, if they were predicted.
    pub fn accessibility(&self) -> Option<&[[f32; 4]]> {
        self.accessibility.as_deref()
    }

    /// Each residue's value of `track`, if it was predicted.
    pub fn track(&self, track: Track) -> Option<&[f32]> {
        self.tracks[track.index()].as_deref()
    }

    /// Each residue's relative solvent accessibility from 0 to 1, if it was predicted.
    pub fn rsa(&self) -> Option<&[f32]> {
        self.track(Track::Rsa)
    }

    /// Each residue's probability of disorder, if it was predicted.
    pub fn disorder(&self) -> Option<&[f32]> {
        self.track(Track::Disorder)
    }

    /// Each residue's backbone angle φ in degrees, if it was predicted.
    pub fn phi(&self) -> Option<&[f32]> {
        self.track(Track::Phi)
    }

    /// Each residue's backbone angle ψ in degrees, if it was predicted.
    pub fn psi(&self) -> Option<&[f32]> {
        self.track(Track::Psi)
    }

    /// The most probable of eight states, for each residue.
    pub fn states(&self) -> impl Iterator<Item = State> {
        (0..self.len()).map(|index| self.get_state(index).0)
    }

    /// The most probable of three states, for each residue.
    pub fn states3(&self, reduction: Reduction) -> impl Iterator<Item = State3> {
        (0..self.len()).map(move |index| self.get_state3(index, reduction).0)
    }

    /// The eight-state prediction as letters.
    pub fn q8(&self) -> String {
        self.states().map(State::letter).collect()
    }

    /// The three-state prediction as letters. Probabilities are summed within each group of the
    /// usual reduction, so this can differ from reducing [`q8`](Self::q8) letter by letter.
    pub fn q3(&self) -> String {
        self.states3(Reduction::Usual).map(State3::letter).collect()
    }

    /// The probability of each letter of [`q8`](Self::q8).
    pub fn conf(&self) -> Vec<f32> {
        (0..self.len())
            .map(|index| self.get_state(index).1)
            .collect()
    }

    /// The probability of each letter of [`q3`](Self::q3).
    pub fn conf3(&self) -> Vec<f32> {
        let confidence = |index| self.get_state3(index, Reduction::Usual).1;
        (0..self.len()).map(confidence).collect()
    }

    /// One residue's state, and its probability.
    #[inline]
    pub(crate) fn get_state(&self, index: usize) -> (State, f32) {
        let row = &self.probabilities[index];
        let state = match &self.parsed_labels.states {
            Some(states) => states[index],
            None => State::ALL[argmax(row)],
        };
        (state, row[state.index()])
    }

    /// One residue's state of three, and its probability.
    #[inline]
    pub(crate) fn get_state3(&self, index: usize, reduction: Reduction) -> (State3, f32) {
        let row = reduction.sum(&self.probabilities[index]);
        let state = match &self.parsed_labels.states3 {
            Some(states) if reduction == Reduction::Usual || !self.eight_states => states[index],
            _ => State3::ALL[argmax(&row)],
        };
        (state, row[state.index()])
    }
}

/// A variant's prediction minus its wild type's.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The variant, such as `R175H`, or `wild_type` for the wild type itself.
    pub variant: &'a str,
    /// The wild type's prediction.
    pub wild_type: &'a Prediction,
    mutant: &'a Prediction,
}

impl Change<'_> {
    /// The change in the probabilities of helix, strand and coil at residue `index`.
    pub fn delta_p3(&self, index: usize) -> [f32; 3] {
        let [after, before] = [self.mutant, self.wild_type]
            .map(|prediction| Reduction::Usual.sum(&prediction.probabilities[index]));
        std::array::from_fn(|state| after[state] - before[state])
    }

    /// The largest absolute value in [`delta_p3`](Self::delta_p3).
    pub fn magnitude(&self, index: usize) -> f32 {
        self.delta_p3(index)
            .map(f32::abs)
            .into_iter()
            .fold(0.0, f32::max)
    }

    /// The change in `track` at residue `index`, if it was predicted. An angle wraps at ±180.
    pub fn delta_track(&self, track: Track, index: usize) -> Option<f32> {
        let delta = self.mutant.track(track)?[index] - self.wild_type.track(track)?[index];
        Some(match track {
            Track::Phi | Track::Psi => (delta + 180.0).rem_euclid(360.0) - 180.0,
            Track::Rsa | Track::Disorder => delta,
        })
    }

    /// The number of residues whose most probable state of three differs from the wild type's.
    pub fn changed_residue_count(&self) -> usize {
        let before = self.wild_type.states3(Reduction::Usual);
        let after = self.mutant.states3(Reduction::Usual);
        before
            .zip(after)
            .filter(|(before, after)| before != after)
            .count()
    }
}

/// Serializes as a map of `id`, `sequence`, `q8`, `q3`, `probabilities`, `accessibility` and each
/// track by name, at full precision. What was not predicted is `None`; for a three-state prediction
/// that includes `q8`.
impl Serialize for Prediction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(6 + Track::ALL.len()))?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("sequence", &self.sequence)?;
        map.serialize_entry("q8", &self.eight_states.then(|| self.q8()))?;
        map.serialize_entry("q3", &self.q3())?;
        map.serialize_entry("probabilities", &self.probabilities)?;
        map.serialize_entry("accessibility", &self.accessibility)?;
        for track in Track::ALL {
            map.serialize_entry(track.name(), &self.track(track))?;
        }
        map.end()
    }
}
