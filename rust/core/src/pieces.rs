//! Long texts, stored once. Each is cut where its content says so, and not at fixed places, so two
//! texts that differ in a line share all their pieces but one or two.
//!
//! A checkpoint keeps each piece of a search once, and a *reference* in the place of a long text.
//! Unlike a chain of differences, this needs no word on which texts are alike, and any one text is
//! read without the others.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use fastcdc::v2020::FastCDC;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use xxhash_rust::xxh3::xxh3_128;

use crate::error::{Error, Result};

/// A reference is this, and then ranges of piece numbers, as in `0-180,412-413,181-200,`.
const REFERENCE: &str = "\0TQ pieces:";
/// Anything shorter has too few pieces to share.
const LONG: usize = 4096;
/// An edit costs about two pieces, and a reference grows with their number. 1 kB balances the two
/// for files of 200 kB.
const PIECE_SIZES: [usize; 3] = [256, 1024, 4096];

/// Knows which pieces a search has stored, without holding them.
#[derive(Default)]
pub struct Packer {
    numbers: FxHashMap<u128, u32>,
    count: u32,
    /// For each long text that had new pieces, the entry to store.
    pub new_entries: Vec<Vec<u8>>,
}

impl Packer {
    pub fn after(stored: &Pieces) -> Self {
        let numbers = stored.0.iter().map(|piece| xxh3_128(piece)).zip(0..).collect();
        Self { numbers, count: stored.0.len() as u32, new_entries: Vec::new() }
    }

    /// The reference to store in its place, or `None` if it is stored as it is.
    pub fn pack(&mut self, data: &[u8]) -> Result<Option<String>> {
        // A short text that looks like a reference is packed too, so that none is mistaken for one.
        if data.len() < LONG && !data.starts_with(REFERENCE.as_bytes()) {
            return Ok(None);
        }
        let [shortest, usual, longest] = PIECE_SIZES;
        let mut new_pieces = Vec::new();
        let mut ranges: Vec<Range<u32>> = Vec::new();
        for cut in FastCDC::new(data, shortest, usual, longest) {
            let piece = &data[cut.offset..][..cut.length];
            let number = *self.numbers.entry(xxh3_128(piece)).or_insert_with(|| {
                new_pieces.push(Bytes::new(piece));
                self.count += 1;
                self.count - 1
            });
            match ranges.last_mut() {
                Some(last) if last.end == number => last.end += 1,
                _ => ranges.push(number..number + 1),
            }
        }
        if !new_pieces.is_empty() {
            self.new_entries.push(postcard::to_stdvec(&new_pieces).map_err(Error::damaged)?);
        }
        let mut reference = REFERENCE.to_owned();
        for range in ranges {
            write!(reference, "{}-{},", range.start, range.end).map_err(Error::damaged)?;
        }
        Ok(Some(reference))
    }
}

/// The pieces of one search, by number.
#[derive(Default)]
pub struct Pieces(Vec<Arc<[u8]>>);

impl Pieces {
    pub fn add_entry(&mut self, entry: &[u8]) -> Result<()> {
        let pieces: Vec<&[u8]> = postcard::from_bytes(entry).map_err(Error::damaged)?;
        self.0.extend(pieces.into_iter().map(Arc::from));
        Ok(())
    }

    /// What `stored` stands for, or `None` if it stands for itself.
    pub fn resolve(&self, stored: &[u8]) -> Result<Option<Rope>> {
        let Some(ranges) = stored.strip_prefix(REFERENCE.as_bytes()) else { return Ok(None) };
        let mut pieces = Vec::new();
        for range in str::from_utf8(ranges).map_err(Error::damaged)?.split_terminator(',') {
            let found = self.range(range).ok_or_else(|| Error::damaged("a text is missing"))?;
            pieces.extend_from_slice(found);
        }
        Ok(Some(Rope(pieces.into())))
    }

    fn range(&self, text: &str) -> Option<&[Arc<[u8]>]> {
        let (start, end) = text.split_once('-')?;
        self.0.get(start.parse().ok()?..end.parse().ok()?)
    }
}

/// A JSON list of texts. They are read as bytes, since one may hold half of a surrogate pair.
pub fn parse_texts(list: &[u8]) -> Result<Vec<ByteBuf>> {
    serde_json::from_slice(list).map_err(Error::damaged)
}

/// A long text that was read from a checkpoint. It shares its memory with those like it.
#[derive(Clone, Debug)]
pub struct Rope(Arc<[Arc<[u8]>]>);

impl Rope {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.concat()
    }
}

/// A text in a call's record. The history holds it as a plain string.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub enum Text {
    Whole(String),
    InPieces(Rope),
}

impl Text {
    pub fn read(&self) -> Cow<'_, str> {
        match self {
            Self::Whole(text) => text.into(),
            Self::InPieces(rope) => String::from_utf8(rope.to_bytes()).unwrap_or_default().into(),
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Whole(text)
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.read() == other.read()
    }
}

impl Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_str(&self.read())
    }
}
