//! The time, and its ISO 8601 text.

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
        let instant =
            UtcDateTime::from_unix_timestamp((at / 1_000_000) as i64).unwrap_or(UtcDateTime::MAX);
        let (year, month, day) = instant.to_calendar_date();
        let (hour, minute, second) = instant.as_hms();
        let mut text = *b"0000-00-00T00:00:00.000000+00:00";
        let mut put = |field: std::ops::Range<usize>, mut value: u32| {
            for digit in text[field].iter_mut().rev() {
                *digit = b'0' + (value % 10) as u8;
                value /= 10;
            }
        };
        put(0..4, year as u32);
        put(5..7, month as u32);
        put(8..10, day.into());
        put(11..13, hour.into());
        put(14..16, minute.into());
        put(17..19, second.into());
        put(20..26, (at % 1_000_000) as u32);
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

pub fn iso_text(py: Python<'_>, at: Micros) -> Bound<'_, PyString> {
    PyString::new(py, IsoText::new(at).as_str())
}

#[pyfunction]
pub fn now_text(py: Python<'_>) -> Bound<'_, PyString> {
    iso_text(py, now())
}
