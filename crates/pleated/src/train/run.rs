//! The training loop of one network.

use std::{path::PathBuf, sync::mpsc::sync_channel, thread, time::Instant};

use burn::{
    backend::Autodiff,
    tensor::{Tensor, backend::Backend},
};
use pleated_kernels::Precision;

use super::{
    charts::training_curves,
    dataset::{Dataset, count_residues},
    directory::RunDirectory,
    epoch::{BatchItem, count_distillation_epochs, estimate_residues_before, plan_batches},
    files::CHECKPOINT_FILE,
    loader::{HostInputs, load_targets},
    log::{Event, format_table},
    optimizer::Optimizer,
    parameters::{download_tensors, upload_tensors},
    resume::{check_fingerprint, read_checkpoint},
    schedule,
    trainer::Trainer,
    transfer::transfer_weights,
    validation::Validation,
};
use crate::{
    batch::{BatchLimits, transfer::read_values},
    error::{Error, Result, write_file},
    model::{
        Description, EpochLog, MODEL_FILE, Member, Model, TrainingRecord,
        checkpoint::{Checkpoint, RunFingerprint},
        format::{
            encode_checkpoint,
            tensors::{TensorSpec, check_tensors, list_tensors},
        },
    },
    weights::{ParameterLoader, tensors::Tensors},
};

/// The loss stays on the device for this many steps between checks that it is finite.
const STEPS_BETWEEN_CHECKS: usize = 64;

pub(super) struct Run<'a, B: Backend> {
    trainer: &'a Trainer<B>,
    dataset: &'a Dataset<'a>,
    directory: &'a RunDirectory,
    precision: Precision,
    specs: Vec<TensorSpec>,
    optimizer: Optimizer<B>,
    /// Its `state` is that of the last download from the device.
    checkpoint: Checkpoint,
    /// Epoch 0: the start model's weights, if it was trained on every task that this run reports.
    start_weights: Option<Tensors>,
}

impl<'a, B: Backend> Run<'a, B> {
    pub fn new(
        trainer: &'a Trainer<B>,
        dataset: &'a Dataset<'a>,
        directory: &'a RunDirectory,
    ) -> Result<Self> {
        let (config, device) = (&trainer.config, &trainer.device);
        let fingerprint = RunFingerprint {
            config: config.clone(),
            data: dataset.compute_checksum(config),
            encoder: dataset
                .encoder
                .as_ref()
                .map(|encoder| encoder.sha256.clone()),
            start: trainer.start.as_ref().map(Model::checksum),
            teacher: trainer
                .teacher
                .as_ref()
                .map(|teacher| teacher.model.checksum()),
        };
        let loader = ParameterLoader::<Autodiff<B>>::from_seed(config.training.seed, device);
        let network = config
            .network
            .build(&loader, &dataset.tokenizer, dataset.encoder_width())?;
        let stored = read_checkpoint(&directory.path.join(CHECKPOINT_FILE))?;
        let began_in_format_1 = stored
            .as_ref()
            .is_some_and(|stored| stored.progress.began_in_format_1);
        let mut run = Self {
            trainer,
            dataset,
            directory,
            precision: trainer.choose_precision(began_in_format_1)?,
            specs: list_tensors(
                &config.network,
                dataset.tokenizer.vocabulary_size(),
                dataset.encoder_width(),
            ),
            optimizer: Optimizer::new(network),
            checkpoint: Checkpoint {
                fingerprint,
                progress: Default::default(),
                state: Default::default(),
                best_weights: Tensors::new(),
            },
            start_weights: None,
        };
        if let Some(start) = &trainer.start {
            run.load_start_model(start)?;
        }
        if let Some(stored) = stored {
            run.load_checkpoint(stored)?;
        }
        directory.write_config(config)?;
        Ok(run)
    }

    fn get_checkpoint_path(&self) -> PathBuf {
        self.directory.path.join(CHECKPOINT_FILE)
    }

    fn load_start_model(&mut self, start: &Model) -> Result<()> {
        let mut weights = self.download(&self.optimizer.state.weights)?;
        transfer_weights(&start.members[0], &self.specs, &mut weights);
        self.optimizer.state.weights =
            upload_tensors(&weights, &self.specs, &start.file, &self.trainer.device)?;
        let start_tasks = start.description().trained_tasks;
        let has_every_task = self
            .dataset
            .trained_tasks
            .iter()
            .all(|task| start_tasks.contains(task));
        self.start_weights = has_every_task.then_some(weights);
        Ok(())
    }

