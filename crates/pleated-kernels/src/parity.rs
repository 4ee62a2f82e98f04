//! Compares a backend's fused kernels with the reference definitions on the CPU.

use burn::{
    backend::Autodiff,
    tensor::{Tensor, TensorData, backend::Backend},
};

pub use crate::comparison::{generate_block_weights, generate_noise};
use crate::{
    backend::Cpu,
    comparison::{
        compute_relative_error, generate_adam_arguments, generate_tensor, generate_weights,
        get_tolerance,
    },
    dispatch::{functions as fused, prepacked::PrepackedLayer, prepacked_block::PrepackedBlock},
    ops::{
        dropout::DropoutMask,
        layer::{Activation, Cell, Layer, Recurrence, Weights},
        packing::Packing,
        precision::Precision,
        reference,
    },
};

/// The error of one result, relative to the reference definition's.
#[derive(Debug, Clone)]
pub struct ParityResult {
    /// The operation and the quantity compared.
    pub name: String,
    /// `‖actual − expected‖ / ‖expected‖`.
    pub error: f64,
    /// The largest error that the precision explains.
    pub tolerance: f64,
}

impl ParityResult {
    /// Whether the error is within the tolerance. A NaN is not.
    pub fn passed(&self) -> bool {
        self.error <= self.tolerance
    }
}

/// A batch and sizes on which to compare operations on backend `B`.
#[derive(Debug, Clone)]
pub struct Parity<B: Backend> {
    /// The device of the fused kernels.
    pub device: B::Device,
    /// The precision of their matrix multiplications.
    pub precision: Precision,
    /// The batch.
    pub packing: Packing,
    /// The number of input features.
    pub d_input: usize,
    /// The number of output features, or of hidden units.
    pub d_output: usize,
}

/// The value of `function` and the gradients of its inputs, for a fixed gradient of its output.
fn differentiate<B: Backend>(
    inputs: &[TensorData],
    device: &B::Device,
    function: impl FnOnce(Vec<Tensor<Autodiff<B>, 2>>) -> Tensor<Autodiff<B>, 2>,
) -> Vec<TensorData> {
    let inputs: Vec<_> = inputs
        .iter()
        .map(|data| Tensor::from_data(data.clone(), device).require_grad())
        .collect();
    let output = function(inputs.clone());
    let output_gradient = generate_tensor(output.dims(), 1.0, 9, device);
    let gradients = (output.clone() * output_gradient).sum().backward();
    let gradients = inputs.iter().map(|input| {
        let gradient = input.grad(&gradients).expect("each input has a gradient");
        gradient.into_data()
    });
    [output.into_data()].into_iter().chain(gradients).collect()
}

/// Splits an input, a weight matrix and a bias of one row.
fn split_layer_operands<B: Backend>(tensors: Vec<Tensor<B, 2>>) -> (Tensor<B, 2>, Weights<B>) {
    let [input, matrix, bias] = tensors.try_into().expect("a layer has three operands");
    let bias = bias.flatten(0, 1);
    (input, Weights { matrix, bias })
}

impl<B: Backend> Parity<B> {
    /// Checks every operation: each kind of layer, then those without weights.
    pub fn check_all(&self) -> Vec<ParityResult> {
        let convolutions = [1, 4, 7].map(|width| Layer::Convolution {
            width,
            activation: Activation::Relu,
        });
        let dense = [Activation::Identity, Activation::Relu, Activation::Gelu].map(Layer::Dense);
        let cells = Cell::ALL.map(|cell| (cell, true));
        let cells = cells.into_iter().chain([(Cell::Gru, false)]);
        let recurrences = cells.map(|(cell, bidirectional)| {
            Layer::Recurrence(Recurrence {
                cell,
                hidden: self.d_output,
                bidirectional,
            })
        });
        let layers = dense.into_iter().chain(convolutions).chain(recurrences);
        let mut results: Vec<_> = layers.flat_map(|layer| self.check_layer(layer)).collect();
        results.extend(self.check_embed_concat_dropout());
        results.push(self.check_layer_norm());
        // The head sizes of ESM-2.
        results.extend([16, 24, 64].map(|head_size| self.check_attention(head_size)));
        results.extend([24, 32].map(|head_size| self.check_transformer_block(head_size)));
        results.extend([50.0, 500.0].map(|norm| self.check_adam(norm)).concat());
        results
    }

