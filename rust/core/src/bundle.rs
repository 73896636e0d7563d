//! The rows of a checkpoint. A commit is one bundle, however many searches it changes. Now and then
//! the commits are regrouped into a bundle for each stream of each search.
//!
//! A bundle is the length of its groups in postcard's encoding, and then those bytes in LZ4.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::error::{Error, Result};

/// No LZ4 block expands further.
const LARGEST_RATIO: usize = 255;

/// Consecutive entries of one stream of one search. This is the stored format.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Group<'a> {
    pub search: u32,
    pub stream: u8,
    /// The stream loses its earlier entries.
    pub restarts: bool,
    #[serde(borrow)]
    pub entries: Vec<&'a Bytes>,
}

pub fn seal(groups: &[Group]) -> Result<Vec<u8>> {
    let plain = postcard::to_stdvec(groups).map_err(Error::damaged)?;
    let mut bundle = postcard::to_stdvec(&plain.len()).map_err(Error::damaged)?;
    bundle.extend(lz4_flex::block::compress(&plain));
    Ok(bundle)
}

pub struct Opened(Vec<u8>);

pub fn open(bundle: &[u8]) -> Result<Opened> {
    let (length, block): (usize, _) = postcard::take_from_bytes(bundle).map_err(Error::damaged)?;
    if length > block.len().saturating_mul(LARGEST_RATIO) {
        return Err(Error::damaged("a part of it is cut short"));
    }
    lz4_flex::block::decompress(block, length).map(Opened).map_err(Error::damaged)
}

impl Opened {
    pub fn groups(&self) -> Result<Vec<Group<'_>>> {
        postcard::from_bytes(&self.0).map_err(Error::damaged)
    }
}

/// One group for each stream of each search, without the entries that a restart has dropped.
pub fn merge<'a>(groups: impl IntoIterator<Item = Group<'a>>) -> Vec<Group<'a>> {
    let mut merged: BTreeMap<(u32, u8), Group> = BTreeMap::new();
    for group in groups {
        match merged.get_mut(&(group.search, group.stream)) {
            Some(earlier) if !group.restarts => earlier.entries.extend(group.entries),
            _ => drop(merged.insert((group.search, group.stream), group)),
        }
    }
    merged.into_values().collect()
}
