//! Lazy prediction of a file.

use std::{
    collections::VecDeque,
    process,
    sync::{Arc, Mutex},
};

use pleated::{
    DynPredictor, Protein,
    data::{ReadError, ReadOptions, Reader},
};
use pyo3::{exceptions::PyRuntimeError, prelude::*};

use crate::{
    error::to_exception,
    inputs::forward_notices,
    prediction::Prediction,
    runtime::{Message, Messages, lock},
    session::Session,
};

/// The predictions of a file's proteins, in order. See `Predictor.predict_file`.
#[pyclass(module = "pleated")]
pub struct PredictionIterator {
    session: Arc<Session>,
    source: Source,
    results: VecDeque<pleated::Result<pleated::Prediction>>,
    process_id: u32,
}

struct Source {
    /// In a mutex only because a Python class must be `Sync`.
    reader: Mutex<Reader>,
    options: ReadOptions,
    skip_invalid: bool,
    /// Records that are read but not predicted. They outlast an interruption.
    pending: Vec<Result<Protein, ReadError>>,
}

impl Source {
    /// Returns a result for each of the next records; none at the end of the input.
    fn predict_chunk(
        &mut self,
        predictor: &DynPredictor,
        messages: &Messages,
    ) -> pleated::Result<VecDeque<pleated::Result<pleated::Prediction>>> {
        // A bad record counts as one residue, so that their number is bounded too.
        let count_residues = |record: &Result<Protein, _>| record.as_ref().map_or(1, Protein::len);
        let mut residue_count: usize = self.pending.iter().map(count_residues).sum();
        while residue_count < predictor.read_ahead_residues()
            && let Some(record) = lock(&self.reader).next()
        {
            match record {
                Err(error) if self.skip_invalid && error.is_record_error() => {
                    messages.push(Message::Warning(format!("skipped {error}")));
                }
                record => {
                    residue_count += count_residues(&record);
                    self.pending.push(record);
                }
            }
        }
        forward_notices(&self.options, messages);
        let proteins: Vec<_> = self.pending.iter().flatten().cloned().collect();
        let mut predictions = predictor.predict_all(&proteins)?.into_iter();
        let results = self.pending.drain(..).map(|record| {
            record?;
            Ok(predictions.next().expect("each protein has a prediction"))
        });
        Ok(results.collect())
    }
}

impl PredictionIterator {
    pub fn new(
        session: Arc<Session>,
        reader: Reader,
        options: ReadOptions,
        skip_invalid: bool,
    ) -> Self {
        let source = Source {
            reader: Mutex::new(reader),
            options,
            skip_invalid,
            pending: vec![],
        };
        Self {
            session,
            source,
            results: VecDeque::new(),
            process_id: process::id(),
        }
    }
}

#[pymethods]
impl PredictionIterator {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Prediction>> {
        if self.results.is_empty() {
            // Both processes would advance one file offset.
            if self.process_id != process::id() {
                return Err(PyRuntimeError::new_err(
                    "a forked process cannot continue its parent's predict_file iterator",
                ));
            }
            let (messages, source, results) =
                (Messages::default(), &mut self.source, &mut self.results);
            self.session.run(py, &messages, |predictor| {
                *results = source.predict_chunk(predictor, &messages)?;
                Ok(())
            })?;
        }
        let prediction = self.results.pop_front().transpose().map_err(to_exception)?;
        Ok(prediction.map(|prediction| Prediction::new(prediction, &self.session.provenance)))
    }
}
