//! `pleated.train`.

use std::{num::NonZeroU16, path::PathBuf, sync::Arc};

use pleated::{
    BackendJob, Options,
    burn::tensor::backend::Backend,
    data::cb6133::Split,
    train::{Event, TrainingRequest},
};
use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyBool, PyMapping, PyString},
};
use toml::Value;

use crate::{
    compute::Compute,
    inputs::{InputArguments, Paths, forward_notices, read_labelled},
    runtime::{Message, Messages},
};

fn list_items<'py>(mapping: &Bound<'py, PyMapping>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    mapping.items()?.extract()
}

fn convert_value(key: &str, object: &Bound<PyAny>) -> PyResult<Value> {
    Ok(if object.is_instance_of::<PyBool>() {
        Value::Boolean(object.extract()?)
    } else if object.is_instance_of::<PyString>() {
        Value::String(object.extract()?)
    } else if let Ok(integer) = object.extract() {
        Value::Integer(integer)
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        let convert = |(name, value)| Ok((name, convert_value(key, &value)?));
        Value::Table(
            list_items(mapping)?
                .into_iter()
                .map(convert)
                .collect::<PyResult<_>>()?,
        )
    } else if let Ok(items) = object.try_iter() {
        Value::Array(
            items
                .map(|item| convert_value(key, &item?))
                .collect::<PyResult<_>>()?,
        )
    } else if let Ok(float) = object.extract() {
        Value::Float(float)
    } else {
        let name = object.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "config key {key} cannot have a value of type {name}"
        )));
    })
}

/// Converts `{"network.hidden": 64}` or `{"network": {"hidden": 64}}` to `network.hidden=64`.
fn convert_assignments(config: &Bound<PyMapping>) -> PyResult<Vec<String>> {
    let mut assignments = vec![];
    for (key, value) in list_items(config)? {
        match convert_value(&key, &value)? {
            Value::Table(section) if !key.contains('.') => {
                assignments.extend(
                    section
                        .iter()
                        .map(|(name, value)| format!("{key}.{name}={value}")),
                );
            }
            value => assignments.push(format!("{key}={value}")),
        }
    }
    Ok(assignments)
}

struct TrainingJob<'a> {
    request: &'a TrainingRequest,
    data: &'a [PathBuf],
    input: &'a InputArguments,
    messages: &'a Messages,
    options: Options,
}

impl BackendJob for TrainingJob<'_> {
    type Output = pleated::Result<()>;

    fn run<B: Backend>(self, device: &B::Device) -> Self::Output {
        let (mut trainer, messages) = (
            self.request.create_trainer::<B>(device)?,
            self.messages.clone(),
        );
        trainer.options = self.options;
        trainer.observer = Arc::new(move |event| match event {
            Event::Epoch(log) => messages.push(Message::Log("info", log.to_string())),
            Event::Excluded(exclusion) => messages.push(Message::Warning(exclusion.to_string())),
            Event::ValidationReduced(reduction) => {
                messages.push(Message::Warning(reduction.to_string()))
            }
            _ => {}
        });
        let options = self.input.open()?;
        let data = read_labelled(self.data, &options)?;
        let validation = match &trainer.sources.validation[..] {
            [] => data.published_split(Split::Validation),
            paths => Some(read_labelled(paths, &options)?.select(Split::Validation)),
        };
        let proteins = data.select(Split::Train);
        forward_notices(&options, self.messages);
        trainer.train(
            &proteins,
            validation.as_deref(),
            &self.request.output_directory,
        )?;
        Ok(())
    }
}

/// Train a model on the labelled proteins in ``data``, as ``pleated train`` does, and return its
/// directory ``out``, which `Predictor` accepts.
///
/// ``data``, ``valid`` and ``unlabelled`` are each a path or a list of paths. ``config`` is a TOML
/// file, or a mapping such as ``{"network.hidden": 64}``; it overrides ``preset``. ``start`` is the
/// model to fine-tune. ``resume`` continues the run in ``out``. The other arguments are those of the
/// command, of `Predictor` and of `Predictor.predict_file`.
///
/// Each epoch is logged at level ``INFO``. Ctrl-C stops training, and keeps the last checkpoint.
#[pyfunction]
#[pyo3(signature = (
    data, out, *, valid = None, preset = None, config = None, epochs = None, seed = None, resume = false,
    start = None, teacher = None, unlabelled = None, cache = None,
    input_format = None, columns = None, profile = None,
    backend = "cpu", device = None, precision = "auto", threads = None, encoder = None,
))]
#[allow(
    clippy::too_many_arguments,
    reason = "they are keyword arguments in Python"
)]
pub fn train(
    py: Python,
    data: Paths,
    out: PathBuf,
    valid: Option<Paths>,
    preset: Option<String>,
    config: Option<&Bound<PyAny>>,
    epochs: Option<usize>,
    seed: Option<u64>,
    resume: bool,
    start: Option<PathBuf>,
    teacher: Option<PathBuf>,
    unlabelled: Option<Paths>,
    cache: Option<PathBuf>,
    input_format: Option<&str>,
    columns: Option<&Bound<PyMapping>>,
    profile: Option<&Bound<PyAny>>,
    backend: &str,
    device: Option<usize>,
    precision: &str,
    threads: Option<NonZeroU16>,
    encoder: Option<PathBuf>,
) -> PyResult<PathBuf> {
    if teacher.is_some() != unlabelled.is_some() {
        return Err(PyValueError::new_err(
            "teacher and unlabelled must be given together",
        ));
    }
    let compute = Compute::parse(backend, device, precision, threads, encoder)?;
    let (data, input) = (
        data.into_vec(),
        InputArguments::parse(input_format, columns, profile)?,
    );
    let mut request = TrainingRequest::new(&out);
    if let Some(config) = config {
        match config.cast::<PyMapping>() {
            Ok(mapping) => request.config.assignments = convert_assignments(mapping)?,
            Err(_) => request.config.file = Some(config.extract()?),
        }
    }
    request.config.preset = preset;
    request.config.epochs = epochs;
    request.config.seed = seed;
    request.sources.validation = valid.map(Paths::into_vec).unwrap_or_default();
    request.sources.start = start;
    request.sources.teacher = teacher;
    request.sources.unlabelled = unlabelled.map(Paths::into_vec).unwrap_or_default();
    request.other_inputs = data.iter().chain(&input.profile_path).cloned().collect();
    request.resume = resume;
    request.cache = cache;
    let messages = Messages::default();
    compute.get_pool(py)?.run(py, &messages, |cancellation| {
        let (device, options) = compute.open(&messages, cancellation)?;
        device.run(TrainingJob {
            request: &request,
            data: &data,
            input: &input,
            messages: &messages,
            options,
        })?
    })?;
    Ok(out)
}
