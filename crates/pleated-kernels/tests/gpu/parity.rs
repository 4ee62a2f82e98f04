//! The kernels against the reference definitions.

use burn::{
    backend::Autodiff,
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::{
    Activation, Cell, ExecutionMode, Layer, Precision, PrecisionError, backend, embed, is_fused,
    parity::{Parity, ParityResult},
    resolve_precision,
};

use crate::support::{assert_parity, bidirectional};

/// Runs `check` in `f32` and, on a device with tensor cores, in bf16.
fn assert_parity_at_each_precision<B: Backend>(
    device: &B::Device,
    lengths: &[usize],
    sizes: [usize; 2],
    check: impl Fn(&Parity<B>) -> Vec<ParityResult>,
) {
    assert_parity(device, Precision::F32, lengths, sizes, &check);
    let bf16 = resolve_precision::<B>(Precision::Bf16, ExecutionMode::Training, device);
    if !matches!(bf16, Err(PrecisionError::Unavailable(..))) {
        assert_parity(device, bf16.unwrap(), lengths, sizes, &check);
    }
}

pub fn all_operations_match_reference<B: Backend>(device: &B::Device) {
    assert!(is_fused::<B>() && is_fused::<Autodiff<B>>());
    let lengths = [1, 70, 2, 33, 5, 1, 64, 17, 129, 3, 8];
    assert_parity_at_each_precision::<B>(device, &lengths, [71, 19], Parity::check_all);
}

fn paper_gru_matches_reference<B: Backend>(device: &B::Device) {
    for cell in [Cell::Gru, Cell::GruResetBefore] {
        let check = |parity: &Parity<B>| parity.check_layer(bidirectional(cell, 300));
        assert_parity_at_each_precision(device, &[9, 1, 14], [192, 300], check);
    }
}

/// Enough proteins for a cube to take its largest group.
fn large_batch_matches_reference<B: Backend>(device: &B::Device) {
    let lengths: Vec<_> = (0..301).map(|protein| 1 + protein % 5).collect();
    let check = |parity: &Parity<B>| parity.check_layer(bidirectional(Cell::Gru, 6));
    assert_parity_at_each_precision(device, &lengths, [5, 6], check);
}

/// The longer sequence takes several launches on every device.
fn long_sequences_match_reference<B: Backend>(device: &B::Device) {
    for (cell, length) in [(Cell::GruResetBefore, 2000), (Cell::Lstm, 4200)] {
        let check = |parity: &Parity<B>| parity.check_layer(bidirectional(cell, 6));
        assert_parity_at_each_precision(device, &[3, length], [5, 6], check);
    }
}

/// The first is one GEMM, and the second is split along K.
fn split_k_weight_gradient_matches_reference<B: Backend>(device: &B::Device) {
    let check = |parity: &Parity<B>| parity.check_layer(Layer::Dense(Activation::Identity));
    for residue_count in [4000, 5000] {
        assert_parity_at_each_precision(device, &[residue_count], [64, 12], check);
    }
}

fn embedding_gradient_counts_tokens<B: Backend>(device: &B::Device) {
    let tokens: Vec<u32> = (0..3000).map(|row| row % 3 * row).collect();
    let table = Tensor::<Autodiff<B>, 2>::zeros([10_000, 2], device).require_grad();
    let gradients = embed(table.clone(), &tokens).sum().backward();
    let mut counts = vec![0.0f32; 20_000];
    for index in tokens.iter().flat_map(|&token| [2 * token, 2 * token + 1]) {
        counts[index as usize] += 1.0;
    }
    let gradient = table.grad(&gradients).unwrap().into_data();
    assert_eq!(gradient.to_vec::<f32>().unwrap(), counts);
}

macro_rules! instantiate_tests {
    ($backend:ty, $device:expr, $attributes:tt) => {
        instantiate_tests!($backend, $device, all_operations_match_reference $attributes);
        instantiate_tests!($backend, $device, paper_gru_matches_reference $attributes);
        instantiate_tests!($backend, $device, large_batch_matches_reference $attributes);
        instantiate_tests!($backend, $device, long_sequences_match_reference $attributes);
        instantiate_tests!($backend, $device, split_k_weight_gradient_matches_reference $attributes);
        instantiate_tests!($backend, $device, embedding_gradient_counts_tokens $attributes);
    };
    ($backend:ty, $device:expr, $test:ident { $(#[$attribute:meta])* }) => {
        #[test]
        $(#[$attribute])*
        fn $test() {
            super::$test::<$backend>(&$device);
        }
    };
}

#[cfg(feature = "wgpu")]
mod wgpu {
    instantiate_tests!(super::backend::Wgpu, crate::support::open_wgpu_device(), {});
}

#[cfg(feature = "cuda")]
mod cuda {
    instantiate_tests!(super::backend::Cuda, super::backend::cuda_device(0).unwrap(), { #[ignore = "needs a GPU"] });
}
