//! A missing or failing GPU gives an error, and no panic.

use burn::tensor::{Tensor, backend::Backend};
use pleated_kernels::backend::{self, Cpu, DeviceError, guard};

#[cfg(feature = "wgpu")]
use crate::support::open_wgpu_device;
use crate::support::run_in_subprocess;

fn round_trip_value<B: Backend>(device: &B::Device) -> Result<Vec<f32>, DeviceError> {
    let read = || Tensor::<B, 1>::from_floats([1.0], device).into_data();
    Ok(guard(device, read)?.into_vec().unwrap())
}

/// Requests 4 TB, which fails asynchronously on the device's thread.
fn assert_out_of_memory_is_kept<B: Backend>(device: &B::Device) {
    let work = || {
        drop(Tensor::<B, 2>::empty([1 << 20, 1 << 20], device));
        Tensor::<B, 1>::from_floats([1.0], device).into_data()
    };
    let error = guard(device, work).unwrap_err();
    assert!(matches!(error, DeviceError::OutOfMemory(_)), "{error}");
    assert_eq!(round_trip_value::<B>(device), Err(error));
    assert_eq!(round_trip_value::<Cpu>(&Default::default()), Ok(vec![1.0]));
}

#[cfg(feature = "cuda")]
#[test]
fn cuda_without_device_returns_error() {
    run_in_subprocess(&[("CUDA_VISIBLE_DEVICES", "-1")], || {
        let error = backend::cuda_device(0).unwrap_err();
        assert!(matches!(error, DeviceError::NoDriver(_)), "{error}");
    });
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a GPU"]
fn cuda_out_of_memory_fails_only_that_device() {
    run_in_subprocess(&[], || {
        assert_out_of_memory_is_kept::<backend::Cuda>(&backend::cuda_device(0).unwrap());
    });
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_out_of_memory_fails_only_that_device() {
    run_in_subprocess(&[], || {
        assert_out_of_memory_is_kept::<backend::Wgpu>(&open_wgpu_device());
        // CubeCL opens this as a second device, even on the same adapter.
        let other_device = backend::WgpuDevice::DefaultDevice;
        assert_eq!(
            round_trip_value::<backend::Wgpu>(&other_device),
            Ok(vec![1.0])
        );
    });
}

#[cfg(feature = "wgpu")]
#[test]
#[should_panic(expected = "a bug")]
fn guard_propagates_unrelated_panic() {
    let _ = guard(&open_wgpu_device(), || panic!("a bug"));
}

#[cfg(feature = "wgpu")]
#[test]
#[should_panic(expected = "part is on device DefaultDevice, but parts[0] is on device")]
fn operands_on_different_devices_are_rejected() {
    let devices = [open_wgpu_device(), backend::WgpuDevice::DefaultDevice];
    let parts = devices.map(|device| Tensor::<backend::Wgpu, 2>::empty([2, 2], &device));
    pleated_kernels::concat_features(parts.into());
}

#[cfg(all(feature = "wgpu", target_os = "linux"))]
#[test]
fn wgpu_without_driver_returns_error() {
    run_in_subprocess(&[("VK_DRIVER_FILES", "/dev/null")], || {
        assert_eq!(backend::wgpu_device(None), Err(DeviceError::NoGpu(vec![])));
    });
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_default_is_never_software_and_error_lists_devices() {
    assert_ne!(backend::wgpu_device(None), Ok(backend::WgpuDevice::Cpu));
    let error = backend::wgpu_device(Some(99)).unwrap_err().to_string();
    let prefix = "there is no device 99; the devices are 0: ";
    assert!(error.starts_with(prefix), "{error}");
}
