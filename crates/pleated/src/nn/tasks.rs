//! What a network predicts. Each [`Task`] defines its output columns, targets, loss and activation.
//!
//! A residue's targets for a task are all zeros where it has no label, which masks the loss. An
//! ensemble averages the activated outputs: probabilities, fractions, and (sine, cosine) vectors.

use std::{fmt, ops::Range};

use burn::tensor::{Tensor, activation::log_softmax, backend::Backend};
use pleated_data::{Prediction, Protein, Reduction, Track};
use pleated_kernels::concat_features;
use serde::{Deserialize, Serialize};

/// Keeps the gradient of a distance finite at zero.
const DISTANCE_EPSILON: f32 = 1e-3;

/// One property that a network predicts for each residue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Task {
    /// DSSP's eight states: logits in the order `HGIEBTSC`.
    States,
    /// Helix, strand and coil: logits in the order `HEC`.
    ThreeStates,
    /// Li & Yu's four accessibility classes: logits.
    Accessibility,
    /// Relative solvent accessibility: one logit.
    Rsa,
    /// The probability of disorder: one logit.
    Disorder,
    /// The backbone angle φ: its sine and cosine.
    Phi,
    /// The backbone angle ψ: its sine and cosine.
    Psi,
}

/// How a task's outputs represent its value.
#[derive(Clone, Copy)]
enum Encoding {
    /// One logit for each of this many classes.
    Classes(usize),
    /// One logit of a value `y` from 0 to 1, whose targets are `[y, 1 − y]`.
    Fraction(Track),
    /// A sine and a cosine.
    Angle(Track),
}

impl Task {
    /// Every task, in the order of a network's output columns.
    pub const ALL: [Self; 7] = {
        use Task::*;
        [States, ThreeStates, Accessibility, Rsa, Disorder, Phi, Psi]
    };

    fn encoding(self) -> Encoding {
        match self {
            Self::States => Encoding::Classes(8),
            Self::ThreeStates => Encoding::Classes(3),
            Self::Accessibility => Encoding::Classes(4),
            Self::Rsa => Encoding::Fraction(Track::Rsa),
            Self::Disorder => Encoding::Fraction(Track::Disorder),
            Self::Phi => Encoding::Angle(Track::Phi),
            Self::Psi => Encoding::Angle(Track::Psi),
        }
    }

    /// The track of a [`Prediction`] that this task fills, unless it is a classification.
    pub fn track(self) -> Option<Track> {
        match self.encoding() {
            Encoding::Classes(_) => None,
            Encoding::Fraction(track) | Encoding::Angle(track) => Some(track),
        }
    }

    /// The number of output columns.
    pub fn output_count(self) -> usize {
        match self.encoding() {
            Encoding::Fraction(_) => 1,
            _ => self.target_count(),
        }
    }

    /// The number of target columns.
    pub(crate) fn target_count(self) -> usize {
        match self.encoding() {
            Encoding::Classes(count) => count,
            Encoding::Fraction(_) | Encoding::Angle(_) => 2,
        }
    }

    /// Whether the outputs are probabilities, and so have a temperature.
    pub fn is_calibrated(self) -> bool {
        matches!(self.encoding(), Encoding::Classes(_)) || self == Self::Disorder
    }

    /// The true class of residue `index`, for a classification task.
    pub(crate) fn get_class(self, protein: &Protein, index: usize) -> Option<usize> {
        match self {
            Self::States if protein.has_eight_states() => Some(protein.states()?[index]?.index()),
            Self::ThreeStates => Some(Reduction::Usual.reduce(protein.states()?[index]?).index()),
            Self::Accessibility => Some(protein.accessibility()?[index]?.index()),
            _ => None,
        }
    }

    /// Whether any residue of `protein` has a label for this task.
    pub fn has_labels(self, protein: &Protein) -> bool {
        (0..protein.len()).any(|index| match self.track() {
            Some(track) => protein.label(track, index).is_some(),
            None => self.get_class(protein, index).is_some(),
        })
    }

    /// Writes the targets of residue `index`, if it has a label, over the zeros in `targets`.
    pub(crate) fn encode_label(self, protein: &Protein, index: usize, targets: &mut [f32]) {
        if let Some(class) = self.get_class(protein, index) {
            targets[class] = 1.0;
        } else if let Some(value) = self.track().and_then(|track| protein.label(track, index)) {
            targets.copy_from_slice(&self.encode_value(value));
        }
    }

