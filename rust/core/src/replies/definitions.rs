//! The names that code defines, which tell a new version of a file from a part of it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::LONG_FILE;

const MODIFIERS: [&str; 3] = ["async", "export", "pub"];
const KEYWORDS: [&str; 5] = ["def", "class", "fn", "func", "function"];
const MOST_NAMED: usize = 5;

/// The functions, methods and classes whose names do not start with an underscore.
pub fn defined(code: &str) -> BTreeSet<&str> {
    code.lines().filter_map(defined_on).collect()
}

fn defined_on(line: &str) -> Option<&str> {
    let mut parts = line.trim_start().split(' ').skip_while(|part| MODIFIERS.contains(part));
    parts.next().filter(|part| KEYWORDS.contains(part))?;
    let name = parts.next()?.split(is_between_words).next()?;
    name.starts_with(char::is_alphabetic).then_some(name)
}

/// What `code` defines and does not use, and so must be there for others.
pub(super) fn entry_points(code: &str) -> BTreeSet<&str> {
    let counts = word_counts(code);
    defined(code)
        .into_iter()
        .filter(|&name| counts.get(name) == Some(&1) || name == "main")
        .collect()
}

/// What `new` lacks, if it may as well be a part of `old` as all of its next version.
///
/// A helper may go with its last use, unless most of a long file goes too.
pub fn left_out(old: &str, new: &str) -> Option<String> {
    let shrank = old.len() > LONG_FILE.max(2 * new.len());
    let needed = if shrank { defined(old) } else { entry_points(old) };
    if shrank && needed.is_empty() {
        return Some("most of its lines".into());
    }
    let words = word_counts(new);
    let lost = needed.into_iter().filter(|name| !words.contains_key(name));
    let lost: Vec<&str> = lost.take(MOST_NAMED).collect();
    (!lost.is_empty()).then(|| lost.join(", "))
}

pub(super) fn word_counts(code: &str) -> FxHashMap<&str, usize> {
    let mut counts = FxHashMap::default();
    for word in code.split(is_between_words).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

fn is_between_words(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}
