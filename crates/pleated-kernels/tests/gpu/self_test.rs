//! The self-test that precedes a GPU's first work at a precision.

use std::fs;

use pleated_kernels::{ExecutionMode, Precision, backend::Wgpu, resolve_precision};

use crate::support::{open_wgpu_device, run_in_subprocess};

#[cfg(target_os = "linux")]
#[test]
fn passed_self_test_is_recorded_and_not_repeated() {
    let cache = tempfile::tempdir().unwrap();
    let environment = [("XDG_CACHE_HOME", cache.path().to_str().unwrap())];
    let resolve = || {
        let mode = ExecutionMode::Prediction;
        let precision = resolve_precision::<Wgpu>(Precision::Auto, mode, &open_wgpu_device());
        assert_eq!(precision, Ok(Precision::F32));
    };
    if run_in_subprocess(&environment, resolve).is_none() {
        return;
    }
    let mut builds = fs::read_dir(cache.path().join("pleated/kernels")).unwrap();
    let marker = builds
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("self-test-passed-f32-prediction");
    assert_eq!(fs::read_to_string(&marker).unwrap(), "");
    // A second self-test would truncate the marker.
    fs::write(&marker, "first run").unwrap();
    run_in_subprocess(&environment, resolve);
    assert_eq!(fs::read_to_string(&marker).unwrap(), "first run");
    assert_eq!(
        fs::read_dir(cache.path().join("pleated/kernels"))
            .unwrap()
            .count(),
        1
    );
}
