//! Scores predictions against true labels.

pub(crate) mod bootstrap;
pub(crate) mod compare;
pub(crate) mod evaluation;
pub(crate) mod pairing;
pub(crate) mod report;
pub mod sov;
mod states;
pub(crate) mod tracks;
