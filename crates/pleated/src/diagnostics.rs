//! Checks that a backend computes what the CPU does, and measures its speed. Needs no files.

use std::{
    fmt,
    sync::{Arc, Mutex},
    time::Instant,
};

use burn::tensor::backend::Backend;
use pleated_data::{Protein, State};
use pleated_kernels::{
    ExecutionMode, Packing, Precision, PrecisionError, backend::Cpu, parity::Parity,
    resolve_precision,
};
use rand::RngExt;

use crate::{
    error::{Error, Result},
    inference::{Options, Predictor},
    model::{
        Model,
        config::{BatchSize, Config},
    },
    seed,
    train::{Event, Trainer},
};

/// One result of [`check_operations`] or [`check_network`].
#[derive(Debug, Clone, PartialEq)]
pub struct CheckResult {
    /// What was measured.
    pub name: String,
    /// At which precision.
    pub precision: Precision,
    /// The measurement.
    pub value: f64,
    /// For an error, the largest that passes; a speed has none.
    pub limit: Option<f64>,
}

impl CheckResult {
    /// Whether an error is within its limit. A NaN is not.
    pub fn passed(&self) -> bool {
        self.limit.is_none_or(|limit| self.value <= limit)
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            precision,
            value,
            limit,
        } = self;
        write!(formatter, "{precision:<5}")?;
        let verdict = if self.passed() { "ok" } else { "FAILED" };
        match limit {
            Some(limit) => write!(
                formatter,
                "{value:>10.1e} of {limit:<7.1e} {verdict:<7}{name}"
            ),
            None => write!(formatter, "{value:>10.0} residues/s        {name}"),
        }
    }
}

/// Random proteins of 50 to 380 residues, with states that follow from the residue before.
/// They mean nothing biologically; a network can learn them in a few steps.
pub fn synthetic_proteins(count: usize, seed: u64) -> Vec<Protein> {
    let rng = &mut seed::generator(seed, "synthetic proteins");
    let proteins = (0..count).map(|index| {
        let residues: Vec<usize> = (0..rng.random_range(50..=380))
            .map(|_| rng.random_range(0..20))
            .collect();
        let letters = residues
            .iter()
            .map(|&residue| char::from(b"ACDEFGHIKLMNPQRSTVWY"[residue]));
        let previous_residues = [0].iter().chain(&residues).take(residues.len());
        let states = previous_residues
            .map(|residue| Some(State::ALL[residue % 8]))
            .collect();
        Protein::new(format!("synthetic_{index}"), &letters.collect::<String>())
            .and_then(|protein| protein.with_states(states))
            .expect("the residues and states are valid")
    });
    proteins.collect()
}

/// At each precision that the backend supports, compares its fused operations with their reference
/// definitions on the CPU. Reports the worst result, every one that fails, and a failed self-test.
pub fn check_operations<B: Backend>(device: &B::Device, mut report: impl FnMut(CheckResult)) {
    for precision in Precision::ALL {
        if precision == Precision::Auto {
            continue;
        }
        let resolve = |mode| resolve_precision::<B>(precision, mode, device);
        match resolve(ExecutionMode::Prediction).and_then(|_| resolve(ExecutionMode::Training)) {
            Ok(_) => {}
            Err(PrecisionError::Unavailable(..)) => continue,
            Err(failure) => {
                report(CheckResult {
                    name: failure.to_string(),
                    precision,
                    value: f64::NAN,
                    limit: Some(0.0),
                });
                continue;
            }
        }
        let parity = Parity::<B> {
            device: device.clone(),
            precision,
            packing: Packing::new([1, 37, 2, 90, 5, 1, 64, 19, 23]),
            d_input: 71,
            d_output: 45,
        };
        let mut results = parity.check_all();
        results.sort_by(|a, b| (b.error / b.tolerance).total_cmp(&(a.error / a.tolerance)));
        let count = results.len();
        for (rank, result) in results.into_iter().enumerate() {
            if rank == 0 || !result.passed() {
                report(CheckResult {
                    name: format!("operations, rank {} of {count}: {}", rank + 1, result.name),
                    precision,
                    value: result.error,
                    limit: Some(result.tolerance),
                });
            }
        }
    }
}

