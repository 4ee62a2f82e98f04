//! The part of a predictor that depends on the backend: one batch in, host values out.

use std::fmt::Debug;

use burn::tensor::{Tensor, backend::Backend};
use pleated_data::{Prediction, Protein};
use pleated_kernels::{BufferPool, Packing, Precision, concat_features};
use rayon::prelude::*;

use super::{
    batcher::pack_proteins,
    embedding::{Embedding, FeatureSource},
    options::Options,
};
use crate::{
    batch::{
        Batch, BatchLimits,
        transfer::{read_rows_by_protein, read_values, run_guarded},
    },
    cancellation::CancellationToken,
    encoder::Esm,
    error::{Error, Result},
    model::{Description, Model, ProfileUse},
    nn::{Dcrnn, tasks::Tasks},
    weights::ParameterLoader,
};

/// For each member, a row for each residue of a batch.
pub(super) type MemberLogits = Vec<Vec<f32>>;

/// An [`Ensemble`] with its backend erased.
pub(super) trait BatchRunner: Debug + Send + Sync {
    /// The part of a prediction that needs the device.
    fn compute_logits(
        &self,
        proteins: &[&Protein],
        cancellation: &CancellationToken,
    ) -> Result<MemberLogits>;

    /// The rest: calibrates the members' outputs, and averages them.
    fn build_predictions(
        &self,
        proteins: &[&Protein],
        logits: MemberLogits,
    ) -> Result<Vec<Prediction>>;

    fn embed_batch(
        &self,
        proteins: &[&Protein],
        source: FeatureSource,
        cancellation: &CancellationToken,
    ) -> Result<Vec<Embedding>>;
}

/// A model's networks and encoder on a device, with prepacked weights.
#[derive(Debug)]
pub(super) struct Ensemble<B: Backend> {
    members: Vec<(Dcrnn<B>, Description)>,
    encoder: Option<Esm<B>>,
    limits: BatchLimits,
    buffers: BufferPool,
    device: B::Device,
}

impl<B: Backend> Ensemble<B> {
    pub fn new(
        model: &Model,
        device: &B::Device,
        options: &Options,
        precision: Precision,
        limits: BatchLimits,
    ) -> Result<Self> {
        let members = model.members.iter().map(|member| {
            let loader = ParameterLoader::from_seed(0, device).for_inference(precision);
            let network = member.build(loader, &model.file)?;
            Ok((network, member.description.clone()))
        });
        let identity = model.description().encoder.as_ref();
        Ok(Self {
            members: members.collect::<Result<_>>()?,
            encoder: (identity.map(|identity| options.load_encoder(identity, device)))
                .transpose()?,
            limits,
            buffers: BufferPool::new(),
            device: device.clone(),
        })
    }

    /// Calls `work` with the encoder's features of `proteins`, if the model has an encoder.
    fn run_with_features<T>(
        &self,
        proteins: &[&Protein],
        cancellation: &CancellationToken,
        work: impl FnOnce(Option<Tensor<B, 2>>) -> Result<T>,
    ) -> Result<T> {
        cancellation.check()?;
        let encode = |encoder: &Esm<B>| encoder.encode(proteins, self.limits, cancellation);
        run_guarded(&self.device, || {
            (self.buffers).scope(|| work(self.encoder.as_ref().map(encode).transpose()?))
        })
    }

    fn make_batch(
        &self,
        description: &Description,
        proteins: &[&Protein],
        features: &Option<Tensor<B, 2>>,
    ) -> Batch<B> {
        let batch = pack_proteins(proteins, &description.tokenizer, description.profile);
        Batch {
            features: features.clone(),
            ..batch.upload(&self.device)
        }
    }
}

impl<B: Backend> BatchRunner for Ensemble<B> {
    fn compute_logits(
        &self,
        proteins: &[&Protein],
        cancellation: &CancellationToken,
    ) -> Result<MemberLogits> {
        self.run_with_features(proteins, cancellation, |features| {
            let logits = self.members.iter().map(|(network, description)| {
                network
                    .forward(&self.make_batch(description, proteins, &features))
                    .values
            });
            // Every member is queued before the first read waits for the device.
            logits
                .collect::<Vec<_>>()
                .into_iter()
                .map(read_values)
                .collect()
        })
    }

    fn build_predictions(
        &self,
        proteins: &[&Protein],
        logits: MemberLogits,
    ) -> Result<Vec<Prediction>> {
        let tasks = self.members[0].1.config.network.tasks();
        let is_trained = |&task: &_| {
            let mut members = self.members.iter();
            members.all(|(_, description)| description.trained_tasks.contains(task))
        };
        let trained_tasks = Tasks::new(tasks.iter().filter(is_trained));
        let reads_profiles =
            (self.members.iter()).any(|(_, description)| description.profile != ProfileUse::Never);
        let packing = Packing::new(
            proteins
                .iter()
                .map(|protein| protein.len() * tasks.output_count()),
        );
        let ranges: Vec<_> = packing.ranges().collect();
        let predictions = proteins.par_iter().zip(ranges).map(|(protein, range)| {
            let mut rows = vec![0.0; range.len()];
            for (count, ((_, description), logits)) in
                (1usize..).zip(self.members.iter().zip(&logits))
            {
                let mut outputs = logits[range.clone()].to_vec();
                description.activate(protein, &mut outputs);
                for (mean, output) in rows.iter_mut().zip(outputs) {
                    *mean += (output - *mean) / count as f32;
                }
            }
            Error::check_finite(protein, &rows)?;
            let prediction = tasks.build_prediction(protein, &rows, trained_tasks);
            Ok(prediction.with_profile_used(reads_profiles && protein.profile().is_some()))
        });
        predictions.collect()
    }

    fn embed_batch(
        &self,
        proteins: &[&Protein],
        source: FeatureSource,
        cancellation: &CancellationToken,
    ) -> Result<Vec<Embedding>> {
        let source = source.resolve_for(self.encoder.is_some())?;
        let rows = self.run_with_features(proteins, cancellation, |features| {
            let features = match (source, features) {
                (FeatureSource::Encoder, Some(features)) => features,
                (_, features) => {
                    let trunks = self.members.iter().map(|(network, description)| {
                        network.forward_trunk(&self.make_batch(description, proteins, &features))
                    });
                    concat_features(trunks.collect())
                }
            };
            let packing = Packing::new(proteins.iter().map(|protein| protein.len()));
            read_rows_by_protein(features, &packing)
        })?;
        let embeddings = proteins.iter().zip(rows).map(|(protein, rows)| {
            Error::check_finite(protein, &rows)?;
            Ok(Embedding::new(protein, rows))
        });
        embeddings.collect()
    }
}
