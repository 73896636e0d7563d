//! The edits in a model's reply, for `treequest.code`.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use treequest_core::edits;

pyo3::import_exception!(treequest.code.edits, EditError);

#[pyclass(frozen, module = "treequest._core")]
pub struct Edit(edits::Edit);

#[pymethods]
impl Edit {
    #[getter]
    fn intro(&self) -> &str {
        &self.0.intro
    }

    fn occurs_in(&self, text: &str) -> bool {
        self.0.occurs_in(text)
    }
}

#[pyfunction]
pub fn read_edits(reply: &str, files: Vec<PyBackedStr>) -> PyResult<(Vec<Edit>, String)> {
    let files: Vec<&str> = files.iter().map(|file| &**file).collect();
    let (found, rest) = edits::read(reply, &files).map_err(EditError::new_err)?;
    Ok((found.into_iter().map(Edit).collect(), rest))
}

#[pyfunction]
pub fn edited(py: Python<'_>, text: &str, edits: Vec<Bound<'_, Edit>>) -> PyResult<String> {
    let edits: Vec<_> = edits.iter().map(|edit| edit.get().0.clone()).collect();
    py.detach(|| edits::apply(text, &edits)).map_err(EditError::new_err)
}

#[pyfunction]
pub fn saved_like(old: &str, new: &str) -> String {
    edits::saved_like(old, new)
}
