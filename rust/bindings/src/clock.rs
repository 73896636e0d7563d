//! The time, and its ISO 8601 text.

use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};

use pyo3::prelude::*;
use pyo3::types::PyString;
use time::UtcDateTime;
use treequest_core::Stamp;
use treequest_core::trials::Micros;

use crate::chance::id_entropy;

pub fn now() -> Micros {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())
}

pub fn stamp() -> Stamp {
    Stamp { at: now(), entropy: id_entropy() }
}

pub struct IsoText([u8; 32]);

impl IsoText {
    /// Fills in digits directly: a general formatter would cost more than the rest of `ask`.
    pub fn new(at: Micros) -> Self {
        thread_local!(static LAST: Cell<(u64, [u8; 32])> = const { Cell::new((u64::MAX, [0; 32])) });
        let (second, (last_second, mut text)) = (at / 1_000_000, LAST.get());
        if second != last_second {
            text = whole_second(second);
            LAST.set((second, text));
        }
        put(&mut text[20..26], (at % 1_000_000) as u32);
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

fn whole_second(second: u64) -> [u8; 32] {
    let instant = UtcDateTime::from_unix_timestamp(second as i64).unwrap_or(UtcDateTime::MAX);
    let ((year, month, day), (hour, minute, second)) =
        (instant.to_calendar_date(), instant.as_hms());
    let mut text = *b"0000-00-00T00:00:00.000000+00:00";
    put(&mut text[0..4], year as u32);
    for (start, value) in [(5, month as u8), (8, day), (11, hour), (14, minute), (17, second)] {
        put(&mut text[start..start + 2], value.into());
    }
    text
}

#[inline]
fn put(field: &mut [u8], mut value: u32) {
    for digit in field.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}

pub fn iso_text(py: Python<'_>, at: Micros) -> Bound<'_, PyString> {
    PyString::new(py, IsoText::new(at).as_str())
}

#[pyfunction]
pub fn now_text(py: Python<'_>) -> Bound<'_, PyString> {
    iso_text(py, now())
}