/// Trains the paper's network on `protein_count` synthetic proteins and predicts them, at each
/// precision. Reports the speeds, and how far the probabilities are from the CPU's in `f32`.
pub fn check_network<B: Backend>(
    device: &B::Device,
    protein_count: usize,
    mut report: impl FnMut(CheckResult),
) -> Result<()> {
    resolve_precision::<B>(Precision::F32, ExecutionMode::Training, device)?;
    let proteins = synthetic_proteins(protein_count, 0);
    let sample = &proteins[..proteins.len().min(16)];
    let mut report_value = |name: &str, precision, value, limit| {
        let name = name.to_owned();
        report(CheckResult {
            name,
            precision,
            value,
            limit,
        });
    };
    let mut trained = None;
    for precision in list_precisions::<B>(ExecutionMode::Training, device) {
        let (model, speed) = measure_training::<B>(device, precision, &proteins, sample)?;
        report_value("training", precision, speed, None);
        trained = Some(model);
    }
    let model = trained.expect("every backend trains in f32");
    let options = |precision| Options {
        precision,
        ..Options::default()
    };
    let reference = Predictor::<Cpu>::new(&model, &Default::default(), &options(Precision::F32))?;
    let reference = reference.predict_all(sample)?;
    for precision in list_precisions::<B>(ExecutionMode::Prediction, device) {
        let predictor = Predictor::<B>::new(&model, device, &options(precision))?;
        // This first pass also compiles a GPU's kernels.
        let predictions = predictor.predict_all(&proteins)?;
        let pairs = predictions
            .iter()
            .zip(&reference)
            .flat_map(|(actual, reference)| {
                actual
                    .probabilities()
                    .as_flattened()
                    .iter()
                    .zip(reference.probabilities().as_flattened())
            });
        let max_difference = pairs
            .map(|(actual, reference)| (actual - reference).abs())
            .fold(0.0, f32::max);
        let limit = if precision == Precision::F32 {
            5e-3
        } else {
            1e-1
        };
        report_value(
            "probabilities against the CPU's",
            precision,
            max_difference.into(),
            Some(limit),
        );
        let start = Instant::now();
        predictor.predict_all(&proteins)?;
        let residues = proteins.iter().map(Protein::len).sum::<usize>() as f64;
        report_value(
            "prediction",
            precision,
            residues / start.elapsed().as_secs_f64(),
            None,
        );
    }
    Ok(())
}

/// The precisions that the backend supports and that pass the device's self-test.
fn list_precisions<B: Backend>(
    mode: ExecutionMode,
    device: &B::Device,
) -> impl Iterator<Item = Precision> {
    let is_usable = move |&precision: &Precision| {
        resolve_precision::<B>(precision, mode, device) == Ok(precision)
    };
    Precision::ALL
        .into_iter()
        .filter(|&precision| precision != Precision::Auto)
        .filter(is_usable)
}

/// A model after two epochs, and the throughput of the second in residues per second.
fn measure_training<B: Backend>(
    device: &B::Device,
    precision: Precision,
    proteins: &[Protein],
    validation: &[Protein],
) -> Result<(Model, f64)> {
    let mut config = Config::default();
    config.training.epochs = 2;
    // The paper's 128 proteins, at their mean length.
    config.training.batch = BatchSize::Residues(128 * 215);
    let speed = Arc::new(Mutex::new(0.0));
    let observed_speed = speed.clone();
    let mut trainer = Trainer::<B>::new(config, device);
    trainer.options.precision = precision;
    trainer.observer = Arc::new(move |event| {
        if let (Event::Epoch(log), Ok(mut speed)) = (event, observed_speed.lock()) {
            *speed = log.residues as f64 / log.seconds;
        }
    });
    let directory = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let model = trainer.train(proteins, Some(validation), directory.path())?;
    Ok((model, speed.lock().map_or(0.0, |speed| *speed)))
}
