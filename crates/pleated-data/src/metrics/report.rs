//! The scores of an evaluation, as data and as tables.

use std::collections::BTreeMap;
use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::bootstrap::Interval;
use super::tracks::TrackMetric;
use crate::state::Reduction;
use crate::track::Track;

/// The result of an [`Evaluation`](crate::Evaluation). Scores of states and accessibility are
/// in per cent; [`TrackMetric`] gives the units of the rest.
///
/// The eight-state parts are `None` if any prediction or labels had three states only. If no residue
/// has a state label, the three-state parts are zeros, and are serialized as `null`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The percentage of scored residues with the correct one of eight states.
    pub q8: Option<f64>,
    /// The percentage of scored residues with the correct one of three states.
    pub q3: f64,
    /// The number of residues with a state label.
    pub residues: u64,
    /// The number of proteins with any label.
    pub proteins: usize,
    /// How eight states were reduced to three.
    pub reduction: Reduction,
    /// The accuracy over four accessibility classes, if any were both known and predicted.
    pub accessibility: Option<f64>,
    /// The number of residues behind `accessibility`.
    pub accessibility_residues: u64,
    /// See [`TrackMetric::RsaPcc`]. Like each track's score, `None` unless the track is both
    /// labelled and predicted.
    pub rsa_pcc: Option<f64>,
    /// See [`TrackMetric::DisorderAuc`].
    pub disorder_auc: Option<f64>,
    /// See [`TrackMetric::DisorderMcc`].
    pub disorder_mcc: Option<f64>,
    /// See [`TrackMetric::DisorderCalibrationError`].
    pub disorder_calibration_error: Option<f64>,
    /// See [`TrackMetric::PhiMae`].
    pub phi_mae: Option<f64>,
    /// See [`TrackMetric::PsiMae`].
    pub psi_mae: Option<f64>,
    /// The number of scored residues of each track, by [`Track::index`].
    pub track_residues: [u64; Track::ALL.len()],
    /// The mean F1 over eight states, or over three if only three were predicted.
    pub macro_f1: f64,
    /// Residues by true state (rows) and predicted state, in the order H G I E B T S C.
    pub confusion: Option<[[u64; 8]; 8]>,
    /// The same over H E C.
    pub confusion3: [[u64; 3]; 3],
    /// Every score over eight states.
    pub eight_states: Option<Scores>,
    /// Every score over three states.
    pub three_states: Scores,
    /// The scores of the [decoded segments](crate::Prediction::segments), if there are state labels.
    pub segments: Option<SegmentScores>,
    /// The scores of each protein, in the order added.
    pub per_protein: Vec<ProteinScores>,
}

/// The three-state scores of decoded segments, in per cent, pooled over proteins.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct SegmentScores {
    /// Q3.
    pub q3: f64,
    /// SOV'99.
    pub sov99: f64,
    /// SOV_refine (λ = 1).
    pub sov_refine: f64,
}

/// The scores of one protein, in the units of a [`Report`].
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ProteinScores {
    /// The protein's id.
    pub id: String,
    /// The number of residues with a state label.
    pub residues: u64,
    /// Q8, if the report has one and the protein has state labels.
    pub q8: Option<f64>,
    /// Q3, if the protein has state labels.
    pub q3: Option<f64>,
    /// SOV'99 over three states, if the protein has state labels.
    pub sov99: Option<f64>,
    /// The track metrics that are defined for this protein.
    #[serde(flatten)]
    pub tracks: BTreeMap<TrackMetric, f64>,
}

/// The scores over one alphabet of states, in per cent.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// Q8 or Q3.
    pub accuracy: f64,
    /// The accuracy's 95% interval, from a seeded bootstrap over proteins.
    pub interval: Interval,
    /// The mean F1 of the states that occur in the labels.
    pub macro_f1: f64,
    /// SOV'99, with the segments of all proteins pooled.
    pub sov99: f64,
    /// SOV_refine (λ = 1), with the segments of all proteins pooled.
    pub sov_refine: f64,
    /// The mean of each protein's SOV'99.
    pub sov99_mean: f64,
    /// The mean of each protein's SOV_refine.
    pub sov_refine_mean: f64,
    /// The expected calibration error of the confidence, over ten equal bins; `None` if
    /// predictions came without probabilities.
    pub calibration_error: Option<f64>,
    /// The scores of each state.
    pub classes: Vec<ClassScores>,
}

/// The scores of one state, in per cent; a ratio with a denominator of 0 is 0.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// The state's letter.
    pub state: char,
    /// The percentage of its predictions that were correct.
    pub precision: f64,
    /// The percentage of its residues that were predicted.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// Its percentage of all scored residues.
    pub frequency: f64,
    /// The number of its residues.
    pub residues: u64,
}

