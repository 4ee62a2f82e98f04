//! The errors of GPU devices.

/// A GPU that cannot be used, or that failed while in use.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// NVIDIA's driver is missing or does not start.
    #[error("no working NVIDIA driver: {0}")]
    NoDriver(String),
    /// Part of the CUDA toolkit, which compiles the kernels at run time, is missing or incompatible.
    #[error("no usable CUDA toolkit: {0}")]
    NoToolkit(String),
    /// No device was chosen, and there is no hardware one.
    #[error("no GPU found, and a software device is used only when chosen by index; {}", format_device_list(.0))]
    NoGpu(Vec<String>),
    /// The requested index is out of range.
    #[error("there is no device {index}; {}", format_device_list(.devices))]
    NoSuchDevice {
        /// The requested index.
        index: usize,
        /// The names of the devices, by index.
        devices: Vec<String>,
    },
    /// An allocation failed.
    #[error("the device ran out of memory; use smaller batches or a smaller model ({0})")]
    OutOfMemory(String),
    /// Any other failure of the device, its driver or its compiler.
    #[error("the device failed: {0}")]
    Failed(String),
}

fn format_device_list(devices: &[String]) -> String {
    let numbered = devices.iter().enumerate();
    let numbered: Vec<_> = numbered
        .map(|(index, name)| format!("{index}: {name}"))
        .collect();
    match numbered.is_empty() {
        true => "the drivers offer no devices".to_owned(),
        false => format!("the devices are {}", numbered.join(", ")),
    }
}
