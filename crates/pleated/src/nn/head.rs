//! The dense layers that all tasks share, and their outputs.

use burn::{
    config::Config,
    module::Module,
    tensor::{Tensor, backend::Backend},
};
use pleated_data::{Prediction, Protein};
use pleated_kernels::{Activation, Layer, Packing};

use super::{
    dropout::Dropout,
    layer::FusedLayer,
    tasks::{Task, Tasks},
};
use crate::{
    batch::{PaddedLayout, Pass, transfer::read_rows_by_protein},
    error::{Error, Result},
    weights::ParameterLoader,
};

/// The sizes of a [`MultiTaskHead`]; the defaults are Li & Yu's.
#[derive(Config, Debug)]
pub struct MultiTaskHeadConfig {
    /// The number of input features.
    pub inputs: usize,
    /// The width of each shared dense layer.
    #[config(default = "vec![300, 300]")]
    pub dense: Vec<usize>,
    /// The dropout rate after the last shared layer.
    #[config(default = 0.5)]
    pub dropout: f64,
    /// What is predicted.
    #[config(default = "Tasks::default()")]
    pub tasks: Tasks,
    /// The kernel size of the output layer, in residues.
    #[config(default = 1)]
    pub output_width: usize,
}

/// Dense ReLU layers that all tasks share, then an output layer with each task's columns.
///
/// ```
/// use pleated::{MultiTaskHeadConfig, backend::Cpu, burn::Tensor};
///
/// let device = Default::default();
/// let head = MultiTaskHeadConfig::new(32).init::<Cpu>(&device);
/// let logits = head.forward_padded(Tensor::ones([2, 76, 32], &device), &[76, 20]);
/// assert_eq!(logits.states().dims(), [2, 76, 8]);
/// assert_eq!(logits.pack(&[76, 20]).states().dims(), [96, 8]);
/// ```
#[derive(Module, Debug)]
pub struct MultiTaskHead<B: Backend> {
    shared: Vec<FusedLayer<B>>,
    output: FusedLayer<B>,
    #[module(skip)]
    dropout: Dropout,
    #[module(skip)]
    tasks: Tasks,
}

/// A network's outputs before activation: packed if `D` is 2, and padded if it is 3.
#[derive(Debug, Clone)]
pub struct Logits<B: Backend, const D: usize = 2> {
    /// `[residues, outputs]` or `[batch, length, outputs]`, with the columns of each task in turn.
    pub values: Tensor<B, D>,
    /// Which columns there are.
    pub tasks: Tasks,
}

impl MultiTaskHeadConfig {
    /// A module with random weights.
    pub fn init<B: Backend>(&self, device: &B::Device) -> MultiTaskHead<B> {
        ParameterLoader::build_random(device, |loader| self.build(loader))
    }

    pub(crate) fn build<B: Backend>(
        &self,
        loader: &ParameterLoader<B>,
    ) -> Result<MultiTaskHead<B>> {
        let (mut shared, mut d_input) = (vec![], self.inputs);
        for (index, &width) in self.dense.iter().enumerate() {
            let loader = loader.with_prefix("shared").with_prefix(index);
            shared.push(FusedLayer::load(
                &loader,
                Layer::Dense(Activation::Relu),
                d_input,
                width,
            )?);
            d_input = width;
        }
        let activation = Activation::Identity;
        let output = match self.output_width {
            1 => Layer::Dense(activation),
            width => Layer::Convolution { width, activation },
        };
        Ok(MultiTaskHead {
            output: FusedLayer::load(
                &loader.with_prefix("output"),
                output,
                d_input,
                self.tasks.output_count(),
            )?,
            dropout: Dropout::new(loader, if shared.is_empty() { 0.0 } else { self.dropout }),
            shared,
            tasks: self.tasks,
        })
    }
}

impl<B: Backend> MultiTaskHead<B> {
    /// `[residues, inputs]` to the outputs of each residue.
    pub fn forward(&self, input: Tensor<B, 2>, pass: &Pass) -> Logits<B> {
        let layers = self.shared.iter();
        let shared = layers.fold(input, |input, layer| layer.forward(input, pass));
        Logits {
            values: self
                .output
                .forward(self.dropout.apply(shared, 0, pass), pass),
            tasks: self.tasks,
        }
    }

    /// `[batch, length, inputs]` to the outputs at each position. Positions past each of `lengths`
    /// are ignored in the input, and zero in the output.
    ///
    /// # Panics
    /// If `lengths` does not fit the input's shape.
    pub fn forward_padded(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Logits<B, 3> {
        let layout = PaddedLayout::new(lengths, &input.dims());
        Logits {
            values: layout.unpack(self.forward(layout.pack(input), &layout.pass).values),
            tasks: self.tasks,
        }
    }
}

impl<B: Backend, const D: usize> Logits<B, D> {
    /// Eight columns in the order `HGIEBTSC`, or three in the order `HEC`.
    pub fn states(&self) -> Tensor<B, D> {
        self.values
            .clone()
            .narrow(D - 1, 0, self.tasks.state_task().output_count())
    }

    /// The four columns of the accessibility classes.
    pub fn accessibility(&self) -> Option<Tensor<B, D>> {
        self.outputs(Task::Accessibility)
    }

    /// The columns of `task`, if the head has it.
    pub fn outputs(&self, task: Task) -> Option<Tensor<B, D>> {
        let columns = self.tasks.columns(task)?;
        Some(
            self.values
                .clone()
                .narrow(D - 1, columns.start, columns.len()),
        )
    }
}

impl<B: Backend> Logits<B, 3> {
    /// The rows of the residues alone, for a loss or [`Logits::to_predictions`].
    ///
    /// # Panics
    /// If `lengths` does not fit the shape of the values.
    pub fn pack(self, lengths: &[usize]) -> Logits<B> {
        Logits {
            values: PaddedLayout::new(lengths, &self.values.dims()).pack(self.values),
            tasks: self.tasks,
        }
    }
}

impl<B: Backend> Logits<B> {
    /// A prediction for each of the batch's `proteins`, with no temperature scaling.
    pub fn to_predictions<'a>(
        &self,
        proteins: impl IntoIterator<Item = &'a Protein>,
    ) -> Result<Vec<Prediction>> {
        let proteins: Vec<_> = proteins.into_iter().collect();
        let lengths = proteins.iter().map(|protein| protein.len());
        let (shape, tasks) = (self.values.dims(), self.tasks);
        let expected = [lengths.clone().sum(), tasks.output_count()];
        if shape != expected || proteins.is_empty() {
            return Err(Error::Data(format!(
                "logits shape {shape:?} does not match expected [residues, outputs] = {expected:?}"
            )));
        }
        let outputs = self.clone().read_by_protein(&Packing::new(lengths))?;
        let predictions = proteins
            .into_iter()
            .zip(outputs)
            .map(|(protein, mut rows)| {
                tasks.activate(&mut rows, |_| 1.0);
                Error::check_finite(protein, &rows)?;
                Ok(tasks.build_prediction(protein, &rows, tasks))
            });
        predictions.collect()
    }

    /// Reads back each protein's rows.
    pub(crate) fn read_by_protein(self, packing: &Packing) -> Result<Vec<Vec<f32>>> {
        read_rows_by_protein(self.values, packing)
    }
}
