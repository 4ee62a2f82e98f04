use std::{env, process::Command};

use burn::tensor::backend::Backend;
use pleated_kernels::{
    Cell, Layer, Packing, Precision, Recurrence, backend,
    parity::{Parity, ParityResult},
};

#[cfg(feature = "wgpu")]
pub fn open_wgpu_device() -> backend::WgpuDevice {
    backend::wgpu_device(Some(0)).unwrap()
}

pub fn bidirectional(cell: Cell, hidden: usize) -> Layer {
    Layer::Recurrence(Recurrence {
        cell,
        hidden,
        bidirectional: true,
    })
}

pub fn assert_parity<B: Backend>(
    device: &B::Device,
    precision: Precision,
    lengths: &[usize],
    [d_input, d_output]: [usize; 2],
    check: impl FnOnce(&Parity<B>) -> Vec<ParityResult>,
) {
    let parity = Parity {
        device: device.clone(),
        precision,
        packing: Packing::new(lengths.iter().copied()),
        d_input,
        d_output,
    };
    let mut results = backend::guard(device, || check(&parity)).unwrap();
    results.retain(|result| !result.passed());
    assert!(results.is_empty(), "{precision}: {results:#?}");
}

const SUBPROCESS_MARKER: &str = "PLEATED_TEST_SUBPROCESS";

pub fn is_subprocess() -> bool {
    env::var_os(SUBPROCESS_MARKER).is_some()
}

/// Runs the calling test again in a new process with these environment variables, and asserts that
/// it passes and prints no panic. That process runs `body`; this one gets its standard error.
pub fn run_in_subprocess(environment: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    if is_subprocess() {
        body();
        return None;
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", "--nocapture"])
        .arg(std::thread::current().name().unwrap())
        .env(SUBPROCESS_MARKER, "")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    let passed = stdout.contains(" 1 passed") && !stderr.contains("panicked");
    assert!(passed, "{stdout}{stderr}");
    Some(stderr)
}
