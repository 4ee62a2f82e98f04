//! GEMM on packed operands: `[M, K] × [K, N]`, in any precision.
//!
//! Both operands are packed into 32-bit words: one `f32`, two 16-bit values or four bytes that are
//! adjacent along K. [`lhs::PackedLhs`] is row-major. [`rhs::PackedRhs`] is a sequence of panels,
//! each two SIMD vectors of columns (NR) wide, with one line of words for each step along K.
//!
//! The [`microkernel`] broadcasts words of up to MR rows against a few panels, and keeps its
//! accumulators in registers for all of K. Its epilogue dequantizes them and adds the bias and any
//! previous output. Every tile shape accumulates in the same order, so a row's result never depends
//! on other rows.

pub mod attention;
pub mod dot;
pub mod kernels;
pub mod layout;
pub mod lhs;
mod microkernel;
mod pack;
mod pack_int16;
mod pack_int8;
pub mod rhs;
