//! The function pointers through which the engine calls its innermost loops.

use crate::{
    cpu::{
        gemm::kernels::GemmKernels,
        simd::{rnn_cell::CellKernels, rowwise::RowKernels, vector::Vector},
    },
    ops::precision::Precision,
};

/// The kernels compiled for one instruction set.
pub struct KernelTable {
    /// One entry for each precision, fastest first.
    pub gemm_kernels: Vec<GemmKernels>,
    pub rows: RowKernels,
    pub cells: CellKernels,
}

impl KernelTable {
    pub fn new<V: Vector>(gemm_kernels: Vec<GemmKernels>) -> Self {
        Self {
            gemm_kernels,
            rows: RowKernels::new::<V>(),
            cells: CellKernels::new::<V>(),
        }
    }

    /// The kernels of `precision` or, for int8, the fastest of 16 bits or more.
    ///
    /// Weight gradients need these: their K is the residues, whose gradients differ too much in
    /// magnitude to share an int8 scale.
    pub fn select_wide_gemm(&self, precision: Precision) -> &GemmKernels {
        let mut precisions = self.gemm_kernels.iter().map(|gemm| gemm.precision);
        self.select_gemm(match precision {
            Precision::Int8 => precisions
                .find(|&other| other != Precision::Int8)
                .expect("every table has every precision"),
            _ => precision,
        })
    }

    pub fn select_gemm(&self, precision: Precision) -> &GemmKernels {
        let found = self
            .gemm_kernels
            .iter()
            .find(|gemm| gemm.precision == precision);
        found.expect("every table has every precision")
    }
}
