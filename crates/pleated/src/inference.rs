//! Prediction and feature extraction with a trained model.

mod batcher;
mod device;
mod embedding;
mod embedding_writer;
mod ensemble;
mod options;
mod predictor;
mod stream;

pub use batcher::Batcher;
pub use device::{BackendJob, DynDevice};
pub use embedding::{Embedding, FeatureSource};
pub use embedding_writer::EmbeddingWriter;
pub use options::Options;
pub use predictor::{DynPredictor, Predictor};
