//! Routes each operation to a backend's fused kernels or to its reference definition.
//!
//! Tensor primitives are `'static`, so they cross this boundary as `Any`. Callers then need no
//! bound beyond `Backend`, and the kernels are compiled once, in this crate.

mod autodiff;
mod direct;
pub mod functions;
#[cfg(feature = "gpu")]
mod fusion;
mod kernels;
mod precision;
pub mod prepacked;
pub mod prepacked_block;
mod registry;
#[cfg(feature = "gpu")]
mod self_test;
