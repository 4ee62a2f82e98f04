//! The weights of Pleated's `dcrnn-small` model. Use them through the `pleated` crate.

#![no_std]

/// The model's safetensors file.
pub static MODEL: &[u8] = include_bytes!("../model.safetensors");