    /// Like [`Task::encode_label`], with a teacher's prediction in place of the label.
    pub(crate) fn encode_prediction(
        self,
        prediction: &Prediction,
        index: usize,
        targets: &mut [f32],
    ) {
        let probabilities = &prediction.probabilities()[index];
        match (self, self.track().and_then(|track| prediction.track(track))) {
            (_, Some(values)) => targets.copy_from_slice(&self.encode_value(values[index])),
            (Self::States, _) => targets.copy_from_slice(probabilities),
            (Self::ThreeStates, _) => targets.copy_from_slice(&Reduction::Usual.sum(probabilities)),
            (Self::Accessibility, _) if let Some(rows) = prediction.accessibility() => {
                targets.copy_from_slice(&rows[index]);
            }
            _ => {}
        }
    }

    fn encode_value(self, value: f32) -> [f32; 2] {
        match self.encoding() {
            Encoding::Angle(_) => value.to_radians().sin_cos().into(),
            _ => [value, 1.0 - value],
        }
    }

    /// Each residue's loss, `[residues, 1]`: the cross-entropy or, for an angle, the distance from
    /// the point on the unit circle. Unlike its square, that distance is least near the median.
    pub(crate) fn compute_loss<B: Backend>(
        self,
        outputs: Tensor<B, 2>,
        targets: Tensor<B, 2>,
    ) -> Tensor<B, 2> {
        let logits = match self.encoding() {
            Encoding::Classes(_) => outputs,
            Encoding::Fraction(_) => concat_features(vec![outputs.clone(), outputs.zeros_like()]),
            Encoding::Angle(_) => {
                let mask = targets.clone().square().sum_dim(1);
                let squared_distance = (outputs - targets).square().sum_dim(1);
                return (squared_distance + DISTANCE_EPSILON).sqrt() * mask;
            }
        };
        (log_softmax(logits, 1) * targets).sum_dim(1).neg()
    }

    /// [`Task::compute_loss`] for one labelled residue, from its activated outputs.
    pub(crate) fn compute_residue_loss(self, values: &[f32], targets: &[f32]) -> f32 {
        let cross_entropy = |probabilities: &[f32]| -> f32 {
            let terms = probabilities.iter().zip(targets);
            let terms = terms.filter(|(_, target)| **target > 0.0);
            // `clamp` passes a NaN on, where `max` would hide it.
            terms
                .map(|(p, target)| -target * p.clamp(f32::MIN_POSITIVE, 1.0).ln())
                .sum()
        };
        match self.encoding() {
            Encoding::Classes(_) => cross_entropy(values),
            Encoding::Fraction(_) => cross_entropy(&self.encode_value(values[0])),
            Encoding::Angle(_) => (values[0] - targets[0]).hypot(values[1] - targets[1]),
        }
    }

    /// Applies the softmax or sigmoid, at this temperature, to one residue's outputs.
    pub(crate) fn activate(self, outputs: &mut [f32], temperature: f32) {
        match self.encoding() {
            Encoding::Classes(_) => apply_softmax(outputs, temperature),
            Encoding::Fraction(_) => outputs[0] = 1.0 / (1.0 + (-outputs[0] / temperature).exp()),
            Encoding::Angle(_) => {}
        }
    }
}

fn apply_softmax(logits: &mut [f32], temperature: f32) {
    let max = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let (scale, mut sum) = (temperature.recip(), 0.0);
    for value in logits.iter_mut() {
        *value = ((*value - max) * scale).exp();
        sum += *value;
    }
    logits.iter_mut().for_each(|value| *value /= sum);
}

/// The list of a network's tasks, in the order of [`Task::ALL`]. It has exactly one of
/// [`Task::States`] and [`Task::ThreeStates`]. The default is Li & Yu's: states and accessibility.
///
/// ```
/// use pleated::{Task, Tasks};
///
/// let tasks = Tasks::new([Task::Disorder, Task::Phi]);
/// assert_eq!(tasks.output_count(), 8 + 1 + 2);
/// assert_eq!(tasks.columns(Task::Phi), Some(9..11));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Task>", into = "Vec<Task>")]
pub struct Tasks([bool; Task::ALL.len()]);

