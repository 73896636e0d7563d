//! Takes SEARCH/REPLACE blocks and the hunks of unified diffs out of a reply.
//!
//! That comes before its fences are read, since an edit may hold one.

pub const EDIT_FORMAT: &str = "\
<<<<<<< SEARCH
whole lines, copied exactly, that occur once in the file
=======
the lines to put in their place
>>>>>>> REPLACE";

#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// The prose since the last edit, or the name in a diff's header.
    pub intro: String,
    /// Such as "Edit 2 of 3".
    pub(super) title: String,
    pub(super) old: Vec<String>,
    pub(super) new: Vec<String>,
    /// The index of the line at which a hunk says that it starts.
    pub(super) stated_start: Option<usize>,
}

const NO_FILE: &str = "/dev/null";

/// The edits of a reply that has plain line feeds, and the rest of it.
///
/// In the rest, each edit leaves a line with a zero byte, and a diff that removes a file leaves
/// `DELETE name`. What looks like an edit and is in one of `files` is only text.
pub fn read_edits(reply: &str, files: &[&str]) -> Result<(Vec<Edit>, String), String> {
    let lines: Vec<&str> = reply.lines().collect();
    let mut reader = Reader { lines: &lines, ..Reader::default() };
    while let Some(&line) = reader.lines.first() {
        let ahead = reader.lines;
        let is_own = || {
            let opening = ahead[..ahead.len().min(2)].join("\n");
            !files.iter().any(|file| file.contains(&opening))
        };
        if is_marker(line, '<', "SEARCH") && is_own() {
            reader.read_search_and_replace()?;
        } else if is_marker(line, '>', "REPLACE") && !files.iter().any(|it| it.contains(line)) {
            return Err(format!("An edit has no SEARCH line. Write it like this:\n{EDIT_FORMAT}"));
        } else if (starts_header(ahead) || starts_hunk(line)) && is_own() {
            reader.read_diff();
        } else if line.starts_with("rename from ") && is_own() {
            return Err(
                "A diff cannot rename a file. Give the new file, and delete the old.".into()
            );
        } else {
            reader.pass_over(line);
            if line.trim_end() == "```diff" && starts_bare_hunk(reader.lines) {
                reader.read_diff();
            }
        }
    }
    let Reader { mut edits, rest, .. } = reader;
    let count = edits.len();
    for (index, edit) in edits.iter_mut().enumerate() {
        edit.title = format!("Edit {} of {count}", index + 1);
    }
    Ok((edits, rest))
}

#[derive(Default)]
struct Reader<'a> {
    /// Those not yet read.
    lines: &'a [&'a str],
    edits: Vec<Edit>,
    in_fence: bool,
    intro: String,
    rest: String,
}

