//! Training with Burn's `DataLoader` and `Learner`.
//!
//! A [`Batcher`] makes [`LabelledBatch`]es for a `DataLoader`, and [`Dcrnn`] implements both steps.
//! For a network of your own, each step is one line with [`StepOutput`]:
//!
//! ```
//! use pleated::{
//!     Dcrnn,
//!     burn::{module::Module, tensor::backend::{AutodiffBackend, Backend}, train::*},
//!     learner::{LabelledBatch, StepOutput},
//! };
//!
//! #[derive(Module, Debug)]
//! struct Network<B: Backend> {
//!     inner: Dcrnn<B>,
//! }
//!
//! impl<B: Backend> InferenceStep for Network<B> {
//!     type Input = LabelledBatch<B>;
//!     type Output = StepOutput<B>;
//!     fn step(&self, batch: LabelledBatch<B>) -> StepOutput<B> {
//!         StepOutput::new(self.inner.forward(&batch.inputs), batch.proteins)
//!     }
//! }
//!
//! impl<B: AutodiffBackend> TrainStep for Network<B> {
//!     type Input = LabelledBatch<B>;
//!     type Output = StepOutput<B>;
//!     fn step(&self, batch: LabelledBatch<B>) -> TrainOutput<StepOutput<B>> {
//!         InferenceStep::step(self, batch).backward(self)
//!     }
//! }
//! ```
//!
//! The outputs work with Burn's `LossMetric` and with [`StateAccuracyMetric`].

use burn::{
    data::dataloader::batcher,
    module::AutodiffModule,
    tensor::{
        Tensor,
        backend::{AutodiffBackend, Backend},
    },
    train::{
        InferenceStep, ItemLazy, TrainOutput, TrainStep,
        metric::{
            Adaptor, LossInput, Metric, MetricAttributes, MetricMetadata, MetricName, Numeric,
            NumericAttributes, NumericEntry, SerializedEntry,
            state::{FormatOptions, NumericMetricState},
        },
    },
};
use pleated_data::{Evaluation, Protein, Reduction, Report};

use crate::{
    batch::{Batch, transfer::read_values},
    error::Result,
    inference::Batcher,
    nn::{Dcrnn, Logits, Targets},
};

/// A network's inputs, with the proteins that hold their labels.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LabelledBatch<B: Backend> {
    /// The packed inputs.
    pub inputs: Batch<B>,
    /// The proteins, in the order of the rows.
    pub proteins: Vec<Protein>,
}

impl<B: Backend> batcher::Batcher<B, Protein, LabelledBatch<B>> for Batcher {
    /// # Panics
    /// If [`Batcher::batch`] returns an error, which this trait cannot.
    fn batch(&self, proteins: Vec<Protein>, device: &B::Device) -> LabelledBatch<B> {
        let inputs = Self::batch(self, &proteins, device);
        LabelledBatch {
            inputs: inputs.unwrap_or_else(|error| panic!("cannot make a batch: {error}")),
            proteins,
        }
    }
}

/// The output of a training or validation step.
#[derive(Debug, Clone)]
pub struct StepOutput<B: Backend> {
    /// The loss, `[1]`. Replace it, or add a penalty to it, before [`backward`](Self::backward).
    pub loss: Tensor<B, 1>,
    logits: Logits<B>,
    proteins: Vec<Protein>,
}

impl<B: Backend> StepOutput<B> {
    /// Computes [`Targets::joint_loss`], with an `accessibility_weight` of 1.
    ///
    /// # Panics
    /// If `logits` does not have a row for each residue of `proteins`.
    pub fn new(logits: Logits<B>, proteins: Vec<Protein>) -> Self {
        Self {
            loss: Targets::new(&proteins, logits.tasks).joint_loss(&logits, 1.0),
            logits,
            proteins,
        }
    }

    fn evaluate(&self) -> Result<Report> {
        let mut evaluation = Evaluation::new(Reduction::Usual);
        let predictions = self.logits.to_predictions(&self.proteins)?;
        for (protein, prediction) in self.proteins.iter().zip(&predictions) {
            if protein.states().is_some() {
                evaluation.add(protein, prediction)?;
            }
        }
        Ok(evaluation.report())
    }
}

