//! `pleated embed`.

use std::{path::PathBuf, sync::Mutex};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use pleated::{
    DynPredictor, EmbeddingWriter, FeatureSource,
    data::{InputFiles, UniqueIds},
};

use super::predict::progress::ResidueProgress;
use crate::{
    compute::Compute,
    inputs::{ModelArg, Skipped},
    named_model::NamedModel,
    signals::exit_on_interrupt,
    source::SourceArgs,
};

/// Write a model's features of proteins, as safetensors
#[derive(Args)]
#[command(mut_arg("precision", |arg| arg.default_value("f32")))]
#[command(after_help = "\
Examples:
  pleated embed proteins.fasta -o residues.safetensors
  pleated embed proteome.fasta.gz --model esm-650m --pool mean -o proteins.safetensors")]
pub struct Embed {
    /// The file to write, with a tensor for each protein under its id
    #[arg(short, long, value_name = "OUT.safetensors")]
    output: PathBuf,
    #[command(flatten)]
    model: ModelArg,
    /// Write one [features] vector for each protein, instead of [length, features]
    #[arg(long, ignore_case = true)]
    pool: Option<Pooling>,
    /// Which features [default: encoder if the model has one, or else trunk]
    #[arg(long, ignore_case = true)]
    features: Option<Features>,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    compute: Compute,
}

#[derive(Clone, Copy, ValueEnum)]
enum Pooling {
    /// The mean over residues
    Mean,
}

#[derive(Clone, Copy, ValueEnum)]
enum Features {
    /// The last hidden state of the model's ESM-2 encoder
    Encoder,
    /// The input of the network's head
    Trunk,
}

/// Held while the output has a temporary name, so that an interrupt leaves no partial file.
static OUTPUT_LOCK: Mutex<()> = Mutex::new(());

impl Embed {
    pub fn run(self) -> Result<()> {
        let (device, options) = self.compute.open()?;
        let model = NamedModel::from_flag(&self.model)?;
        let (model_files, output) = (model.list_files(&options), &self.output);
        ensure!(output.as_os_str() != "-", "--output must name a file");
        InputFiles::from_iter(self.source.list_paths().chain(&model_files))
            .check_output_file(output)?;
        let mut source = self.source.open()?;

        let features = match self.features {
            Some(Features::Encoder) => FeatureSource::Encoder,
            Some(Features::Trunk) => FeatureSource::Trunk,
            None => FeatureSource::Auto,
        };
        let features = features.resolve(&model.model)?;
        let predictor = DynPredictor::on_device(&model.model, &device, &options)?;
        let (provenance, precision) = (model.model.provenance(), predictor.precision().to_string());
        let metadata = [
            ("model", provenance.model.as_str()),
            ("checksum", provenance.checksum.as_str()),
            ("features", features.as_str()),
            ("pool", self.pool.map_or("none", |Pooling::Mean| "mean")),
            ("precision", precision.as_str()),
        ];
        let mut writer = EmbeddingWriter::create(output, &metadata)?;
        if output.is_file() || !output.exists() {
            exit_on_interrupt(|| OUTPUT_LOCK.lock())?;
        }

        let progress = ResidueProgress::new(source.list_progress());
        progress.bar.set_prefix("embedding");
        let (mut protein_count, mut profile_count) = (0, 0);
        let proteins = source.read_proteins(&progress.bar).inspect(|protein| {
            protein_count += 1;
            profile_count += usize::from(protein.profile().is_some());
            progress.add_read(protein.len());
        });
        predictor.embed_stream(UniqueIds::new(proteins), features, |embedding| {
            progress.add_written(embedding.shape()[0]);
            match self.pool {
                Some(Pooling::Mean) => writer.write(&embedding.to_mean()),
                None => writer.write(&embedding),
            }
        })?;
        progress.bar.finish_and_clear();

        let skipped_count = source.finish()?;
        ensure!(protein_count > 0, "there was no protein to embed");
        let _guard = OUTPUT_LOCK.lock();
        writer.finish()?;
        model.warn_of_unused_profiles(profile_count);
        if skipped_count > 0 {
            bail!(Skipped(skipped_count));
        }
        Ok(())
    }
}
