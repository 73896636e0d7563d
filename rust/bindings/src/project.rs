//! A project's files and its processes' memory. These wait on the system, so other threads go on.

use std::{io, path::PathBuf};

use pyo3::prelude::*;
use treequest_core::project::{
    files::{self, Paths},
    memory, snapshot,
};

/// The files that were copied, the large parts, the environments and the dotfiles.
#[pyfunction]
pub fn take_snapshot(
    py: Python<'_>,
    folder: PathBuf,
    copy: PathBuf,
    editable: Paths,
    wanted: Paths,
    leave_out: Paths,
) -> io::Result<[Vec<PathBuf>; 4]> {
    let taken = py.detach(|| snapshot::take(&folder, &copy, &editable, &wanted, &leave_out))?;
    Ok([taken.files, taken.large, taken.environments, taken.dotfiles])
}

#[pyfunction]
pub fn is_environment(path: PathBuf) -> bool {
    snapshot::is_environment(&path)
}

#[pyfunction]
pub fn copy_tree(
    py: Python<'_>,
    source: PathBuf,
    target: PathBuf,
    absent: Paths,
) -> io::Result<()> {
    py.detach(|| files::copy_tree(&source, &target, &absent))
}

#[pyfunction]
pub fn fingerprint(py: Python<'_>, tops: Vec<PathBuf>, skipped: Paths) -> (u64, PathBuf) {
    py.detach(|| files::fingerprint(tops, &skipped))
}

#[pyfunction]
pub fn memory_exceeds(py: Python<'_>, process_ids: Vec<u32>, limit: f64) -> bool {
    py.detach(|| memory::exceeds(&process_ids, limit as u64))
}
