//! The directory that holds compiled kernels and self-test results.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

/// A writable directory for this build and `environment`, under `pleated/kernels` in the user's
/// cache directory.
///
/// CubeCL looks up a cached kernel by name and not by source, so the key includes the linker's build
/// id of the executable or shared library that contains this crate. Without one, nothing is cached.
pub fn create_cache_directory(environment: impl Hash) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (buildid::build_id()?, environment).hash(&mut hasher);
    let root = dirs::cache_dir()?.join("pleated").join("kernels");
    let directory = root.join(format!("{:016x}", hasher.finish()));
    // CubeCL panics on a directory that it cannot write to.
    fs::create_dir_all(&directory).ok()?;
    fs::write(directory.join("writable"), []).ok()?;
    Some(directory)
}
