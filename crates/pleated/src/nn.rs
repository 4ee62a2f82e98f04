//! Burn modules for packed or padded batches, and their loss.

#![allow(
    clippy::redundant_field_names,
    reason = "in what Burn's `Config` derives"
)]

mod convolution;
mod dcrnn;
mod dropout;
mod embedding;
mod head;
mod layer;
pub(crate) mod loss;
mod recurrent;
pub(crate) mod tasks;

pub use convolution::{MultiscaleConv, MultiscaleConvConfig, MultiscaleConvRecord};
pub use dcrnn::{Convolutions, Dcrnn, DcrnnConfig, DcrnnRecord};
pub use embedding::{ProteinEmbedding, ProteinEmbeddingConfig, ProteinEmbeddingRecord};
pub use head::{Logits, MultiTaskHead, MultiTaskHeadConfig, MultiTaskHeadRecord};
pub(crate) use layer::FusedLayer;
pub use loss::Targets;
pub use recurrent::{StackedBiGru, StackedBiGruConfig, StackedBiGruRecord};
pub use tasks::{Task, Tasks};
