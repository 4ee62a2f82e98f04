//! Global context: recurrent layers that read each protein in both directions.

use burn::{
    config::Config,
    module::Module,
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::{Cell, Layer, Recurrence};

use super::{dropout::Dropout, layer::FusedLayer};
use crate::{
    batch::{PaddedLayout, Pass},
    error::Result,
    weights::ParameterLoader,
};

/// The sizes of a [`StackedBiGru`]; the defaults are Li & Yu's.
#[derive(Config, Debug)]
pub struct StackedBiGruConfig {
    /// The number of input features.
    pub inputs: usize,
    /// Hidden units in each direction.
    #[config(default = 300)]
    pub hidden: usize,
    /// The number of layers. At least one.
    #[config(default = 3)]
    pub layers: usize,
    /// The cell, which need not be a GRU.
    #[config(default = "Cell::GruResetBefore")]
    pub cell: Cell,
    /// Whether each layer also runs in reverse.
    #[config(default = true)]
    pub bidirectional: bool,
    /// The dropout rate on each layer's output.
    #[config(default = 0.5)]
    pub dropout: f64,
}

/// Stacked recurrent layers. Each protein starts from a zero state, and the reverse direction
/// starts at its last residue.
///
/// ```
/// use pleated::{StackedBiGruConfig, backend::Cpu, burn::Tensor};
///
/// let device = Default::default();
/// let gru = StackedBiGruConfig::new(12).with_hidden(16).init::<Cpu>(&device);
/// let input = Tensor::ones([2, 76, 12], &device);
/// assert_eq!(gru.forward_padded(input, &[76, 20]).dims(), [2, 76, 2 * 16]);
/// ```
#[derive(Module, Debug)]
pub struct StackedBiGru<B: Backend> {
    layers: Vec<FusedLayer<B>>,
    #[module(skip)]
    dropout: Dropout,
}

impl StackedBiGruConfig {
    /// A module with random weights.
    pub fn init<B: Backend>(&self, device: &B::Device) -> StackedBiGru<B> {
        ParameterLoader::build_random(device, |loader| self.build(loader))
    }

    /// The number of output features.
    pub fn outputs(&self) -> usize {
        self.recurrence().directions() * self.hidden
    }

    fn recurrence(&self) -> Recurrence {
        Recurrence {
            cell: self.cell,
            hidden: self.hidden,
            bidirectional: self.bidirectional,
        }
    }

    pub(crate) fn build<B: Backend>(&self, loader: &ParameterLoader<B>) -> Result<StackedBiGru<B>> {
        let (layer, outputs) = (Layer::Recurrence(self.recurrence()), self.outputs());
        let layers = (0..self.layers).map(|index| {
            let inputs = if index == 0 { self.inputs } else { outputs };
            FusedLayer::load(
                &loader.with_prefix("layers").with_prefix(index),
                layer,
                inputs,
                outputs,
            )
        });
        Ok(StackedBiGru {
            layers: layers.collect::<Result<_>>()?,
            dropout: Dropout::new(loader, self.dropout),
        })
    }
}

impl<B: Backend> StackedBiGru<B> {
    /// `[residues, inputs]` to `[residues, directions × hidden]`.
    pub fn forward(&self, input: Tensor<B, 2>, pass: &Pass) -> Tensor<B, 2> {
        let layers = self.layers.iter().enumerate();
        layers.fold(input, |input, (index, layer)| {
            self.dropout.apply(layer.forward(input, pass), index, pass)
        })
    }

    /// `[batch, length, inputs]` to `[batch, length, directions × hidden]`. Positions past each of
    /// `lengths` are ignored in the input, and zero in the output.
    ///
    /// # Panics
    /// If `lengths` does not fit the input's shape.
    pub fn forward_padded(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3> {
        let layout = PaddedLayout::new(lengths, &input.dims());
        layout.unpack(self.forward(layout.pack(input), &layout.pass))
    }
}
