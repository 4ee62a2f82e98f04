//! Builds a trainer from paths and names, as the command line and the Python package receive them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use burn::tensor::backend::Backend;
use pleated_data::{InputFiles, Reader};

use super::{
    config_request::ConfigRequest,
    files::is_output_path,
    record::{InputSources, RunKind},
    saved::SavedRun,
    trainer::{Teacher, Trainer},
};
use crate::{
    error::Result,
    model::{MODEL_FILE, Model, config::Config},
};

/// A run, described by paths and names.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TrainingRequest {
    /// The run's directory.
    pub output_directory: PathBuf,
    /// The sources of the config.
    pub config: ConfigRequest,
    /// The optional inputs. A resumed run takes each absent one from its record.
    pub sources: InputSources,
    /// Every other file or directory that the caller reads, such as the training data and profiles.
    pub other_inputs: Vec<PathBuf>,
    /// See [`Trainer::resume`].
    pub resume: bool,
    /// See [`Trainer::cache`].
    pub cache: Option<PathBuf>,
}

impl TrainingRequest {
    /// A request for a new run with the default config.
    pub fn new(output_directory: impl Into<PathBuf>) -> Self {
        Self {
            output_directory: output_directory.into(),
            config: ConfigRequest::default(),
            sources: InputSources::default(),
            other_inputs: vec![],
            resume: false,
            cache: None,
        }
    }

    /// The run that this request continues, if any.
    pub fn read_resumed_run(&self) -> Result<Option<SavedRun>> {
        match self.resume {
            true => SavedRun::read(&self.output_directory),
            false => Ok(None),
        }
    }

    /// Resolves the config, rejects outputs that overlap inputs, and reads the starting model and
    /// the teacher. The caller reads the validation data that the trainer's `sources` name.
    pub fn create_trainer<B: Backend>(&self, device: &B::Device) -> Result<Trainer<B>> {
        let (resumed, mut sources) = (self.read_resumed_run()?, self.sources.clone());
        if let Some(saved) = resumed.as_ref().and_then(SavedRun::sources) {
            sources.fill_from(saved);
        }
        let start = sources.start.as_ref().map(Model::open).transpose()?;
        let config = self.config.resolve(start.as_ref(), resumed.as_ref())?;
        self.check_overlap(&sources, &config, resumed.as_ref())?;
        let mut trainer = Trainer::new(config, device);
        if let Some(name) = &sources.teacher {
            let (model, mut proteins) = (Model::open(name)?, vec![]);
            for path in &sources.unlabelled {
                for protein in Reader::open(path)?.without_labels() {
                    proteins.push(protein?);
                }
            }
            trainer.teacher = Some(Arc::new(Teacher { model, proteins }));
        }
        trainer.start = start;
        trainer.resume = self.resume;
        trainer.cache = self.cache.clone();
        trainer.sources = sources;
        Ok(trainer)
    }

    fn check_overlap(
        &self,
        sources: &InputSources,
        config: &Config,
        resumed: Option<&SavedRun>,
    ) -> Result<()> {
        let data = [&self.other_inputs, &sources.validation, &sources.unlabelled];
        let mut inputs: InputFiles = data.into_iter().flatten().collect();
        let models = sources.start.iter().chain(&sources.teacher);
        inputs.extend(models.map(|path| match path.is_dir() {
            true => path.join(MODEL_FILE),
            false => path.clone(),
        }));
        // A run may be resumed with its own `config.toml`, which it rewrites only to change a value.
        let keeps_config = resumed.is_some_and(|run| {
            run.config() == config && !matches!(run.kind(), Some(RunKind::Search { .. }))
        });
        inputs.extend(self.config.file.iter().filter(|_| !keeps_config));
        inputs.check_output_directory(&self.output_directory, is_output_path)?;
        if let Some(cache) = &self.cache {
            // Its files are named by their checksums, so they replace no input.
            inputs.check_output_directory(cache, |_: &Path| false)?;
        }
        Ok(inputs.check_stdout()?)
    }
}
