//! Runs the tensor-core kernels on a wgpu device that has no tensor cores, for tests.
//!
//! The same weight packing, fragment indexing, memory plans and attention tiles run, with the tile
//! instructions emulated through shared memory. WGSL has no bfloat16, so f16 stands in for it: its
//! fragments have the same layout. Dense layers use cubek's scalar GEMM.

use std::cell::Cell;

pub use super::limits::HardwareLimits;

/// An emulated device with tensor cores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Emulation {
    /// The limits to plan for. Shared memory is capped at half of the real device's.
    pub limits: HardwareLimits,
    /// Injects a layout fault: the emulated MMA swaps two of the lhs's four registers.
    pub swap_lhs_registers: bool,
}

thread_local! {
    static ACTIVE_EMULATION: Cell<Option<Emulation>> = const { Cell::new(None) };
}

impl Emulation {
    /// Runs `work`. In the operations that it calls on this thread, wgpu supports `bf16`.
    #[cfg(feature = "wgpu")]
    pub fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        struct RestoreOnDrop(Option<Emulation>);
        impl Drop for RestoreOnDrop {
            fn drop(&mut self) {
                ACTIVE_EMULATION.set(self.0);
            }
        }
        let _outer = RestoreOnDrop(ACTIVE_EMULATION.replace(Some(self)));
        work()
    }

    pub(crate) fn active() -> Option<Self> {
        ACTIVE_EMULATION.get()
    }
}
