//! NVIDIA GPUs.

// Looking for a library loads it, and NVRTC's version has no safe wrapper.
#![allow(unsafe_code)]

use std::{fs, path::PathBuf, sync::Arc};

use burn::tensor::backend::Backend;
use burn_cubecl::CubeBackend;
pub use cubecl::cuda::CudaDevice;
use cubecl::{
    config::{CubeClRuntimeConfig, RuntimeConfig, cache::CacheConfig},
    cuda::{CudaRuntime, install::cuda_path},
};
use cudarc::{
    driver::{self, DriverError, result::device},
    nvrtc,
};

use super::{cache::create_cache_directory, error::DeviceError, guard::guard};

/// Burn's CUDA backend, without fusion whatever Burn's features are.
pub type Cuda = CubeBackend<CudaRuntime, f32, i32, u8>;

/// The NVIDIA GPU of this index, once it is known to be usable.
///
/// Unless CubeCL is already configured, this also makes it keep compiled kernels under
/// `pleated/kernels` in the user's cache directory, which may be deleted at any time.
pub fn cuda_device(index: usize) -> Result<CudaDevice, DeviceError> {
    // SAFETY: loading NVIDIA's driver has no preconditions.
    if !unsafe { driver::sys::is_culib_present() } {
        let cause = "its library, libcuda, was not found";
        return Err(DeviceError::NoDriver(cause.to_owned()));
    }
    let devices =
        list_device_names().map_err(|error| DeviceError::NoDriver(format!("{error:?}")))?;
    if index >= devices.len() {
        return Err(DeviceError::NoSuchDevice { index, devices });
    }
    query_nvrtc_version()?;
    let device = CudaDevice::new(index);
    enable_kernel_cache(&device);
    guard(&device, || Cuda::sync(&device))?
        .map_err(|error| DeviceError::Failed(error.to_string()))?;
    Ok(device)
}

fn list_device_names() -> Result<Vec<String>, DriverError> {
    driver::result::init()?;
    let name = |ordinal| device::get_name(device::get(ordinal)?);
    (0..device::get_count()?).map(name).collect()
}

/// NVRTC's version, if it and the headers that the kernels include are there.
fn query_nvrtc_version() -> Result<[i32; 2], DeviceError> {
    let missing = |cause: &str| Err(DeviceError::NoToolkit(cause.to_owned()));
    // SAFETY: loading NVRTC has no preconditions.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return missing("libnvrtc was not found; add its directory to the library search path");
    }
    let headers = cuda_path().map(|root| root.join("include").join("cuda_runtime.h"));
    if !headers.is_some_and(|header| header.is_file()) {
        return missing("include/cuda_runtime.h was not found; set CUDA_PATH to the toolkit");
    }
    let [mut major, mut minor] = [0; 2];
    // SAFETY: both pointers are to live integers.
    unsafe { nvrtc::sys::nvrtcVersion(&mut major, &mut minor) };
    Ok([major, minor])
}

/// The cache directory of this build, device, driver and compiler.
pub(crate) fn locate_cache_directory(device: &CudaDevice) -> Option<PathBuf> {
    let (names, compiler) = (list_device_names().ok()?, query_nvrtc_version().ok()?);
    let mut api_version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { driver::sys::cuDriverGetVersion(&mut api_version) };
    let driver_build = fs::read("/proc/driver/nvidia/version").ok();
    create_cache_directory((device.index, names, api_version, driver_build, compiler))
}

fn enable_kernel_cache(device: &CudaDevice) {
    CubeClRuntimeConfig::storage()
        .lock()
        .get_or_insert_with(|| {
            let mut config = CubeClRuntimeConfig::from_current_dir().override_from_env();
            let cache = &mut config.compilation.cache;
            *cache = cache
                .take()
                .or_else(|| locate_cache_directory(device).map(CacheConfig::File));
            Arc::new(config)
        });
}
