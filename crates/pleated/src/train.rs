//! Training: one loop for every network, and the experiments built on it.

mod cache;
pub mod charts;
mod dataset;
mod directory;
mod epoch;
mod experiments;
mod loader;
mod log;
mod optimizer;
mod parameters;
mod resume;
mod run;
mod schedule;
mod selection;
mod transfer;
mod validation;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use crate::model::{EpochLog, ModeScores, Scores};
use burn::tensor::backend::Backend;
pub use directory::CONFIG_FILE;
pub use experiments::{Axis, Search, Trial};
pub use log::Event;
use pleated_data::{Protein, split::hold_out};
use pleated_kernels::{BufferPool, ExecutionMode, resolve_precision};

pub use selection::{Exclusion, ExclusionReason};

use self::{dataset::Dataset, directory::RunDirectory, run::Run, selection::select_proteins};
use crate::{
    batch::transfer::guarded,
    error::{Error, Result},
    inference::Options,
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
/// A run is repeatable: the same config and data give the same weights on the same backend and
/// instruction set, with any number of threads, and however often the run is killed and resumed.
#[derive(Clone)]
#[non_exhaustive]
pub struct Trainer<B: Backend> {
    /// The network and the recipe.
    pub config: Config,
    /// Where to train.
    pub device: B::Device,
    /// The precision, and where an encoder is found.
    pub options: Options,
    /// Goes on from the folder's checkpoint. Without this, a folder that holds a run is refused.
    pub resume: bool,
    /// Starts from this model's weights; its network must be the config's.
    pub start: Option<Model>,
    /// Turns distillation on.
    pub teacher: Option<Arc<Teacher>>,
    /// Where an encoder's features and a teacher's labels are kept; by default `cache` in the
    /// output folder. Runs may share one.
    pub cache: Option<PathBuf>,
    /// The time between checkpoints within an epoch. Each epoch also ends with one.
    pub checkpoint_interval: Duration,
    /// Is told of progress.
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
            observer: Arc::new(|_| {}),
        }
    }

    /// Trains a model, leaving it in `out` with its config, log, curves and checkpoint.
    ///
    /// With no `validation`, a share of the proteins is held out. An ensemble's members are trained
    /// one after another, in folders of their own.
    pub fn train(
        &self,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        out: impl AsRef<Path>,
    ) -> Result<Model> {
        let out = out.as_ref();
        self.config.check()?;
        if self.config.ensemble.members == 1 {
            let proteins = self.select(proteins)?;
            let share = self.config.data.validation_share;
            let held_out = match validation {
                Some(_) => 0,
                None => (proteins.len() as f64 * share).ceil() as usize,
            };
            return self.train_network(proteins, held_out, validation, out);
        }
        let folder = RunDirectory::claim(out, self.resume)?;
        let trainer = self.sharing_cache(out);
        let members = (1..=self.config.ensemble.members).map(|member| {
            trainer.train_member(
                member,
                proteins,
                validation,
                out.join(format!("member-{member}")),
            )
        });
        let ensemble = Model::join(members.collect::<Result<Vec<_>>>()?)?;
        folder.write_config(&self.config)?;
        ensemble.save(out)?;
        Ok(ensemble)
    }

    /// Trains one member (from 1) of the config's ensemble, for [`Model::join`].
    ///
    /// It has a seed of its own, and validates on its own random proteins as well as `validation`.
    pub fn train_member(
        &self,
        member: usize,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        out: impl AsRef<Path>,
    ) -> Result<Model> {
        self.config.check()?;
        let ensemble = &self.config.ensemble;
        if !(1..=ensemble.members).contains(&member) {
            let cause = format!(
                "member {member} is not within 1 to ensemble.members, {}",
                ensemble.members
            );
            return Err(Error::Config(cause));
        }
        let mut trainer = self.clone();
        let seed = &mut trainer.config.training.seed;
        *seed = seed::derive(*seed, format_args!("{} {member}", seed::MEMBER)) >> 1;
        let proteins = self.select(proteins)?;
        trainer.train_network(
            proteins,
            ensemble.validation_proteins,
            validation,
            out.as_ref(),
        )
    }

    fn train_network(
        &self,
        proteins: Vec<Protein>,
        held_out: usize,
        validation: Option<&[Protein]>,
        out: &Path,
    ) -> Result<Model> {
        let (training, mut validating) = self.split(&proteins, held_out, seed::VALIDATION)?;
        drop(proteins);
        if let Some(validation) = validation {
            validating.extend(self.select(validation)?);
        }
        let precision = resolve_precision::<B>(
            self.options.precision,
            ExecutionMode::Training,
            &self.device,
        )?;
        let folder = RunDirectory::claim(out, self.resume)?;
        (self.observer)(Event::Started(out));
        guarded(|| {
            BufferPool::new().scope(|| {
                let dataset = Dataset::prepare(self, &training, &validating, out)?;
                Run::new(self, &dataset, &folder, precision)?.finish()
            })
        })
    }

    /// The labelled proteins that `config.data` admits. The observer receives the count of the rest.
    fn select(&self, proteins: &[Protein]) -> Result<Vec<Protein>> {
        select_proteins(proteins, &self.config, |exclusion| {
            (self.observer)(Event::Excluded(exclusion));
        })
    }

    /// The proteins to keep, and about `count` to hold out.
    fn split(
        &self,
        proteins: &[Protein],
        count: usize,
        purpose: &str,
    ) -> Result<(Vec<Protein>, Vec<Protein>)> {
        let seed = seed::derive(self.config.training.seed, purpose);
        let (kept, held) = hold_out(proteins, count, self.config.data.grouping, seed);
        if kept.is_empty() || (held.is_empty() && count > 0) {
            return Err(Error::Data(format!(
                "{} proteins are too few, or too alike, to hold {count} out for {purpose}",
                proteins.len()
            )));
        }
        Ok((pick(proteins, &kept), pick(proteins, &held)))
    }

    /// A trainer for runs inside `out`, which all use one cache.
    fn sharing_cache(&self, out: &Path) -> Self {
        Self {
            cache: Some(self.cache_folder(out)),
            ..self.clone()
        }
    }

    fn cache_folder(&self, out: &Path) -> PathBuf {
        self.cache.clone().unwrap_or_else(|| out.join("cache"))
    }
}

fn pick(proteins: &[Protein], indices: &[usize]) -> Vec<Protein> {
    indices
        .iter()
        .map(|&index| proteins[index].clone())
        .collect()
}
