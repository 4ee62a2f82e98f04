//! Compares a small case of each operation with the CPU, before a GPU's first work at a precision.
//!
//! A result is kept for the process. A pass is also kept on disk, for the build, device and driver.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError},
};

use burn::tensor::{
    Tensor, TensorData,
    backend::{Backend, DeviceId},
};

use crate::{
    backend::{
        Cpu,
        error::DeviceError,
        failure::{catch_failure, classify_failure, find_gpu_id},
    },
    comparison::{
        compute_relative_error, generate_adam_arguments, generate_block_weights, generate_tensor,
        generate_weights, get_tolerance,
    },
    engine::Engine,
    gpu::emulation::Emulation,
    ops::{
        dropout::DropoutMask,
        layer::{Activation, Cell, Layer, Recurrence},
        packing::Packing,
        precision::{ExecutionMode, Precision, PrecisionError},
    },
};

/// More proteins than one cube of the RNN takes, and more keys than one block of attention.
const LENGTHS: [usize; 9] = [1, 70, 2, 13, 5, 1, 9, 3, 4];
const D_INPUT: usize = 21;
const D_OUTPUT: usize = 18;
/// A fault gives errors near 1, so the tolerances leave this margin against false alarms.
const TOLERANCE_FACTOR: f64 = 5.0;

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Layer(Layer),
    EmbedConcatDropout,
    LayerNorm,
    Attention,
    TransformerBlock,
    Adam,
}

/// Each distinct kernel costs a compilation, so one cell stands for all four.
fn list_cases(mode: ExecutionMode) -> Vec<(&'static str, Case)> {
    let convolution = Layer::Convolution {
        width: 3,
        activation: Activation::Identity,
    };
    let recurrence = Layer::Recurrence(Recurrence {
        cell: Cell::Gru,
        hidden: D_OUTPUT,
        bidirectional: true,
    });
    let mut cases = vec![
        ("dense (ReLU)", Case::Layer(Layer::Dense(Activation::Relu))),
        ("convolution", Case::Layer(convolution)),
        ("recurrence", Case::Layer(recurrence)),
        ("embed, concat, dropout", Case::EmbedConcatDropout),
    ];
    match mode {
        ExecutionMode::Prediction => cases.extend([
            ("dense (GELU)", Case::Layer(Layer::Dense(Activation::Gelu))),
            ("layer norm", Case::LayerNorm),
            ("attention", Case::Attention),
            ("transformer block", Case::TransformerBlock),
        ]),
        ExecutionMode::Training => cases.push(("Adam", Case::Adam)),
    }
    cases
}

fn read_tensor<B: Backend, const D: usize>(
    tensor: Tensor<B, D>,
) -> Result<TensorData, DeviceError> {
    let data = tensor.try_into_data();
    data.map_err(|error| classify_failure(&error.to_string()))
}

/// The case's output and, in training mode, then its gradients.
fn run_case<E: Engine>(
    case: Case,
    precision: Precision,
    mode: ExecutionMode,
    device: &E::Device,
) -> Result<Vec<TensorData>, DeviceError> {
    let packing = &Packing::new(LENGTHS);
    let generate_rows = |width| generate_tensor([packing.residues(), width], 1.0, 1, device);
    let mut results = vec![];
    match case {
        Case::Layer(layer) => {
            let input = generate_rows(D_INPUT);
            let weights = generate_weights::<E>(layer, [D_INPUT, D_OUTPUT], device);
            let (output, state) = E::forward_layer(layer, input, weights, packing, precision, mode);
            let gradient = generate_rows(output.dims()[1]);
            results.push(read_tensor(output));
            if let Some(state) = state {
                let (input, weights) = E::backward_layer(state, gradient, true);
                results.extend(input.map(read_tensor));
                results.extend([read_tensor(weights.matrix), read_tensor(weights.bias)]);
            }
        }
        Case::EmbedConcatDropout => {
            let tokens: Vec<_> = (0..packing.residues() as u32).map(|row| row % 11).collect();
            let embedded = E::embed(generate_tensor([11, D_OUTPUT], 1.0, 4, device), &tokens);
            let output = E::concat_features(vec![embedded, generate_rows(D_INPUT)]);
            results.push(read_tensor(E::dropout(output, DropoutMask::new(0.3, 7))));
            if mode == ExecutionMode::Training {
                let gradient = E::embed_backward(generate_rows(D_OUTPUT), &tokens, 11);
                results.push(read_tensor(gradient));
            }
        }
        Case::LayerNorm => {
            let [gamma, beta] = [7, 8].map(|seed| generate_tensor([D_INPUT], 1.0, seed, device));
            let output = <E as Engine>::layer_norm(generate_rows(D_INPUT), gamma, beta, 1e-5);
            results.push(read_tensor(output));
        }
        Case::Attention => {
            let output = <E as Engine>::attention(generate_rows(3 * 2 * 24), packing, 2, precision);
            results.push(read_tensor(output));
        }
        Case::TransformerBlock => {
            let block = E::pack_block(generate_block_weights(24, device), precision);
            results.push(read_tensor(E::forward_block(
                &block,
                generate_rows(2 * 24),
                packing,
            )));
        }
        Case::Adam => {
            let (state, gradient, step) = generate_adam_arguments(1000, 5.0, device);
            results.extend(E::adam(state, gradient, step).into_array().map(read_tensor));
        }
    }
    results.into_iter().collect()
}

