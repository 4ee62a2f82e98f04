//! The ESM-2 protein language model (Lin et al. 2023), as a source of features.

mod esm;
mod files;
mod hub;
mod packed_cache;
mod parameters;
mod windows;

pub use esm::{Esm, EsmRecord};
pub use files::{EncoderIdentity, EncoderShape};
pub(crate) use hub::fetch_encoder;
pub use hub::{DownloadEvent, DownloadObserver};
pub(crate) use packed_cache::load_for_inference;
