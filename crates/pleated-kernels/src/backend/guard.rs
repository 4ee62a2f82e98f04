//! Turns a GPU's failures into errors.

use burn::tensor::backend::Device;

use super::error::DeviceError;

/// Runs `work`, and returns an error instead of its result if `device` has failed.
///
/// A GPU works asynchronously, so a failure is known only once results have been read back or the
/// device has been synchronized: do that inside `work`, and save or print outside it. Guards nest.
/// Any tensor on a failed device may be corrupt, so every later guard for that device returns the
/// same error; other devices are unaffected. Other panics propagate, and for a CPU device this only
/// calls `work`.
///
/// The first call for a GPU installs a panic hook, which forwards other panics to the previous one.
///
/// ```
/// use pleated_kernels::backend::guard;
///
/// assert_eq!(guard(&burn::backend::ndarray::NdArrayDevice::Cpu, || 2 + 2), Ok(4));
/// ```
#[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
pub fn guard<T>(device: &impl Device, work: impl FnOnce() -> T) -> Result<T, DeviceError> {
    #[cfg(feature = "gpu")]
    if let Some(id) = super::failure::find_gpu_id(device) {
        return super::failure::catch_failure(id, work);
    }
    Ok(work())
}
