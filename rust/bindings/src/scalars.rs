//! Numbers and strings, spelled so that both a strict JSON parser and a YAML 1.1 parser read them.

use std::io::Write;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Neither format's strict form has infinities or NaN, so they become null.
pub fn push_float(out: &mut Vec<u8>, value: f64) {
    let start = out.len();
    // Writing to a vector cannot fail.
    let _ = serde_json::to_writer(&mut *out, &value);
    // YAML reads `1e-7` and `1.5e20` as text: it wants a point, and a sign in the exponent.
    if let Some(e) = out[start..].iter().position(|&byte| byte == b'e').map(|e| start + e) {
        if out[e + 1].is_ascii_digit() {
            out.insert(e + 1, b'+');
        }
        if !out[start..e].contains(&b'.') {
            out.splice(e..e, *b".0");
        }
    }
}

pub fn push_integer(out: &mut Vec<u8>, value: i64) {
    let _ = serde_json::to_writer(out, &value);
}

/// With `in_script`, no `<` is left that could end an HTML script element.
pub fn push_text(out: &mut Vec<u8>, text: &Bound<'_, PyString>, in_script: bool) -> PyResult<()> {
    let also = if in_script { b'<' } else { b'"' };
    match text.to_str() {
        Ok(text) => push_quoted(out, text.as_bytes(), also),
        Err(_) => {
            let encode = text.py().get_type::<PyString>().getattr("encode")?;
            let bytes = encode.call1((text, "utf-8", "surrogatepass"))?;
            push_quoted(out, bytes.cast::<PyBytes>()?.as_bytes(), also);
        }
    }
    Ok(())
}

/// `text` is UTF-8, in which surrogates may be encoded too.
fn push_quoted(out: &mut Vec<u8>, mut text: &[u8], also: u8) {
    // Without branches, so that a block is checked by vector instructions.
    let suspect = |byte: u8| {
        !(0x20..=0x7e).contains(&byte) | (byte == b'"') | (byte == b'\\') | (byte == also)
    };
    out.push(b'"');
    loop {
        let blocks = text.as_chunks::<16>().0.iter();
        let clean =
            blocks.take_while(|block| !block.iter().fold(false, |any, &b| any | suspect(b)));
        let skipped = 16 * clean.count();
        let Some(found) = text[skipped..].iter().position(|&byte| suspect(byte)) else { break };
        let (plain, rest) = text.split_at(skipped + found);
        out.extend_from_slice(plain);
        text = rest;
        while text.first().is_some_and(|&byte| suspect(byte)) {
            text = &text[push_character(out, text)..];
        }
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// Writes the first character, escaped unless it is printable Unicode. Returns its length in bytes.
fn push_character(out: &mut Vec<u8>, text: &[u8]) -> usize {
    let lead = text[0].leading_ones();
    let bytes = &text[..lead.max(1) as usize];
    let first = u32::from(text[0] & (0x7f >> lead));
    match bytes[1..].iter().fold(first, |code, &byte| code << 6 | u32::from(byte & 0x3f)) {
        0x0a => out.extend_from_slice(b"\\n"),
        0x09 => out.extend_from_slice(b"\\t"),
        0x22 | 0x5c => out.extend_from_slice(&[b'\\', text[0]]),
        // YAML refuses these, or takes them for line breaks.
        code @ (..=0x9f | 0x2028 | 0x2029 | 0xd800..=0xdfff | 0xfeff | 0xfffe | 0xffff) => {
            let _ = write!(out, "\\u{code:04x}");
        }
        _ => out.extend_from_slice(bytes),
    }
    bytes.len()
}
