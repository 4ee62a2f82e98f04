//! One fused operation with its weights.

use burn::{
    module::{Module, Param},
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::{Layer, Precision, PrepackedLayer, Weights, apply_layer};

use crate::{batch::Pass, error::Result, weights::ParameterLoader};

/// A dense, convolutional or recurrent layer. It has parameters or is prepacked, never both.
#[derive(Module, Debug)]
pub struct FusedLayer<B: Backend> {
    matrix: Option<Param<Tensor<B, 2>>>,
    bias: Option<Param<Tensor<B, 1>>>,
    #[module(skip)]
    prepacked: Option<PrepackedLayer>,
    #[module(skip)]
    layer: Layer,
}

impl<B: Backend> FusedLayer<B> {
    /// With an `inference_precision`, prepacks the weights if the backend can.
    pub(crate) fn new(
        layer: Layer,
        weights: Weights<B>,
        inference_precision: Option<Precision>,
    ) -> Self {
        let prepacked = inference_precision
            .and_then(|precision| PrepackedLayer::new(layer, weights.clone(), precision));
        let has_parameters = prepacked.is_none();
        Self {
            matrix: has_parameters.then(|| Param::from_tensor(weights.matrix)),
            bias: has_parameters.then(|| Param::from_tensor(weights.bias)),
            prepacked,
            layer,
        }
    }

    /// A layer from `d_input` features to `d_output`, with the loader's weights.
    pub(crate) fn load(
        loader: &ParameterLoader<B>,
        layer: Layer,
        d_input: usize,
        d_output: usize,
    ) -> Result<Self> {
        let weights = loader.load_weights(layer, d_input, d_output)?;
        Ok(Self::new(layer, weights, loader.inference_precision))
    }

    pub(crate) fn forward(&self, input: Tensor<B, 2>, pass: &Pass) -> Tensor<B, 2> {
        match (&self.prepacked, &self.matrix, &self.bias) {
            (Some(prepacked), ..) => prepacked.forward(input, &pass.packing),
            (None, Some(matrix), Some(bias)) => {
                let (matrix, bias) = (matrix.val(), bias.val());
                let weights = Weights { matrix, bias };
                apply_layer(self.layer, input, weights, &pass.packing, pass.precision)
            }
            _ => panic!(
                "the record that was loaded has no weights for {:?}",
                self.layer
            ),
        }
    }
}