fn run_self_test<E: Engine>(
    precision: Precision,
    mode: ExecutionMode,
    device: &E::Device,
    id: DeviceId,
) -> Result<(), PrecisionError> {
    for (operation, case) in list_cases(mode) {
        let abort = |cause| PrecisionError::SelfTestAborted {
            precision,
            operation,
            cause,
        };
        let actual = catch_failure(id, || run_case::<E>(case, precision, mode, device));
        let actual = actual.flatten().map_err(abort)?;
        let expected = run_case::<Cpu>(case, Precision::F32, mode, &Default::default());
        for (index, (actual, expected)) in actual.iter().zip(expected.map_err(abort)?).enumerate() {
            let mut tolerance = TOLERANCE_FACTOR * get_tolerance(precision);
            if index > 0 && case == Case::Layer(Layer::Dense(Activation::Relu)) {
                tolerance = tolerance.sqrt();
            }
            let relative_error = compute_relative_error(actual, &expected);
            if relative_error > tolerance || relative_error.is_nan() {
                return Err(PrecisionError::SelfTestMismatch {
                    precision,
                    operation,
                    relative_error,
                });
            }
        }
    }
    Ok(())
}

fn locate_cache_directory(device: &dyn Any) -> Option<PathBuf> {
    #[cfg(feature = "cuda")]
    if let Some(device) = device.downcast_ref() {
        return crate::backend::cuda::locate_cache_directory(device);
    }
    #[cfg(feature = "wgpu")]
    if let Some(device) = device.downcast_ref() {
        return crate::backend::wgpu::locate_cache_directory(device);
    }
    None
}

/// Runs the self-test, unless its result is known or the device is not a GPU.
pub fn verify<E: Engine>(
    precision: Precision,
    mode: ExecutionMode,
    device: &E::Device,
) -> Result<(), PrecisionError> {
    type Key = (
        TypeId,
        DeviceId,
        Precision,
        ExecutionMode,
        Option<Emulation>,
    );
    type LazyResult = Arc<OnceLock<Result<(), PrecisionError>>>;
    static RESULTS: LazyLock<Mutex<HashMap<Key, LazyResult>>> = LazyLock::new(Mutex::default);

    let Some(id) = find_gpu_id(device) else {
        return Ok(());
    };
    let emulation = Emulation::active();
    let key = (TypeId::of::<E::Device>(), id, precision, mode, emulation);
    let mut results = RESULTS.lock().unwrap_or_else(PoisonError::into_inner);
    let result = results.entry(key).or_default().clone();
    drop(results);
    let result = result.get_or_init(|| {
        let marker = locate_cache_directory(device)
            .filter(|_| emulation.is_none())
            .map(|directory| directory.join(format!("self-test-passed-{precision}-{mode}")));
        if marker.as_ref().is_some_and(|marker| marker.exists()) {
            return Ok(());
        }
        run_self_test::<E>(precision, mode, device, id)?;
        if let Some(marker) = marker {
            // Without the marker, the next process only repeats the test.
            let _ = fs::write(marker, []);
        }
        Ok(())
    });
    result.clone()
}
