//! Core errors as Python exceptions. The classes are defined in `treequest.errors`.

use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use treequest_core::Error;

pyo3::import_exception!(treequest.errors, InvalidResultError);
pyo3::import_exception!(treequest.errors, ResultTypeError);
pyo3::import_exception!(treequest.errors, CheckpointError);

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::ScoreOutOfRange { .. } | Error::ScoreNotFinite(_) => {
            InvalidResultError::new_err(message)
        }
        Error::BadOption(_) | Error::NoActions | Error::RepeatedAction(_) => {
            PyValueError::new_err(message)
        }
        Error::UnknownNode(_) => PyIndexError::new_err(message),
        Error::OtherAlgorithm { .. } | Error::NoPolicy => PyTypeError::new_err(message),
        Error::Full(_) => PyOverflowError::new_err(message),
        Error::Damaged(_) | Error::NewerFormat { .. } => CheckpointError::new_err(message),
    }
}

/// A value as an error message shows it: its `repr`, cut to a readable length.
pub fn show(value: &Bound<'_, PyAny>) -> String {
    const LIMIT: usize = 80;
    let text = value.repr().map_or_else(|_| "an unprintable object".into(), |it| it.to_string());
    match text.char_indices().nth(LIMIT) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
