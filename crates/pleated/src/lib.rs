//! Predicts each residue's secondary structure (Q8, Q3) and solvent accessibility, on Burn.
//!
//! ```
//! use pleated::{Predictor, Protein, backend::Cpu};
//!
//! let predictor = Predictor::<Cpu>::pretrained(&Default::default())?;
//! let prediction = predictor.predict(&Protein::new("ubiquitin", "MQIFVKTLTGKTITLEVEPS")?)?;
//! assert!(prediction.q3().starts_with("CEEEE"));
//! # Ok::<(), pleated::Error>(())
//! ```
//!
//! - [`Predictor`] predicts and evaluates with a [`Model`], on any [`backend`].
//! - [`Trainer`] trains the network that a [`Config`] describes.
//! - [`ProteinEmbedding`], [`MultiscaleConv`], [`StackedBiGru`] and [`MultiTaskHead`] are Burn
//!   modules for networks of your own; [`Batcher`] and [`Targets`] make their inputs and labels.
//! - [`data`] reads and writes files, and scores predictions.

#![cfg_attr(
    not(feature = "train"),
    allow(
        dead_code,
        reason = "the lower layers have helpers that only training calls"
    )
)]

mod backend_name;
mod batch;
mod cancellation;
#[cfg(feature = "train")]
pub mod diagnostics;
pub mod encoder;
mod error;
mod inference;
#[cfg(feature = "learner")]
pub mod learner;
pub mod model;
mod nn;
mod seed;
#[cfg(feature = "train")]
pub mod train;
mod weights;

pub use backend_name::{BackendError, BackendName};
pub use batch::{Batch, PaddedBatch, Pass, Tokenizer};
pub use burn;
pub use cancellation::CancellationToken;
pub use error::{DownloadError, Error, Result};
pub use inference::{
    BackendJob, Batcher, DynDevice, DynPredictor, Embedding, EmbeddingWriter, FeatureSource,
    Options, Predictor,
};
pub use model::{Model, config, config::Config};
pub use nn::{
    Convolutions, Dcrnn, DcrnnConfig, DcrnnRecord, Logits, MultiTaskHead, MultiTaskHeadConfig,
    MultiTaskHeadRecord, MultiscaleConv, MultiscaleConvConfig, MultiscaleConvRecord,
    ProteinEmbedding, ProteinEmbeddingConfig, ProteinEmbeddingRecord, StackedBiGru,
    StackedBiGruConfig, StackedBiGruRecord, Targets, Task, Tasks,
};
pub use pleated_data::{self as data, Prediction, Protein};
pub use pleated_kernels::{
    BufferPool, Cell, InstructionSet, Packing, Precision, backend, concat_features, is_fused,
};
#[cfg(feature = "train")]
pub use train::{Trainer, charts};

/// Compiles and runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
