//! Operand packing, dense layers and weight gradients.

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;

use super::{
    epilogue::Product,
    matmul::{BatchedOperand, matmul},
};
use crate::{
    gpu::{
        buffer::Buffer,
        elementwise::{ElementwiseLaunch, ElementwiseOp},
        reduce::sum_blocks,
    },
    ops::layer::Activation,
};

/// Packed sizes are multiples of this.
const TILE: usize = 64;
/// The most blocks along K that a weight gradient is split into.
const MAX_K_SPLITS: usize = 16;
/// Enough tiles in one GEMM to keep a large device busy.
const SATURATING_TILE_COUNT: usize = 2048;

/// The shape of a packed operand. A long one divides into [`MAX_K_SPLITS`] blocks of complete
/// tiles.
pub fn pad_shape([rows, columns]: [usize; 2]) -> [usize; 2] {
    let split_count = if rows > 4096 { MAX_K_SPLITS } else { 1 };
    let rows = rows.next_multiple_of(split_count * TILE);
    [rows, columns.next_multiple_of(TILE)]
}

/// The values as the top left of a packed operand.
pub fn pack_operand<U: ElementwiseOp, R: CubeRuntime>(
    values: ElementwiseLaunch<U, R>,
    dtype: DType,
) -> Buffer<R> {
    let shape = values.shape;
    let packed = values.gpu().empty(pad_shape(shape), dtype);
    values.write(&packed);
    packed.top_left(shape)
}

/// [`pack_operand`] for a matrix. One of 16 bits is already packed.
pub fn pack_matrix<R: CubeRuntime>(matrix: &Buffer<R>, dtype: DType) -> Buffer<R> {
    match matrix.dtype {
        DType::F32 => pack_operand(matrix.copy_op(), dtype),
        _ => matrix.clone(),
    }
}

/// The packed operand of which this is the top left.
fn include_padding<R: CubeRuntime>(operand: &Buffer<R>) -> Buffer<R> {
    operand.top_left(pad_shape(operand.shape))
}

/// A weight matrix, transposed and packed, and its bias.
pub struct PackedDense<R: CubeRuntime> {
    weights: Buffer<R>,
    bias: Option<Buffer<R>>,
    d_output: usize,
}

impl<R: CubeRuntime> PackedDense<R> {
    pub fn new(matrix: &Buffer<R>, bias: Option<Buffer<R>>, dtype: DType) -> Self {
        let transposed = matrix.clone().transposed();
        let weights = matrix.gpu.empty(
            transposed.shape.map(|size| size.next_multiple_of(TILE)),
            dtype,
        );
        transposed.copy_op().write(&weights);
        Self {
            weights,
            bias,
            d_output: matrix.shape[1],
        }
    }

    pub fn dtype(&self) -> DType {
        self.weights.dtype
    }

    /// Multiplies the top left of a packed operand by the weights, with a result of `dtype`.
    pub fn multiply(&self, operand: &Buffer<R>, dtype: DType) -> Product<R> {
        let as_batch = |matrix, transposed| BatchedOperand {
            matrix,
            batch_size: 1,
            transposed,
        };
        let padded = include_padding(operand);
        let values = matmul(
            as_batch(&padded, false),
            as_batch(&self.weights, true),
            dtype,
        );
        Product {
            values: values.top_left([operand.shape[0], self.d_output]),
            bias: self.bias.clone(),
        }
    }

    /// The layer's output in `f32`, for the top left of a packed operand. Its rows may be pitched.
    pub fn apply(&self, operand: &Buffer<R>, activation: Activation) -> Buffer<R> {
        // Logits and gradients keep the accumulators' precision.
        let dtype = if activation == Activation::Identity {
            DType::F32
        } else {
            self.dtype()
        };
        let product = self.multiply(operand, dtype);
        if activation == Activation::Identity && product.bias.is_none() {
            return product.values;
        }
        let output = operand.gpu.empty(product.values.shape, DType::F32);
        product.write_activated(activation, &output);
        output
    }
}

/// `inputᵀ × gradient`.
pub fn weight_gradient<R: CubeRuntime>(
    input: &Buffer<R>,
    gradient: &Buffer<R>,
    dtype: DType,
) -> Buffer<R> {
    let shape = [input.shape[1], gradient.shape[1]];
    let output = input.gpu.empty(shape, DType::F32);
    let [input, gradient] =
        [input, gradient].map(|operand| include_padding(&pack_matrix(operand, dtype)));
    write_weight_gradients(&input, &gradient, std::slice::from_ref(&output));
    output
}

/// Writes `inputᵀ × gradient` to each target, for as many packed pairs, stacked vertically.
///
/// Such a GEMM has few tiles and a long K, so it is split along K.
pub fn write_weight_gradients<R: CubeRuntime>(
    inputs: &Buffer<R>,
    gradients: &Buffer<R>,
    targets: &[Buffer<R>],
) {
    let [height, width] = [inputs.shape[1], gradients.shape[1]];
    let tiles = targets.len() * (height / TILE) * (width / TILE);
    let preferred_splits = SATURATING_TILE_COUNT.div_ceil(tiles).next_power_of_two();
    let aligned_splits = 1 << (inputs.shape[0] / targets.len() / TILE).trailing_zeros();
    let split_count = preferred_splits.min(aligned_splits).min(MAX_K_SPLITS);
    let split = |matrix, transposed| BatchedOperand {
        matrix,
        batch_size: targets.len() * split_count,
        transposed,
    };
    let partial = matmul(split(inputs, true), split(gradients, false), DType::F32);
    for (index, target) in targets.iter().enumerate() {
        let rows = index * split_count * height..(index + 1) * split_count * height;
        sum_blocks::<f32, R>(&partial.slice(rows, 0..width), height, target.shape).write(target);
    }
}
