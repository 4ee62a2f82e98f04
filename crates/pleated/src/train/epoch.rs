//! The batches of an epoch: a pure function of the config, the dataset and the epoch's index.

use std::ops::Range;

use rand::{
    Rng, RngExt,
    seq::{IndexedRandom, SliceRandom},
};

use super::dataset::{Dataset, Sample, count_residues};
use crate::{
    batch::chunk_by_residue_count,
    model::{
        ProfileUse,
        config::{BatchSize, Config},
    },
    seed,
};

/// The number of batches whose proteins are sorted by length together.
const BUCKET_BATCH_COUNT: usize = 32;

/// What a network is given as a protein's profile.
#[derive(Debug, Clone, Copy)]
pub(super) enum ProfileInput {
    Hidden,
    Unchanged,
    /// Each score becomes `scale × (depth × score + (1 − depth) × the BLOSUM62 score)`.
    Varied {
        depth: f32,
        scale: f32,
    },
}

/// A range of a sample's residues.
#[derive(Clone)]
pub(super) struct BatchItem<'a> {
    pub sample: &'a Sample<'a>,
    pub residues: Range<usize>,
    pub profile: ProfileInput,
}

/// The number of epochs on a teacher's labels alone, which come first.
pub(super) fn count_distillation_epochs(config: &Config, dataset: &Dataset) -> usize {
    usize::from(!dataset.model_labelled.is_empty()) * config.distillation.epochs
}

/// The expected number of residues in the epochs before the one of this index.
pub(super) fn estimate_residues_before(config: &Config, dataset: &Dataset, epoch: usize) -> f64 {
    let labelled = dataset.clusters.iter().map(|cluster| {
        let residue_count: usize = cluster
            .iter()
            .map(|&index| dataset.labelled[index].protein.len())
            .sum();
        match config.data.per_cluster {
            0 => residue_count as f64,
            limit => residue_count as f64 * (limit as f64 / cluster.len() as f64).min(1.0),
        }
    });
    let distillation_epochs = epoch.min(count_distillation_epochs(config, dataset));
    let model_labelled = count_residues(&dataset.model_labelled) as f64;
    let mixed = labelled.sum::<f64>() + config.distillation.replay * model_labelled;
    distillation_epochs as f64 * model_labelled + (epoch - distillation_epochs) as f64 * mixed
}

fn draw_samples<'a>(
    config: &Config,
    dataset: &'a Dataset,
    epoch: usize,
    rng: &mut impl Rng,
) -> Vec<&'a Sample<'a>> {
    let mut samples: Vec<_> = dataset.model_labelled.iter().collect();
    if epoch >= count_distillation_epochs(config, dataset) {
        samples.retain(|_| rng.random_bool(config.distillation.replay));
        match config.data.per_cluster {
            0 => samples.extend(&dataset.labelled),
            limit => {
                for cluster in &dataset.clusters {
                    samples.extend(
                        cluster
                            .sample(rng, limit)
                            .map(|&index| &dataset.labelled[index]),
                    );
                }
            }
        }
    }
    samples
}

fn draw_profile_input(config: &Config, dataset: &Dataset, rng: &mut impl Rng) -> ProfileInput {
    if rng.random_bool(config.data.hide_profile) || dataset.profile == ProfileUse::Never {
        return ProfileInput::Hidden;
    }
    match config.data.profile_variation as f32 {
        0.0 => ProfileInput::Unchanged,
        variation => ProfileInput::Varied {
            depth: 1.0 - variation * rng.random::<f32>().powi(2),
            scale: (1.0 + variation).powf(rng.random_range(-1.0..=1.0)),
        },
    }
}

pub(super) fn plan_batches<'a>(
    config: &Config,
    dataset: &'a Dataset,
    epoch: usize,
) -> Vec<Vec<BatchItem<'a>>> {
    let rng = &mut seed::generator(
        config.training.seed,
        format_args!("{} {epoch}", seed::EPOCH),
    );
    let (mut items, max_length) = (vec![], config.data.piece_length);
    for sample in draw_samples(config, dataset, epoch, rng) {
        let (profile, mut start) = (draw_profile_input(config, dataset, rng), 0);
        while start < sample.protein.len() {
            let length = match sample.protein.len() - start {
                rest if rest <= max_length => rest,
                // The last crop keeps at least a quarter of `max_length`.
                rest => rng.random_range(max_length / 2..=max_length.min(rest - max_length / 4)),
            };
            items.push(BatchItem {
                sample,
                residues: start..start + length,
                profile,
            });
            start += length;
        }
    }
    items.shuffle(rng);
    match config.training.batch {
        BatchSize::Proteins(count) => items.chunks(count).map(<[_]>::to_vec).collect(),
        BatchSize::Residues(limit) => {
            let mut batches = bucket_by_length(&items, limit);
            batches.shuffle(rng);
            batches
        }
    }
}

/// Batches of items of similar length, with at most `residue_limit` residues each.
fn bucket_by_length<'a>(items: &[BatchItem<'a>], residue_limit: usize) -> Vec<Vec<BatchItem<'a>>> {
    let length = |item: &BatchItem| item.residues.len();
    let mut sorted = vec![];
    for bucket in chunk_by_residue_count(items, residue_limit * BUCKET_BATCH_COUNT, length) {
        let start = sorted.len();
        sorted.extend_from_slice(bucket);
        sorted[start..].sort_by_key(length);
        // Alternate the order, so that a batch that spans two buckets still has similar lengths.
        if start > 0 && length(&sorted[start - 1]) > length(&sorted[(start + sorted.len()) / 2]) {
            sorted[start..].reverse();
        }
    }
    let batches = chunk_by_residue_count(&sorted, residue_limit, length);
    batches.into_iter().map(<[_]>::to_vec).collect()
}
