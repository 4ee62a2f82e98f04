//! The public operations. Each validates its operands, then takes the fused path if there is one.
//!
//! All panic if their operands differ in element type or device.

use burn::tensor::{Element, Tensor, backend::Backend};

use super::{
    kernels::{Kernels, downcast_tensor, erase_tensor},
    registry::find_kernels,
};
use crate::ops::{
    adam::{AdamState, AdamStep},
    dropout::DropoutMask,
    layer::{Activation, Layer, Weights},
    packing::Packing,
    precision::{ExecutionMode, Precision, PrecisionError},
    reference,
    validation::{check_input_shape, check_weights, describe_operand},
};

/// Whether this backend's default float tensors take the fused path.
pub fn is_fused<B: Backend>() -> bool {
    find_kernels::<B>(B::FloatElem::dtype()).is_some()
}

/// The precision that `requested` means on this device: never [`Precision::Auto`].
///
/// A GPU must first pass a self-test at that precision, which runs once for each build, device and
/// driver. If it fails at the preferred precision, `Auto` means `f32`, with a warning on standard
/// error.
pub fn resolve_precision<B: Backend>(
    requested: Precision,
    mode: ExecutionMode,
    device: &B::Device,
) -> Result<Precision, PrecisionError> {
    match (find_kernels::<B>(B::FloatElem::dtype()), requested) {
        (Some(kernels), _) => kernels.resolve_precision(requested, mode, device),
        (None, Precision::Auto | Precision::F32) => Ok(Precision::F32),
        (None, _) => Err(PrecisionError::Unavailable(requested, mode)),
    }
}

/// Applies a layer to `[residues, d_input]`, giving `[residues, d_output]`.
///
/// A precision that the backend does not support is replaced by `f32`.
///
/// # Panics
/// If the shapes do not match the layer and the packing, if the operands differ in element type or
/// device, or if a GPU fails its self-test.
pub fn apply_layer<B: Backend>(
    layer: Layer,
    input: Tensor<B, 2>,
    weights: Weights<B>,
    packing: &Packing,
    precision: Precision,
) -> Tensor<B, 2> {
    let (matrix, d_input) = check_weights(layer, &weights);
    matrix.check_compatible(&describe_operand("input", &input));
    check_input_shape(input.dims(), d_input, packing);
    let has_fused_gradient = match layer {
        Layer::Dense(activation) | Layer::Convolution { activation, .. } => {
            activation != Activation::Gelu
        }
        Layer::Recurrence(_) => true,
    };
    match find_kernels::<B>(matrix.dtype) {
        Some(kernels) if has_fused_gradient || kernels.forward_only().is_some() => {
            let precision = kernels.select_precision(precision, &matrix.device);
            let operands = [
                erase_tensor(input),
                erase_tensor(weights.matrix),
                erase_tensor(weights.bias),
            ];
            downcast_tensor(kernels.apply_layer(layer, operands, packing, precision))
        }
        _ => reference::apply_layer(layer, input, weights, packing),
    }
}

/// The rows of `table` (`[vocabulary, features]`) that `tokens` index: `[tokens, features]`.
///
/// # Panics
/// If a token is out of range.
pub fn embed<B: Backend>(table: Tensor<B, 2>, tokens: &[u32]) -> Tensor<B, 2> {
    let row_count = table.dims()[0];
    if let Some(token) = tokens.iter().find(|&&token| token as usize >= row_count) {
        panic!("token {token} is out of range for an embedding table of {row_count} rows");
    }
    match find_kernels::<B>(table.dtype()) {
        Some(kernels) => downcast_tensor(kernels.embed(erase_tensor(table), tokens)),
        None => reference::embed(table, tokens),
    }
}

