//! Detects failures, and keeps the first of each GPU.
//!
//! CubeCL runs each device on a thread of its own. When an allocation fails, that thread panics,
//! catches the panic and skips the kernels that needed the memory, so their outputs are read back
//! uninitialized. Only a panic hook can observe this.

use std::{
    any::Any,
    cell::Cell,
    collections::HashMap,
    panic::{self, AssertUnwindSafe, PanicHookInfo},
    sync::{LazyLock, Mutex, Once, PoisonError},
    thread,
};

use burn::tensor::backend::{Device, DeviceId};

use super::error::DeviceError;

/// The start of Burn's panic message when a read-back returns an error.
const READ_ERROR_PREFIX: &str = "Error while reading data";
/// Substrings of CubeCL's, CUDA's and wgpu's messages for a failed allocation, in lower case.
const OUT_OF_MEMORY_PATTERNS: [&str; 4] = [
    "can't allocate",
    "buffertoobig",
    "out_of_memory",
    "out of memory",
];
const MAX_CAUSE_WORDS: usize = 60;

#[derive(Default)]
struct DeviceState {
    failure: Option<DeviceError>,
    active_guard_count: usize,
}

thread_local! {
    /// The device of the innermost guard on this thread.
    static GUARDED_DEVICE: Cell<Option<DeviceId>> = const { Cell::new(None) };
}

fn with_state<T>(id: DeviceId, access: impl FnOnce(&mut DeviceState) -> T) -> T {
    static STATES: LazyLock<Mutex<HashMap<DeviceId, DeviceState>>> = LazyLock::new(Mutex::default);
    let mut states = STATES.lock().unwrap_or_else(PoisonError::into_inner);
    access(states.entry(id).or_default())
}

/// The id of a CUDA or wgpu device; `None` for a device of another backend.
///
/// CUDA's device `n` and wgpu's discrete GPU `n` have one id, and one thread in CubeCL.
pub fn find_gpu_id(device: &impl Device) -> Option<DeviceId> {
    let is_of_type = [
        #[cfg(feature = "cuda")]
        <dyn Any>::is::<cubecl::cuda::CudaDevice>,
        #[cfg(feature = "wgpu")]
        <dyn Any>::is::<cubecl::wgpu::WgpuDevice>,
    ];
    let is_gpu = is_of_type.iter().any(|matches| matches(device));
    is_gpu.then(|| device.to_id())
}

/// Runs `work`, and returns the device's failure instead of its result or its panic.
pub fn catch_failure<T>(id: DeviceId, work: impl FnOnce() -> T) -> Result<T, DeviceError> {
    install_panic_hook();
    with_state(id, |state| state.active_guard_count += 1);
    let outer_device = GUARDED_DEVICE.replace(Some(id));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED_DEVICE.set(outer_device);
    let failure = with_state(id, |state| {
        state.active_guard_count -= 1;
        state.failure.clone()
    });
    match failure {
        Some(failure) => Err(failure),
        None => Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload))),
    }
}

/// Unwinds to the guard if the device has failed, so that no more work is queued on it.
pub fn panic_if_failed(device: &impl Device) {
    if let Some(failure) = with_state(device.to_id(), |state| state.failure.clone()) {
        panic!("{failure}");
    }
}

/// Records that the device cannot run an operation, and unwinds to the guard.
pub fn raise_failure(device: &impl Device, message: String) -> ! {
    record_failure(device.to_id(), &message);
    panic!("the device failed: {message}");
}

/// The error that a message from CubeCL, a driver or a compiler describes.
pub fn classify_failure(message: &str) -> DeviceError {
    let cause = message.split("Backtrace").next().unwrap_or(message);
    let cause = cause.trim_start_matches("called `Result::unwrap()` on an `Err` value: ");
    let words: Vec<_> = cause.split_whitespace().take(MAX_CAUSE_WORDS).collect();
    let lower_case = message.to_lowercase();
    let matches = |pattern: &&str| lower_case.contains(pattern);
    match OUT_OF_MEMORY_PATTERNS.iter().any(matches) {
        true => DeviceError::OutOfMemory(words.join(" ")),
        false => DeviceError::Failed(words.join(" ")),
    }
}

fn record_failure(id: DeviceId, message: &str) {
    let failure = classify_failure(message);
    with_state(id, |state| {
        state.failure.get_or_insert(failure);
    });
}

/// CubeCL names a device's threads `DSD-<type_id>-<index_id>` and `DSU-<type_id>-<index_id>`.
fn parse_device_thread_name(name: &str) -> Option<DeviceId> {
    let id = name.strip_prefix("DSD-").or(name.strip_prefix("DSU-"))?;
    let (type_id, index_id) = id.split_once('-')?;
    Some(DeviceId::new(type_id.parse().ok()?, index_id.parse().ok()?))
}

/// Records a panic that is a device's failure. Returns whether a guard will report it.
fn observe_panic(info: &PanicHookInfo) -> bool {
    let message = info.payload_as_str().unwrap_or_default();
    let served_device = thread::current().name().and_then(parse_device_thread_name);
    let Some(id) = served_device.or(GUARDED_DEVICE.get()) else {
        return false;
    };
    if served_device.is_some() || message.starts_with(READ_ERROR_PREFIX) {
        record_failure(id, message);
    }
    with_state(id, |state| {
        state.failure.is_some() && state.active_guard_count > 0
    })
}

fn install_panic_hook() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !observe_panic(info) {
                previous_hook(info);
            }
        }));
    });
}
