//! Recurrent layers, as persistent kernels.
//!
//! A cube owns one direction of a few proteins of similar length, and runs many time steps in one
//! launch. Each unit keeps its pairs of hidden values in registers, and the cube exchanges them
//! through shared memory once for each matmul. Reading the hidden weights bounds a step, so as many
//! as fit stay in registers and shared memory, and the rest stream from the L2 cache.
//!
//! Inputs and outputs have a row for each residue, and columns by direction, then gate, then hidden
//! unit. Saved activations are stacked matrices, already padded as GEMM operands.

mod backward;
mod cursor;
mod forward;
pub mod launch;
mod plan;
mod weights;
