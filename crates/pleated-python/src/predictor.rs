//! `pleated.Predictor`.

use std::{
    num::NonZeroU16,
    path::{self, PathBuf},
    sync::{Arc, Mutex},
};

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use pleated::{
    Embedding, Error, FeatureSource, Model, Precision,
    data::{Reader, Reduction, cb6133::Split},
};
use pyo3::{
    exceptions::PyValueError,
    prelude::*,
    types::{PyDict, PyMapping},
};

use crate::{
    compute::Compute,
    error::{parse_name, to_exception},
    inputs::{
        InputArguments, Paths, extract_protein, extract_proteins, forward_notices, read_labelled,
    },
    iterator::PredictionIterator,
    prediction::Prediction,
    runtime::{Messages, lock},
    session::Session,
};

/// A model that is loaded and ready to predict.
///
/// ``model`` is a pretrained model's name (``dcrnn``, ``dcrnn-small``, ``esm-35m``, ``esm-650m``)
/// or a model's directory. An ESM-2 encoder is downloaded on first use, unless ``encoder`` names its
/// directory.
/// ``backend`` is ``cpu``, ``cuda`` or ``wgpu``, and ``device`` is a GPU's index. ``precision`` is
/// ``auto``, ``f32``, ``bf16``, ``int16`` or ``int8``. ``threads`` defaults to one for each core.
///
/// Threads can share a predictor, and other processes can inherit or unpickle it.
#[pyclass(module = "pleated", frozen)]
pub struct Predictor {
    /// A pretrained model's name, or an absolute path.
    model: PathBuf,
    session: Arc<Session>,
    /// Loaded on first use. It is locked only with the GIL.
    f32_session: Mutex<Option<Arc<Session>>>,
}

impl Predictor {
    /// As in `pleated embed`, the default precision of features is `f32`.
    fn get_embedding_session(&self, py: Python) -> PyResult<Arc<Session>> {
        let is_f32 = self.session.get_predictor(py)?.precision() == Precision::F32;
        if is_f32 || self.session.compute.precision != Precision::Auto {
            return Ok(self.session.clone());
        }
        let loaded = lock(&self.f32_session).clone();
        let session = match loaded {
            Some(session) => session,
            None => Arc::new(self.session.with_precision(py, Precision::F32)?),
        };
        *lock(&self.f32_session) = Some(session.clone());
        Ok(session)
    }
}

/// Returns whether `pool` requests the mean over residues.
fn parse_pool(pool: Option<&str>) -> PyResult<bool> {
    match pool {
        None => Ok(false),
        Some("mean") => Ok(true),
        Some(name) => Err(PyValueError::new_err(format!(
            "pool is {name:?}; expected \"mean\" or None"
        ))),
    }
}

fn to_array<'py>(py: Python<'py>, embedding: &Embedding) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
    PyArray1::from_slice(py, embedding.values()).reshape(embedding.shape())
}

