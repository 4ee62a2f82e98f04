//! Parameters from a safetensors file or from an initializer.

pub(crate) mod file;
mod initializer;
mod loader;
pub(crate) mod tensors;

pub(crate) use loader::ParameterLoader;
