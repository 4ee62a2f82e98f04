//! The settings of training, and the steps that every kind of run shares.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use burn::tensor::backend::Backend;
use pleated_data::{Evaluation, Prediction, Protein, Reduction, split::hold_out};
use pleated_kernels::{ExecutionMode, Precision, resolve_precision};

use super::{
    directory::OpenMode,
    files::HELD_OUT_FILE,
    log::Event,
    record::{InputChecksums, InputSources, RunKind, RunRecord, hash_proteins, write_json},
    selection::select_proteins,
};
use crate::{
    error::{Error, Result},
    inference::{Options, Predictor},
    model::{Model, config::Config},
    seed,
};

/// A model whose probabilities a student learns from, and the proteins that it is to label.
#[derive(Debug, Clone)]
pub struct Teacher {
    /// The model.
    pub model: Model,
    /// Proteins, whose own labels are not used.
    pub proteins: Vec<Protein>,
}

/// Trains networks on backend `B`, to which it adds autodiff itself.
///
/// A run is reproducible: the same config and data give the same weights on the same backend and
/// instruction set, with any number of threads, and however often the run is killed and resumed.
#[derive(Clone)]
#[non_exhaustive]
pub struct Trainer<B: Backend> {
    /// The network and its hyperparameters.
    pub config: Config,
    /// The device to train on.
    pub device: B::Device,
    /// The precision, and the location of an encoder.
    pub options: Options,
    /// Continues the run in the output directory, if it is this run. Without this, a directory that
    /// holds a checkpoint or a model is rejected.
    pub resume: bool,
    /// The model whose weights initialize the network.
    pub start: Option<Model>,
    /// Enables distillation.
    pub teacher: Option<Arc<Teacher>>,
    /// The directory for an encoder's features and a teacher's labels; by default `cache` in the
    /// output directory. Runs may share one.
    pub cache: Option<PathBuf>,
    /// The time between checkpoints within an epoch. Each epoch also ends with one.
    pub checkpoint_interval: Duration,
    /// Is recorded in the output directory, for [`SavedRun::sources`](super::SavedRun::sources).
    pub sources: InputSources,
    /// Receives progress events.
    pub observer: Arc<dyn Fn(Event) + Send + Sync>,
}

impl<B: Backend> Trainer<B> {
    /// A trainer that starts from random weights and reports nothing.
    pub fn new(config: Config, device: &B::Device) -> Self {
        Self {
            config,
            device: device.clone(),
            options: Options::default(),
            resume: false,
            start: None,
            teacher: None,
            cache: None,
            checkpoint_interval: Duration::from_secs(120),
            sources: InputSources::default(),
            observer: Arc::new(|_| {}),
        }
    }

    /// Scores `model` on `proteins`, and writes the report to the directory at `path`.
    pub(super) fn test(
        &self,
        model: &Model,
        proteins: &[Protein],
        path: &Path,
    ) -> Result<(Evaluation, Vec<Prediction>)> {
        let predictor = Predictor::<B>::new(model, &self.device, &self.options)?;
        let predictions = predictor
            .predict_iter(proteins.to_vec())
            .collect::<Result<Vec<_>>>()?;
        let mut evaluation = Evaluation::new(Reduction::Usual);
        for (protein, prediction) in proteins.iter().zip(&predictions) {
            evaluation.add(protein, prediction)?;
        }
        write_json(&path.join(HELD_OUT_FILE), &evaluation.report())?;
        Ok((evaluation, predictions))
    }

    /// Checks the config and the precision, and describes a run of this trainer.
    pub(super) fn create_record(
        &self,
        kind: RunKind,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
    ) -> Result<RunRecord> {
        self.config.check()?;
        resolve_precision::<B>(
            self.options.precision,
            ExecutionMode::Training,
            &self.device,
        )?;
        let teacher = self.teacher.as_deref();
        let checksums = InputChecksums {
            data: Some(hash_proteins(proteins)),
            validation: validation.map(hash_proteins),
            start: self.start.as_ref().map(Model::checksum),
            teacher: teacher.map(|teacher| teacher.model.checksum()),
            unlabelled: teacher.map(|teacher| hash_proteins(&teacher.proteins)),
        };
        Ok(RunRecord::new(
            kind,
            self.config.clone(),
            checksums,
            self.sources.to_absolute(),
        ))
    }

    /// `Auto` is int8 wherever prediction's is, except in a run that began when it meant 16 bits.
    pub(super) fn choose_precision(&self, began_in_format_1: bool) -> Result<Precision> {
        let resolve = |mode| resolve_precision::<B>(self.options.precision, mode, &self.device);
        let training = resolve(ExecutionMode::Training)?;
        Ok(match resolve(ExecutionMode::Prediction)? {
            Precision::Int8 if !began_in_format_1 => Precision::Int8,
            _ => training,
        })
    }

    pub(super) fn open_mode(&self) -> OpenMode {
        match self.resume {
            true => OpenMode::Resume,
            false => OpenMode::Create,
        }
    }

    /// Applies [`Self::fit_validation_size`] if the config has an ensemble.
    pub(super) fn fit_ensemble(&self, protein_count: usize, path: &Path) -> Result<Self> {
        match self.config.ensemble.members {
            1 => Ok(self.clone()),
            _ => self.fit_validation_size(protein_count, path),
        }
    }

    /// The labelled proteins that `config.data` admits. The observer receives the count of the rest.
    pub(super) fn select(&self, proteins: &[Protein]) -> Result<Vec<Protein>> {
        select_proteins(proteins, &self.config, |exclusion| {
            (self.observer)(Event::Excluded(exclusion));
        })
    }

    /// Applies [`Self::select`] to the training and validation proteins.
    pub(super) fn select_data(
        &self,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
    ) -> Result<(Vec<Protein>, Option<Vec<Protein>>)> {
        let proteins = self.select(proteins)?;
        let validation = validation.map(|proteins| self.select(proteins));
        Ok((proteins, validation.transpose()?))
    }

    pub(super) fn count_validation_proteins(&self, protein_count: usize) -> usize {
        (protein_count as f64 * self.config.data.validation_share).ceil() as usize
    }

    /// Returns the proteins to keep, and about `count` to hold out. `label` is hashed into the seed.
    pub(super) fn split(
        &self,
        proteins: &[Protein],
        count: usize,
        label: &str,
    ) -> Result<(Vec<Protein>, Vec<Protein>)> {
        let seed = seed::derive(self.config.training.seed, label);
        let (kept, held_out) = hold_out(proteins, count, self.config.data.grouping, seed);
        if kept.is_empty() || (held_out.is_empty() && count > 0) {
            return Err(Error::Data(format!(
                "{} proteins are too few, or too closely related, to hold out {count} for {label}",
                proteins.len()
            )));
        }
        Ok((
            gather_proteins(proteins, &kept),
            gather_proteins(proteins, &held_out),
        ))
    }

    /// A trainer for the runs inside `output_directory`, which all use one cache.
    pub(super) fn with_shared_cache(&self, output_directory: &Path) -> Self {
        Self {
            cache: Some(self.cache_directory(output_directory)),
            ..self.clone()
        }
    }

    pub(super) fn cache_directory(&self, output_directory: &Path) -> PathBuf {
        let default = || output_directory.join("cache");
        self.cache.clone().unwrap_or_else(default)
    }
}

pub(super) fn gather_proteins(proteins: &[Protein], indices: &[usize]) -> Vec<Protein> {
    indices
        .iter()
        .map(|&index| proteins[index].clone())
        .collect()
}
