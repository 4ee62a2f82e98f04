//! The settings of one forward pass.

use pleated_kernels::{Packing, Precision};

/// What every module needs to know besides its input.
#[derive(Debug, Clone)]
pub struct Pass {
    /// Which rows belong to which protein.
    pub packing: Packing,
    /// The precision of matrix multiplications.
    pub precision: Precision,
    /// Fixes the dropout masks, and turns dropout on even without autodiff. Give each training
    /// step another value. With `None`, dropout is on exactly under autodiff, with masks from the
    /// backend's random generator.
    pub dropout_seed: Option<u64>,
}

impl Pass {
    /// A pass in `f32` with no `dropout_seed`.
    pub fn new(packing: Packing) -> Self {
        Self {
            packing,
            precision: Precision::F32,
            dropout_seed: None,
        }
    }
}