    fn load_checkpoint(&mut self, stored: Checkpoint) -> Result<()> {
        let path = self.get_checkpoint_path();
        check_fingerprint(
            &self.checkpoint.fingerprint,
            &stored.fingerprint,
            &self.directory.path,
        )?;
        if !stored.progress.history.is_empty() {
            check_tensors(&stored.best_weights, &self.specs, &path)?;
        }
        let state = &mut self.optimizer.state;
        for (vector, tensors) in [
            &mut state.weights,
            &mut state.first_moment,
            &mut state.second_moment,
        ]
        .into_iter()
        .zip(&stored.state)
        {
            *vector = upload_tensors(tensors, &self.specs, &path, &self.trainer.device)?;
        }
        self.checkpoint.progress = stored.progress;
        self.checkpoint.best_weights = stored.best_weights;
        Ok(())
    }

    fn history(&self) -> &[EpochLog] {
        &self.checkpoint.progress.history
    }

    fn epoch_count(&self) -> usize {
        let config = &self.trainer.config;
        count_distillation_epochs(config, self.dataset) + config.training.epochs
    }

    /// Runs the remaining epochs, and saves the best one's weights as a model.
    pub fn finish(mut self) -> Result<Model> {
        let training = &self.trainer.config.training;
        while self.history().len() < self.epoch_count()
            && !schedule::is_finished(training, self.history())
        {
            self.run_epoch()?;
        }
        self.write_logs()?;
        let model = self.build_model()?;
        model.save(&self.directory.path)?;
        Ok(model)
    }

    fn build_model(&self) -> Result<Model> {
        let (config, dataset) = (&self.trainer.config, self.dataset);
        let mut best_epoch = schedule::find_best_epoch(&config.training, self.history())
            .map_or(0, |index| index + 1);
        let mut tensors = self.checkpoint.best_weights.clone();
        if config.training.half_weights {
            tensors
                .values_mut()
                .for_each(|tensor| *tensor = tensor.to_f16());
        }
        let mut validation = self.validate(&tensors)?;
        let start = self.trainer.start.as_ref().map(Model::description);
        let start = start.filter(|_| !self.checkpoint.progress.began_in_format_1);
        if let Some(weights) = start.and(self.start_weights.as_ref()) {
            let baseline = self.validate(weights)?;
            let [start_score, score] = [&baseline, &validation]
                .map(|result| result.scores().score(config.training.criterion));
            if start_score > score {
                (best_epoch, tensors, validation) = (0, weights.clone(), baseline);
            }
        }
        let fingerprint = &self.checkpoint.fingerprint;
        let description = Description {
            config: config.clone(),
            tokenizer: dataset.tokenizer.clone(),
            encoder: dataset.encoder.clone(),
            profile: dataset.profile,
            trained_tasks: dataset.trained_tasks,
            calibration: validation.fit_calibration(start),
            record: TrainingRecord {
                release: env!("CARGO_PKG_VERSION").to_owned(),
                backend: B::name(&self.trainer.device),
                precision: self.precision,
                labelled_residues: count_residues(&dataset.labelled),
                model_labelled_residues: count_residues(&dataset.model_labelled),
                teacher: fingerprint.teacher.clone(),
                start: fingerprint.start.clone(),
                epochs: self.history().len(),
                best_epoch,
                validation: validation.scores(),
            },
        };
        Model::from_members(
            vec![Member {
                description,
                tensors,
            }],
            self.directory.path.join(MODEL_FILE),
        )
    }

    fn run_epoch(&mut self) -> Result<()> {
        let (config, index) = (&self.trainer.config, self.history().len());
        let batches = plan_batches(config, self.dataset, index);
        let rate = self.train_batches(&batches)?;
        self.download_state()?;
        let validation = self.validate(&self.checkpoint.state[0])?.scores();
        if validation
            .modes()
            .any(|(_, scores)| !scores.loss.is_finite())
        {
            return Err(self.create_divergence_error());
        }
        let Checkpoint {
            progress,
            state,
            best_weights,
            ..
        } = &mut self.checkpoint;
        progress.history.push(EpochLog {
            epoch: index + 1,
            rate,
            loss: f64::from(progress.loss_sum) / batches.len() as f64,
            residues: count_batch_residues(&batches),
            seconds: progress.seconds,
            validation,
        });
        (progress.batch_count, progress.loss_sum, progress.seconds) = (0, 0.0, 0.0);
        if schedule::find_best_epoch(&config.training, &progress.history) == Some(index) {
            *best_weights = state[0].clone();
        }
        self.write_checkpoint()?;
        self.write_logs()?;
        (self.trainer.observer)(Event::Epoch(&self.history()[index]));
        Ok(())
    }

