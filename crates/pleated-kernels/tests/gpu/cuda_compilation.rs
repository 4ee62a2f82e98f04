//! Compiles the CUDA kernels with NVRTC and `ptxas`, against a mock driver and with no GPU.
//!
//! `CUDA_PATH` must name a toolkit; NVIDIA's Python packages are enough. Run with `--nocapture` to
//! see the register spills.

use std::{env, fs, path::Path, process::Command};

use burn::{
    backend::Autodiff,
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::{
    Activation, AdamState, AdamStep, BlockShape, BlockWeights, Cell, DropoutMask, Layer, Packing,
    Precision, PrepackedBlock, Weights, adam, apply_layer, attention,
    backend::{self, Cuda, CudaDevice},
    concat_features, dropout, embed, layer_norm,
};

use crate::support::{bidirectional, is_subprocess, run_in_subprocess};

/// The cells and hidden sizes of the presets.
const RECURRENCES: [(Cell, usize); 6] = [
    (Cell::GruResetBefore, 300),
    (Cell::GruResetBefore, 32),
    (Cell::Gru, 192),
    (Cell::Gru, 128),
    (Cell::Gru, 96),
    (Cell::Lstm, 64),
];
/// The feature counts of ESM-2 35M and 650M, which have 20 heads.
const ENCODER_WIDTHS: [usize; 2] = [480, 1280];
const D_INPUT: usize = 64;

fn launch_layer<B: Backend>(layer: Layer, packing: &Packing, device: &B::Device) -> Tensor<B, 2> {
    let shape = match layer {
        Layer::Dense(_) => [D_INPUT, 64],
        Layer::Convolution { width, .. } => [width * D_INPUT, 64],
        Layer::Recurrence(layer) => [D_INPUT + layer.hidden, 2 * layer.gate_columns()],
    };
    let weights = Weights {
        matrix: Tensor::empty(shape, device),
        bias: Tensor::empty([shape[1]], device),
    };
    let input = Tensor::empty([packing.residues(), D_INPUT], device).require_grad();
    apply_layer(layer, input, weights, packing, Precision::Auto)
}

/// The number of kernels that `work` launches.
fn count_launches<T>(device: &CudaDevice, work: impl FnOnce() -> T) -> usize {
    let read_count = || -> usize {
        Cuda::sync(device).unwrap();
        let path = Path::new(&env::var("MOCK_CUDA_OUTPUT").unwrap()).join("launches");
        fs::read_to_string(path).unwrap().parse().unwrap()
    };
    let before = read_count();
    work();
    read_count() - before
}

fn launch_transformer_block(d_model: usize, packing: &Packing, device: &CudaDevice) {
    let shape = BlockShape {
        d_model,
        d_ffn: 4 * d_model,
        head_count: 20,
    };
    let weights = BlockWeights::<Cuda> {
        shape,
        norms: [[d_model; 2]; 2].map(|norm| norm.map(|length| Tensor::empty([length], device))),
        layers: shape.layer_shapes().map(|shape| Weights {
            matrix: Tensor::empty(shape, device),
            bias: Tensor::empty([shape[1]], device),
        }),
    };
    let block = PrepackedBlock::new(weights, Precision::Auto).unwrap();
    let hidden = Tensor::<Cuda, 2>::empty([packing.residues(), d_model], device);
    assert_eq!(
        count_launches(device, || block.forward(hidden, packing)),
        11
    );
}

/// Launches every operation at the default precision. The batch is large enough for the RNN plan
/// that needs the most registers and shared memory.
fn launch_all_operations(device: &CudaDevice) {
    let packing = &Packing::new([20; 300]);
    let activation = Activation::Relu;
    let feedforward = [
        Layer::Dense(activation),
        Layer::Dense(Activation::Identity),
        Layer::Convolution {
            width: 3,
            activation,
        },
    ];
    let recurrences = RECURRENCES.map(|(cell, hidden)| bidirectional(cell, hidden));
    for layer in feedforward.into_iter().chain(recurrences) {
        launch_layer::<Cuda>(layer, packing, device);
        launch_layer::<Autodiff<Cuda>>(layer, packing, device).backward();
    }
    launch_layer::<Cuda>(Layer::Dense(Activation::Gelu), packing, device);

    let table = Tensor::<Autodiff<Cuda>, 2>::empty([21, 50], device).require_grad();
    let embedded = embed(table, &[0, 1, 2]);
    dropout(concat_features(vec![embedded; 2]), DropoutMask::new(0.5, 1)).backward();

    let create_vector = |length| Tensor::<Cuda, 1>::empty([length], device);
    for width in ENCODER_WIDTHS {
        let create_rows = |columns| Tensor::empty([packing.residues(), columns], device);
        layer_norm(
            create_rows(width),
            create_vector(width),
            create_vector(width),
            1e-5,
        );
        attention::<Cuda>(create_rows(3 * width), packing, 20, Precision::Auto);
        launch_transformer_block(width, packing, device);
    }

    let [weights, first_moment, second_moment, gradient] = [1000; 4].map(create_vector);
    let state = AdamState {
        weights,
        first_moment,
        second_moment,
    };
    let step = AdamStep {
        beta1: 0.9,
        beta2: 0.99,
        learning_rate: 0.1,
        epsilon: 0.1,
        decay_factor: 1.0,
        max_gradient_norm: 1.0,
    };
    adam(state, gradient, step);
    Cuda::sync(device).unwrap();
}

/// The mock computes nothing, so the self-test is marked as passed.
fn launch_on_mock_driver() {
    let device = backend::cuda_device(0).unwrap();
    let cache = Path::new(&env::var("XDG_CACHE_HOME").unwrap()).join("pleated/kernels");
    let directory = fs::read_dir(cache).unwrap().next().unwrap().unwrap().path();
    for name in [
        "f32-prediction",
        "f32-training",
        "bf16-prediction",
        "bf16-training",
    ] {
        fs::write(directory.join(format!("self-test-passed-{name}")), []).unwrap();
    }
    backend::guard(&device, || launch_all_operations(&device)).unwrap();
}

/// Returns the command's standard error.
fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{command:?}: {stderr}");
    stderr
}

