//! Test inputs and error measures, for the parity checks and the GPU self-test.

use burn::tensor::{Tensor, TensorData, backend::Backend};

use crate::ops::{
    adam::{AdamState, AdamStep},
    layer::{Activation, Layer, Weights},
    precision::Precision,
    transformer::{BlockShape, BlockWeights},
};

/// Deterministic pseudorandom values, uniform over `-scale..scale`.
pub fn generate_noise<const D: usize>(shape: [usize; D], scale: f32, seed: u64) -> TensorData {
    let values = (0..shape.iter().product::<usize>() as u64).map(|index| {
        let mut bits = (index + (seed << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        for _ in 0..2 {
            bits = (bits ^ (bits >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        }
        ((bits >> 40) as f32 / (1 << 23) as f32 - 1.0) * scale
    });
    TensorData::new(values.collect(), shape)
}

/// [`generate_noise`] as a tensor.
pub fn generate_tensor<B: Backend, const D: usize>(
    shape: [usize; D],
    scale: f32,
    seed: u64,
    device: &B::Device,
) -> Tensor<B, D> {
    Tensor::from_data(generate_noise(shape, scale, seed), device)
}

/// Weights for `layer`. A recurrent layer's own size takes precedence over `d_output`.
pub fn generate_weights<B: Backend>(
    layer: Layer,
    [d_input, d_output]: [usize; 2],
    device: &B::Device,
) -> Weights<B> {
    let shape = match layer {
        Layer::Dense(_) => [d_input, d_output],
        Layer::Convolution { width, .. } => [width * d_input, d_output],
        Layer::Recurrence(layer) => [
            d_input + layer.hidden,
            layer.directions() * layer.gate_columns(),
        ],
    };
    Weights {
        matrix: generate_tensor(shape, (2.0 / shape[0] as f32).sqrt(), 2, device),
        bias: generate_tensor([shape[1]], 0.5, 3, device),
    }
}

/// Weights for a transformer block with two heads of `head_size`.
pub fn generate_block_weights<B: Backend>(head_size: usize, device: &B::Device) -> BlockWeights<B> {
    let shape = BlockShape {
        d_model: 2 * head_size,
        d_ffn: 3 * head_size + 1,
        head_count: 2,
    };
    let generate_vector = |seed| generate_tensor([shape.d_model], 1.0, seed, device);
    let generate_layer =
        |shape| generate_weights(Layer::Dense(Activation::Identity), shape, device);
    BlockWeights {
        shape,
        norms: [[15, 16], [17, 18]].map(|seeds| seeds.map(generate_vector)),
        layers: shape.layer_shapes().map(generate_layer),
    }
}

/// A state, a gradient, and a step in which every scalar affects the result.
pub fn generate_adam_arguments<B: Backend>(
    parameter_count: usize,
    max_gradient_norm: f32,
    device: &B::Device,
) -> (AdamState<B>, Tensor<B, 1>, AdamStep) {
    let [weights, first_moment, gradient] =
        [11, 12, 14].map(|seed| generate_tensor([parameter_count], 1.0, seed, device));
    let roots = generate_noise([parameter_count], 1.0, 13);
    let squares = roots.iter::<f32>().map(|root| root * root + 0.01).collect();
    let second_moment = Tensor::from_data(TensorData::new(squares, [parameter_count]), device);
    let step = AdamStep {
        beta1: 0.7,
        beta2: 0.8,
        learning_rate: 0.3,
        epsilon: 0.1,
        decay_factor: 0.9,
        max_gradient_norm,
    };
    let state = AdamState::from_array([weights, first_moment, second_moment]);
    (state, gradient, step)
}

/// `‖actual − expected‖ / ‖expected‖`, or infinity if the shapes differ.
pub fn compute_relative_error(actual: &TensorData, expected: &TensorData) -> f64 {
    if actual.shape != expected.shape {
        return f64::INFINITY;
    }
    let (mut squared_error, mut squared_norm) = (0.0, f64::MIN_POSITIVE);
    for (actual, expected) in actual.iter::<f64>().zip(expected.iter::<f64>()) {
        squared_error += (actual - expected).powi(2);
        squared_norm += expected * expected;
    }
    (squared_error / squared_norm).sqrt()
}

/// The largest relative error that rounding to `precision` explains.
///
/// Rounding flips the sign of a fraction of ReLU's inputs, and each flip adds or removes a term of
/// the gradient. The tolerance of such a gradient is the square root of this.
pub fn get_tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 2e-5,
        Precision::Int16 => 1e-3,
        Precision::Bf16 => 1e-2,
        Precision::Int8 | Precision::Auto => 3e-2,
    }
}
