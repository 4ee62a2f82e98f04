//! The flags that choose where and how a network runs.

use std::{
    num::{NonZeroU16, NonZeroUsize},
    path::PathBuf,
};

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use pleated::{
    BackendJob, BackendName, DynDevice, Options, Precision, burn::tensor::backend::Backend,
};

use crate::download;

#[derive(Args, Clone)]
#[command(next_help_heading = "Compute")]
pub struct Compute {
    /// Where the network runs; cuda and wgpu need the cargo feature of that name
    #[arg(long, default_value = "cpu", ignore_case = true, value_parser = build_backend_parser())]
    backend: BackendName,
    /// Which GPU, from 0
    #[arg(long, value_name = "INDEX")]
    device: Option<usize>,
    /// The precision of matrix multiplications: auto, f32, bf16, int16 or int8
    #[arg(long, default_value = "auto")]
    precision: Precision,
    /// The batch size of inference; a smaller one needs less memory [default: by backend and model]
    #[arg(long, value_name = "RESIDUES")]
    inference_batch: Option<NonZeroUsize>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// A directory with the ESM-2 encoder's config.json and model.safetensors, instead of the hub
    #[arg(long, value_name = "DIR")]
    encoder: Option<PathBuf>,
}

fn build_backend_parser() -> impl TypedValueParser<Value = BackendName> {
    let names = BackendName::ALL.iter().map(|name| name.as_str());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<BackendName>())
}

impl Compute {
    /// Sets the size of the global thread pool, and opens the device. Call it once.
    pub fn open(&self) -> Result<(DynDevice, Options)> {
        if let Some(threads) = self.threads {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get().into());
            pool.build_global()?;
        }
        let options = Options {
            precision: self.precision,
            batch_residues: self.inference_batch,
            encoder_folder: self.encoder.clone(),
            download_observer: download::create_observer(),
            ..Options::default()
        };
        Ok((DynDevice::open(self.backend, self.device)?, options))
    }
}

/// A command that is generic over the backend.
pub trait Job {
    fn compute(&self) -> &Compute;
    fn run<B: Backend>(self, device: &B::Device, options: Options) -> Result<()>;
}

struct ConfiguredJob<J>(J, Options);

impl<J: Job> BackendJob for ConfiguredJob<J> {
    type Output = Result<()>;

    fn run<B: Backend>(self, device: &B::Device) -> Result<()> {
        self.0.run::<B>(device, self.1)
    }
}

pub fn run(job: impl Job) -> Result<()> {
    let (device, options) = job.compute().open()?;
    device.run(ConfiguredJob(job, options))?
}
