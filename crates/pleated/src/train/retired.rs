//! Resumes a run whose start model or teacher is an earlier version of a pretrained model.

use std::path::Path;

use super::{
    files::{CHECKPOINT_FILE, find_file, find_root_run},
    resume::read_checkpoint,
};
use crate::{error::Result, model::Model};

/// The versions of `[start, teacher]` that the run in `directory` began with, where those are
/// pretrained models that have since been replaced.
pub(super) fn find_retired_models(
    models: [Option<&Model>; 2],
    directory: &Path,
) -> Result<[Option<Model>; 2]> {
    let names = models.map(|model| model?.pretrained_name());
    // A member, fold or trial that has not started must agree with those that have.
    let path = names
        .iter()
        .flatten()
        .next()
        .and_then(|_| find_file(find_root_run(directory), CHECKPOINT_FILE));
    let Some(checkpoint) = path.map_or(Ok(None), |path| read_checkpoint(&path))? else {
        return Ok([None, None]);
    };
    let find_version = |name: Option<&str>, checksum: Option<String>| {
        let versions = pleated_weights_retired::MODELS
            .iter()
            .filter(|version| Some(version.0) == name);
        let mut models = versions.filter_map(|version| Model::from_bytes(version.1).ok());
        models.find(|model| Some(model.checksum()) == checksum)
    };
    let fingerprint = checkpoint.fingerprint;
    Ok([
        find_version(names[0], fingerprint.start),
        find_version(names[1], fingerprint.teacher),
    ])
}
