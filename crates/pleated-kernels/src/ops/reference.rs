//! Each operation in Burn's own tensor operations: the definition that the fused kernels must
//! match, and the path taken on backends without them.

mod rnn;
mod rows;

use burn::tensor::{
    Tensor, TensorData,
    activation::{gelu, relu, softmax},
    backend::Backend,
};

use self::rows::{gather_rows, split_rows};
use super::{
    adam::{AdamState, AdamStep},
    dropout::DropoutMask,
    layer::{Activation, Layer, Weights},
    packing::Packing,
    transformer::{BlockWeights, NORM_EPSILON},
};

/// The base of the RoPE frequencies.
const ROPE_BASE: f32 = 10_000.0;

/// The definition of [`crate::apply_layer`].
pub fn apply_layer<B: Backend>(
    layer: Layer,
    input: Tensor<B, 2>,
    weights: Weights<B>,
    packing: &Packing,
) -> Tensor<B, 2> {
    match layer {
        Layer::Dense(activation) => dense(input, weights, activation),
        Layer::Convolution { width, activation } => {
            dense(im2col(input, packing, width), weights, activation)
        }
        Layer::Recurrence(layer) => {
            let (matrix, hidden_weights) = layer.split_weights(weights.matrix);
            let projection = dense(input, Weights { matrix, ..weights }, Activation::Identity);
            rnn::run_recurrence(layer, projection, hidden_weights, packing)
        }
    }
}

fn dense<B: Backend>(
    input: Tensor<B, 2>,
    weights: Weights<B>,
    activation: Activation,
) -> Tensor<B, 2> {
    let preactivation = input.matmul(weights.matrix) + weights.bias.unsqueeze();
    match activation {
        Activation::Identity => preactivation,
        Activation::Relu => relu(preactivation),
        Activation::Gelu => gelu(preactivation),
    }
}

/// Each residue's `width` neighbouring rows, concatenated: `[residues, width × features]`.
fn im2col<B: Backend>(input: Tensor<B, 2>, packing: &Packing, width: usize) -> Tensor<B, 2> {
    let [residue_count, features] = input.dims();
    let zeros = Tensor::zeros([1, features], &input.device());
    let rows = packing.ranges().flat_map(|protein| {
        let taps = protein.clone().flat_map(move |row| row..row + width);
        taps.map(move |tap| {
            tap.checked_sub((width - 1) / 2)
                .filter(|row| protein.contains(row))
                .unwrap_or(residue_count)
        })
    });
    gather_rows(Tensor::cat(vec![input, zeros], 0), rows).reshape([residue_count, width * features])
}

/// The definition of [`crate::embed`].
pub fn embed<B: Backend>(table: Tensor<B, 2>, tokens: &[u32]) -> Tensor<B, 2> {
    gather_rows(table, tokens.iter().map(|&token| token as usize))
}

/// The definition of [`crate::concat_features`].
pub fn concat_features<B: Backend>(parts: Vec<Tensor<B, 2>>) -> Tensor<B, 2> {
    Tensor::cat(parts, 1)
}

/// The definition of [`crate::dropout`].
pub fn dropout<B: Backend>(input: Tensor<B, 2>, mask: DropoutMask) -> Tensor<B, 2> {
    let factors = (0..input.shape().num_elements()).map(|index| mask.factor(index as u32));
    let factors = TensorData::new(factors.collect(), input.shape());
    Tensor::from_data(factors, &input.device()) * input
}

/// The definition of [`crate::layer_norm`].
pub fn layer_norm<B: Backend>(
    input: Tensor<B, 2>,
    gamma: Tensor<B, 1>,
    beta: Tensor<B, 1>,
    epsilon: f32,
) -> Tensor<B, 2> {
    let centered = input.clone() - input.mean_dim(1);
    let deviation = (centered.clone().square().mean_dim(1) + epsilon).sqrt();
    centered / deviation * gamma.unsqueeze() + beta.unsqueeze()
}

