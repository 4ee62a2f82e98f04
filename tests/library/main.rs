//! Tests of the `pleated` crate through its public API, in one binary so that it links once.

mod config;
mod embeddings;
mod encoder;
mod experiments;
mod format_v1;
mod learner;
mod model_files;
mod modules;
mod prediction;
mod pretrained;
mod support;
mod tasks;
mod training;