    /// Checks a prepacked layer's values, and the layer's values and gradients under autodiff.
    pub fn check_layer(&self, layer: Layer) -> Vec<ParityResult> {
        let (packing, device, cpu) = (&self.packing, &self.device, &Default::default());
        let weights = generate_weights::<Cpu>(layer, [self.d_input, self.d_output], cpu);
        let operands = [
            generate_noise([packing.residues(), self.d_input], 1.0, 1),
            weights.matrix.into_data(),
            weights.bias.unsqueeze::<2>().into_data(),
        ];
        let expected = differentiate::<Cpu>(&operands, cpu, |tensors| {
            let (input, weights) = split_layer_operands(tensors);
            reference::apply_layer(layer, input, weights, packing)
        });
        let tensors = operands.clone().map(|data| Tensor::from_data(data, device));
        let (input, weights) = split_layer_operands::<B>(tensors.into());
        let prepacked = PrepackedLayer::new(layer, weights, self.precision);
        let prepacked = prepacked.expect("the backend has fused kernels");
        let actual = prepacked.forward(input, packing).into_data();
        let prepacked = self.compare(format!("{layer:?}: prepacked"), &actual, &expected[0]);

        let actual = differentiate::<B>(&operands, device, |tensors| {
            let (input, weights) = split_layer_operands(tensors);
            fused::apply_layer(layer, input, weights, packing, self.precision)
        });
        let quantities = [
            "value",
            "input gradient",
            "weight gradient",
            "bias gradient",
        ];
        let mut results = self.compare_all(&format!("{layer:?}"), &quantities, &actual, &expected);
        if let Layer::Dense(activation) | Layer::Convolution { activation, .. } = layer {
            for (index, result) in results.iter_mut().enumerate() {
                result.tolerance = match activation {
                    // In int8 so many signs flip that a narrow bias's gradient varies widely.
                    Activation::Relu if index > 0 && self.precision == Precision::Int8 => 0.25,
                    Activation::Relu if index > 0 => result.tolerance.sqrt(),
                    // This takes the reference path, where Burn's matmul on CUDA rounds to TF32.
                    Activation::Gelu => result.tolerance.max(2e-3),
                    _ => result.tolerance,
                };
            }
        }
        results.insert(0, prepacked);
        results
    }

    /// Checks attention with two heads of `head_size`.
    pub fn check_attention(&self, head_size: usize) -> ParityResult {
        let (packing, shape) = (&self.packing, [self.packing.residues(), 3 * 2 * head_size]);
        let projections = generate_tensor::<B, 2>(shape, 2.0, 10, &self.device);
        let actual = fused::attention(projections, packing, 2, self.precision);
        let projections = generate_tensor::<Cpu, 2>(shape, 2.0, 10, &Default::default());
        let expected = reference::attention(projections, packing, 2);
        let name = format!("attention, head size {head_size}");
        self.compare(name, &actual.into_data(), &expected.into_data())
    }

    /// Checks what a prepacked transformer block with two heads of `head_size` adds to its input.
    pub fn check_transformer_block(&self, head_size: usize) -> ParityResult {
        let (packing, cpu) = (&self.packing, &Default::default());
        let input = generate_noise([packing.residues(), 2 * head_size], 1.0, 19);
        let block = PrepackedBlock::new(
            generate_block_weights::<B>(head_size, &self.device),
            self.precision,
        );
        let hidden = Tensor::<B, 2>::from_data(input.clone(), &self.device);
        let actual = block
            .expect("the backend has fused kernels")
            .forward(hidden.clone(), packing)
            - hidden;
        let hidden = Tensor::<Cpu, 2>::from_data(input, cpu);
        let expected = reference::transformer_block(
            hidden.clone(),
            generate_block_weights(head_size, cpu),
            packing,
        ) - hidden;
        let name = format!("transformer block, head size {head_size}");
        self.compare(name, &actual.into_data(), &expected.into_data())
    }

