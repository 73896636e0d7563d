//! Gives changed text the line endings and the byte-order mark of the file that it came from.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `new`, which has plain line feeds, as `old` was saved: with its mark, and its last newline or
/// none. Where `old` mixes endings, a line that stays keeps its own, and others get the commonest.
pub fn saved_like(old: &str, new: &str) -> String {
    let text = old.strip_prefix(BYTE_ORDER_MARK).unwrap_or(old);
    let mut saved = old[..old.len() - text.len()].to_owned();
    let old_lines = lines_and_endings(text);
    let new_lines: Vec<&str> = new.strip_prefix(BYTE_ORDER_MARK).unwrap_or(new).lines().collect();
    let uses = |ending: &&str| old_lines.iter().filter(|line| line.1 == *ending).count();
    let commonest = ["\r", "\r\n", "\n"].into_iter().max_by_key(uses).unwrap_or("\n");

    // Equal lines are paired in order, but those of an unchanged end are paired from the end.
    let backwards = old_lines.iter().rev().zip(new_lines.iter().rev());
    let unchanged = backwards.take_while(|(old, new)| old.0 == **new).count();
    let (old_start, old_end) = old_lines.split_at(old_lines.len() - unchanged);
    let mut endings: FxHashMap<&str, VecDeque<&str>> = FxHashMap::default();
    for (line, ending) in old_start {
        endings.entry(line).or_default().push_back(ending);
    }
    let new_start = new_lines[..new_lines.len() - unchanged].iter().map(|line| {
        let own = endings.get_mut(line).and_then(VecDeque::pop_front);
        (*line, own.unwrap_or_default())
    });
    let mut end_of_text = saved.len();
    for (line, ending) in new_start.chain(old_end.iter().copied()) {
        saved.push_str(line);
        end_of_text = saved.len();
        saved.push_str(if ending.is_empty() { commonest } else { ending });
    }
    if old_lines.last().is_some_and(|line| line.1.is_empty()) {
        saved.truncate(end_of_text);
    }
    saved
}

fn lines_and_endings(mut text: &str) -> Vec<(&str, &str)> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        let length = if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) };
        lines.push((line, &rest[..length]));
        text = &rest[length..];
    }
    lines
}