impl<B: AutodiffBackend> StepOutput<B> {
    /// Computes the gradients of the loss for the parameters of `network`.
    pub fn backward(self, network: &impl AutodiffModule<B>) -> TrainOutput<Self> {
        TrainOutput::new(network, self.loss.backward(), self)
    }
}

/// The scores of one step, on the host: the input of metrics.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StepScores {
    /// The loss; NaN if the device failed.
    pub loss: f32,
    /// The scores of the labelled residues; `None` if the logits were not finite.
    pub report: Option<Report>,
}

impl<B: Backend> ItemLazy for StepOutput<B> {
    type ItemSync = StepScores;

    fn sync(self) -> StepScores {
        StepScores {
            report: self.evaluate().ok(),
            loss: read_values(self.loss).map_or(f32::NAN, |loss| loss[0]),
        }
    }
}

impl Adaptor<Self> for StepScores {
    fn adapt(&self) -> Self {
        self.clone()
    }
}

impl<B: Backend> Adaptor<LossInput<B>> for StepScores {
    fn adapt(&self) -> LossInput<B> {
        LossInput::new(Tensor::from_floats([self.loss], &Default::default()))
    }
}

/// Q8 or Q3, in per cent. An epoch's value weights each labelled residue equally.
#[derive(Clone)]
pub struct StateAccuracyMetric {
    name: MetricName,
    get_accuracy: fn(&Report) -> Option<f64>,
    state: NumericMetricState,
}

impl StateAccuracyMetric {
    /// The accuracy over DSSP's eight states; NaN for a three-state network.
    pub fn q8() -> Self {
        Self::new("Q8", |report| report.q8)
    }

    /// The accuracy over helix, strand and coil, under [`Reduction::Usual`].
    pub fn q3() -> Self {
        Self::new("Q3", |report| Some(report.q3))
    }

    fn new(name: &str, get_accuracy: fn(&Report) -> Option<f64>) -> Self {
        Self {
            name: MetricName::new(name.to_owned()),
            get_accuracy,
            state: NumericMetricState::new(),
        }
    }
}

impl Metric for StateAccuracyMetric {
    type Input = StepScores;

    fn name(&self) -> MetricName {
        self.name.clone()
    }

    fn attributes(&self) -> MetricAttributes {
        MetricAttributes::Numeric(NumericAttributes {
            unit: Some("%".to_owned()),
            higher_is_better: true,
        })
    }

    fn update(&mut self, scores: &StepScores, _: &MetricMetadata) -> SerializedEntry {
        let (accuracy, residue_count) = match &scores.report {
            Some(report) if report.residues == 0 => (Some(0.0), 0),
            Some(report) => ((self.get_accuracy)(report), report.residues as usize),
            None => (None, 1),
        };
        let format = FormatOptions::new(self.name()).unit("%").precision(2);
        self.state
            .update(accuracy.unwrap_or(f64::NAN), residue_count, format)
    }

    fn clear(&mut self) {
        self.state.reset();
    }
}

impl Numeric for StateAccuracyMetric {
    fn value(&self) -> NumericEntry {
        self.state.current_value()
    }

    fn running_value(&self) -> NumericEntry {
        self.state.running_value()
    }
}

impl<B: Backend> InferenceStep for Dcrnn<B> {
    type Input = LabelledBatch<B>;
    type Output = StepOutput<B>;

    fn step(&self, batch: LabelledBatch<B>) -> StepOutput<B> {
        StepOutput::new(self.forward(&batch.inputs), batch.proteins)
    }
}

impl<B: AutodiffBackend> TrainStep for Dcrnn<B> {
    type Input = LabelledBatch<B>;
    type Output = StepOutput<B>;

    fn step(&self, batch: LabelledBatch<B>) -> TrainOutput<StepOutput<B>> {
        InferenceStep::step(self, batch).backward(self)
    }
}
