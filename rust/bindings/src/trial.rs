//! Builds `treequest.trial.Trial` objects.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};
use pyo3::{ffi, intern};
use treequest_core::objective::scored;
use treequest_core::trials::{self, Status, Ulid};
use treequest_core::{Engine, TrialIndex};

use crate::clock::{iso_text, stamp};
use crate::handle::Handle;

/// What is read under the lock, so that the object can be built outside it.
pub struct TrialFields {
    id: Ulid,
    pub record: trials::Trial,
    score: Option<f64>,
    error: Option<String>,
}

pub const fn status_name(status: Status) -> &'static str {
    match status {
        Status::Running => "RUNNING",
        Status::Complete => "COMPLETE",
        Status::Invalid => "INVALID",
    }
}

pub fn id_text(py: Python<'_>, id: Ulid) -> Bound<'_, PyString> {
    PyString::new(py, id.array_to_str(&mut [0; 26]))
}

impl TrialFields {
    #[inline]
    pub fn of(engine: &Engine, trial: TrialIndex) -> Self {
        let record = *engine.trials().get(trial);
        let error = (record.status == Status::Invalid).then(|| engine.history().reason(trial));
        Self {
            id: engine.trials().id(trial),
            record,
            score: record.node().and_then(|node| scored(engine.tree().score(node))),
            error: error.flatten().map(str::to_owned),
        }
    }

    pub fn build<'py>(
        &self,
        handle: &Handle,
        action: &Bound<'py, PyString>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, record) = (action.py(), &self.record);
        let (class, defaults) = template(py)?;
        let fields = defaults.bind(py).copy()?;
        fields.set_item(intern!(py, "trial_id"), id_text(py, self.id))?;
        fields.set_item(intern!(py, "node_to_expand"), record.parent.expand_idx())?;
        fields.set_item(intern!(py, "action"), action)?;
        fields.set_item(intern!(py, "parent_state"), handle.state(py, record.parent)?)?;
        fields.set_item(intern!(py, "created_at"), iso_text(py, record.asked_at))?;
        if record.status != Status::Running {
            fields.set_item(intern!(py, "score"), self.score)?;
            fields.set_item(intern!(py, "completed_at"), iso_text(py, record.ended_at))?;
            let status = match record.status {
                Status::Complete => intern!(py, status_name(Status::Complete)),
                _ => intern!(py, status_name(Status::Invalid)),
            };
            fields.set_item(intern!(py, "trial_status"), status)?;
            fields.set_item(intern!(py, "error"), &self.error)?;
        }
        instance(class.bind(py), &fields)
    }
}

/// The class, and the fields of a running trial in their declared order.
fn template(py: Python<'_>) -> PyResult<&(Py<PyType>, Py<PyDict>)> {
    static TEMPLATE: PyOnceLock<(Py<PyType>, Py<PyDict>)> = PyOnceLock::new();
    TEMPLATE.get_or_try_init(py, || {
        let class = py.import("treequest.trial")?.getattr("Trial")?.cast_into::<PyType>()?;
        let defaults = PyDict::new(py);
        for field in class.call1(("", -1, ""))?.getattr("__dict__")?.cast_into::<PyDict>()? {
            defaults.set_item(field.0, field.1)?;
        }
        Ok((class.unbind(), defaults.unbind()))
    })
}

/// An instance with `fields` as its `__dict__`. A frozen dataclass's `__init__` would take longer
/// than the rest of `ask` and `tell` together.
fn instance<'py>(
    class: &Bound<'py, PyType>,
    fields: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = class.py();
    // SAFETY: `class` is a live class written in Python, whose instances need only zeroed memory.
    // The allocation returns a new reference or null, and the setter borrows two live objects.
    unsafe {
        let object =
            Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class.as_type_ptr(), 0))?;
        match ffi::PyObject_GenericSetDict(object.as_ptr(), fields.as_ptr(), std::ptr::null_mut()) {
            0 => Ok(object),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// An id for the `index`-th trial of a user's own store.
#[pyfunction]
pub fn new_trial_id(py: Python<'_>, index: u32) -> Bound<'_, PyString> {
    let stamp = stamp();
    id_text(py, trials::ulid(stamp.at, index, stamp.entropy))
}
