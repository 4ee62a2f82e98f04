//! GPUs reached through Vulkan or Metal.

use std::path::PathBuf;

use burn::tensor::backend::Backend;
use burn_cubecl::CubeBackend;
pub use cubecl::wgpu::WgpuDevice;
use cubecl::wgpu::{AutoGraphicsApi, GraphicsApi, WgpuRuntime};
use wgpu::{AdapterInfo, DeviceType, Instance, InstanceDescriptor};

use super::{cache::create_cache_directory, error::DeviceError, guard::guard};

/// Burn's wgpu backend, without fusion whatever Burn's features are.
pub type Wgpu = CubeBackend<WgpuRuntime, f32, i32, u32>;

/// The adapter types that CubeCL can address, in index order.
const DEVICE_TYPES: [DeviceType; 4] = [
    DeviceType::DiscreteGpu,
    DeviceType::IntegratedGpu,
    DeviceType::VirtualGpu,
    DeviceType::Cpu,
];

/// The adapter of this index or, with none, the first that is not software.
///
/// Discrete GPUs come first, then integrated and virtual ones, then software.
pub fn wgpu_device(index: Option<usize>) -> Result<WgpuDevice, DeviceError> {
    let (mut found, devices): (Vec<_>, Vec<_>) = list_devices().into_iter().unzip();
    let device = match index {
        Some(index) if index < found.len() => found.swap_remove(index),
        Some(index) => return Err(DeviceError::NoSuchDevice { index, devices }),
        None => {
            let hardware = found.into_iter().find(|device| *device != WgpuDevice::Cpu);
            hardware.ok_or(DeviceError::NoGpu(devices))?
        }
    };
    guard(&device, || Wgpu::sync(&device))?
        .map_err(|error| DeviceError::Failed(error.to_string()))?;
    Ok(device)
}

/// The cache directory of this build, device and driver.
pub(crate) fn locate_cache_directory(device: &WgpuDevice) -> Option<PathBuf> {
    create_cache_directory(format!("{device:?} {:?}", list_adapters()))
}

fn list_adapters() -> Vec<AdapterInfo> {
    let backends = AutoGraphicsApi::backend().into();
    let instance = Instance::new(InstanceDescriptor {
        backends,
        ..InstanceDescriptor::new_without_display_handle()
    });
    let adapters = cubecl::future::block_on(instance.enumerate_adapters(backends));
    adapters.iter().map(|adapter| adapter.get_info()).collect()
}

/// The adapters that CubeCL can address, with their names, in index order.
fn list_devices() -> Vec<(WgpuDevice, String)> {
    let infos = list_adapters();
    let filter_by_type = |kind| infos.iter().filter(move |info| info.device_type == kind);
    let name_device = |(index, info): (usize, &AdapterInfo)| {
        let (device, kind) = match info.device_type {
            DeviceType::DiscreteGpu => (WgpuDevice::DiscreteGpu(index), "discrete"),
            DeviceType::IntegratedGpu => (WgpuDevice::IntegratedGpu(index), "integrated"),
            DeviceType::VirtualGpu => (WgpuDevice::VirtualGpu(index), "virtual"),
            _ if index == 0 => (WgpuDevice::Cpu, "software"),
            _ => return None,
        };
        Some((device, format!("{} ({kind})", info.name)))
    };
    let ordered = DEVICE_TYPES
        .into_iter()
        .flat_map(|kind| filter_by_type(kind).enumerate());
    ordered.filter_map(name_device).collect()
}
