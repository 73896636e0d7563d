//! What a checkpoint's rows hold: bundles of entries, and long texts in pieces.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyList, PyString};
use pyo3::{IntoPyObjectExt, intern};
use treequest_core::bundle::{self, Group, Opened};
use treequest_core::pieces::{self, Rope};
use treequest_core::{Error, Result, codec};

use crate::errors::to_python;

/// A search, its new `(stream, entry)` pairs, and the streams that lose their earlier entries.
type Change = (u32, Vec<(u8, PyBackedBytes)>, Vec<u8>);
type GroupOf<Contents> = (u32, u8, bool, Contents);

#[pyfunction]
pub fn bundle_changes(changes: Vec<Change>) -> PyResult<Vec<u8>> {
    let mut groups = Vec::new();
    for &(search, ref entries, ref restarted) in &changes {
        for &stream in restarted {
            groups.push(Group { search, stream, restarts: true, entries: Vec::new() });
        }
        for &(stream, ref data) in entries {
            groups.push(Group { search, stream, restarts: false, entries: vec![data[..].into()] });
        }
    }
    bundle::seal(&bundle::merge(groups)).map_err(to_python)
}

fn open_all(bundles: &[PyBackedBytes]) -> PyResult<Vec<Opened>> {
    bundles.iter().map(|data| bundle::open(data).map_err(to_python)).collect()
}

/// The same entries, in a bundle for each stream of each search. Chunks of `history` are joined.
#[pyfunction]
pub fn regroup(bundles: Vec<PyBackedBytes>, history: u8) -> PyResult<Vec<GroupOf<Vec<u8>>>> {
    let opened = open_all(&bundles)?;
    let groups: Result<Vec<_>> = opened.iter().map(Opened::groups).collect();
    let seal = |group: Group| {
        let Group { search, stream, restarts, mut entries } = group;
        let joined;
        if stream == history {
            joined = codec::join(entries.iter().map(|chunk| &chunk[..]))?;
            entries = joined.iter().map(|chunk| chunk[..].into()).collect();
        }
        Ok((
            search,
            stream,
            restarts,
            bundle::seal(&[Group { search, stream, restarts, entries }])?,
        ))
    };
    let merged = bundle::merge(groups.map_err(to_python)?.into_iter().flatten());
    merged.into_iter().map(seal).collect::<Result<_>>().map_err(to_python)
}

/// A bundle's groups of these streams, of one search or of all.
#[pyfunction]
pub fn unbundle<'py>(
    py: Python<'py>,
    data: &[u8],
    streams: Vec<u8>,
    search: Option<u32>,
) -> PyResult<Vec<GroupOf<Bound<'py, PyList>>>> {
    let opened = bundle::open(data).map_err(to_python)?;
    let mut groups = opened.groups().map_err(to_python)?;
    groups.retain(|it| streams.contains(&it.stream) && search.is_none_or(|one| one == it.search));
    let convert = |group: Group| {
        let entries = PyList::new(py, group.entries.iter().map(|entry| PyBytes::new(py, entry)))?;
        Ok((group.search, group.stream, group.restarts, entries))
    };
    groups.into_iter().map(convert).collect()
}

/// The stored pieces of one search.
#[pyclass(module = "treequest._core")]
#[derive(Default)]
pub struct Pieces(pub pieces::Pieces);

#[pymethods]
impl Pieces {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn extend(&mut self, entries: Vec<PyBackedBytes>) -> PyResult<()> {
        entries.iter().try_for_each(|entry| self.0.add_entry(entry)).map_err(to_python)
    }

    /// The entries, with a `LongText` in the place of each reference.
    fn resolve<'py>(&self, entries: Vec<Bound<'py, PyBytes>>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let resolve = |entry: Bound<'py, PyBytes>| match self.long_text(entry.as_bytes())? {
            Some(text) => text.into_bound_py_any(entry.py()),
            None => Ok(entry.into_any()),
        };
        entries.into_iter().map(resolve).collect()
    }

    /// The texts in some JSON lists, each a `str` or a `LongText`. Then where each list starts
    /// among them, and where the last one ends.
    fn texts<'py>(
        &self,
        py: Python<'py>,
        lists: Vec<PyBackedBytes>,
    ) -> PyResult<(Bound<'py, PyList>, Vec<usize>)> {
        let (texts, mut bounds) = (PyList::empty(py), vec![0]);
        for list in &lists {
            for text in pieces::parse_texts(list).map_err(to_python)? {
                match self.long_text(&text)? {
                    Some(long) => texts.append(long)?,
                    None => texts.append(decode(py, &text)?)?,
                }
            }
            bounds.push(texts.len());
        }
        Ok((texts, bounds))
    }
}

impl Pieces {
    fn long_text(&self, stored: &[u8]) -> PyResult<Option<LongText>> {
        Ok(self.0.resolve(stored).map_err(to_python)?.map(LongText))
    }
}

fn decode<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    match str::from_utf8(text) {
        Ok(text) => text.into_bound_py_any(py),
        Err(_) => PyBytes::new(py, text)
            .call_method1("decode", ENCODING)
            .map_err(|error| to_python(Error::Damaged(error.to_string()))),
    }
}

/// A stored text or pickle, which is put together only for `str` or `bytes`.
#[pyclass(frozen, module = "treequest._core")]
pub struct LongText(Rope);

/// A Python string may hold half of a surrogate pair, which plain UTF-8 cannot.
const ENCODING: (&str, &str) = ("utf-8", "surrogatepass");

#[pymethods]
impl LongText {
    fn __bytes__<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    fn __str__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        decode(py, &self.0.to_bytes())
    }
}

/// Turns the long texts of one search into references, and collects their new pieces.
#[pyclass(module = "treequest._core")]
pub struct Packer(pub pieces::Packer);

#[pymethods]
impl Packer {
    #[new]
    #[pyo3(signature = (stored=None))]
    fn new(stored: Option<&Pieces>) -> Self {
        Self(stored.map(|stored| pieces::Packer::after(&stored.0)).unwrap_or_default())
    }

    fn pack<'py>(&mut self, data: Bound<'py, PyBytes>) -> PyResult<Bound<'py, PyBytes>> {
        let reference = self.0.pack(data.as_bytes()).map_err(to_python)?;
        Ok(reference.map(|it| PyBytes::new(data.py(), it.as_bytes())).unwrap_or(data))
    }

    fn pack_text<'py>(&mut self, text: Bound<'py, PyString>) -> PyResult<Bound<'py, PyString>> {
        let encoded: PyBackedBytes =
            text.call_method1(intern!(text.py(), "encode"), ENCODING)?.extract()?;
        let reference = self.0.pack(&encoded).map_err(to_python)?;
        Ok(reference.map(|it| PyString::new(text.py(), &it)).unwrap_or(text))
    }

    /// The entries for the stream of pieces that have been made since the last time.
    fn take_new(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.0.new_entries)
    }
}