/// Concatenates matrices along their columns.
///
/// # Panics
/// If `parts` is empty, or if they differ in row count, element type or device.
pub fn concat_features<B: Backend>(mut parts: Vec<Tensor<B, 2>>) -> Tensor<B, 2> {
    assert!(!parts.is_empty(), "concat_features needs at least one part");
    let (first, row_count) = (describe_operand("parts[0]", &parts[0]), parts[0].dims()[0]);
    for part in &parts[1..] {
        first.check_tensor("part", part, [row_count, part.dims()[1]]);
    }
    match find_kernels::<B>(first.dtype) {
        _ if parts.len() == 1 => parts.remove(0),
        Some(kernels) => {
            downcast_tensor(kernels.concat_features(parts.into_iter().map(erase_tensor).collect()))
        }
        None => reference::concat_features(parts),
    }
}

/// Zeroes the elements that `mask` drops, and scales the others to preserve the mean.
pub fn dropout<B: Backend>(input: Tensor<B, 2>, mask: DropoutMask) -> Tensor<B, 2> {
    match find_kernels::<B>(input.dtype()) {
        Some(kernels) => downcast_tensor(kernels.dropout(erase_tensor(input), mask)),
        None => reference::dropout(input, mask),
    }
}

/// Normalizes each row of `[residues, features]` to mean 0 and variance 1, then multiplies by
/// `gamma` and adds `beta`, both `[features]`.
///
/// # Panics
/// If the shapes do not match, or the operands differ in element type or device.
pub fn layer_norm<B: Backend>(
    input: Tensor<B, 2>,
    gamma: Tensor<B, 1>,
    beta: Tensor<B, 1>,
    epsilon: f32,
) -> Tensor<B, 2> {
    let (operand, feature_count) = (describe_operand("input", &input), input.dims()[1]);
    operand.check_tensor("gamma", &gamma, [feature_count]);
    operand.check_tensor("beta", &beta, [feature_count]);
    match find_kernels::<B>(operand.dtype).and_then(Kernels::forward_only) {
        Some(kernels) => {
            let operands = [erase_tensor(input), erase_tensor(gamma), erase_tensor(beta)];
            downcast_tensor(kernels.layer_norm(operands, epsilon))
        }
        None => reference::layer_norm(input, gamma, beta, epsilon),
    }
}

/// Self-attention within each protein, with rotary position embeddings (RoPE) as in ESM-2.
///
/// `projections` is `[residues, 3 × features]`: queries, keys and values, each split into
/// `head_count` heads of an even size. The result is `[residues, features]`.
///
/// # Panics
/// If the shape does not match `packing` and `head_count`, or if a GPU fails its self-test.
pub fn attention<B: Backend>(
    projections: Tensor<B, 2>,
    packing: &Packing,
    head_count: usize,
    precision: Precision,
) -> Tensor<B, 2> {
    let column_count = projections.dims()[1];
    assert!(
        column_count > 0 && column_count.is_multiple_of(6 * head_count),
        "projections has {column_count} columns, which is not 3 × head_count = {head_count} × an \
         even head size"
    );
    check_input_shape(projections.dims(), column_count, packing);
    let kernels = find_kernels::<B>(projections.dtype());
    match kernels.zip(kernels.and_then(Kernels::forward_only)) {
        Some((kernels, forward)) => {
            let precision = kernels.select_precision(precision, &projections.device());
            let projections = erase_tensor(projections);
            downcast_tensor(forward.attention(projections, packing, head_count, precision))
        }
        None => reference::attention(projections, packing, head_count),
    }
}

/// One step of Adam along `gradient`, `[parameters]`.
///
/// # Panics
/// If the operands differ in shape, element type or device.
pub fn adam<B: Backend>(
    state: AdamState<B>,
    gradient: Tensor<B, 1>,
    step: AdamStep,
) -> AdamState<B> {
    let (operand, shape) = (describe_operand("gradient", &gradient), gradient.dims());
    operand.check_tensor("weights", &state.weights, shape);
    operand.check_tensor("first_moment", &state.first_moment, shape);
    operand.check_tensor("second_moment", &state.second_moment, shape);
    let Some(kernels) = find_kernels::<B>(operand.dtype).and_then(Kernels::forward_only) else {
        return reference::adam(state, gradient, step);
    };
    let [weights, first_moment, second_moment] = state.into_array();
    let operands = [weights, first_moment, second_moment, gradient].map(erase_tensor);
    AdamState::from_array(kernels.adam(operands, step).map(downcast_tensor))
}
