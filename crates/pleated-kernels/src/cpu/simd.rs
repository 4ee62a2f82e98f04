//! The SIMD vector abstraction, and the elementwise kernels written in it.

pub mod math;
pub mod rnn_cell;
pub mod rowwise;
pub mod vector;
