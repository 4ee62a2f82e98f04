//! The CPU engine.
//!
//! The innermost loops, in [`simd`] and [`gemm`], are generic over a SIMD vector type. [`isa`]
//! instantiates them for each instruction set, and selects one table of function pointers at run
//! time. The modules above it are ordinary code on matrices and threads.

mod adam;
mod attention;
mod dense;
mod engine;
mod gemm;
pub mod isa;
pub mod memory;
mod rnn;
mod row_blocks;
mod simd;
mod threads;
pub mod transformer;
mod view;
