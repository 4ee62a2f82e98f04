//! Local context: convolutions with several kernel sizes, in parallel.

use burn::{
    config::Config,
    module::Module,
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::{Activation, Layer, concat_features};

use super::{dropout::Dropout, layer::FusedLayer};
use crate::{
    batch::{PaddedLayout, Pass},
    error::Result,
    weights::ParameterLoader,
};

/// The sizes of a [`MultiscaleConv`]; the defaults are Li & Yu's.
#[derive(Config, Debug)]
pub struct MultiscaleConvConfig {
    /// The number of input features.
    pub inputs: usize,
    /// The kernel size of each convolution, in residues. At least one.
    #[config(default = "vec![3, 7, 11]")]
    pub widths: Vec<usize>,
    /// The channels of each convolution.
    #[config(default = 64)]
    pub channels: usize,
    /// The dropout rate on the output.
    #[config(default = 0.0)]
    pub dropout: f64,
}

/// Parallel convolutions with ReLU, whose outputs are concatenated. Each protein is zero-padded
/// at both ends.
///
/// ```
/// use pleated::{MultiscaleConvConfig, backend::Cpu, burn::Tensor};
///
/// let device = Default::default();
/// let convolutions = MultiscaleConvConfig::new(71).init::<Cpu>(&device);
/// let input = Tensor::ones([2, 76, 71], &device);
/// let output = convolutions.forward_padded(input, &[76, 20]);
/// assert_eq!(output.dims(), [2, 76, 3 * 64]);
/// ```
#[derive(Module, Debug)]
pub struct MultiscaleConv<B: Backend> {
    scales: Vec<FusedLayer<B>>,
    #[module(skip)]
    dropout: Dropout,
}

impl MultiscaleConvConfig {
    /// A module with random weights.
    pub fn init<B: Backend>(&self, device: &B::Device) -> MultiscaleConv<B> {
        ParameterLoader::build_random(device, |loader| self.build(loader))
    }

    /// The number of output features.
    pub fn outputs(&self) -> usize {
        self.widths.len() * self.channels
    }

    pub(crate) fn build<B: Backend>(
        &self,
        loader: &ParameterLoader<B>,
    ) -> Result<MultiscaleConv<B>> {
        let scales = self.widths.iter().enumerate().map(|(index, &width)| {
            let activation = Activation::Relu;
            let layer = Layer::Convolution { width, activation };
            let loader = loader.with_prefix("scales").with_prefix(index);
            FusedLayer::load(&loader, layer, self.inputs, self.channels)
        });
        Ok(MultiscaleConv {
            scales: scales.collect::<Result<_>>()?,
            dropout: Dropout::new(loader, self.dropout),
        })
    }
}

impl<B: Backend> MultiscaleConv<B> {
    /// `[residues, inputs]` to `[residues, widths × channels]`.
    pub fn forward(&self, input: Tensor<B, 2>, pass: &Pass) -> Tensor<B, 2> {
        let scales = self.scales.iter();
        let output = concat_features(
            scales
                .map(|scale| scale.forward(input.clone(), pass))
                .collect(),
        );
        self.dropout.apply(output, 0, pass)
    }

    /// `[batch, length, inputs]` to `[batch, length, widths × channels]`. Positions past each of
    /// `lengths` are ignored in the input, and zero in the output.
    ///
    /// # Panics
    /// If `lengths` does not fit the input's shape.
    pub fn forward_padded(&self, input: Tensor<B, 3>, lengths: &[usize]) -> Tensor<B, 3> {
        let layout = PaddedLayout::new(lengths, &input.dims());
        layout.unpack(self.forward(layout.pack(input), &layout.pass))
    }
}
