//! A run's proteins, with their encoder features and a teacher's labels.

use std::{collections::HashMap, path::Path};

use burn::tensor::backend::Backend;
use half::{f16, vec::HalfFloatVecExt};
use pleated_data::Protein;
use pleated_kernels::{ExecutionMode, resolve_precision};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::{
    cache::{Cache, CachedRows},
    log::Event,
    trainer::{Teacher, Trainer},
    transfer::check_transfer,
};
use crate::{
    batch::{BatchLimits, Tokenizer, transfer::read_f16_values},
    encoder::{EncoderIdentity, Esm},
    error::{Error, Result},
    inference::Predictor,
    model::{Description, Model, ProfileUse, config::Config},
    nn::{
        loss::encode_prediction,
        tasks::{Task, Tasks},
    },
};

pub(super) struct Sample<'a> {
    pub protein: &'a Protein,
    pub features: Option<CachedRows>,
    /// A teacher's outputs, which replace the protein's labels.
    pub teacher_targets: Option<CachedRows>,
}

pub(super) struct Dataset<'a> {
    pub labelled: Vec<Sample<'a>>,
    /// The indices into `labelled` of each cluster. A protein with no cluster is one of its own.
    pub clusters: Vec<Vec<usize>>,
    pub model_labelled: Vec<Sample<'a>>,
    pub validation: Vec<Sample<'a>>,
    pub tokenizer: Tokenizer,
    pub encoder: Option<EncoderIdentity>,
    pub profile: ProfileUse,
    pub trained_tasks: Tasks,
}

fn to_samples(proteins: &[Protein]) -> Vec<Sample<'_>> {
    let to_sample = |protein| Sample {
        protein,
        features: None,
        teacher_targets: None,
    };
    proteins.iter().map(to_sample).collect()
}

pub(super) fn count_residues(samples: &[Sample]) -> usize {
    samples.iter().map(|sample| sample.protein.len()).sum()
}

fn group_by_cluster(proteins: &[Protein]) -> Vec<Vec<usize>> {
    let (mut groups, mut group_indices) = (vec![], HashMap::new());
    for (index, protein) in proteins.iter().enumerate() {
        let next = groups.len();
        let group_index = protein.cluster().map_or(next, |cluster| {
            *group_indices.entry(cluster).or_insert(next)
        });
        groups.resize(next.max(group_index + 1), vec![]);
        groups[group_index].push(index);
    }
    groups
}

/// The tasks that the labels, the start model or the teacher give the network something for.
fn find_trained_tasks(
    config: &Config,
    proteins: &[Protein],
    start: Option<&Description>,
    teacher: Option<&Description>,
) -> Result<Tasks> {
    let is_trained = |&task: &Task| {
        // Eight states from a teacher are also three.
        let is_taught = |teacher: &Description| {
            task == Task::ThreeStates || teacher.trained_tasks.contains(task)
        };
        config.training.get_task_weight(task) > 0.0
            && (start.is_some_and(|start| start.trained_tasks.contains(task))
                || teacher.is_some_and(is_taught)
                || proteins.iter().any(|protein| task.has_labels(protein)))
    };
    let tasks = config.network.tasks();
    match is_trained(&tasks.state_task()) {
        true => Ok(Tasks::new(tasks.iter().filter(is_trained))),
        false => Err(Error::Data(
            "no protein has secondary structure labels".into(),
        )),
    }
}

/// Eight-state outputs cannot be trained on, or scored against, three-state labels.
fn check_state_labels<'a>(
    mut proteins: impl Iterator<Item = &'a Protein>,
    teacher: Option<&Description>,
) -> Result<()> {
    let source = match proteins.find(|protein| !protein.has_eight_states()) {
        Some(protein) => format!("protein {:?} has", protein.id()),
        None if teacher.is_some_and(|teacher| teacher.config.network.three_states) => {
            "the teacher gives".into()
        }
        None => return Ok(()),
    };
    Err(Error::Data(format!(
        "{source} three-state labels, but the network has eight states; set network.three_states=true"
    )))
}