impl Default for Tasks {
    fn default() -> Self {
        Self::new([Task::Accessibility])
    }
}

impl Tasks {
    /// These tasks, with [`Task::States`] unless [`Task::ThreeStates`] is among them.
    pub fn new(tasks: impl IntoIterator<Item = Task>) -> Self {
        let mut flags = [false; Task::ALL.len()];
        tasks
            .into_iter()
            .for_each(|task| flags[task as usize] = true);
        flags[Task::States as usize] = !flags[Task::ThreeStates as usize];
        Self(flags)
    }

    /// Whether `task` is in the list.
    pub fn contains(self, task: Task) -> bool {
        self.0[task as usize]
    }

    /// The tasks, in the order of their output columns.
    pub fn iter(self) -> impl Iterator<Item = Task> {
        Task::ALL
            .into_iter()
            .filter(move |&task| self.contains(task))
    }

    /// [`Task::States`] or [`Task::ThreeStates`], whose columns come first.
    pub fn state_task(self) -> Task {
        match self.contains(Task::States) {
            true => Task::States,
            false => Task::ThreeStates,
        }
    }

    /// The number of outputs for each residue.
    pub fn output_count(self) -> usize {
        self.iter().map(Task::output_count).sum()
    }

    /// The output columns of `task`, if it is in the list.
    pub fn columns(self, task: Task) -> Option<Range<usize>> {
        let mut layout = self.layout(Task::output_count);
        layout.find_map(|(other, columns)| (other == task).then_some(columns))
    }

    pub(crate) fn target_count(self) -> usize {
        self.iter().map(Task::target_count).sum()
    }

    /// Each task with its columns, where a task has `count` of them.
    pub(crate) fn layout(
        self,
        count: fn(Task) -> usize,
    ) -> impl Iterator<Item = (Task, Range<usize>)> {
        self.iter().scan(0, move |end, task| {
            let start = std::mem::replace(end, *end + count(task));
            Some((task, start..*end))
        })
    }

    /// Applies each task's activation to rows of outputs.
    pub(crate) fn activate(self, rows: &mut [f32], get_temperature: impl Fn(Task) -> f32) {
        let width = self.output_count();
        for (task, columns) in self.layout(Task::output_count) {
            let temperature = get_temperature(task);
            for row in rows.chunks_exact_mut(width) {
                task.activate(&mut row[columns.clone()], temperature);
            }
        }
    }

    /// A prediction from rows of activated outputs, with the states and the tasks in `reported`.
    pub(crate) fn build_prediction(
        self,
        protein: &Protein,
        rows: &[f32],
        reported: Self,
    ) -> Prediction {
        fn take_columns<const N: usize>(
            rows: std::slice::ChunksExact<f32>,
            start: usize,
        ) -> Vec<[f32; N]> {
            rows.map(|row| std::array::from_fn(|column| row[start + column]))
                .collect()
        }
        let rows = rows.chunks_exact(self.output_count());
        let mut prediction = match self.state_task() {
            Task::States => Prediction::new(protein, take_columns(rows.clone(), 0), None),
            _ => Prediction::three_state(protein, take_columns(rows.clone(), 0)),
        };
        let layout = self.layout(Task::output_count).skip(1);
        for (task, Range { start, .. }) in layout.filter(|&(task, _)| reported.contains(task)) {
            let rows = rows.clone();
            prediction = match task.encoding() {
                Encoding::Classes(_) => {
                    prediction.with_accessibility(Some(take_columns(rows, start)))
                }
                Encoding::Fraction(track) => {
                    prediction.with_track(track, rows.map(|row| row[start]).collect())
                }
                Encoding::Angle(track) => {
                    let angles = rows.map(|row| row[start].atan2(row[start + 1]).to_degrees());
                    prediction.with_track(track, angles.collect())
                }
            };
        }
        prediction
    }
}

impl From<Vec<Task>> for Tasks {
    fn from(tasks: Vec<Task>) -> Self {
        Self::new(tasks)
    }
}

impl From<Tasks> for Vec<Task> {
    fn from(tasks: Tasks) -> Self {
        tasks.iter().collect()
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
