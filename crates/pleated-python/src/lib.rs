//! The extension module of the `pleated` Python package. Doc comments here are Python docstrings.

mod compute;
mod error;
mod inputs;
mod iterator;
mod prediction;
mod predictor;
mod runtime;
mod session;
mod train;

use pyo3::prelude::*;

/// The compiled part of `pleated`, which re-exports its names.
#[pymodule]
fn _pleated(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<prediction::Prediction>()?;
    module.add_class::<iterator::PredictionIterator>()?;
    module.add_class::<predictor::Predictor>()?;
    module.add_function(wrap_pyfunction!(train::train, module)?)
}
