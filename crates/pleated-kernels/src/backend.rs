//! The backends that have fused kernels, and how to get a working device for each.

#[cfg(feature = "gpu")]
pub(crate) mod cache;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod error;
#[cfg(feature = "gpu")]
pub(crate) mod failure;
pub(crate) mod guard;
#[cfg(feature = "wgpu")]
pub(crate) mod wgpu;

#[cfg(feature = "cuda")]
pub use self::cuda::{Cuda, CudaDevice, cuda_device};
#[cfg(feature = "wgpu")]
pub use self::wgpu::{Wgpu, WgpuDevice, wgpu_device};
pub use self::{error::DeviceError, guard::guard};

/// Burn's ndarray backend.
pub type Cpu = burn::backend::NdArray;
