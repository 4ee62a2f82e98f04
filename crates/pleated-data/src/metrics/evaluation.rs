//! Accumulates the scores of many proteins.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::report::{ProteinScores, Report, SegmentScores};
use super::states::{SOV_REFINE_INDEX, SOV99_INDEX, StateAccumulator, to_percent};
use super::tracks::{Sample, TrackMetric, collect_samples, sort_samples};
use crate::prediction::{Prediction, argmax};
use crate::protein::Protein;
use crate::segments::expand_states;
use crate::sequence::standardize_sequence;
use crate::state::{Reduction, State, State3};
use crate::track::Track;

/// Why a prediction cannot be scored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ScoreError {
    #[error(
        "{id:?} has no true states or other labels; scoring needs a table with a label column \
         such as q8, DSSP files, ss.txt or a CB6133 array"
    )]
    Unlabelled { id: String },
    #[error("the prediction for {id:?} has a different sequence")]
    OtherSequence { id: String },
}

#[derive(Debug, Clone)]
pub(super) struct ScoredProtein {
    id: String,
    /// A hash of the residues and labels, to pair the protein with itself in another run.
    pub fingerprint: u64,
}

/// Collects predictions of labelled proteins, to [`report`](Self::report) on.
#[derive(Debug, Clone)]
pub struct Evaluation {
    pub(super) reduction: Reduction,
    /// `None` once a three-state prediction or three-state labels have been added.
    pub(super) eight_states: Option<StateAccumulator<8>>,
    pub(super) three_states: StateAccumulator<3>,
    /// The three states of the decoded segments.
    segment_states: StateAccumulator<3>,
    /// Each track's samples; `None` once a prediction lacked a track that its protein has labels of.
    tracks: [Option<Vec<Sample>>; Track::ALL.len()],
    pub(super) proteins: Vec<ScoredProtein>,
    accessibility_correct_count: u64,
    accessibility_residue_count: u64,
}

impl Evaluation {
    /// Starts an evaluation whose three-state scores use `reduction`.
    pub fn new(reduction: Reduction) -> Self {
        Self {
            reduction,
            eight_states: Some(StateAccumulator::new()),
            three_states: StateAccumulator::new(),
            tracks: Track::ALL.map(|_| Some(Vec::new())),
            segment_states: StateAccumulator::new(),
            proteins: Vec::new(),
            accessibility_correct_count: 0,
            accessibility_residue_count: 0,
        }
    }

    /// Scores one protein on whichever labels it has. Unlabelled residues never count, nor does a
    /// protein whose states are all masked.
    pub fn add(&mut self, protein: &Protein, prediction: &Prediction) -> Result<(), ScoreError> {
        let id = || protein.id().to_owned();
        if protein.states().is_none() && !protein.has_labels() {
            return Err(ScoreError::Unlabelled { id: id() });
        }
        if standardize_sequence(protein.sequence()) != standardize_sequence(prediction.sequence()) {
            return Err(ScoreError::OtherSequence { id: id() });
        }
        if !protein.has_labels() {
            return Ok(());
        }
        let protein_index = self.proteins.len();
        self.proteins.push(ScoredProtein {
            id: id(),
            fingerprint: compute_fingerprint(protein),
        });
        self.add_states(protein_index, protein, prediction);
        self.add_accessibility(protein, prediction);
        for (track, accumulated) in Track::ALL.into_iter().zip(&mut self.tracks) {
            let samples = collect_samples(track, protein, prediction, protein_index);
            *accumulated = accumulated.take().zip(samples).map(|(mut all, samples)| {
                all.extend(samples);
                all
            });
        }
        Ok(())
    }

    fn add_states(&mut self, protein_index: usize, protein: &Protein, prediction: &Prediction) {
        let states = protein.states().unwrap_or_default();
        if states.iter().all(Option::is_none) {
            return;
        }
        if !prediction.has_eight_states() || !protein.has_eight_states() {
            self.eight_states = None;
        }
        let has_confidence = !prediction.parsed_labels.letters_only;
        if let Some(accumulator) = &mut self.eight_states {
            let labels: Vec<_> = states.iter().map(|state| state.map(State::index)).collect();
            let predicted_classes = (0..protein.len()).map(|index| prediction.get_state(index));
            let predicted_classes =
                predicted_classes.map(|(state, probability)| (state.index(), probability));
            accumulator.add(protein_index, &labels, predicted_classes, has_confidence);
        }
        let reduction = self.reduction;
        let labels: Vec<_> = (states.iter())
            .map(|state| Some(reduction.reduce((*state)?).index()))
            .collect();
        let predicted_classes =
            (0..protein.len()).map(|index| prediction.get_state3(index, reduction));
        let predicted_classes =
            predicted_classes.map(|(state, probability)| (state.index(), probability));
        self.three_states
            .add(protein_index, &labels, predicted_classes, has_confidence);
        let segments = prediction.decode_segments(reduction);
        let predicted_classes = expand_states(&segments).map(|state| (state.index(), 1.0));
        self.segment_states
            .add(protein_index, &labels, predicted_classes, false);
    }

