//! The fenced blocks of a reply.
//!
//! Markdown ends a block at the next fence, but models put a file that has fences between fences
//! of the same length. So a fence belongs to the code if it is indented further, lies in a long
//! string, closes an inner block, or follows the same line in the old file.

use std::str::Lines;

use rustc_hash::FxHashSet;

pub(super) const SHELL_LABELS: [&str; 3] = ["bash", "sh", "shell"];
pub(super) const TEXT_LABELS: [&str; 2] = ["text", "plaintext"];
const OTHER_ASIDES: [&str; 3] = ["console", "output", "diff"];
const LONG_QUOTES: [&str; 2] = ["\"\"\"", "'''"];

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub code: String,
    /// The prose since the last block.
    pub intro: String,
    /// What follows the opening fence.
    pub info: String,
    /// The first word of `info`, in lower case.
    pub label: String,
    pub is_fenced: bool,
    pub is_closed: bool,
    /// The next fence is bare, so it could as well close an inner block that this one's end opened.
    pub may_go_on: bool,
}

impl Block {
    /// Whether it is labelled as what models put beside a program: how to run it, what it prints.
    pub fn is_aside(&self) -> bool {
        SHELL_LABELS.iter().chain(&TEXT_LABELS).chain(&OTHER_ASIDES).any(|it| *it == self.label)
    }
}

/// The blocks that hold code, or all of `reply` as one if it has none.
pub fn read_blocks(reply: &str, old: &str) -> Vec<Block> {
    let old_pairs: FxHashSet<(&str, &str)> =
        old.lines().zip(old.lines().skip(1)).filter(|pair| Opening::of(pair.1).is_some()).collect();
    let mut blocks: Vec<Block> = Vec::new();
    let mut intro = String::new();
    let mut last_fence = "";
    let mut lines = reply.lines();
    while let Some(line) = lines.next() {
        let Some(opening) = Opening::of(line) else {
            intro.extend([line, "\n"]);
            continue;
        };
        if let Some(last) = blocks.last_mut() {
            last.may_go_on |= opening.fence == last_fence && opening.info.is_empty();
        }
        last_fence = opening.fence;
        let (code, is_closed) = opening.read_code(&mut lines, &old_pairs);
        let block = Block {
            code,
            intro: std::mem::take(&mut intro) + opening.intro,
            info: opening.info.to_owned(),
            label: opening.info.split_whitespace().next().unwrap_or_default().to_lowercase(),
            is_fenced: true,
            is_closed,
            may_go_on: false,
        };
        if !block.code.trim().is_empty() {
            blocks.push(block);
        }
    }
    if blocks.is_empty() {
        blocks.push(Block { code: reply.trim_matches('\n').to_owned() + "\n", ..Block::default() });
    }
    blocks
}

struct Opening<'a> {
    indent: &'a str,
    intro: &'a str,
    fence: &'a str,
    info: &'a str,
}

impl<'a> Opening<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let text = line.trim_start_matches([' ', '\t']);
        let indent = &line[..line.len() - text.len()];
        let (intro, rest) =
            text.split_at(if text.starts_with("~~~") { 0 } else { text.find('`')? });
        let info = rest.trim_start_matches(rest.chars().next()?);
        let fence = &rest[..rest.len() - info.len()];
        let info = info.trim();
        // Some models open a block on the line that introduces it, as in "Here: ```python".
        let is_placed = intro.is_empty()
            || (intro.trim_end().ends_with([':', '.']) && !info.is_empty() && is_label(info));
        let opening = Self { indent, intro, fence, info };
        (is_placed && fence.len() >= 3 && !info.contains('`')).then_some(opening)
    }

    /// Whether `other` could close this block, or open one inside it.
    fn is_matched_by(&self, other: &Opening) -> bool {
        other.indent.len() <= self.indent.len()
            && other.intro.is_empty()
            && other.fence.starts_with(self.fence)
            && is_label(other.info)
    }

    /// The code, and whether a fence on a line of its own closed it.
    fn read_code(&self, lines: &mut Lines, old_pairs: &FxHashSet<(&str, &str)>) -> (String, bool) {
        let mut code = String::new();
        let mut previous = "";
        let mut open_quotes = None;
        let mut is_nested = false;
        for indented in lines {
            let line = indented.strip_prefix(self.indent).unwrap_or(indented);
            let fence = Opening::of(indented).filter(|other| self.is_matched_by(other));
            if let (Some(fence), None) = (fence, open_quotes) {
                if fence.info.is_empty() && !is_nested && !old_pairs.contains(&(previous, line)) {
                    return (code, true);
                }
                is_nested = !is_nested;
            }
            open_quotes = quotes_open_after(line, open_quotes);
            code.extend([line, "\n"]);
            previous = line;
        }
        // The closing fence was indented or put on the last line of code, or a string was left open.
        let is_unpaired = open_quotes.is_some() || code.matches(self.fence).count() % 2 == 1;
        match code.rfind(&format!("{}\n", self.fence)) {
            Some(end) if is_unpaired => (code[..end].trim_end().to_owned() + "\n", false),
            _ => (code, false),
        }
    }
}

fn is_label(info: &str) -> bool {
    info.chars().all(|it| it.is_alphanumeric() || "_+-".contains(it))
}

/// The triple quotes that are still open at the end of `line`, by Python's rules.
fn quotes_open_after<'a>(line: &str, mut open: Option<&'a str>) -> Option<&'a str> {
    let mut rest = line.as_bytes();
    while let Some(&byte) = rest.first() {
        let is_next = |quotes: &&str| rest.starts_with(quotes.as_bytes());
        let length = match open {
            Some(_) if byte == b'\\' => 2,
            Some(quotes) if is_next(&quotes) => {
                open = None;
                quotes.len()
            }
            Some(_) => 1,
            None if byte == b'#' => break,
            None => {
                open = LONG_QUOTES.into_iter().chain(["\"", "'"]).find(is_next);
                open.map_or(1, str::len)
            }
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    open.filter(|quotes| LONG_QUOTES.contains(quotes))
}
