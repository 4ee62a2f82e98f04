//! Reads a checkpoint, and checks that it belongs to the run that is being resumed.

use std::{fs, path::Path};

use crate::{
    error::{Error, Result},
    model::{
        checkpoint::{Checkpoint, RunFingerprint},
        format::decode_checkpoint,
    },
};

/// The checkpoint at `path`, if there is one.
pub(super) fn read_checkpoint(path: &Path) -> Result<Option<Checkpoint>> {
    if !path.exists() {
        return Ok(None);
    }
    let bytes = fs::read(path).map_err(Error::io(path))?;
    decode_checkpoint(path, bytes.into()).map(Some)
}

/// Fails unless the fingerprints are equal, but for the numbers of epochs and ensemble members.
pub(super) fn check_fingerprint(
    requested: &RunFingerprint,
    stored: &RunFingerprint,
    directory: &Path,
) -> Result<()> {
    let mut config = requested.config.clone();
    config.training.epochs = stored.config.training.epochs;
    config.ensemble.members = stored.config.ensemble.members;
    let config_difference = config.find_difference(&stored.config);
    let config_difference =
        config_difference.map(|difference| [difference.key, difference.left, difference.right]);
    let checksum_differences = [
        (
            "the encoder's checksum",
            requested.encoder.as_ref(),
            stored.encoder.as_ref(),
        ),
        (
            "the start model's checksum",
            requested.start.as_ref(),
            stored.start.as_ref(),
        ),
        (
            "the teacher's checksum",
            requested.teacher.as_ref(),
            stored.teacher.as_ref(),
        ),
        (
            "the data's checksum",
            Some(&requested.data),
            Some(&stored.data),
        ),
    ];
    let checksum_difference = checksum_differences
        .into_iter()
        .find(|(_, left, right)| left != right)
        .map(|(key, left, right)| {
            let abbreviate = |checksum: Option<&String>| {
                format!("{:.12}", checksum.map_or("none", String::as_str))
            };
            [key.to_owned(), abbreviate(left), abbreviate(right)]
        });
    match config_difference.or(checksum_difference) {
        None => Ok(()),
        Some([key, left, right]) => Err(Error::Occupied {
            path: directory.to_owned(),
            cause: format!("cannot resume: {key} is {left}, but the checkpoint has {right}"),
        }),
    }
}
