//! Finds the one place that an edit means, and fits its new lines to that place.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Edit;

const TAB_WIDTH: usize = 4;
/// How lines are compared, from strict to loose. The first way that finds a match decides.
const COMPARISONS: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

/// `text`, which has plain line feeds, with `edits` applied in order.
pub fn apply(text: &str, edits: &[Edit]) -> Result<String, String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let original_length = lines.len();
    let mut changed_until = 0;
    for edit in without_drafts(edits) {
        // A stated line number holds, once shifted, only below all that has changed.
        let stated_start = edit
            .stated_start
            .and_then(|start| (start + lines.len()).checked_sub(original_length))
            .filter(|&start| start >= changed_until);
        let refusal = |reason| format!("{} {reason}\nNo edit was applied.", edit.title);
        let start = edit.locate(&lines, stated_start).map_err(refusal)?;
        let place = start..start + edit.old.len();
        let new = edit.fitted_to(&lines[place.clone()]).map_err(refusal)?;
        changed_until = changed_until.max(place.end) - edit.old.len() + new.len();
        lines.splice(place, new);
    }
    Ok(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

/// An edit that a later one repeats, or rewrites from the same lines, is a draft of that one.
fn without_drafts(edits: &[Edit]) -> Vec<&Edit> {
    let mut kept: Vec<&Edit> = Vec::new();
    let mut positions: FxHashMap<_, usize> = FxHashMap::default();
    for edit in edits {
        let key = (&edit.old, edit.stated_start);
        match positions.get(&key) {
            Some(&at) if kept[at].new == edit.new || !edit.occurs_among(&kept[at].new) => {
                kept[at] = edit;
            }
            _ => {
                positions.insert(key, kept.len());
                kept.push(edit);
            }
        }
    }
    kept
}

impl Edit {
    pub fn occurs_in(&self, text: &str) -> bool {
        self.occurs_among(&text.lines().collect::<Vec<_>>())
    }

    fn occurs_among(&self, lines: &[impl AsRef<str>]) -> bool {
        !first_two_matches(lines, &self.old, str::trim).is_empty()
    }

    fn locate(&self, lines: &[String], stated_start: Option<usize>) -> Result<usize, String> {
        if self.old.iter().all(|line| line.trim().is_empty()) {
            if lines.len() == self.old.len() && lines.iter().all(|line| line.trim().is_empty()) {
                return Ok(0);
            }
            return Err("searches for nothing. To add lines, include a line beside them.".into());
        }
        if lines.is_empty() {
            return Err(
                "is for a file that is empty or does not exist. Give its whole path.".into()
            );
        }
        let is_there = |&start: &usize| lines.get(start..start + self.old.len()) == Some(&self.old);
        if let Some(start) = stated_start.filter(is_there) {
            return Ok(start);
        }
        for compared in COMPARISONS {
            match first_two_matches(lines, &self.old, compared)[..] {
                [] => {}
                [start] => return Ok(start),
                [first, second, ..] => {
                    return Err(format!(
                        "matches in more than one place, at lines {} and {}. \
                         Include more of the lines around it.",
                        first + 1,
                        second + 1
                    ));
                }
            }
        }
        Err(format!("does not match the file: {}", self.mismatch(lines)))
    }

    fn mismatch(&self, lines: &[String]) -> String {
        let known: FxHashSet<&str> = lines.iter().map(|line| line.trim()).collect();
        let mut sought = self.old.iter().map(|line| line.trim());
        let Some(missing) = sought.find(|line| !line.is_empty() && !known.contains(line)) else {
            return "its lines are there, but not next to each other in this order.".into();
        };
        match lines.iter().find(|line| line.split_whitespace().eq(missing.split_whitespace())) {
            Some(line) => {
                format!(
                    "the spaces differ. It has '{missing}', and the file has '{}'.",
                    line.trim()
                )
            }
            None => format!("no whole line is '{missing}'."),
        }
    }

    /// The new lines, moved by as much as the old ones were off from those `found` in the file.
    fn fitted_to(&self, found: &[String]) -> Result<Vec<String>, String> {
        if found == self.old {
            return Ok(self.new.clone());
        }
        let pairs = || self.old.iter().zip(found).filter(|(old, _)| has_text(old));
        let misfit = pairs().find(|(old, line)| indent(old) != indent(line));
        let mut new = self.new.clone();
        if let Some((old, line)) = misfit {
            let shifts: Vec<isize> = pairs().map(|(old, line)| width(line) - width(old)).collect();
            let has_tabs = found.iter().any(|line| indent(line).contains('\t'));
            new = self.shifted(&shifts, has_tabs).ok_or_else(|| {
                format!(
                    "is indented in a way that has two readings. It has '{old}', and the file has \
                     '{line}'. Indent the old and the new lines as in the file."
                )
            })?;
        }
        // A line that stays keeps its trailing spaces.
        let stays: FxHashMap<&str, &String> =
            pairs().map(|(_, line)| (line.trim_end(), line)).collect();
        let restored = |line: &String| (*stays.get(line.trim_end()).unwrap_or(&line)).clone();
        Ok(new.iter().map(restored).collect())
    }

    /// `shifts` has the columns that each old line with text lacks. `None` is for two readings.
    fn shifted(&self, shifts: &[isize], has_tabs: bool) -> Option<Vec<String>> {
        let (&first_shift, other_shifts) = shifts.split_first()?;
        let shift = *other_shifts.first().unwrap_or(&first_shift);
        // Either all lines are off alike, or only the first lost its indentation.
        if other_shifts.iter().any(|&it| it != shift) || (shift != first_shift && shift != 0) {
            return None;
        }
        let Some(first) = self.new.iter().position(|line| has_text(line)) else {
            return Some(self.new.clone());
        };
        let old_width = width(self.old.iter().find(|line| has_text(line))?);
        let others = self.new[first + 1..].iter().filter(|line| has_text(line));
        let least_width = others.map(|line| width(line)).min();
        // The new lines may be right as they are: all of them, or all but the first.
        let all_may_be_right = first_shift != 0 && width(&self.new[first]) != old_width;
        let others_may_be_right =
            other_shifts.is_empty() && old_width == 0 && least_width.is_some_and(|least| least > 0);
        let others_may_be_off =
            shift != first_shift && least_width.is_some_and(|least| least <= old_width);
        if all_may_be_right || others_may_be_right || others_may_be_off {
            return None;
        }
        let moved = |(index, line): (usize, &String)| {
            if !has_text(line) {
                return Some(String::new());
            }
            let shift = if index == first { first_shift } else { shift };
            let columns = usize::try_from(width(line) + shift).ok()?;
            let tabs = if has_tabs { columns / TAB_WIDTH } else { 0 };
            Some("\t".repeat(tabs) + &" ".repeat(columns - tabs * TAB_WIDTH) + line.trim_start())
        };
        self.new.iter().enumerate().map(moved).collect()
    }
}

/// The lines at which `sought` starts. Joined, they are searched in linear time whatever repeats.
fn first_two_matches(
    lines: &[impl AsRef<str>],
    sought: &[String],
    compared: fn(&str) -> &str,
) -> Vec<usize> {
    let text = joined(lines, compared);
    let sought = joined(sought, compared);
    let first = text.find(&sought);
    let second = first.and_then(|at| Some(at + 1 + text[at + 1..].find(&sought)?));
    let line_at = |at: usize| text[..at].bytes().filter(|&byte| byte == b'\n').count();
    first.into_iter().chain(second).map(line_at).collect()
}

/// With a line feed at each end, every whole line lies between two of them.
fn joined(lines: &[impl AsRef<str>], compared: fn(&str) -> &str) -> String {
    let mut text = String::from("\n");
    for line in lines {
        text.push_str(compared(line.as_ref()));
        text.push('\n');
    }
    text
}

fn has_text(line: &str) -> bool {
    !line.trim().is_empty()
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn width(line: &str) -> isize {
    indent(line).chars().map(|space| if space == '\t' { TAB_WIDTH as isize } else { 1 }).sum()
}
