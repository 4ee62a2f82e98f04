//! Seeds, and random generators that depend only on a seed and a label.

use std::fmt::Display;

use burn::tensor::{Distribution, ElementConversion, Tensor, backend::Backend};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

// These labels, and every parameter path, are hashed into seeds. Another spelling would change
// splits, batches, dropout masks and initial weights, and stop stored runs from resuming.
pub(crate) const VALIDATION: &str = "validation";
pub(crate) const TESTING: &str = "testing";
pub(crate) const SEARCHING: &str = "searching";
pub(crate) const FOLDS: &str = "folds";
pub(crate) const MEMBER: &str = "member";
pub(crate) const EPOCH: &str = "epoch";
pub(crate) const DROPOUT: &str = "dropout";

/// A seed of its own for one use of `seed`, such as a layer's name or an epoch.
pub(crate) fn derive(seed: u64, purpose: impl Display) -> u64 {
    let digest = Sha256::digest(format!("{seed} {purpose}"));
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

/// A seed from the backend's generator, so that `Backend::seed` determines it.
pub(crate) fn draw_from_backend<B: Backend>(device: &B::Device) -> u64 {
    let sample = Tensor::<B, 1>::random([1], Distribution::Default, device);
    sample.into_scalar().elem::<f64>().to_bits()
}

pub(crate) fn generator(seed: u64, purpose: impl Display) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(derive(seed, purpose))
}
