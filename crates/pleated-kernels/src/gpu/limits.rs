//! The resources of a device, by which the RNN kernels are planned.

/// The resources that one cube may use, and the size of the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct HardwareLimits {
    /// The most units in a cube.
    pub max_units: usize,
    /// The most shared memory of a cube, in bytes.
    pub max_shared_bytes: usize,
    /// The most 32-bit registers of a unit.
    pub max_registers: usize,
    /// The number of multiprocessors, or 0 if it is unknown.
    pub multiprocessor_count: usize,
}
