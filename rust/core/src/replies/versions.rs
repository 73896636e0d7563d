//! Which of a reply's blocks is the program.

use std::collections::BTreeSet;

use super::Block;
use super::definitions::{defined, entry_points, word_counts};
use super::fences::{SHELL_LABELS, TEXT_LABELS};

/// Words with which a model announces that it has thought again.
const ANNOUNCEMENTS: [&str; 5] = ["final", "corrected", "fixed", "instead", "rather"];

/// The index of the last version of the program that replaces `old`, in a file with `suffix`.
///
/// Shell commands, output, tests and quotations from `old` are taken only for want of others.
pub fn final_version(blocks: &[&Block], old: &str, suffix: &str) -> Option<usize> {
    let own_labels: &[&str] = match suffix {
        ".sh" | ".bash" => &SHELL_LABELS,
        ".txt" => &TEXT_LABELS,
        _ => &[],
    };
    let old = old.trim();
    let old_words = word_counts(old);
    let is_the_programs = |name: &str| {
        let is_scaffold = name == "main" || name.starts_with("test") || name.starts_with("Test");
        !is_scaffold && (old.is_empty() || old_words.contains_key(name))
    };
    let rank = |block: &&Block| {
        let code = block.code.trim();
        let has_own_label = own_labels.contains(&block.label.as_str());
        [
            has_own_label || !block.is_aside(),
            code != old,
            has_own_label,
            defined(code).into_iter().any(is_the_programs),
            !old.contains(code),
        ]
    };
    let ranks: Vec<_> = blocks.iter().map(rank).collect();
    let best = ranks.iter().max()?;
    let versions = (0..blocks.len()).filter(|&index| ranks[index] == *best).map(|index| {
        let block = blocks[index];
        let mut needed = entry_points(&block.code);
        needed.remove("main");
        Version { index, block, names: defined(&block.code), needed }
    });
    let last =
        versions.reduce(|earlier, later| if later.supersedes(&earlier) { later } else { earlier });
    last.map(|version| version.index)
}

struct Version<'a> {
    index: usize,
    block: &'a Block,
    names: BTreeSet<&'a str>,
    /// The names that any other version must define too.
    needed: BTreeSet<&'a str>,
}

impl Version<'_> {
    /// Whether this is a new version, and not an excerpt from `earlier` or an example of its use.
    fn supersedes(&self, earlier: &Self) -> bool {
        let code = &self.block.code;
        let earlier_code = &earlier.block.code;
        let intro = self.block.intro.to_lowercase();
        let is_announced = word_counts(&intro).keys().any(|word| ANNOUNCEMENTS.contains(word));
        if !self.names.is_disjoint(&earlier.names) {
            let is_excerpt =
                || !earlier.names.is_subset(&self.names) && earlier_code.contains(code);
            (is_announced || earlier.needed.is_subset(&self.names)) && !is_excerpt()
        } else if !earlier.names.is_empty() {
            code.len() >= earlier_code.len()
        } else if self.block.label.is_empty() && !earlier.block.label.is_empty() {
            false
        } else {
            is_announced || 2 * code.len() > earlier_code.len()
        }
    }
}
