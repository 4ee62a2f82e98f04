//! The choice of backend at run time.

use burn::tensor::backend::Backend;
use pleated_kernels::{InstructionSet, backend};

use crate::{
    backend_name::{BackendError, BackendName},
    error::Result,
};

/// Code that is generic over the backend, for [`DynDevice::run`].
pub trait BackendJob {
    /// What the job returns.
    type Output;

    /// Runs the job on `device`.
    fn run<B: Backend>(self, device: &B::Device) -> Self::Output;
}

/// A device whose backend is chosen at run time.
///
/// [`DynPredictor`](crate::DynPredictor) predicts on one, and [`run`](Self::run) runs any other job:
///
/// ```
/// use pleated::{BackendJob, DynDevice, burn::tensor::backend::Backend};
///
/// struct GetName;
/// impl BackendJob for GetName {
///     type Output = String;
///     fn run<B: Backend>(self, device: &B::Device) -> String {
///         B::name(device)
///     }
/// }
/// assert_eq!(DynDevice::open("cpu".parse()?, None)?.run(GetName)?, "ndarray");
/// # Ok::<(), pleated::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum DynDevice {
    /// The CPU.
    #[default]
    Cpu,
    /// A device of [`backend::Cuda`].
    #[cfg(feature = "cuda")]
    Cuda(backend::CudaDevice),
    /// A device of [`backend::Wgpu`].
    #[cfg(feature = "wgpu")]
    Wgpu(backend::WgpuDevice),
}

impl DynDevice {
    /// Opens the GPU with this `index`, from 0, or else the backend's default device.
    pub fn open(name: BackendName, index: Option<usize>) -> Result<Self> {
        InstructionSet::in_use().map_err(BackendError::from)?;
        match (name, index) {
            (BackendName::Cpu, None) => Ok(Self::Cpu),
            (BackendName::Cpu, Some(index)) => Err(BackendError::DeviceIndexOnCpu(index).into()),
            #[cfg(feature = "cuda")]
            (BackendName::Cuda, _) => Ok(Self::Cuda(backend::cuda_device(index.unwrap_or(0))?)),
            #[cfg(feature = "wgpu")]
            (BackendName::Wgpu, _) => Ok(Self::Wgpu(backend::wgpu_device(index)?)),
            #[cfg(not(all(feature = "cuda", feature = "wgpu")))]
            _ => Err(BackendError::NotCompiled(name).into()),
        }
    }

    /// Runs `job` on this device. A GPU's failure is returned in place of the job's output.
    pub fn run<J: BackendJob>(&self, job: J) -> Result<J::Output> {
        match self {
            Self::Cpu => Ok(job.run::<backend::Cpu>(&Default::default())),
            #[cfg(feature = "cuda")]
            Self::Cuda(device) => run_guarded::<backend::Cuda, J>(job, device),
            #[cfg(feature = "wgpu")]
            Self::Wgpu(device) => run_guarded::<backend::Wgpu, J>(job, device),
        }
    }
}

#[cfg(any(feature = "cuda", feature = "wgpu"))]
fn run_guarded<B: Backend, J: BackendJob>(job: J, device: &B::Device) -> Result<J::Output> {
    Ok(backend::guard(device, || job.run::<B>(device))?)
}
