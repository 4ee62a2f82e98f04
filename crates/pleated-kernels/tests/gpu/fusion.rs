//! The fused path under Burn's `Fusion` decorator.

use std::thread;

use burn::{
    backend::Autodiff,
    tensor::{Tensor, TensorData, Tolerance, backend::Backend},
};
use pleated_kernels::{
    Activation, Layer, Packing, Precision, Weights, apply_layer,
    backend::{self, Cpu},
    parity::generate_noise,
};

use crate::{parity::all_operations_match_reference, support::open_wgpu_device};

/// What `burn::backend::Wgpu` is with Burn's default features.
type StockWgpu = burn_fusion::Fusion<backend::Wgpu>;

#[test]
fn stock_wgpu_takes_fused_path_and_matches_reference() {
    all_operations_match_reference::<StockWgpu>(&open_wgpu_device());
}

/// Burn's fused elementwise kernels may write in place over the layer's input and over its output,
/// whose rows are pitched. The backward pass runs on another thread, and so on another stream.
#[test]
fn layer_between_elementwise_operations_matches_cpu() {
    fn run<B: Backend>(device: &B::Device) -> [TensorData; 3] {
        let [input, matrix] = [[9, 20], [20, 12]].map(|shape| {
            Tensor::<Autodiff<B>, 2>::from_data(generate_noise(shape, 1.0, 1), device)
                .require_grad()
        });
        let weights = Weights {
            matrix: matrix.clone() * 0.5,
            bias: Tensor::ones([12], device),
        };
        let (layer, packing) = (Layer::Dense(Activation::Relu), Packing::new([4, 5]));
        let output = apply_layer(
            layer,
            input.clone() + 0.25,
            weights,
            &packing,
            Precision::F32,
        );
        let output = (output - 1.0) * 3.0;
        let loss = output.clone().sum();
        let gradients = thread::spawn(move || loss.backward()).join().unwrap();
        let [input, matrix] = [input, matrix].map(|leaf| leaf.grad(&gradients).unwrap());
        [output.inner(), input, matrix].map(Tensor::into_data)
    }
    let actual = run::<StockWgpu>(&open_wgpu_device());
    for (actual, expected) in actual.iter().zip(run::<Cpu>(&Default::default())) {
        actual.assert_approx_eq::<f32>(&expected, Tolerance::absolute(1e-4));
    }
}
