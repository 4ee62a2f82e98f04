//! Checks of an operation's operands. The kernels index memory by these shapes and element types,
//! and GPU launches have no bounds checks, so every mismatch must panic here.

use burn::tensor::{DType, Tensor, backend::Backend};

use super::{
    layer::{Layer, Weights},
    packing::Packing,
    transformer::{BlockShape, BlockWeights},
};

/// The properties that all operands of one operation must have in common.
#[derive(Debug, Clone)]
pub struct Operand<Device> {
    pub name: &'static str,
    pub dtype: DType,
    pub device: Device,
}

pub fn describe_operand<B: Backend, const D: usize>(
    name: &'static str,
    tensor: &Tensor<B, D>,
) -> Operand<B::Device> {
    Operand {
        name,
        dtype: tensor.dtype(),
        device: tensor.device(),
    }
}

impl<Device: PartialEq + std::fmt::Debug> Operand<Device> {
    /// Panics unless `other` has the same element type and device.
    pub fn check_compatible(&self, other: &Self) {
        let (name, other_name) = (self.name, other.name);
        assert!(
            self.dtype == other.dtype,
            "{other_name} has dtype {:?}, but {name} has dtype {:?}",
            other.dtype,
            self.dtype
        );
        assert!(
            self.device == other.device,
            "{other_name} is on device {:?}, but {name} is on device {:?}",
            other.device,
            self.device
        );
    }

    /// Panics unless `tensor` has the same element type and device, and the `expected` shape.
    pub fn check_tensor<B: Backend<Device = Device>, const D: usize>(
        &self,
        name: &'static str,
        tensor: &Tensor<B, D>,
        expected: [usize; D],
    ) {
        self.check_compatible(&describe_operand(name, tensor));
        let shape = tensor.dims();
        assert!(
            shape == expected,
            "{name} shape {shape:?} does not match expected {expected:?}"
        );
    }
}

pub fn check_input_shape(shape: [usize; 2], d_input: usize, packing: &Packing) {
    let residue_count = packing.residues();
    assert!(
        shape == [residue_count, d_input],
        "input shape {shape:?} does not match expected \
         [residue_count = {residue_count}, d_input = {d_input}]"
    );
}

/// Checks a layer's weights. Returns the matrix's description and the number of input features.
pub fn check_weights<B: Backend>(
    layer: Layer,
    weights: &Weights<B>,
) -> (Operand<B::Device>, usize) {
    let [row_count, column_count] = weights.matrix.dims();
    let d_input = match layer {
        Layer::Dense(_) => Some(row_count),
        Layer::Convolution { width, .. } => row_count
            .checked_div(width)
            .filter(|d_input| d_input * width == row_count),
        Layer::Recurrence(layer) => row_count
            .checked_sub(layer.hidden)
            .filter(|_| column_count == layer.directions() * layer.gate_columns()),
    };
    let Some(d_input) = d_input.filter(|&d_input| d_input > 0 && column_count > 0) else {
        panic!("weight shape [{row_count}, {column_count}] is invalid for {layer:?}");
    };
    let matrix = describe_operand("weight", &weights.matrix);
    matrix.check_tensor("bias", &weights.bias, [column_count]);
    (matrix, d_input)
}

pub fn check_block_shape(shape: BlockShape) {
    assert!(
        shape.d_model.min(shape.d_ffn) > 0 && shape.d_model.is_multiple_of(2 * shape.head_count),
        "{shape:?} needs positive widths and an even head size"
    );
}

/// Checks a transformer block's weights. Returns their description.
pub fn check_block_weights<B: Backend>(weights: &BlockWeights<B>) -> Operand<B::Device> {
    check_block_shape(weights.shape);
    let operand = describe_operand("weight", &weights.layers[0].matrix);
    for vector in weights.norms.as_flattened() {
        operand.check_tensor("gamma or beta", vector, [weights.shape.d_model]);
    }
    for (layer, shape) in weights.layers.iter().zip(weights.shape.layer_shapes()) {
        operand.check_tensor("weight", &layer.matrix, shape);
        operand.check_tensor("bias", &layer.bias, [shape[1]]);
    }
    operand
}
