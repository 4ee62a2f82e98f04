//! The file format of models and checkpoints, independent of the library's public types.
//!
//! [`v1`] and [`v2`] declare each version's JSON, and [`tensors`] its tensor names. Every version
//! is read; only the latest is written.

mod container;
mod stored;
pub(crate) mod tensors;
mod v1;
mod v2;

use std::path::Path;

use bytes::Bytes;

pub use self::container::FORMAT_VERSION;
use self::{container::Container, stored::Encode};
use super::{
    checkpoint::Checkpoint,
    description::{Description, Member},
};
use crate::error::{Error, Result};

/// The prefixes of the weights and of Adam's two moments in a checkpoint.
const STATE_PREFIXES: [&str; 3] = ["weights", "mean", "square"];
const BEST_PREFIX: &str = "best";

/// A model file's bytes. The tensor names of member `N`, from 0, have the prefix `N`.
pub(crate) fn encode_model(members: &[Member]) -> Vec<u8> {
    let descriptions = members
        .iter()
        .map(|member| v2::Description::encode(&member.description));
    let groups = (0..)
        .zip(members)
        .map(|(index, member)| (index.to_string(), &member.tensors));
    container::encode(&descriptions.collect::<Vec<_>>(), groups)
}

pub(crate) fn decode_model(path: &Path, bytes: Bytes) -> Result<Vec<Member>> {
    let mut container = Container::parse(path, bytes)?;
    let descriptions: Vec<Description> =
        container.decode::<Vec<v1::Description>, Vec<v2::Description>, _>()?;
    let mut members = vec![];
    for (index, description) in descriptions.into_iter().enumerate() {
        let network = &description.config.network;
        network
            .check()
            .map_err(|error| Error::corrupt(path, error))?;
        let specs = tensors::list_tensors(
            network,
            description.tokenizer.vocabulary_size(),
            description.encoder_width(),
        );
        let tensors = container.take_group(&index.to_string());
        tensors::check_tensors(&tensors, &specs, path)?;
        members.push(Member {
            description,
            tensors,
        });
    }
    container.reject_unused().map(|()| members)
}

pub(crate) fn encode_checkpoint(checkpoint: &Checkpoint) -> Vec<u8> {
    let header = v2::CheckpointHeader {
        origin: Encode::encode(&checkpoint.fingerprint),
        position: Encode::encode(&checkpoint.progress),
    };
    let groups = STATE_PREFIXES.into_iter().zip(&checkpoint.state);
    let groups = groups.chain([(BEST_PREFIX, &checkpoint.best_weights)]);
    container::encode(
        &header,
        groups.map(|(prefix, tensors)| (prefix.to_owned(), tensors)),
    )
}

/// The caller checks the tensors within each group, as their shapes depend on the training data.
pub(crate) fn decode_checkpoint(path: &Path, bytes: Bytes) -> Result<Checkpoint> {
    let mut container = Container::parse(path, bytes)?;
    let (fingerprint, progress) =
        container.decode::<v1::CheckpointHeader, v2::CheckpointHeader, _>()?;
    let checkpoint = Checkpoint {
        fingerprint,
        progress,
        state: STATE_PREFIXES.map(|prefix| container.take_group(prefix)),
        best_weights: container.take_group(BEST_PREFIX),
    };
    container.reject_unused().map(|()| checkpoint)
}