#[pymethods]
impl Predictor {
    #[new]
    #[pyo3(
        signature = (model = "dcrnn".into(), *, backend = "cpu", device = None, precision = "auto", threads = None, encoder = None),
        text_signature = "(model='dcrnn', *, backend='cpu', device=None, precision='auto', threads=None, encoder=None)"
    )]
    fn new(
        py: Python,
        model: PathBuf,
        backend: &str,
        device: Option<usize>,
        precision: &str,
        threads: Option<NonZeroU16>,
        encoder: Option<PathBuf>,
    ) -> PyResult<Self> {
        let encoder = encoder.map(path::absolute).transpose()?;
        let compute = Compute::parse(backend, device, precision, threads, encoder)?;
        let (loaded, provenance) = compute.get_pool(py)?.run_brief(py, || {
            let loaded = Model::open(&model)?;
            let provenance = loaded.provenance();
            Ok((loaded, provenance))
        })?;
        let is_path = model.is_file() || model.join(pleated::model::MODEL_FILE).exists();
        Ok(Self {
            model: if is_path {
                path::absolute(model)?
            } else {
                model
            },
            session: Arc::new(Session::new(py, loaded, provenance, compute)?),
            f32_session: Mutex::new(None),
        })
    }

    /// The precision in use; never ``auto``.
    #[getter]
    fn precision(&self, py: Python) -> PyResult<String> {
        Ok(self.session.get_predictor(py)?.precision().to_string())
    }

    /// Predict one protein: a string of residues, an ``(id, sequence)`` pair or a Biopython record.
    fn predict(&self, py: Python, protein: &Bound<PyAny>) -> PyResult<Prediction> {
        let protein = extract_protein(protein, 1)?;
        let prediction = self
            .session
            .run_one(py, &protein, |predictor| predictor.predict(&protein))?;
        Ok(Prediction::new(prediction, &self.session.provenance))
    }

    /// Predict an iterable of proteins, or a mapping from ids to sequences, and return a list in
    /// the same order. This is much faster than calling `predict` for each.
    fn predict_all(&self, py: Python, proteins: &Bound<PyAny>) -> PyResult<Vec<Prediction>> {
        let proteins = extract_proteins(proteins)?;
        let predictions = self.session.run(py, &Messages::default(), |predictor| {
            predictor.predict_all(&proteins)
        })?;
        let convert = |prediction| Prediction::new(prediction, &self.session.provenance);
        Ok(predictions.into_iter().map(convert).collect())
    }

    /// Lazily predict the proteins in a file or directory that ``pleated predict`` reads.
    ///
    /// ``input_format`` overrides the detected format. ``columns`` maps column roles to a table's
    /// own names, as in ``{"seq": "protein"}``. ``profile`` is a file or directory of profiles, or
    /// ``False`` to ignore those in the input. A bad record raises ``ValueError`` at its position,
    /// or with ``skip_invalid`` gives a warning.
    #[pyo3(signature = (path, *, input_format = None, columns = None, profile = None, skip_invalid = false))]
    fn predict_file(
        &self,
        py: Python,
        path: PathBuf,
        input_format: Option<&str>,
        columns: Option<&Bound<PyMapping>>,
        profile: Option<&Bound<PyAny>>,
        skip_invalid: bool,
    ) -> PyResult<PredictionIterator> {
        let arguments = InputArguments::parse(input_format, columns, profile)?;
        let options = self
            .session
            .compute
            .get_pool(py)?
            .run_brief(py, || arguments.open())?;
        let reader = py.detach(|| Reader::open(path)).map_err(to_exception)?;
        let reader = reader.with_options(&options).without_labels();
        Ok(PredictionIterator::new(
            self.session.clone(),
            reader,
            options,
            skip_invalid,
        ))
    }

    /// Return one protein's features, of shape ``(length, features)``, or ``(features,)`` with
    /// ``pool="mean"``. They are the encoder's if the model has one, and else the network's.
    /// For features, the precision ``auto`` is ``f32``.
    #[pyo3(signature = (protein, *, pool = None))]
    fn embed<'py>(
        &self,
        py: Python<'py>,
        protein: &Bound<PyAny>,
        pool: Option<&str>,
    ) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
        let (protein, is_pooled) = (extract_protein(protein, 1)?, parse_pool(pool)?);
        let embedding = self
            .get_embedding_session(py)?
            .run_one(py, &protein, |predictor| {
                predictor.embed(&protein, FeatureSource::Auto)
            })?;
        to_array(
            py,
            &if is_pooled {
                embedding.to_mean()
            } else {
                embedding
            },
        )
    }

    /// Like `embed`, for the proteins that `predict_all` accepts. Return a list of arrays.
    #[pyo3(signature = (proteins, *, pool = None))]
    fn embed_all<'py>(
        &self,
        py: Python<'py>,
        proteins: &Bound<PyAny>,
        pool: Option<&str>,
    ) -> PyResult<Vec<Bound<'py, PyArrayDyn<f32>>>> {
        let (proteins, is_pooled) = (extract_proteins(proteins)?, parse_pool(pool)?);
        let mut embeddings = vec![];
        // Streamed, so that pooling never holds every residue's features.
        self.get_embedding_session(py)?
            .run(py, &Messages::default(), |predictor| {
                predictor.embed_stream(proteins, FeatureSource::Auto, |embedding| {
                    embeddings.push(if is_pooled {
                        embedding.to_mean()
                    } else {
                        embedding
                    });
                    Ok(())
                })
            })?;
        embeddings
            .into_iter()
            .map(|embedding| to_array(py, &embedding))
            .collect()
    }

    /// Score the model on the labelled proteins in ``data``, a path or a list of paths, and return
    /// the report of ``pleated evaluate --json`` as a dict.
    ///
    /// ``reduction`` maps eight states to three: ``usual`` or ``li-yu``. ``split`` selects a part of
    /// a CB6133 array. The other arguments are those of `predict_file`.
    #[pyo3(signature = (data, *, reduction = "usual", split = None, input_format = None, columns = None, profile = None))]
    #[allow(
        clippy::too_many_arguments,
        reason = "they are keyword arguments in Python"
    )]
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        data: Paths,
        reduction: &str,
        split: Option<&str>,
        input_format: Option<&str>,
        columns: Option<&Bound<PyMapping>>,
        profile: Option<&Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let arguments = InputArguments::parse(input_format, columns, profile)?;
        let (reduction, split) = (
            parse_name::<Reduction>(reduction)?,
            split.map(parse_name::<Split>).transpose()?,
        );
        let messages = Messages::default();
        let json = self.session.run(py, &messages, |predictor| {
            let options = arguments.open()?;
            let data = read_labelled(&data.into_vec(), &options)?;
            let proteins = match split {
                Some(split) => data.require_split(split)?,
                None => data.select(Split::Test),
            };
            forward_notices(&options, &messages);
            let report = predictor.evaluate(&proteins, reduction)?.report();
            if !report.has_scores() {
                return Err(Error::Data("the model predicts none of its labels".into()));
            }
            Ok(serde_json::to_string(&report).expect("a report is plain data"))
        })?;
        py.import("json")?.call_method1("loads", (json,))
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        let (model, backend) = (
            self.model.display().to_string(),
            self.session.compute.backend,
        );
        Ok(format!(
            "Predictor({model:?}, backend=\"{backend}\", precision=\"{}\")",
            self.precision(py)?
        ))
    }

    /// A pickle holds the arguments, and unpickling loads the model again.
    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<((PathBuf,), Bound<'py, PyDict>)> {
        let (compute, keywords) = (&self.session.compute, PyDict::new(py));
        keywords.set_item("backend", compute.backend.as_str())?;
        keywords.set_item("device", compute.device)?;
        keywords.set_item("precision", compute.precision.to_string())?;
        keywords.set_item("threads", compute.threads)?;
        keywords.set_item("encoder", &compute.encoder)?;
        Ok(((self.model.clone(),), keywords))
    }
}
