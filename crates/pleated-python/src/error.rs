//! Converts the library's errors to Python exceptions.

use std::{error::Error as StdError, fmt::Display, io, iter::successors, str::FromStr};

use pleated::{Error, data::ReadCause};
use pyo3::{
    exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError},
    prelude::*,
};

/// An exception with the message that the command line prints: `OSError` for a failed system call,
/// `ValueError` for a bad argument or input, and otherwise `RuntimeError`.
pub fn to_exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let causes = || successors(Some(&error as &dyn StdError), |&cause| cause.source());
    let message = causes()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ");
    let io_error = match &error {
        Error::Read(error) => match error.cause() {
            ReadCause::Io(cause) => Some(cause),
            _ => None,
        },
        _ => causes().find_map(|cause| cause.downcast_ref::<io::Error>()),
    };
    let system_error = io_error.filter(|cause| cause.raw_os_error().is_some());
    match (&error, system_error) {
        (Error::Cancelled, _) => PyKeyboardInterrupt::new_err(message),
        (
            Error::Download { .. }
            | Error::Device(_)
            | Error::Diverged { .. }
            | Error::NotFinite { .. },
            _,
        ) => PyRuntimeError::new_err(message),
        (_, Some(cause)) => io::Error::new(cause.kind(), message).into(),
        _ => PyValueError::new_err(message),
    }
}

/// Parses the name of a backend, a precision, a format or the like.
pub fn parse_name<T: FromStr<Err: Display>>(name: &str) -> PyResult<T> {
    name.parse()
        .map_err(|error: T::Err| PyValueError::new_err(error.to_string()))
}