    fn add_accessibility(&mut self, protein: &Protein, prediction: &Prediction) {
        let classes = protein.accessibility().unwrap_or_default();
        let rows = prediction.accessibility().unwrap_or_default();
        for (class, row) in classes.iter().zip(rows) {
            if let Some(class) = class {
                self.accessibility_residue_count += 1;
                self.accessibility_correct_count += u64::from(class.index() == argmax(row));
            }
        }
    }

    /// The samples of each track, sorted by predicted value.
    pub(super) fn get_sorted_samples(&self) -> [Vec<Sample>; Track::ALL.len()] {
        (self.tracks.clone()).map(|samples| sort_samples(samples.unwrap_or_default()))
    }

    /// The scores so far. The state scores are zeros if no residue has a state label.
    pub fn report(&self) -> Report {
        let residue_count = self.three_states.residue_count();
        let eight = self.eight_states.as_ref().filter(|_| residue_count > 0);
        let eight_states = eight.map(|counts| counts.compute_scores(State::ALL.map(State::letter)));
        let three_states = (self.three_states).compute_scores(State3::ALL.map(State3::letter));
        let samples = self.get_sorted_samples();
        let score = |metric: TrackMetric| metric.compute(&samples[metric.track().index()], |_| 1.0);
        Report {
            q8: eight_states.as_ref().map(|scores| scores.accuracy),
            q3: three_states.accuracy,
            residues: residue_count,
            proteins: self.proteins.len(),
            reduction: self.reduction,
            accessibility: (self.accessibility_residue_count > 0).then(|| {
                to_percent(
                    self.accessibility_correct_count,
                    self.accessibility_residue_count,
                )
            }),
            accessibility_residues: self.accessibility_residue_count,
            rsa_pcc: score(TrackMetric::RsaPcc),
            disorder_auc: score(TrackMetric::DisorderAuc),
            disorder_mcc: score(TrackMetric::DisorderMcc),
            disorder_calibration_error: score(TrackMetric::DisorderCalibrationError),
            phi_mae: score(TrackMetric::PhiMae),
            psi_mae: score(TrackMetric::PsiMae),
            track_residues: samples.each_ref().map(|samples| samples.len() as u64),
            macro_f1: eight_states.as_ref().unwrap_or(&three_states).macro_f1,
            confusion: eight.map(|counts| counts.confusion),
            confusion3: self.three_states.confusion,
            eight_states,
            three_states,
            segments: (residue_count > 0).then(|| SegmentScores {
                q3: self.segment_states.accuracy(),
                sov99: self.segment_states.pool_overlaps(SOV99_INDEX),
                sov_refine: self.segment_states.pool_overlaps(SOV_REFINE_INDEX),
            }),
            per_protein: self.score_each_protein(),
        }
    }

    fn score_each_protein(&self) -> Vec<ProteinScores> {
        let create_scores = |protein: &ScoredProtein| ProteinScores {
            id: protein.id.clone(),
            ..ProteinScores::default()
        };
        let mut scores: Vec<_> = self.proteins.iter().map(create_scores).collect();
        for counts in self.eight_states.iter().flat_map(|all| &all.proteins) {
            scores[counts.protein_index].q8 = Some(counts.accuracy());
        }
        for counts in &self.three_states.proteins {
            let scores = &mut scores[counts.protein_index];
            scores.residues = counts.residue_count;
            scores.q3 = Some(counts.accuracy());
            scores.sov99 = Some(100.0 * counts.overlaps[SOV99_INDEX].score());
        }
        for metric in TrackMetric::ALL {
            let samples = self.tracks[metric.track().index()]
                .as_deref()
                .unwrap_or_default();
            for samples in samples.chunk_by(|a, b| a.protein_index == b.protein_index) {
                let score = metric.compute(&sort_samples(samples.to_vec()), |_| 1.0);
                let tracks = &mut scores[samples[0].protein_index as usize].tracks;
                tracks.extend(score.map(|score| (metric, score)));
            }
        }
        scores
    }
}

fn compute_fingerprint(protein: &Protein) -> u64 {
    let track_labels: Vec<_> = (Track::ALL.into_iter())
        .flat_map(|track| (0..protein.len()).map(move |index| protein.label(track, index)))
        .map(|label| label.map(f32::to_bits))
        .collect();
    BuildHasherDefault::<DefaultHasher>::default().hash_one((
        protein.sequence(),
        protein.states(),
        track_labels,
    ))
}
