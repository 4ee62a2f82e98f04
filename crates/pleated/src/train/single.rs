//! Runs that train one model: a network or an ensemble, with or without a held-out test.

use std::{path::Path, sync::Arc};

use burn::tensor::backend::Backend;
use pleated_data::{Evaluation, Protein};
use pleated_kernels::BufferPool;

use super::{
    dataset::Dataset, directory::RunDirectory, log::Event, record::RunKind,
    retired::find_retired_models, run::Run, trainer::Trainer,
};
use crate::{
    batch::transfer::run_guarded,
    error::{Error, Result},
    model::Model,
    seed,
};

impl<B: Backend> Trainer<B> {
    /// Trains a model, and writes it to `output_directory` with its config, log and checkpoint.
    ///
    /// With no `validation`, a fraction of the proteins is held out. An ensemble's members are
    /// trained sequentially, each in a subdirectory.
    pub fn train(
        &self,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Model> {
        let path = output_directory.as_ref();
        let (proteins, validation) = self.select_data(proteins, validation)?;
        let (validation, trainer) = (
            validation.as_deref(),
            self.fit_ensemble(proteins.len(), path)?,
        );
        let record =
            trainer.create_record(RunKind::for_config(&self.config), &proteins, validation)?;
        RunDirectory::run(path, record, self.open_mode(), |directory| {
            trainer.train_in(directory, &proteins, validation)
        })
    }

    /// Holds out the fraction `test_share` of the proteins, trains on the rest, and scores the model
    /// on the held-out proteins.
    pub fn train_and_test(
        &self,
        proteins: &[Protein],
        test_share: f64,
        validation: Option<&[Protein]>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Evaluation> {
        if !(test_share > 0.0 && test_share < 1.0) {
            return Err(Error::Config(format!(
                "the test share is {test_share}, not between 0 and 1"
            )));
        }
        let path = output_directory.as_ref();
        let (proteins, validation) = self.select_data(proteins, validation)?;
        let test_count = (proteins.len() as f64 * test_share).ceil() as usize;
        let (training, test) = self.split(&proteins, test_count, seed::TESTING)?;
        let (validation, trainer) = (
            validation.as_deref(),
            self.fit_ensemble(training.len(), path)?,
        );
        let record =
            trainer.create_record(RunKind::HeldOutTest { test_share }, &proteins, validation)?;
        RunDirectory::run(path, record, self.open_mode(), |directory| {
            let model = trainer.train_in(directory, &training, validation)?;
            Ok(trainer.test(&model, &test, path)?.0)
        })
    }

    /// Trains the config's network or ensemble on proteins that are already selected.
    pub(super) fn train_in(
        &self,
        directory: &RunDirectory,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
    ) -> Result<Model> {
        if self.config.ensemble.members > 1 {
            return self.train_ensemble(proteins, validation, directory);
        }
        let held_out_count = match validation {
            Some(_) => 0,
            None => self.count_validation_proteins(proteins.len()),
        };
        self.train_network(proteins, held_out_count, validation, directory)
    }

    /// Trains one network, and validates it on `held_out_count` of `proteins` and on `validation`.
    pub(super) fn train_network(
        &self,
        proteins: &[Protein],
        held_out_count: usize,
        validation: Option<&[Protein]>,
        directory: &RunDirectory,
    ) -> Result<Model> {
        let (training, mut validating) = self.split(proteins, held_out_count, seed::VALIDATION)?;
        validating.extend_from_slice(validation.unwrap_or_default());
        (self.observer)(Event::Started(&directory.path));
        let trainer = self.with_original_models(&directory.path)?;
        run_guarded(&self.device, || {
            BufferPool::new().scope(|| {
                let dataset = Dataset::prepare(&trainer, &training, &validating, &directory.path)?;
                Run::new(&trainer, &dataset, directory)?.finish()
            })
        })
    }

    /// A trainer with the versions of the pretrained models that the run at `path` began with.
    fn with_original_models(&self, path: &Path) -> Result<Self> {
        let mut trainer = self.clone();
        let teacher = self.teacher.as_ref().map(|teacher| &teacher.model);
        let [start, teacher] = find_retired_models([self.start.as_ref(), teacher], path)?;
        trainer.start = start.or(trainer.start);
        if let Some((teacher, model)) = trainer.teacher.as_mut().zip(teacher) {
            Arc::make_mut(teacher).model = model;
        }
        Ok(trainer)
    }
}
