//! History as bytes. A pickle holds one chunk, and a checkpoint appends one per commit.
//!
//! A chunk is `"TQ" | format | header | events | CRC-32`, the middle two in postcard's encoding.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::history::{Event, Mark};
use crate::pieces::{Packer, Pieces, Text};
use crate::policy::Config;
use crate::random::Stream;

const MAGIC: &[u8] = b"TQ";
/// Each format has only added events and variants, so one reader serves all.
pub const FORMAT: u8 = 3;

#[derive(Serialize, Deserialize)]
struct Header<'a> {
    /// JSON, so that options can be added without a new format.
    config: &'a str,
    stream: Option<Stream>,
    first_event: u32,
    event_count: u32,
    new_actions: Vec<&'a str>,
}

impl Header<'_> {
    fn is_continued_by(&self, next: &Self) -> bool {
        self.config == next.config
            && self.first_event.checked_add(self.event_count) == Some(next.first_event)
    }
}

/// The part of a search that a handle on it owns, besides its place in the history.
#[derive(Clone)]
pub struct Settings {
    pub config: Arc<Config>,
    pub stream: Option<Stream>,
}

/// With a `packer`, the long texts of the records go to it, and the chunk only refers to them.
pub fn encode(
    engine: &Engine,
    settings: &Settings,
    start: Mark,
    end: Mark,
    mut packer: Option<&mut Packer>,
) -> Result<Vec<u8>> {
    let names = engine.actions().names().get(start.actions as usize..end.actions as usize);
    let (Some(names), Some(event_count)) = (names, end.events.checked_sub(start.events)) else {
        return Err(Error::damaged("a chunk ends before it starts"));
    };
    let header = Header {
        config: &settings.config.to_json(),
        stream: settings.stream,
        first_event: start.events,
        event_count,
        new_actions: names.iter().map(String::as_str).collect(),
    };
    let mut bytes = begin(&header, 20 * event_count as usize)?;
    for mut event in engine.events(start, end) {
        if let Some(packer) = &mut packer {
            replace_texts(&mut event, |text| Ok(packer.pack(text)?.map(Text::Whole)))?;
        }
        bytes = postcard::to_extend(&event, bytes).map_err(Error::damaged)?;
    }
    Ok(finish(bytes))
}

fn begin(header: &Header, event_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(256 + event_bytes);
    bytes.extend(MAGIC.iter().chain(&[FORMAT]));
    postcard::to_extend(header, bytes).map_err(Error::damaged)
}

fn finish(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The same history in as few chunks as its changes of options allow.
pub fn join<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Vec<u8>>> {
    let mut joined: Vec<(Header, Vec<u8>)> = Vec::new();
    for chunk in chunks {
        let (next, events) = split(chunk)?;
        match joined.last_mut() {
            Some((header, bytes)) if header.is_continued_by(&next) => {
                header.stream = next.stream;
                header.event_count = header.event_count.saturating_add(next.event_count);
                header.new_actions.extend(next.new_actions);
                bytes.extend(events);
            }
            _ => joined.push((next, events.to_vec())),
        }
    }
    let write =
        |(header, events): (Header, Vec<u8>)| Ok(finish([begin(&header, 0)?, events].concat()));
    joined.into_iter().map(write).collect()
}

fn replace_texts(
    event: &mut Event,
    mut replacement: impl FnMut(&[u8]) -> Result<Option<Text>>,
) -> Result<()> {
    let Event::CallEnd(end) = event else { return Ok(()) };
    if end.receipt.details.is_none() {
        return Ok(());
    }
    let details = end.to_mut().receipt.details.get_or_insert_default();
    for text in [&mut details.answer, &mut details.notes].into_iter().flatten() {
        if let Some(other) = replacement(text.read().as_bytes())? {
            *text = other;
        }
    }
    Ok(())
}

/// Replays consecutive chunks. Each event passes the same checks as a live one.
pub fn decode<'a>(
    chunks: impl IntoIterator<Item = &'a [u8]>,
    pieces: Option<&Pieces>,
) -> Result<(Engine, Option<Stream>)> {
    let mut chunks = chunks.into_iter().peekable();
    let first = chunks.peek().ok_or_else(|| Error::damaged("it has no history"))?;
    let mut engine = Engine::new(parse_config(split(first)?.0.config)?);
    let stream = extend(&mut engine, chunks, pieces)?;
    Ok((engine, stream))
}

/// Replays the chunks that follow an engine's history. It returns the last one's random stream.
pub fn extend<'a>(
    engine: &mut Engine,
    chunks: impl IntoIterator<Item = &'a [u8]>,
    pieces: Option<&Pieces>,
) -> Result<Option<Stream>> {
    let (mut config_text, mut stream) = (None, None);
    for chunk in chunks {
        let (header, mut rest) = split(chunk)?;
        if config_text.replace(header.config) != Some(header.config) {
            engine.configure(&parse_config(header.config)?).map_err(Error::damaged)?;
        }
        stream = header.stream;
        // A reader that follows a checkpoint meets events again, once their chunks are joined.
        let Some(known) = engine.mark().events.checked_sub(header.first_event) else {
            return Err(Error::damaged("part of its history is missing"));
        };
        for name in header.new_actions {
            engine.intern(name);
        }
        for index in 0..header.event_count {
            let mut event: Event;
            (event, rest) = postcard::take_from_bytes(rest).map_err(Error::damaged)?;
            if index < known {
                continue;
            }
            if let Some(pieces) = pieces {
                replace_texts(&mut event, |text| Ok(pieces.resolve(text)?.map(Text::InPieces)))?;
            }
            engine.apply(&event).map_err(as_damage)?;
        }
        if !rest.is_empty() {
            return Err(Error::damaged("bytes follow its last event"));
        }
    }
    Ok(stream)
}

fn split(chunk: &[u8]) -> Result<(Header<'_>, &[u8])> {
    postcard::take_from_bytes(open(chunk)?).map_err(Error::damaged)
}

fn parse_config(text: &str) -> Result<Arc<Config>> {
    Config::from_json(text).map(Arc::new).map_err(Error::damaged)
}

/// Whether `later`, up to `end`, is `earlier` with or without more events.
pub fn continues(later: &Engine, end: Mark, earlier: &Engine) -> bool {
    // As bytes, since an unscored answer's NaN equals nothing.
    let bytes = |event: Event| postcard::to_stdvec(&event).ok();
    let stored = earlier.events(Mark::START, earlier.mark()).map(bytes);
    let length = earlier.mark().events as usize;
    later.events(Mark::START, end).take(length).map(bytes).eq(stored)
}

/// Checks the envelope, and returns what is inside.
fn open(chunk: &[u8]) -> Result<&[u8]> {
    let (body, checksum) =
        chunk.split_last_chunk().ok_or_else(|| Error::damaged("it is cut short"))?;
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(Error::damaged("its checksum does not match"));
    }
    match body.strip_prefix(MAGIC) {
        Some([1..=FORMAT, inside @ ..]) => Ok(inside),
        Some([found, ..]) if *found > FORMAT => {
            Err(Error::NewerFormat { found: *found, known: FORMAT })
        }
        _ => Err(Error::damaged("it is not a search history")),
    }
}

fn as_damage(error: Error) -> Error {
    if matches!(error, Error::Damaged(_)) { error } else { Error::damaged(error) }
}
