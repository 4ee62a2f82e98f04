//! The flags that all training commands share.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use clap::{Args, builder::PossibleValuesParser};
use pleated::{
    Config, Options, Protein, Trainer,
    burn::tensor::backend::Backend,
    data::cb6133::Split,
    train::{InputSources, RunKind, TrainingRequest},
};

use super::progress;
use crate::{compute::Compute, inputs::InputArgs};

#[derive(Args)]
pub struct Setup {
    /// Labelled proteins: a table, DSSP files, ss.txt or a CB6133 array; files, directories or `-`
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The directory for the model, its log and its checkpoint
    #[arg(short, long, value_name = "DIR")]
    pub out: PathBuf,
    /// The proteins that select the best epoch; may be repeated [default: a fraction of DATA]
    #[arg(long, value_name = "DATA")]
    valid: Vec<PathBuf>,
    /// The config to start from [default: dcrnn, or fine-tune with --from]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(Config::presets()))]
    preset: Option<String>,
    /// Values that override the preset's
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// One value that overrides both, as in network.hidden=64; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The maximum number of passes over DATA
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// The seed of the initial weights, the splits, the shuffling and dropout
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Continue the run in DIR, if there is one; omitted flags take that run's values
    #[arg(long)]
    resume: bool,
    /// Fine-tune this model
    #[arg(long, value_name = "NAME|DIR")]
    from: Option<PathBuf>,
    /// Learn from this model's probabilities before the real labels
    #[arg(long, value_name = "NAME|DIR", requires = "unlabelled")]
    teacher: Option<PathBuf>,
    /// Proteins for the teacher to label, to which --input-format, --columns and --profile do not
    /// apply; may be repeated
    #[arg(long, value_name = "INPUT", requires = "teacher")]
    unlabelled: Vec<PathBuf>,
    /// The directory for encoder features and the teacher's labels [default: DIR/cache]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The time between checkpoints within an epoch
    #[arg(long, default_value_t = 120, value_name = "SECONDS")]
    checkpoint_every: u64,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    pub compute: Compute,
}

impl Setup {
    fn create_request(&self) -> TrainingRequest {
        let mut request = TrainingRequest::new(&self.out);
        let (config, sources) = (&mut request.config, &mut request.sources);
        config.preset = self.preset.clone();
        config.file = self.config.clone();
        config.assignments = self.set.clone();
        config.epochs = self.epochs;
        config.seed = self.seed;
        sources.validation = self.valid.clone();
        sources.start = self.from.clone();
        sources.teacher = self.teacher.clone();
        sources.unlabelled = self.unlabelled.clone();
        request.other_inputs = self
            .data
            .iter()
            .chain(&self.input.profile)
            .cloned()
            .collect();
        request.resume = self.resume;
        request.cache = self.cache.clone();
        request
    }

    /// The kind of the run that is resumed, which gives the defaults of the command's own flags.
    pub fn read_resumed_kind(&self) -> Result<Option<RunKind>> {
        let run = self.create_request().read_resumed_run()?;
        Ok(run.and_then(|run| run.kind()))
    }

    pub fn create_trainer<B: Backend>(
        &self,
        device: &B::Device,
        options: Options,
    ) -> Result<Trainer<B>> {
        let mut trainer = self.create_request().create_trainer(device)?;
        trainer.options = options;
        trainer.checkpoint_interval = Duration::from_secs(self.checkpoint_every);
        trainer.observer = Arc::new(progress::create_observer());
        Ok(trainer)
    }

    /// The training and validation proteins. An array's published test split is never among them.
    pub fn read_data(
        &self,
        sources: &InputSources,
    ) -> Result<(Vec<Protein>, Option<Vec<Protein>>)> {
        let factory = self.input.open()?;
        let data = factory.read_labelled(&self.data)?;
        let validation = match &sources.validation[..] {
            [] => data.published_split(Split::Validation),
            paths => Some(factory.read_labelled(paths)?.select(Split::Validation)),
        };
        Ok((data.select(Split::Train), validation))
    }
}
