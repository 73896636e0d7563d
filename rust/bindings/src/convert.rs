//! Users' arguments as checked Rust values. This can run user code, so it precedes any lock.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PyDict, PyFloat, PyList, PySequence, PyString, PyTuple};
use smallvec::SmallVec;
use treequest_core::policy::check_score;

use crate::errors::{InvalidResultError, ResultTypeError, show};

/// The offered actions, as the very objects that the user gave.
pub struct Offer<'py>(pub SmallVec<[Bound<'py, PyString>; 8]>);

impl<'py> Offer<'py> {
    pub fn new(actions: &Bound<'py, PyAny>) -> PyResult<Self> {
        let mut offer = Self(SmallVec::new());
        if let Ok(list) = actions.cast_exact::<PyList>() {
            list.iter().try_for_each(|name| offer.push(name))?;
        } else if let Ok(dict) = actions.cast_exact::<PyDict>() {
            dict.iter().try_for_each(|(name, _)| offer.push(name))?;
        } else {
            let is_text =
                actions.is_instance_of::<PyString>() || actions.is_instance_of::<PyBytes>();
            let Some(mut names) = actions.try_iter().ok().filter(|_| !is_text) else {
                let message = format!(
                    "actions must be a list of names, such as ['gpt'], not {}",
                    show(actions)
                );
                return Err(PyTypeError::new_err(message));
            };
            names.try_for_each(|name| offer.push(name?))?;
        }
        Ok(offer)
    }

    fn push(&mut self, name: Bound<'py, PyAny>) -> PyResult<()> {
        let name = name.cast_into::<PyString>().map_err(|error| {
            PyTypeError::new_err(format!(
                "an action's name must be text, not {}",
                show(&error.into_inner())
            ))
        })?;
        self.0.push(name);
        Ok(())
    }

    pub fn names(&self) -> PyResult<SmallVec<[&str; 8]>> {
        let mut names = SmallVec::new();
        for name in &self.0 {
            names.push(name.to_str()?);
        }
        Ok(names)
    }
}

/// A generator's `(state, score)`.
pub struct Outcome<'py> {
    pub state: Bound<'py, PyAny>,
    pub score: f64,
}

impl<'py> Outcome<'py> {
    /// The error carries `result`, so that what was paid for stays within reach.
    pub fn new(result: &Bound<'py, PyAny>, unit: bool, retell: Option<&str>) -> PyResult<Self> {
        Self::check(result, unit).map_err(|(make, cause)| {
            let error = make(match retell {
                Some(trial) => format!("{cause}; correct it and tell trial {trial} again"),
                None => cause,
            });
            error.value(result.py()).setattr("result", result).err().unwrap_or(error)
        })
    }

    fn check(result: &Bound<'py, PyAny>, unit: bool) -> Result<Self, Refusal> {
        let wrong_type = |cause: String| -> Refusal { (ResultTypeError::new_err::<String>, cause) };
        let (state, score) = pair(result).ok_or_else(|| {
            wrong_type(format!("a result must be a (state, score) pair, not {}", show(result)))
        })?;
        if state.is_none() {
            return Err(wrong_type(
                "a result's state must not be None, which stands for the root".into(),
            ));
        }
        let score = number(&score)
            .ok_or_else(|| wrong_type(format!("score {} is not a real number", show(&score))))?;
        check_score(score, unit).map_err(|error| -> Refusal {
            (InvalidResultError::new_err::<String>, error.to_string())
        })?;
        Ok(Self { state, score })
    }
}

type Refusal = (fn(String) -> PyErr, String);

fn pair<'py>(result: &Bound<'py, PyAny>) -> Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    if let Ok(tuple) = result.cast_exact::<PyTuple>() {
        return tuple.extract().ok();
    }
    if result.is_instance_of::<PyString>() || result.is_instance_of::<PyBytes>() {
        return None;
    }
    result.cast::<PySequence>().ok()?.to_tuple().ok()?.extract().ok()
}

fn number(score: &Bound<'_, PyAny>) -> Option<f64> {
    if let Ok(float) = score.cast_exact::<PyFloat>() {
        return Some(float.value());
    }
    // NumPy's text and complex scalars would convert without complaint.
    let misleading = score.is_instance_of::<PyString>()
        || score.is_instance_of::<PyBytes>()
        || score.is_instance_of::<PyComplex>();
    if misleading { None } else { score.extract().ok() }
}

/// Returns `result` with its score as a float, or raises as `tell` would.
#[pyfunction]
pub fn check_result<'py>(
    result: &Bound<'py, PyAny>,
    unit: bool,
) -> PyResult<(Bound<'py, PyAny>, f64)> {
    Outcome::new(result, unit, None).map(|outcome| (outcome.state, outcome.score))
}

/// An integer argument from 0 to `limit`.
pub fn count(name: &str, value: &Bound<'_, PyAny>, limit: u64) -> PyResult<usize> {
    match value.extract::<i128>() {
        Ok(count) if (0..=i128::from(limit)).contains(&count) => Ok(count as usize),
        Err(error) if error.is_instance_of::<PyTypeError>(value.py()) => {
            Err(PyTypeError::new_err(format!("{name} must be an integer, not {}", show(value))))
        }
        _ => Err(PyValueError::new_err(format!(
            "{name} must be from 0 to {limit}, not {}",
            show(value)
        ))),
    }
}
