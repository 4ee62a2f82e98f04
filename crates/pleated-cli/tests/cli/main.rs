//! Tests of the `pleated` command, as a user runs it.

mod backends;
#[cfg(feature = "download")]
mod download;
mod embed;
mod encoder;
mod encoder_cache;
mod evaluate;
mod inputs;
mod outputs;
mod predict;
mod runs;
mod support;
mod train;
mod tutorial;
