//! The GPU engine. wgpu's tests run on its first adapter, which may be software Vulkan; CUDA's are
//! ignored by default. Both fail if they are run with no device.

#![cfg(feature = "gpu")]

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda_compilation;
#[cfg(feature = "wgpu")]
mod emulation;
mod errors;
#[cfg(feature = "wgpu")]
mod fusion;
mod parity;
#[cfg(feature = "wgpu")]
mod self_test;
mod support;