impl<'a> Dataset<'a> {
    pub fn prepare<B: Backend>(
        trainer: &'a Trainer<B>,
        training: &'a [Protein],
        validation: &'a [Protein],
        output_directory: &Path,
    ) -> Result<Self> {
        let (config, network) = (&trainer.config, &trainer.config.network);
        if trainer
            .start
            .as_ref()
            .is_some_and(|model| model.members.len() > 1)
        {
            return Err(Error::Config(
                "the start model is an ensemble; start from one of its members".into(),
            ));
        }
        let (teacher, start) = (
            trainer.teacher.as_deref(),
            trainer.start.as_ref().map(Model::description),
        );
        start
            .map(|start| check_transfer(start, network))
            .transpose()?;
        let teacher_description = teacher.map(|teacher| teacher.model.description());
        if !network.three_states {
            check_state_labels(training.iter().chain(validation), teacher_description)?;
        }
        let unlabelled = teacher.map_or(&[][..], |teacher| &teacher.proteins);
        let proteins = training.iter().chain(unlabelled);
        let profile_count = proteins
            .clone()
            .filter(|protein| protein.profile().is_some())
            .count();
        let profile = match config.data.hide_profile {
            probability if !network.profile || profile_count == 0 || probability == 1.0 => {
                ProfileUse::Never
            }
            0.0 if profile_count == proteins.clone().count() => ProfileUse::Always,
            _ => ProfileUse::Optional,
        };
        let mut dataset = Self {
            labelled: to_samples(training),
            clusters: group_by_cluster(training),
            model_labelled: to_samples(unlabelled),
            validation: to_samples(validation),
            tokenizer: match start {
                Some(start) => start.tokenizer.clone(),
                None => Tokenizer::fit(network.ngram, proteins),
            },
            encoder: None,
            profile: match start {
                Some(start) if start.profile != profile => ProfileUse::Optional,
                _ => profile,
            },
            trained_tasks: find_trained_tasks(config, training, start, teacher_description)?,
        };
        let cache_directory = trainer.cache_directory(output_directory);
        if let Some(teacher) = teacher {
            dataset.add_teacher_targets(trainer, teacher, &cache_directory)?;
        }
        if let Some(name) = &network.encoder {
            dataset.add_features(trainer, name, &cache_directory)?;
        }
        Ok(dataset)
    }

    fn add_features<B: Backend>(
        &mut self,
        trainer: &Trainer<B>,
        name: &str,
        cache_directory: &Path,
    ) -> Result<()> {
        let (device, options) = (&trainer.device, &trainer.options);
        let inherited = trainer
            .start
            .as_ref()
            .and_then(|start| start.description().encoder.as_ref());
        let directory = options.locate_encoder(name, inherited.map(|encoder| &*encoder.sha256))?;
        let identity = EncoderIdentity::read(name, &directory)?;
        if let Some(expected) = inherited.filter(|expected| expected.sha256 != identity.sha256) {
            return Err(expected.make_mismatch_error(&directory));
        }
        let precision =
            resolve_precision::<B>(options.precision, ExecutionMode::Prediction, device)?;
        let producer = format!("encoder-{:.16}-{precision}", identity.sha256);
        let mut cache = Cache::open(cache_directory.join(producer), identity.shape.features)?;
        let parts = [
            &mut self.labelled,
            &mut self.model_labelled,
            &mut self.validation,
        ];
        let samples: Vec<_> = parts.into_iter().flatten().collect();
        let proteins: Vec<_> = samples.iter().map(|sample| sample.protein).collect();
        let limits = BatchLimits::for_backend::<B>(true, options.batch_residues);
        let mut encoder = None;
        let compute = |proteins: &[&Protein]| {
            options.cancellation.check()?;
            let encoder = load_once(&mut encoder, || {
                Esm::<B>::load_prepacked(&directory, device, precision)
            })?;
            read_f16_values(encoder.encode(proteins, limits, &options.cancellation)?)
        };
        let report_progress = |done, total| (trainer.observer)(Event::Encoding { done, total });
        let shard_residues = limits.read_ahead_residues();
        let rows = cache.get_or_compute(&proteins, shard_residues, compute, report_progress)?;
        for (sample, rows) in samples.into_iter().zip(rows) {
            sample.features = Some(rows);
        }
        self.encoder = Some(identity);
        Ok(())
    }

