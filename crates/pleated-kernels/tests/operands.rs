//! Validation of operands, prepacked layers' metadata, and the ownership of pooled buffers.

use burn::tensor::{DType, Tensor};
use pleated_kernels::{
    Activation, AdamState, AdamStep, BufferPool, Cell, DropoutMask, Layer, Packing, Precision,
    PrepackedLayer, Recurrence, Weights, adam, apply_layer, backend::Cpu, concat_features, dropout,
    layer_norm,
};

const DENSE: Layer = Layer::Dense(Activation::Identity);

fn ones<const D: usize>(shape: [usize; D], dtype: DType) -> Tensor<Cpu, D> {
    Tensor::ones(shape, (&Default::default(), dtype))
}

fn create_weights(shape: [usize; 2], [matrix, bias]: [DType; 2]) -> Weights<Cpu> {
    Weights {
        matrix: ones(shape, matrix),
        bias: ones([shape[1]], bias),
    }
}

fn apply_dense(input: Tensor<Cpu, 2>, weights: Weights<Cpu>) {
    apply_layer(DENSE, input, weights, &Packing::new([4]), Precision::F32);
}

#[test]
#[should_panic(
    expected = "input shape [4, 7] does not match expected [residue_count = 4, d_input = 3]"
)]
fn layer_rejects_input_shape_mismatch() {
    apply_dense(
        ones([4, 7], DType::F32),
        create_weights([3, 2], [DType::F32; 2]),
    );
}

#[test]
#[should_panic(expected = "input has dtype F32, but weight has dtype F64")]
fn layer_rejects_weight_dtype_mismatch() {
    apply_dense(
        ones([4, 3], DType::F32),
        create_weights([3, 2], [DType::F64; 2]),
    );
}

#[test]
#[should_panic(expected = "bias has dtype F64, but weight has dtype F32")]
fn layer_rejects_bias_dtype_mismatch() {
    apply_dense(
        ones([4, 3], DType::F32),
        create_weights([3, 2], [DType::F32, DType::F64]),
    );
}

#[test]
#[should_panic(expected = "input has dtype F64, but weight has dtype F32")]
fn prepacked_layer_rejects_input_dtype_mismatch() {
    let layer = PrepackedLayer::new(
        DENSE,
        create_weights([3, 2], [DType::F32; 2]),
        Precision::F32,
    );
    layer
        .unwrap()
        .forward(ones([4, 3], DType::F64), &Packing::new([4]));
}

#[test]
#[should_panic(expected = "part has dtype F64, but parts[0] has dtype F32")]
fn concat_rejects_dtype_mismatch() {
    concat_features(vec![ones([4, 3], DType::F32), ones([4, 3], DType::F64)]);
}

#[test]
#[should_panic(expected = "beta has dtype F64, but input has dtype F32")]
fn layer_norm_rejects_dtype_mismatch() {
    let [gamma, beta] = [DType::F32, DType::F64].map(|dtype| ones([3], dtype));
    layer_norm(ones([4, 3], DType::F32), gamma, beta, 1e-5);
}

#[test]
#[should_panic(expected = "second_moment shape [2] does not match expected [3]")]
fn adam_rejects_shape_mismatch() {
    let [weights, first_moment, second_moment] = [3, 3, 2].map(|size| ones([size], DType::F32));
    let state = AdamState {
        weights,
        first_moment,
        second_moment,
    };
    let step = AdamStep {
        beta1: 0.9,
        beta2: 0.9,
        learning_rate: 0.1,
        epsilon: 0.1,
        decay_factor: 1.0,
        max_gradient_norm: 1.0,
    };
    adam(state, ones([3], DType::F32), step);
}

#[test]
fn prepacked_layer_reports_shape_and_parameter_count() {
    let layer = Layer::Recurrence(Recurrence {
        cell: Cell::Gru,
        hidden: 4,
        bidirectional: true,
    });
    let weights = create_weights([5 + 4, 2 * 3 * 4], [DType::F32; 2]);
    let prepacked = PrepackedLayer::new(layer, weights, Precision::F32).unwrap();
    assert_eq!(prepacked.shape(), [9, 24]);
    assert_eq!([prepacked.d_input(), prepacked.d_output()], [5, 8]);
    assert_eq!(prepacked.num_params(), 9 * 24 + 24);
}

#[test]
fn buffer_pool_holds_only_buffers_consumed_in_its_scope() {
    const SHAPE: [usize; 2] = [256, 256];
    let consume_matrix = || drop(dropout(ones(SHAPE, DType::F32), DropoutMask::new(0.5, 1)));
    let [outer, inner] = [(); 2].map(|()| BufferPool::new());
    outer.scope(|| inner.scope(consume_matrix));
    consume_matrix();
    assert_eq!([outer.idle_bytes(), inner.idle_bytes()], [0, 256 * 256 * 4]);
    // The output reuses the idle buffer, and the input's replaces it.
    inner.scope(consume_matrix);
    assert_eq!(inner.idle_bytes(), 256 * 256 * 4);
    inner.clear();
    assert_eq!(inner.idle_bytes(), 0);
}
