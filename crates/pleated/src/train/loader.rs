//! Builds a batch's inputs and targets on the host, from the proteins and the cache.

use std::{borrow::Cow, ops::Range};

use burn::tensor::backend::Backend;
use half::{f16, slice::HalfFloatSliceExt};
use pleated_data::Protein;
use rayon::prelude::*;

use super::{
    cache::CachedRows,
    epoch::{BatchItem, ProfileInput},
};
use crate::{
    batch::{Batch, Crop, HostBatch, Tokenizer, transfer::upload_f16_matrix},
    error::Result,
    nn::{
        loss::{Targets, encode_labels},
        tasks::Tasks,
    },
};

/// The inputs of a batch, not yet on the device.
pub(super) struct HostInputs {
    batch: HostBatch,
    /// An encoder's rows, and their width.
    features: Option<(Vec<f16>, usize)>,
}

impl HostInputs {
    pub fn load(items: &[BatchItem], tokenizer: &Tokenizer) -> Result<Self> {
        let proteins: Vec<_> = items.par_iter().map(apply_profile_input).collect();
        let crops = items.iter().zip(&proteins).map(|(item, protein)| Crop {
            protein,
            residues: item.residues.clone(),
            use_profile: !matches!(item.profile, ProfileInput::Hidden),
        });
        let features = items
            .iter()
            .map(|item| Some((item.sample.features.as_ref()?, item.residues.clone())));
        let features = match features.collect::<Option<Vec<_>>>() {
            Some(parts) => Some((read_rows(&parts)?, parts[0].0.width)),
            None => None,
        };
        Ok(Self {
            batch: HostBatch::new(&crops.collect::<Vec<_>>(), tokenizer),
            features,
        })
    }

    pub fn upload<B: Backend>(self, device: &B::Device) -> Batch<B> {
        let mut batch = self.batch.upload::<B>(device);
        batch.features = self
            .features
            .map(|(values, width)| upload_f16_matrix(values, width, device));
        batch
    }
}

fn apply_profile_input<'a>(item: &BatchItem<'a>) -> Cow<'a, Protein> {
    let protein = item.sample.protein;
    let (ProfileInput::Varied { depth, scale }, Some(profile)) = (item.profile, protein.profile())
    else {
        return Cow::Borrowed(protein);
    };
    let to_score = |value: f32| (value / (1.0 - value)).ln().clamp(-16.0, 16.0);
    let substitution = protein.clone().with_substitution_profile();
    let mut varied = substitution.profile().unwrap_or_default().to_vec();
    for (value, &own) in varied
        .as_flattened_mut()
        .iter_mut()
        .zip(profile.as_flattened())
    {
        let score = scale * (depth * to_score(own) + (1.0 - depth) * to_score(*value));
        *value = 1.0 / (1.0 + (-score).exp());
    }
    Cow::Owned(
        substitution
            .with_profile(varied)
            .expect("a logistic lies between 0 and 1"),
    )
}

/// The cached rows of these residue ranges, concatenated.
fn read_rows(parts: &[(&CachedRows, Range<usize>)]) -> Result<Vec<f16>> {
    let count_values = |(rows, residues): &(&CachedRows, Range<usize>)| rows.width * residues.len();
    let mut values = bytemuck::zeroed_vec(parts.iter().map(count_values).sum());
    let mut rest = &mut values[..];
    let outputs: Vec<_> = parts
        .iter()
        .filter_map(|part| rest.split_off_mut(..count_values(part)))
        .collect();
    let reads = parts.par_iter().zip(outputs);
    reads.try_for_each(|((rows, residues), output)| rows.read(residues.start, output))?;
    Ok(values)
}

pub(super) fn load_targets(items: &[BatchItem], tasks: Tasks) -> Result<Targets> {
    let rows = items.par_iter().map(
        |BatchItem {
             sample, residues, ..
         }| match &sample.teacher_targets {
            Some(rows) => Ok(read_rows(&[(rows, residues.clone())])?.to_f32_vec()),
            None => Ok(encode_labels(tasks, sample.protein, residues.clone())),
        },
    );
    Ok(Targets {
        rows: rows.collect::<Result<Vec<_>>>()?.concat(),
        tasks,
    })
}
