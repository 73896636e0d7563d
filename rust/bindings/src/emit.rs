//! Streams Python data as JSON or YAML.
//!
//! Python's own encoders need a dict for every record, and indent in pure Python. Here a table's
//! keys and spacing are laid out once, and each row only fills in its cells.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};

use crate::scalars::{push_float, push_integer, push_text};

const FLUSH_AT: usize = 1 << 17;
const MAX_NESTING: usize = 100;
/// YAML wants a `?` before a key of over 1,024 characters.
const LONG_KEY: usize = 1000;
const YAML_WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// A list of records like `shape`, whose every `...` stands for a cell of the next column.
#[pyclass(frozen, module = "treequest._core")]
pub struct Rows {
    shape: Py<PyDict>,
    columns: Vec<Py<PyList>>,
    count: usize,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(shape: Py<PyDict>, columns: Vec<Py<PyList>>, count: usize) -> Self {
        Self { shape, columns, count }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    /// JSON inside an HTML script element.
    Script,
    Yaml,
}

struct Emitter<'py> {
    out: Vec<u8>,
    syntax: Syntax,
    indent: Option<usize>,
    write: Bound<'py, PyAny>,
    simplify: Bound<'py, PyAny>,
    /// While a shape is laid out: the offset and the nesting of each `...`.
    holes: Option<Vec<(usize, usize)>>,
}

impl<'py> Emitter<'py> {
    fn flush(&mut self) -> PyResult<()> {
        let py = self.write.py();
        self.write.call1((PyBytes::new(py, &self.out),))?;
        self.out.clear();
        py.check_signals()
    }

    fn new_line(&mut self, level: usize) {
        if let Some(indent) = self.indent {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + indent * level, b' ');
        }
    }

    /// Writes a list or a mapping, with `entry` writing each of its `count` entries.
    fn container(
        &mut self,
        brackets: &[u8; 2],
        count: usize,
        level: usize,
        mut entry: impl FnMut(&mut Self, usize) -> PyResult<()>,
    ) -> PyResult<()> {
        if count == 0 {
            self.out.extend_from_slice(brackets);
            return Ok(());
        }
        let yaml = self.syntax == Syntax::Yaml;
        // In YAML, a block starts on the line of its list's dash, but below its key.
        let below_key = yaml && self.out.ends_with(b": ");
        if below_key {
            self.out.pop();
        } else if !yaml {
            self.out.push(brackets[0]);
        }
        for index in 0..count {
            if !yaml {
                self.out.extend((index > 0).then_some(b','));
                self.new_line(level + 1);
            } else if index > 0 || below_key {
                self.new_line(level);
            }
            if yaml && brackets == b"[]" {
                self.out.push(b'-');
                self.out.resize(self.out.len() + self.indent.unwrap_or(2) - 1, b' ');
            }
            entry(self, index)?;
            if self.out.len() >= FLUSH_AT && self.holes.is_none() {
                self.flush()?;
            }
        }
        if !yaml {
            self.new_line(level);
            self.out.push(brackets[1]);
        }
        Ok(())
    }

    fn key(&mut self, key: &Bound<'py, PyAny>, level: usize) -> PyResult<()> {
        let (name, start) = (key.str()?, self.out.len());
        let yaml = self.syntax == Syntax::Yaml;
        let bare = name.to_str().ok().filter(|name| {
            let word = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            yaml && word && !name.is_empty() && !YAML_WORDS.contains(name)
        });
        match bare {
            Some(name) => self.out.extend_from_slice(name.as_bytes()),
            None => push_text(&mut self.out, &name, self.syntax == Syntax::Script)?,
        }
        if yaml && self.out.len() - start > LONG_KEY {
            self.out.splice(start..start, *b"? ");
            self.new_line(level);
        }
        self.out.extend_from_slice(b": ");
        Ok(())
    }

    fn rows(&mut self, rows: &Rows, level: usize) -> PyResult<()> {
        let py = self.write.py();
        let written = std::mem::take(&mut self.out);
        self.holes = Some(Vec::new());
        self.value(rows.shape.bind(py), level + 1)?;
        let holes = self.holes.take().unwrap_or_default();
        let layout = std::mem::replace(&mut self.out, written);
        self.container(b"[]", rows.count, level, |this, row| {
            let mut copied = 0;
            for (&(offset, level), column) in holes.iter().zip(&rows.columns) {
                this.out.extend_from_slice(&layout[copied..offset]);
                this.value(&column.bind(py).get_item(row)?, level)?;
                copied = offset;
            }
            this.out.extend_from_slice(&layout[copied..]);
            Ok(())
        })
    }

    fn value(&mut self, value: &Bound<'py, PyAny>, level: usize) -> PyResult<()> {
        if let Ok(text) = value.cast::<PyString>() {
            push_text(&mut self.out, text, self.syntax == Syntax::Script)?;
        } else if value.is_none() {
            self.out.extend_from_slice(b"null");
        } else if let Ok(whole) = value.cast_exact::<PyInt>() {
            match whole.extract() {
                Ok(small) => push_integer(&mut self.out, small),
                Err(_) => self.out.extend_from_slice(whole.str()?.to_str()?.as_bytes()),
            }
        } else if let Ok(real) = value.cast::<PyFloat>() {
            push_float(&mut self.out, real.value());
        } else if let Ok(flag) = value.cast::<PyBool>() {
            self.out.extend_from_slice(if flag.is_true() { b"true" } else { b"false" });
        } else {
            return self.compound(value, level);
        }
        Ok(())
    }

    fn compound(&mut self, value: &Bound<'py, PyAny>, level: usize) -> PyResult<()> {
        if level > MAX_NESTING {
            return Err(PyValueError::new_err(format!(
                "a value contains itself, or is nested more than {MAX_NESTING} deep"
            )));
        }
        if let Ok(list) = value.cast::<PyList>() {
            self.container(b"[]", list.len(), level, |this, index| {
                this.value(&list.get_item(index)?, level + 1)
            })
        } else if let Ok(mapping) = value.cast::<PyDict>() {
            let entries: Vec<_> = mapping.iter().collect();
            self.container(b"{}", entries.len(), level, |this, index| {
                this.key(&entries[index].0, level)?;
                this.value(&entries[index].1, level + 1)
            })
        } else if let Some(holes) = &mut self.holes {
            holes.push((self.out.len(), level));
            Ok(())
        } else if let Ok(rows) = value.cast_exact::<Rows>() {
            self.rows(rows.get(), level)
        } else {
            self.value(&self.simplify.call1((value,))?, level)
        }
    }
}

/// Passes `value` to `write` in pieces of UTF-8. `syntax` is "json", "script" or "yaml", and
/// `simplify` must turn any other object into text, a number, a list or a dict.
#[pyfunction]
pub fn emit<'py>(
    write: Bound<'py, PyAny>,
    value: &Bound<'py, PyAny>,
    syntax: &str,
    indent: Option<u8>,
    simplify: Bound<'py, PyAny>,
) -> PyResult<()> {
    let indent = indent.map(usize::from);
    let (syntax, indent) = match syntax {
        "json" => (Syntax::Json, indent),
        "script" => (Syntax::Script, indent),
        // A dash and a space must fit in one level.
        "yaml" => (Syntax::Yaml, Some(indent.unwrap_or(2).max(2))),
        _ => return Err(PyValueError::new_err(format!("unknown syntax {syntax:?}"))),
    };
    let mut emitter = Emitter { out: Vec::new(), syntax, indent, write, simplify, holes: None };
    emitter.value(value, 0)?;
    emitter.flush()
}