impl Reader<'_> {
    fn pass_over(&mut self, line: &str) {
        self.rest.extend([line, "\n"]);
        if is_fence(line.trim_start()) {
            self.in_fence = !self.in_fence;
        } else {
            self.intro.extend([line, "\n"]);
        }
        self.lines = &self.lines[1..];
    }

    fn push(&mut self, edit: Edit) {
        self.rest.push_str("\0\n");
        self.edits.push(Edit { intro: std::mem::take(&mut self.intro), ..edit });
    }

    fn read_search_and_replace(&mut self) -> Result<(), String> {
        let malformed = || {
            let number = self.edits.len() + 1;
            format!("Edit {number} must have each of these three markers once:\n{EDIT_FORMAT}")
        };
        // In a list, the whole edit is indented.
        let indent = self.lines[0].split('<').next().unwrap_or_default();
        let end = self.lines.iter().position(|line| is_marker(line, '>', "REPLACE"));
        let end = end.ok_or_else(malformed)?;
        let body: Vec<String> = self.lines[1..end]
            .iter()
            .map(|line| line.strip_prefix(indent).unwrap_or(line).to_owned())
            .collect();
        let halves: Vec<&[String]> = body.split(|line| line.trim_end() == "=======").collect();
        if halves.len() != 2 || body.iter().any(|line| is_marker(line, '<', "SEARCH")) {
            return Err(malformed());
        }
        self.push(Edit { old: halves[0].to_vec(), new: halves[1].to_vec(), ..Edit::default() });
        self.lines = &self.lines[end + 1..];
        Ok(())
    }

    fn read_diff(&mut self) {
        let mut removed = None;
        if has_names(self.lines) {
            let mut before = name_in_header(self.lines[0]);
            let mut after = name_in_header(self.lines[1]);
            let has_prefix = |name: &str, prefix| name.starts_with(prefix) || name == NO_FILE;
            if has_prefix(before, "a/") && has_prefix(after, "b/") {
                before = before.strip_prefix("a/").unwrap_or(before);
                after = after.strip_prefix("b/").unwrap_or(after);
            }
            self.intro = after.to_owned();
            removed = (after == NO_FILE).then_some(before);
            self.lines = &self.lines[2..];
        }
        let heading = self.lines.first().filter(|line| starts_hunk(line));
        self.lines = &self.lines[usize::from(heading.is_some())..];
        self.read_hunk(heading.and_then(|line| ranges(line)));
        if let Some(name) = removed {
            self.edits.pop();
            self.rest.extend(["DELETE ", name, "\n"]);
        }
    }

    /// Models miscount, and drop the space before a line of context. So a hunk runs on to its
    /// last marked line, and the counts only tell where prose begins after a diff with no fence.
    fn read_hunk(&mut self, ranges: Option<Ranges>) {
        let stated_start = ranges.and_then(|it| it.start.checked_sub(1));
        let mut edit = Edit { stated_start, ..Edit::default() };
        let mut marked = (0, 0);
        let mut length = 0;
        for (index, line) in self.lines.iter().enumerate() {
            let (mark, text) = match line.chars().next() {
                Some(mark @ (' ' | '-' | '+' | '\\')) => (Some(mark), &line[1..]),
                _ => (None, *line),
            };
            let is_complete = ranges.is_some_and(|it| it.counts == marked);
            if is_fence(line)
                || starts_hunk(line)
                || starts_header(&self.lines[index..])
                || line.starts_with("diff --git ")
                || (is_complete && mark.is_none() && !line.is_empty() && !self.in_fence)
            {
                break;
            }
            if !matches!(mark, Some('+' | '\\')) {
                edit.old.push(text.to_owned());
            }
            if !matches!(mark, Some('-' | '\\')) {
                edit.new.push(text.to_owned());
            }
            if mark.is_some() {
                marked = (edit.old.len(), edit.new.len());
                length = index + 1;
            }
        }
        edit.old.truncate(marked.0);
        edit.new.truncate(marked.1);
        self.push(edit);
        self.lines = &self.lines[length..];
    }
}

#[derive(Clone, Copy)]
struct Ranges {
    start: usize,
    counts: (usize, usize),
}

/// Reads `@@ -12,3 +12,4 @@`.
fn ranges(line: &str) -> Option<Ranges> {
    let mut parts = line.split(' ').skip(1).map(|part| {
        let range = part.trim_start_matches(['-', '+']);
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse::<u32>().ok()? as usize, count.parse().ok()?))
    });
    let (start, old_count) = parts.next()??;
    let (_, new_count) = parts.next()??;
    Some(Ranges { start, counts: (old_count, new_count) })
}

fn name_in_header(line: &str) -> &str {
    // A time may follow the tab.
    line[4..].split('\t').next().unwrap_or_default().trim().trim_matches('"')
}

fn is_marker(line: &str, arrow: char, word: &str) -> bool {
    let line = line.trim();
    let rest = line.trim_start_matches(arrow);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim_start() == word
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

fn has_names(lines: &[&str]) -> bool {
    matches!(lines, [before, after, ..] if before.starts_with("--- ") && after.starts_with("+++ "))
}

fn starts_header(lines: &[&str]) -> bool {
    has_names(lines) && lines.get(2).is_some_and(|line| starts_hunk(line))
}

fn starts_hunk(line: &str) -> bool {
    line.starts_with("@@ ") || line == "@@"
}

/// Whether a block that is labelled as a diff has changed lines, and no markers to announce them.
fn starts_bare_hunk(lines: &[&str]) -> bool {
    let mut block = lines.iter().take_while(|line| !is_fence(line));
    block.clone().any(|line| line.starts_with(['-', '+']))
        && !block.any(|line| starts_hunk(line) || is_marker(line, '<', "SEARCH"))
}
