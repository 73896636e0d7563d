//! Users' arguments as checked Rust values. This can run user code, so it precedes any lock.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PyDict, PyFloat, PyList, PySequence, PyString, PyTuple};
use smallvec::SmallVec;
use treequest_core::Error;
use treequest_core::calls::Receipt;
use treequest_core::objective::{UNSCORED, scored};

use crate::calls::receipt_from;
use crate::errors::{InvalidResultError, ResultTypeError, show, to_python};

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

/// A generator's `(state, score)`. An unscored answer has the score `UNSCORED`.
pub struct Answer<'py> {
    pub state: Bound<'py, PyAny>,
    pub score: f64,
    /// What an `Outcome` reports besides.
    pub receipt: Option<Box<Receipt>>,
}

impl<'py> Answer<'py> {
    /// For `tell` and its kin, where only `Outcome(state, None)` may go without a score.
    #[inline]
    pub fn new(result: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (state, score) = state_and_score(result)?;
        let mut reporter = None;
        if !result.is_exact_instance_of::<PyTuple>() {
            reporter = result.getattr_opt(intern!(result.py(), "_receipt"))?;
        }
        let score = match reporter {
            Some(_) if score.is_none() => UNSCORED,
            _ => match number(&score)? {
                score if score.is_finite() => score,
                score => return Err(to_python(Error::ScoreNotFinite(score))),
            },
        };
        let fields = reporter.map(|it| it.call0()).transpose()?.filter(|it| !it.is_none());
        let receipt =
            fields.map(|fields| receipt_from(Some(&fields), None).map(Box::new)).transpose()?;
        Ok(Self { state, score, receipt })
    }

    /// For the runner, where `None`, NaN and the infinities all mean that there is no score.
    #[inline]
    pub fn maybe_unscored(result: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (state, score) = state_and_score(result)?;
        let score = if score.is_none() { UNSCORED } else { number(&score)? };
        Ok(Self { state, score: if score.is_finite() { score } else { UNSCORED }, receipt: None })
    }
}

/// Puts a refused result on its error, so that what was paid for stays within reach.
#[cold]
pub fn with_result(mut error: PyErr, result: &Bound<'_, PyAny>, retell: Option<&str>) -> PyErr {
    let py = result.py();
    if !error.is_instance_of::<InvalidResultError>(py) {
        return error;
    }
    if let Some(trial) = retell {
        let message = format!("{}; correct it and tell trial {trial} again", error.value(py));
        error = PyErr::from_type(error.get_type(py), message);
    }
    error.value(py).setattr("result", result).err().unwrap_or(error)
}

#[inline]
fn state_and_score<'py>(
    result: &Bound<'py, PyAny>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let cause = match pair(result) {
        Some((state, score)) if !state.is_none() => return Ok((state, score)),
        Some(_) => "a result's state must not be None, which stands for the root".into(),
        None => format!("a result must be a (state, score) pair, not {}", show(result)),
    };
    Err(ResultTypeError::new_err(cause))
}

fn pair<'py>(result: &Bound<'py, PyAny>) -> Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    if let Ok(tuple) = result.cast_exact::<PyTuple>() {
        return tuple.extract().ok();
    }
    if result.is_instance_of::<PyString>() || result.is_instance_of::<PyBytes>() {
        return None;
    }
    result.cast::<PySequence>().ok()?.to_tuple().ok()?.extract().ok()
}

#[inline]
fn number(score: &Bound<'_, PyAny>) -> PyResult<f64> {
    if let Ok(float) = score.cast_exact::<PyFloat>() {
        return Ok(float.value());
    }
    // NumPy's text and complex scalars would convert without complaint.
    let misleading = score.is_instance_of::<PyString>()
        || score.is_instance_of::<PyBytes>()
        || score.is_instance_of::<PyComplex>();
    let number = if misleading { None } else { score.extract().ok() };
    number.ok_or_else(|| {
        ResultTypeError::new_err(format!("score {} is not a real number", show(score)))
    })
}

/// Returns `result` with its score as a float. It raises as `tell` would, or as the runner would if
/// the answer may be `unscored`.
#[pyfunction]
pub fn check_result<'py>(
    result: &Bound<'py, PyAny>,
    unscored: bool,
) -> PyResult<(Bound<'py, PyAny>, Option<f64>)> {
    let answer = if unscored { Answer::maybe_unscored(result) } else { Answer::new(result) };
    let answer = answer.map_err(|error| with_result(error, result, None))?;
    Ok((answer.state, scored(answer.score)))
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
