//! Files that mark the parts which may change, with `EVOLVE-BLOCK-START` and `EVOLVE-BLOCK-END`.

use std::ops::Range;

use super::defined;

/// All but what is between the markers, or `None` for a file that has no pair of them.
pub fn fixed_parts(text: &str) -> Option<String> {
    let mut fixed = String::new();
    let mut start = 0;
    for block in marked_blocks(text) {
        fixed.push_str(&text[start..block.inside.start]);
        start = block.inside.end;
    }
    (start > 0).then(|| fixed + text[start..].trim_end())
}

/// The whole file, from a `new` that has only the one block of `old`, or has lost the markers.
/// `None` says that `new` must stand as it is.
pub fn with_fixed_parts(old: &str, new: &str) -> Option<String> {
    let [ours] = &marked_blocks(old)[..] else { return None };
    let head = &old[..ours.whole.start];
    let tail = &old[ours.whole.end..];
    let inside = match &marked_blocks(new)[..] {
        [] => {
            let rest = new.trim_end();
            let rest = rest.strip_prefix(&format!("{}\n", head.trim_end())).unwrap_or(rest);
            let rest = rest.strip_suffix(&format!("\n{}", tail.trim())).unwrap_or(rest);
            let names = defined(rest);
            let is_inside = names.is_disjoint(&defined(head)) && names.is_disjoint(&defined(tail));
            is_inside.then(|| rest.trim_matches('\n').to_owned() + "\n")?
        }
        [theirs] => {
            let agrees = |new: &str, old: &str| {
                new.trim().is_empty() || lines_with_text(new).eq(lines_with_text(old))
            };
            let is_inside =
                agrees(&new[..theirs.whole.start], head) && agrees(&new[theirs.whole.end..], tail);
            is_inside.then(|| new[theirs.inside.clone()].to_owned())?
        }
        _ => return None,
    };
    Some([&old[..ours.inside.start], &inside, &old[ours.inside.end..]].concat())
}

fn lines_with_text(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

/// Ranges of bytes, with and without the markers' lines.
struct Marked {
    whole: Range<usize>,
    inside: Range<usize>,
}

fn marked_blocks(text: &str) -> Vec<Marked> {
    let mut blocks = Vec::new();
    let mut opening = None;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        // Only the signs of a comment may come first, so that prose about the markers is not one.
        let comment =
            line.trim_start_matches(|it: char| !it.is_alphanumeric() && !"\"'`".contains(it));
        if comment.starts_with("EVOLVE-BLOCK-START") {
            opening = Some(start..end);
        } else if let Some(first) = opening.take_if(|_| comment.starts_with("EVOLVE-BLOCK-END")) {
            blocks.push(Marked { whole: first.start..end, inside: first.end..start });
        }
        start = end;
    }
    blocks
}