/// The definition of [`crate::attention`].
pub fn attention<B: Backend>(
    projections: Tensor<B, 2>,
    packing: &Packing,
    head_count: usize,
) -> Tensor<B, 2> {
    let features = projections.dims()[1] / 3;
    let head_size = features / head_count;
    let lengths: Vec<_> = packing.ranges().map(|rows| rows.len()).collect();
    let proteins = split_rows(projections, &lengths)
        .into_iter()
        .map(|protein| {
            let length = protein.dims()[0];
            let [query, key, value] = [0, 1, 2].map(|part| {
                let part = protein.clone().narrow(1, part * features, features);
                part.reshape([length, head_count, head_size])
                    .swap_dims(0, 1)
            });
            let scores = apply_rope(query).matmul(apply_rope(key).swap_dims(1, 2))
                / (head_size as f32).sqrt();
            let context = softmax(scores, 2).matmul(value);
            context.swap_dims(0, 1).reshape([length, features])
        });
    Tensor::cat(proteins.collect(), 0)
}

/// The definition of [`crate::PrepackedBlock::forward`].
pub fn transformer_block<B: Backend>(
    hidden: Tensor<B, 2>,
    weights: BlockWeights<B>,
    packing: &Packing,
) -> Tensor<B, 2> {
    let ([attention_norm, ffn_norm], [qkv_proj, out_proj, ffn_up, ffn_down]) =
        (weights.norms, weights.layers);
    let normalize = |input: &Tensor<B, 2>, [gamma, beta]: [_; 2]| {
        layer_norm(input.clone(), gamma, beta, NORM_EPSILON)
    };
    let project =
        |input, weights| apply_layer(Layer::Dense(Activation::Identity), input, weights, packing);
    let projections = project(normalize(&hidden, attention_norm), qkv_proj);
    let hidden = project(
        attention(projections, packing, weights.shape.head_count),
        out_proj,
    ) + hidden;
    project(
        gelu(project(normalize(&hidden, ffn_norm), ffn_up)),
        ffn_down,
    ) + hidden
}

/// The RoPE angle at `position` of the elements `pair` and `pair + head_size / 2` of a head.
pub(crate) fn compute_rope_angle(position: usize, pair: usize, head_size: usize) -> f32 {
    // ESM-2 was trained with its frequencies in 16 bits, and its files hold them so rounded.
    let frequency = ROPE_BASE.powf((2 * pair) as f32 / head_size as f32).recip();
    position as f32 * half::f16::from_f32(frequency).to_f32()
}

/// Rotary position embeddings on `[head_count, length, head_size]`.
fn apply_rope<B: Backend>(input: Tensor<B, 3>) -> Tensor<B, 3> {
    let [_, length, head_size] = input.dims();
    let half = head_size / 2;
    let angles =
        (0..length * half).map(|index| compute_rope_angle(index / half, index % half, head_size));
    let angles = TensorData::new(angles.collect(), [1, length, half]);
    let angles = Tensor::<B, 3>::from_data(angles, &input.device());
    let (cos, sin) = (angles.clone().cos(), angles.sin());
    let (low, high) = (
        input.clone().narrow(2, 0, half),
        input.narrow(2, half, half),
    );
    let rotated_low = low.clone() * cos.clone() - high.clone() * sin.clone();
    Tensor::cat(vec![rotated_low, high * cos + low * sin], 2)
}

/// The definition of [`crate::adam`].
pub fn adam<B: Backend>(
    state: AdamState<B>,
    gradient: Tensor<B, 1>,
    step: AdamStep,
) -> AdamState<B> {
    let clip_divisor =
        (gradient.clone().square().sum().sqrt() / step.max_gradient_norm).clamp_min(1.0);
    let gradient = gradient / clip_divisor;
    let first_moment = state.first_moment * step.beta1 + gradient.clone() * (1.0 - step.beta1);
    let second_moment = state.second_moment * step.beta2 + gradient.square() * (1.0 - step.beta2);
    let update =
        first_moment.clone() / (second_moment.clone().sqrt() + step.epsilon) * step.learning_rate;
    AdamState {
        weights: state.weights * step.decay_factor - update,
        first_moment,
        second_moment,
    }
}
