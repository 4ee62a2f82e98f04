//! A loaded model that threads share, and that forked processes inherit.

use std::{
    process,
    sync::{Arc, Mutex},
};

use pleated::{DynPredictor, Model, Precision, Protein, data::Provenance};
use pyo3::prelude::*;

use crate::{
    compute::Compute,
    runtime::{Messages, lock},
};

/// With no encoder, a protein of this length takes a fraction of a second.
const MAX_BRIEF_RESIDUES: usize = 3000;

pub struct Session {
    model: Model,
    pub compute: Compute,
    pub provenance: Arc<Provenance>,
    /// The predictor, and the id of the process that last used it. Each call in progress holds a
    /// reference. It is locked only with the GIL, and so never during a fork.
    state: Mutex<(u32, Arc<DynPredictor>)>,
}

fn load_predictor(py: Python, model: &Model, compute: &Compute) -> PyResult<Arc<DynPredictor>> {
    let messages = Messages::default();
    compute.get_pool(py)?.run(py, &messages, |cancellation| {
        let (device, options) = compute.open(&messages, cancellation)?;
        DynPredictor::on_device(model, &device, &options).map(Arc::new)
    })
}

impl Session {
    pub fn new(
        py: Python,
        model: Model,
        provenance: Provenance,
        compute: Compute,
    ) -> PyResult<Self> {
        Ok(Self {
            state: Mutex::new((process::id(), load_predictor(py, &model, &compute)?)),
            provenance: Arc::new(provenance),
            model,
            compute,
        })
    }

    /// Loads the same model again, at `precision`.
    pub fn with_precision(&self, py: Python, precision: Precision) -> PyResult<Self> {
        let compute = Compute {
            precision,
            ..self.compute.clone()
        };
        Self::new(
            py,
            self.model.clone(),
            self.provenance.as_ref().clone(),
            compute,
        )
    }

    /// A fork shares its parent's predictor, unless a call was in progress: that call's thread is
    /// absent here, and could hold one of the predictor's locks.
    pub fn get_predictor(&self, py: Python) -> PyResult<Arc<DynPredictor>> {
        let process_id = process::id();
        {
            let mut state = lock(&self.state);
            if state.0 == process_id || Arc::strong_count(&state.1) == 1 {
                state.0 = process_id;
                return Ok(state.1.clone());
            }
        }
        let predictor = load_predictor(py, &self.model, &self.compute)?;
        *lock(&self.state) = (process_id, predictor.clone());
        Ok(predictor)
    }

    /// Calls `work` with a predictor that Ctrl-C cancels.
    pub fn run<T: Send>(
        &self,
        py: Python,
        messages: &Messages,
        work: impl FnOnce(&DynPredictor) -> pleated::Result<T> + Send,
    ) -> PyResult<T> {
        let (pool, predictor) = (self.compute.get_pool(py)?, self.get_predictor(py)?);
        pool.run(py, messages, |cancellation| {
            work(&predictor.with_cancellation(cancellation))
        })
    }

    /// Like [`Self::run`], for work on `protein` alone.
    pub fn run_one<T: Send>(
        &self,
        py: Python,
        protein: &Protein,
        work: impl FnOnce(&DynPredictor) -> pleated::Result<T> + Send,
    ) -> PyResult<T> {
        if protein.len() > MAX_BRIEF_RESIDUES || self.model.description().encoder.is_some() {
            return self.run(py, &Messages::default(), work);
        }
        let (pool, predictor) = (self.compute.get_pool(py)?, self.get_predictor(py)?);
        pool.run_brief(py, || work(&predictor))
    }
}