impl Report {
    /// The value of one track metric.
    pub fn track_score(&self, metric: TrackMetric) -> Option<f64> {
        match metric {
            TrackMetric::RsaPcc => self.rsa_pcc,
            TrackMetric::DisorderAuc => self.disorder_auc,
            TrackMetric::DisorderMcc => self.disorder_mcc,
            TrackMetric::DisorderCalibrationError => self.disorder_calibration_error,
            TrackMetric::PhiMae => self.phi_mae,
            TrackMetric::PsiMae => self.psi_mae,
        }
    }

    /// Whether anything was both labelled and predicted.
    pub fn has_scores(&self) -> bool {
        self.residues + self.accessibility_residues + self.track_residues.iter().sum::<u64>() > 0
    }

    fn write_other_scores(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(SegmentScores {
            q3,
            sov99,
            sov_refine,
        }) = self.segments
        {
            writeln!(
                f,
                "\nDecoded segments: Q3 {q3:.2}, SOV'99 {sov99:.2}, SOV_refine {sov_refine:.2}"
            )?;
        }
        if let Some(accuracy) = self.accessibility {
            let residues = self.accessibility_residues;
            writeln!(
                f,
                "\nAccessibility (4 classes): {accuracy:.2} on {residues} residues"
            )?;
        }
        let mut header = Some("\ntrack metric (fractions; degrees)   value  residues");
        for metric in TrackMetric::ALL {
            let Some(score) = self.track_score(metric) else {
                continue;
            };
            if let Some(header) = header.take() {
                writeln!(f, "{header}")?;
            }
            let residues = self.track_residues[metric.track().index()];
            let precision = metric.precision();
            writeln!(f, "{metric:33}{score:8.precision$}{residues:10}")?;
        }
        Ok(())
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_states = self.residues > 0;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("q8", &self.q8)?;
        map.serialize_entry("q3", &has_states.then_some(self.q3))?;
        map.serialize_entry("residues", &self.residues)?;
        map.serialize_entry("proteins", &self.proteins)?;
        map.serialize_entry("reduction", &self.reduction)?;
        map.serialize_entry("accessibility", &self.accessibility)?;
        map.serialize_entry("accessibility_residues", &self.accessibility_residues)?;
        for metric in TrackMetric::ALL {
            map.serialize_entry(metric.name(), &self.track_score(metric))?;
        }
        for (track, count) in Track::ALL.iter().zip(&self.track_residues) {
            map.serialize_entry(&format!("{track}_residues"), count)?;
        }
        map.serialize_entry("macro_f1", &has_states.then_some(self.macro_f1))?;
        map.serialize_entry("confusion", &self.confusion)?;
        map.serialize_entry("confusion3", &has_states.then_some(&self.confusion3))?;
        map.serialize_entry("eight_states", &self.eight_states)?;
        map.serialize_entry("three_states", &has_states.then_some(&self.three_states))?;
        map.serialize_entry("segments", &self.segments)?;
        map.serialize_entry("per_protein", &self.per_protein)?;
        map.end()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.residues == 0 {
            writeln!(f, "{} proteins, with no state labels", self.proteins)?;
            return self.write_other_scores(f);
        }
        writeln!(
            f,
            "{} proteins, {} scored residues; scores in per cent; Q3 by the {} reduction\n",
            self.proteins, self.residues, self.reduction
        )?;
        writeln!(
            f,
            "    accuracy      95% interval  SOV'99  SOV_refine  macro F1  calibration error"
        )?;
        if let Some(scores) = &self.eight_states {
            scores.write_summary(f)?;
        }
        self.three_states.write_summary(f)?;
        self.write_other_scores(f)?;
        if let (Some(scores), Some(confusion)) = (&self.eight_states, &self.confusion) {
            scores.write_classes(f, confusion)?;
        }
        self.three_states.write_classes(f, &self.confusion3)
    }
}

impl Scores {
    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calibration = self
            .calibration_error
            .map_or("-".into(), |error| format!("{error:.2}"));
        writeln!(
            f,
            "Q{}{:10.2}{:>18}{:8.2}{:12.2}{:10.2}{calibration:>19}",
            self.classes.len(),
            self.accuracy,
            self.interval,
            self.sov99,
            self.sov_refine,
            self.macro_f1,
        )
    }

    fn write_classes<const N: usize>(
        &self,
        f: &mut fmt::Formatter<'_>,
        confusion: &[[u64; N]; N],
    ) -> fmt::Result {
        writeln!(f, "\nstate  precision  recall      F1  frequency")?;
        for class in &self.classes {
            writeln!(
                f,
                "{:5}{:11.2}{:8.2}{:8.2}{:11.2}",
                class.state, class.precision, class.recall, class.f1, class.frequency
            )?;
        }
        let largest = confusion.as_flattened().iter().max().unwrap_or(&0);
        let width = largest.to_string().len() + 2;
        write!(f, "\ntrue \\ predicted\n ")?;
        for class in &self.classes {
            write!(f, "{:>width$}", class.state)?;
        }
        for (class, row) in self.classes.iter().zip(confusion) {
            write!(f, "\n{}", class.state)?;
            row.iter()
                .try_for_each(|count| write!(f, "{count:width$}"))?;
        }
        writeln!(f)
    }
}
