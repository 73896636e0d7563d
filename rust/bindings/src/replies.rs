//! The code in a model's reply, for `treequest.code`.

use std::collections::BTreeSet;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use treequest_core::replies;

pyo3::import_exception!(treequest.code.edits, EditError);

#[pyclass(frozen, module = "treequest._core")]
pub struct Edit(replies::Edit);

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

#[pyclass(frozen, module = "treequest._core")]
pub struct Block(replies::Block);

#[pymethods]
impl Block {
    #[getter]
    fn code(&self) -> &str {
        &self.0.code
    }

    #[getter]
    fn intro(&self) -> &str {
        &self.0.intro
    }

    #[getter]
    fn info(&self) -> &str {
        &self.0.info
    }

    #[getter]
    fn is_aside(&self) -> bool {
        self.0.is_aside()
    }

    #[getter]
    fn is_fenced(&self) -> bool {
        self.0.is_fenced
    }

    #[getter]
    fn is_closed(&self) -> bool {
        self.0.is_closed
    }

    #[getter]
    fn may_go_on(&self) -> bool {
        self.0.may_go_on
    }
}

#[pyfunction]
pub fn read_edits(reply: &str, files: Vec<PyBackedStr>) -> PyResult<(Vec<Edit>, String)> {
    let files: Vec<&str> = files.iter().map(|file| &**file).collect();
    let (found, rest) = replies::read_edits(reply, &files).map_err(EditError::new_err)?;
    Ok((found.into_iter().map(Edit).collect(), rest))
}

#[pyfunction]
pub fn edited(py: Python<'_>, text: &str, edits: Vec<Bound<'_, Edit>>) -> PyResult<String> {
    let edits: Vec<_> = edits.iter().map(|edit| edit.get().0.clone()).collect();
    py.detach(|| replies::apply(text, &edits)).map_err(EditError::new_err)
}

#[pyfunction]
pub fn read_blocks(reply: &str, old: &str) -> Vec<Block> {
    replies::read_blocks(reply, old).into_iter().map(Block).collect()
}

#[pyfunction]
pub fn final_version<'py>(
    blocks: Vec<Bound<'py, Block>>,
    old: &str,
    suffix: &str,
) -> PyResult<Bound<'py, Block>> {
    let plain: Vec<_> = blocks.iter().map(|block| &block.get().0).collect();
    let index = replies::final_version(&plain, old, suffix);
    Ok(blocks[index.ok_or_else(|| PyValueError::new_err("there is no block"))?].clone())
}

#[pyfunction]
pub fn defined_names(code: &str) -> BTreeSet<&str> {
    replies::defined(code)
}

#[pyfunction]
pub fn left_out(old: &str, new: &str) -> Option<String> {
    replies::left_out(old, new)
}

#[pyfunction]
pub fn fixed_parts(text: &str) -> Option<String> {
    replies::fixed_parts(text)
}

#[pyfunction]
pub fn with_fixed_parts(old: &str, new: &str) -> String {
    replies::with_fixed_parts(old, new).unwrap_or_else(|| new.to_owned())
}

#[pyfunction]
pub fn saved_like(old: &str, new: &str) -> String {
    replies::saved_like(old, new)
}