    /// Trains on the remaining batches of the current epoch. Returns the last learning rate.
    fn train_batches(&mut self, batches: &[Vec<BatchItem>]) -> Result<f64> {
        let (trainer, dataset) = (self.trainer, self.dataset);
        let (config, epoch) = (&trainer.config, self.history().len());
        let [start, end, run_total] = [epoch, epoch + 1, self.epoch_count()]
            .map(|epoch| estimate_residues_before(config, dataset, epoch));
        let (finished, remaining) =
            batches.split_at(self.checkpoint.progress.batch_count.min(batches.len()));
        let [mut done, total] = [finished, batches].map(count_batch_residues);
        let mut loss_sum =
            Tensor::<B, 1>::from_floats([self.checkpoint.progress.loss_sum], &trainer.device);
        let (mut last_check, mut last_checkpoint, mut rate) = (Instant::now(), Instant::now(), 0.0);
        thread::scope(|scope| {
            let (sender, prefetched) = sync_channel(2);
            scope.spawn(move || {
                remaining.iter().try_for_each(|items| {
                    let targets = load_targets(items, config.network.tasks());
                    sender
                        .send((HostInputs::load(items, &dataset.tokenizer), targets))
                        .ok()
                })
            });
            for (inputs, targets) in prefetched {
                trainer.options.cancellation.check()?;
                let progress = &mut self.checkpoint.progress;
                let epoch_fraction = (progress.batch_count as f64 + 0.5) / batches.len() as f64;
                let run_fraction = (start + epoch_fraction * (end - start)) / run_total;
                rate = schedule::compute_rate(&config.training, &progress.history, run_fraction);
                progress.step_count += 1;
                progress.batch_count += 1;
                let mut batch = inputs?.upload(&trainer.device);
                batch.pass.precision = self.precision;
                batch.pass.dropout_seed = Some(progress.step_count);
                loss_sum = loss_sum
                    + self.optimizer.step(
                        &batch,
                        targets?,
                        &config.training,
                        progress.step_count,
                        rate,
                    );
                done += batch.tokens.len();
                (trainer.observer)(Event::Step {
                    epoch: epoch + 1,
                    done,
                    total,
                });

                let is_last = progress.batch_count == batches.len();
                let is_checkpoint_due =
                    !is_last && last_checkpoint.elapsed() >= trainer.checkpoint_interval;
                if is_last
                    || is_checkpoint_due
                    || progress.batch_count.is_multiple_of(STEPS_BETWEEN_CHECKS)
                {
                    progress.loss_sum = read_values(loss_sum.clone())?[0];
                    progress.seconds += std::mem::replace(&mut last_check, Instant::now())
                        .elapsed()
                        .as_secs_f64();
                    if !progress.loss_sum.is_finite() {
                        return Err(self.create_divergence_error());
                    }
                }
                if is_checkpoint_due {
                    self.download_state()?;
                    self.write_checkpoint()?;
                    last_checkpoint = Instant::now();
                }
            }
            Ok(rate)
        })
    }

    fn create_divergence_error(&self) -> Error {
        Error::Diverged {
            epoch: self.history().len() + 1,
        }
    }

    fn download(&self, vector: &Tensor<B, 1>) -> Result<Tensors> {
        download_tensors(vector.clone(), &self.specs)?.ok_or_else(|| self.create_divergence_error())
    }

    fn download_state(&mut self) -> Result<()> {
        let state = &self.optimizer.state;
        self.checkpoint.state = [
            self.download(&state.weights)?,
            self.download(&state.first_moment)?,
            self.download(&state.second_moment)?,
        ];
        Ok(())
    }

    fn validate(&self, weights: &Tensors) -> Result<Validation> {
        let (device, config, dataset) = (
            &self.trainer.device,
            &self.trainer.config.network,
            self.dataset,
        );
        let file = self.get_checkpoint_path();
        let loader = ParameterLoader::<B>::from_seed(0, device)
            .with_tensors(weights, &file)
            .for_inference(self.precision);
        let network = config.build(&loader, &dataset.tokenizer, dataset.encoder_width())?;
        let batch_residues = self.trainer.options.batch_residues;
        let limits = BatchLimits::for_backend::<B>(dataset.encoder.is_some(), batch_residues);
        Validation::run(&network, config.tasks(), dataset, limits, device)
    }

    fn write_checkpoint(&self) -> Result<()> {
        write_file(
            &self.get_checkpoint_path(),
            encode_checkpoint(&self.checkpoint),
        )
    }

    fn write_logs(&self) -> Result<()> {
        self.directory
            .write("log.tsv", format_table(self.history()))?;
        self.directory
            .write("curves.svg", training_curves(self.history())?)
    }
}

fn count_batch_residues(batches: &[Vec<BatchItem>]) -> usize {
    batches
        .iter()
        .flatten()
        .map(|item| item.residues.len())
        .sum()
}