    fn check_embed_concat_dropout(&self) -> Vec<ParityResult> {
        let residue_count = self.packing.residues();
        let tokens: Vec<_> = (0..residue_count as u32).map(|row| row * 7 % 11).collect();
        let operands = [
            generate_noise([13, self.d_output], 1.0, 4),
            generate_noise([residue_count, self.d_input], 1.0, 5),
        ];
        let mask = DropoutMask::new(0.3, 0x5eed_1234);
        let expected = differentiate::<Cpu>(&operands, &Default::default(), |parts| {
            let embedded = reference::embed(parts[0].clone(), &tokens);
            let parts = vec![parts[1].clone(), embedded, parts[1].clone()];
            reference::dropout(reference::concat_features(parts), mask)
        });
        let actual = differentiate::<B>(&operands, &self.device, |parts| {
            let embedded = fused::embed(parts[0].clone(), &tokens);
            let parts = vec![parts[1].clone(), embedded, parts[1].clone()];
            fused::dropout(fused::concat_features(parts), mask)
        });
        let quantities = ["value", "table gradient", "input gradient"];
        self.compare_all("embed, concat, dropout", &quantities, &actual, &expected)
    }

    fn check_layer_norm(&self) -> ParityResult {
        type LayerNorm<B> = fn(Tensor<B, 2>, Tensor<B, 1>, Tensor<B, 1>, f32) -> Tensor<B, 2>;
        fn run<B: Backend>(
            layer_norm: LayerNorm<B>,
            shape: [usize; 2],
            device: &B::Device,
        ) -> TensorData {
            let [gamma, beta] = [7, 8].map(|seed| generate_tensor([shape[1]], 1.0, seed, device));
            layer_norm(generate_tensor(shape, 3.0, 6, device), gamma, beta, 1e-5).into_data()
        }
        let shape = [self.packing.residues(), self.d_input];
        let actual = run::<B>(fused::layer_norm, shape, &self.device);
        let expected = run::<Cpu>(reference::layer_norm, shape, &Default::default());
        self.compare("layer norm".into(), &actual, &expected)
    }

    fn check_adam(&self, max_gradient_norm: f32) -> Vec<ParityResult> {
        const PARAMETER_COUNT: usize = 70_001;
        let (state, gradient, step) =
            generate_adam_arguments::<B>(PARAMETER_COUNT, max_gradient_norm, &self.device);
        let actual = fused::adam(state, gradient, step).into_array();
        let (state, gradient, step) =
            generate_adam_arguments::<Cpu>(PARAMETER_COUNT, max_gradient_norm, &Default::default());
        let expected = reference::adam(state, gradient, step).into_array();
        self.compare_all(
            &format!("Adam, clipped at {max_gradient_norm}"),
            &["weights", "first moment", "second moment"],
            &actual.map(Tensor::into_data),
            &expected.map(Tensor::into_data),
        )
    }

    fn compare_all(
        &self,
        operation: &str,
        quantities: &[&str],
        actual: &[TensorData],
        expected: &[TensorData],
    ) -> Vec<ParityResult> {
        let compare = |(index, quantity)| {
            let name = format!("{operation}: {quantity}");
            self.compare(name, &actual[index], &expected[index])
        };
        quantities.iter().enumerate().map(compare).collect()
    }

    fn compare(&self, name: String, actual: &TensorData, expected: &TensorData) -> ParityResult {
        ParityResult {
            name,
            error: compute_relative_error(actual, expected),
            tolerance: get_tolerance(self.precision),
        }
    }
}