fn parse_number_before(report: &str, suffix: &str) -> usize {
    let (before, _) = report.split_once(suffix).unwrap();
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

fn assert_kernels_compile(architecture: &str, shared_kibibytes: usize) {
    if is_subprocess() {
        return launch_on_mock_driver();
    }
    let toolkit = env::var("CUDA_PATH").expect("CUDA_PATH names a CUDA toolkit");
    let temporary = tempfile::tempdir().unwrap();
    let directory = temporary.path().to_str().unwrap();
    run_command(
        Command::new("rustc")
            .args([
                "--edition=2024",
                "--crate-type=cdylib",
                "--crate-name=cuda",
                "--out-dir",
                directory,
            ])
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/gpu/mock_cuda_driver.rs"
            )),
    );
    let environment: [(_, &str); 4] = [
        (
            "LD_LIBRARY_PATH",
            &format!("{directory}:{toolkit}/lib:{toolkit}/lib64"),
        ),
        (
            "MOCK_CUDA_DEVICE",
            &format!("{},{}", &architecture[3..5], shared_kibibytes << 10),
        ),
        ("MOCK_CUDA_OUTPUT", directory),
        ("XDG_CACHE_HOME", directory),
    ];
    run_in_subprocess(&environment, launch_on_mock_driver);

    let paths = (1..).map(|index| temporary.path().join(format!("{index}.ptx")));
    let paths: Vec<_> = paths.take_while(|path| path.exists()).collect();
    assert!(paths.len() > 3 * RECURRENCES.len(), "{paths:?}");
    println!("{architecture}: {} kernels", paths.len());
    for path in paths {
        let report = run_command(
            Command::new(format!("{toolkit}/bin/ptxas"))
                .args(["--verbose", "--gpu-name", architecture, "--output-file"])
                .args([&path.with_extension("cubin"), &path]),
        );
        let threads = fs::read_to_string(path.with_extension("threads")).unwrap();
        let threads: usize = threads.parse().unwrap();
        let registers = parse_number_before(&report, " registers");
        assert!(
            registers * threads <= 1 << 16,
            "{threads} threads: {report}"
        );
        let spilled_bytes = parse_number_before(&report, " bytes spill stores");
        if spilled_bytes > 0 {
            let name = report.split('\'').nth(1).unwrap();
            println!(
                "{architecture}: {name} ({threads} threads, {registers} registers) spills {spilled_bytes} bytes"
            );
        }
    }
}

#[test]
#[ignore = "needs a download"]
fn kernels_compile_for_sm_75() {
    assert_kernels_compile("sm_75", 64);
}

#[test]
#[ignore = "needs a download"]
fn kernels_compile_for_sm_80() {
    assert_kernels_compile("sm_80", 163);
}

#[test]
#[ignore = "needs a download"]
fn kernels_compile_for_sm_89() {
    assert_kernels_compile("sm_89", 99);
}

#[test]
#[ignore = "needs a download"]
fn kernels_compile_for_sm_90() {
    assert_kernels_compile("sm_90a", 227);
}
