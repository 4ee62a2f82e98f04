//! Bagging: members that differ in their seeds and validation proteins.

use std::path::Path;

use burn::tensor::backend::Backend;
use pleated_data::Protein;

use super::{
    directory::RunDirectory,
    files::ChildRun,
    log::Event,
    record::RunKind,
    saved::{SavedRun, derive_member_seed},
    selection::ValidationReduction,
    trainer::Trainer,
};
use crate::{
    error::{Error, Result},
    model::{Model, config::EnsembleConfig},
};

impl<B: Backend> Trainer<B> {
    /// Trains one member (from 1) of the config's ensemble, for [`join_models`](super::join_models).
    ///
    /// It has a seed of its own, and validates on its own random proteins as well as `validation`.
    pub fn train_member(
        &self,
        member: usize,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Model> {
        let member_count = self.config.ensemble.members;
        if !(1..=member_count).contains(&member) {
            return Err(Error::Config(format!(
                "member {member} is outside 1 to ensemble.members = {member_count}"
            )));
        }
        let path = output_directory.as_ref();
        let (proteins, validation) = self.select_data(proteins, validation)?;
        let trainer = self.fit_validation_size(proteins.len(), path)?;
        trainer.run_member(member, &proteins, validation.as_deref(), path)
    }

    fn run_member(
        &self,
        member: usize,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        path: &Path,
    ) -> Result<Model> {
        let mut trainer = self.clone();
        trainer.config.training.seed = derive_member_seed(self.config.training.seed, member);
        let held_out_count = self.config.ensemble.validation_proteins;
        let record = self.create_record(RunKind::Member { member }, proteins, validation)?;
        RunDirectory::run(path, record, self.open_mode(), |directory| {
            trainer.train_network(proteins, held_out_count, validation, directory)
        })
    }

    /// Trains each member in a subdirectory, and saves their ensemble in `directory`.
    pub(super) fn train_ensemble(
        &self,
        proteins: &[Protein],
        validation: Option<&[Protein]>,
        directory: &RunDirectory,
    ) -> Result<Model> {
        let trainer = self.with_shared_cache(&directory.path);
        let members = (1..=self.config.ensemble.members).map(|member| {
            let path = ChildRun::Member.path(&directory.path, member);
            trainer.run_member(member, proteins, validation, &path)
        });
        let ensemble = Model::join(members.collect::<Result<Vec<_>>>()?)?;
        directory.write_config(&self.config)?;
        ensemble.save(&directory.path)?;
        Ok(ensemble)
    }

    /// A trainer whose `ensemble.validation_proteins` leaves most of `protein_count` for training.
    ///
    /// The default is limited to a tenth of the proteins, about its fraction of Li & Yu's data, and
    /// any other value to a half.
    pub(super) fn fit_validation_size(&self, protein_count: usize, path: &Path) -> Result<Self> {
        let mut trainer = self.clone();
        let requested = self.config.ensemble.validation_proteins;
        let is_default = requested == EnsembleConfig::default().validation_proteins;
        let limit = (protein_count / if is_default { 10 } else { 2 }).max(1);
        // Release 0.1.0 had no limit, and its runs keep their splits.
        let is_legacy = self.resume && SavedRun::read(path)?.is_some_and(|run| run.is_legacy);
        if requested > limit && !is_legacy {
            trainer.config.ensemble.validation_proteins = limit;
            (self.observer)(Event::ValidationReduced(ValidationReduction {
                requested,
                count: limit,
                total: protein_count,
            }));
        }
        Ok(trainer)
    }
}