    fn add_teacher_targets<B: Backend>(
        &mut self,
        trainer: &Trainer<B>,
        teacher: &Teacher,
        cache_directory: &Path,
    ) -> Result<()> {
        let (network, model) = (&trainer.config.network, &teacher.model);
        let (tasks, mut options) = (network.tasks(), trainer.options.clone());
        let precision = resolve_precision::<B>(
            options.precision,
            ExecutionMode::Prediction,
            &trainer.device,
        )?;
        let task_mask: u32 = tasks.iter().map(|task| 1 << task as u32).sum();
        let producer = format!("teacher-{:.16}-{task_mask:x}-{precision}", model.checksum());
        let mut cache = Cache::open(cache_directory.join(producer), tasks.target_count())?;
        let encoder = model
            .description()
            .encoder
            .as_ref()
            .map(|encoder| &encoder.name);
        if network
            .encoder
            .as_ref()
            .is_some_and(|name| Some(name) != encoder)
        {
            // That directory holds the student's encoder.
            options.encoder_folder = None;
        }
        let mut predictor = None;
        let compute = |proteins: &[&Protein]| {
            options.cancellation.check()?;
            let predictor = load_once(&mut predictor, || {
                Predictor::<B>::new(model, &trainer.device, &options)
            })?;
            let proteins: Vec<_> = proteins.iter().map(|&protein| protein.clone()).collect();
            let predictions = predictor.predict_all(&proteins)?;
            let rows = predictions.par_iter().map(|prediction| {
                Vec::<f16>::from_f32_slice(&encode_prediction(tasks, prediction))
            });
            Ok(rows.collect::<Vec<_>>().concat())
        };
        let proteins: Vec<_> = teacher.proteins.iter().collect();
        let report_progress = |done, total| (trainer.observer)(Event::Labelling { done, total });
        let shard_residues =
            BatchLimits::for_backend::<B>(encoder.is_some(), None).read_ahead_residues();
        let rows = cache.get_or_compute(&proteins, shard_residues, compute, report_progress)?;
        for (sample, rows) in self.model_labelled.iter_mut().zip(rows) {
            sample.teacher_targets = Some(rows);
        }
        Ok(())
    }

    /// The width of the encoder's features; 0 with no encoder.
    pub fn encoder_width(&self) -> usize {
        self.encoder
            .as_ref()
            .map_or(0, |encoder| encoder.shape.features)
    }

    /// A hash of every sequence, profile and label that training with `config` depends on.
    /// Checkpoints store it, so its value for a config of an earlier format version cannot change.
    pub fn compute_checksum(&self, config: &Config) -> String {
        let mut hasher = Sha256::new();
        for part in [&self.labelled, &self.model_labelled, &self.validation] {
            hasher.update(format!("{} proteins", part.len()));
            for protein in part.iter().map(|sample| sample.protein) {
                let classes = (0..protein.len()).flat_map(|index| {
                    let state = protein.states().and_then(|states| states[index]);
                    let accessibility = Task::Accessibility.get_class(protein, index);
                    [
                        state.map(|state| state.index()),
                        accessibility.map(|class| 8 + class),
                    ]
                });
                let classes = classes.map(|class| class.map_or(u8::MAX, |class| class as u8));
                hasher.update(protein.sequence());
                hasher.update(classes.collect::<Vec<_>>());
                // Quantized, as the logistic's last bit differs between systems.
                let profile = protein.profile().unwrap_or_default().as_flattened();
                hasher.update(
                    profile
                        .iter()
                        .map(|value| (value * 255.0) as u8)
                        .collect::<Vec<_>>(),
                );
                for track in config.network.tasks().iter().filter_map(Task::track) {
                    let labels = (0..protein.len()).filter_map(|index| {
                        Some([index as u32, protein.label(track, index)?.to_bits()])
                    });
                    hasher.update(
                        labels
                            .flatten()
                            .flat_map(u32::to_le_bytes)
                            .collect::<Vec<_>>(),
                    );
                }
            }
        }
        if config.data.per_cluster > 0 {
            hasher.update(format!("{:?}", self.clusters));
        }
        hex::encode(hasher.finalize())
    }
}

/// Loads a model only on the first cache miss.
fn load_once<T>(slot: &mut Option<T>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match slot {
        Some(loaded) => Ok(loaded),
        None => Ok(slot.insert(load()?)),
    }
}
