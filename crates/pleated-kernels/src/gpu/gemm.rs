//! Dense layers and weight gradients, on cubek's GEMM.
//!
//! Each operand is first packed: copied to the GEMM's number format and zero-padded to a multiple
//! of the tile size, with the weights transposed to `[N, K]`. The bias is part of that padding, as
//! weights for input columns that are always one. The GEMM accumulates in `f32`, and a second kernel
//! is the activation's epilogue. A weight gradient has a long K, and so is a split-K GEMM.

pub mod dense;
pub mod epilogue;
mod matmul;
