//! The GPU engine: CubeCL kernels, written once for CUDA and wgpu.
//!
//! Sizes that vary with the batch are run-time scalars, so a new batch compiles nothing. No kernel
//! uses atomics, so results are deterministic, and nothing here reads from the device.

// Launches skip CubeCL's bounds checks; each says why its indices are in range.
#![allow(unsafe_code)]

mod attention;
mod buffer;
mod elementwise;
pub mod emulation;
mod engine;
mod gemm;
mod limits;
mod mma;
mod norms;
mod rearrange;
mod reduce;
mod rnn;
mod tables;
mod transformer;
