//! A folder as it is at the start: what is copied, what is too large for that, and what is private.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use super::files::{Paths, copy_entry, entries};

const LARGE_FILE: u64 = 20 << 20;
const LARGE_FOLDER: u64 = 100 << 20;
/// Copying takes time by the file as well, so 5,000 files of any size make a folder large.
const SMALLEST_WEIGHT: u64 = LARGE_FOLDER / 5000;

#[derive(Default)]
pub struct Snapshot {
    /// The files that were copied, from the folder.
    pub files: Vec<PathBuf>,
    /// The files and folders that were too large to copy.
    pub large: Vec<PathBuf>,
    /// Virtual environments, which are toolchains and so are not copied either.
    pub environments: Vec<PathBuf>,
    /// The dotfiles and dot folders that were left out.
    pub dotfiles: Vec<PathBuf>,
}

struct Survey<'a> {
    folder: &'a Path,
    editable: &'a Paths,
    leave_out: &'a Paths,
    /// Each of these is surveyed by itself, and not as a part of its folder.
    tops: &'a BTreeSet<&'a Path>,
    to_copy: Vec<PathBuf>,
    found: Snapshot,
}

/// Copies `folder` to `copy`, without its dotfiles and without what is in `leave_out`.
///
/// `wanted` paths are taken whatever their names, and `editable` ones whatever their size too.
pub fn take(
    folder: &Path,
    copy: &Path,
    editable: &Paths,
    wanted: &Paths,
    leave_out: &Paths,
) -> io::Result<Snapshot> {
    let tops = &editable.union(wanted).map(PathBuf::as_path).chain([folder]).collect();
    let found = Snapshot::default();
    let mut survey = Survey { folder, editable, leave_out, tops, to_copy: Vec::new(), found };
    for &top in tops {
        if !leave_out.contains(top) && !survey.found.large.iter().any(|it| top.starts_with(it)) {
            survey.visit(top, false);
        }
    }
    let Survey { to_copy, mut found, .. } = survey;
    for path in to_copy {
        let name = path.strip_prefix(folder).map_err(io::Error::other)?;
        // A link that is itself the file to change is copied as that file.
        let is_followed = editable.contains(&path) && path.is_file();
        let source = if is_followed { path.canonicalize()? } else { path.clone() };
        if copy_entry(&source, &copy.join(name))? {
            found.files.push(name.to_owned());
        }
    }
    Ok(found)
}

pub fn is_environment(path: &Path) -> bool {
    path.join("pyvenv.cfg").exists() || path.join("conda-meta").exists()
}

impl Survey<'_> {
    /// Sorts all that is at `path` into the lists, and returns the work of copying it. The system's
    /// limit on the length of a path bounds the recursion.
    fn visit(&mut self, path: &Path, in_build: bool) -> u64 {
        let Ok(metadata) = path.symlink_metadata() else { return 0 };
        let copied_before = self.to_copy.len();
        let large_before = self.found.large.len();
        let (weight, limit) = if !metadata.is_dir() {
            (metadata.len().max(SMALLEST_WEIGHT), LARGE_FILE)
        } else if path != self.folder && is_environment(path) {
            self.found.environments.push(path.to_owned());
            return 0;
        } else {
            (self.visit_entries(path, in_build), LARGE_FOLDER)
        };
        if weight <= limit
            || path == self.folder
            || self.editable.iter().any(|editable| editable.starts_with(path))
        {
            self.to_copy.push(path.to_owned());
            return weight;
        }
        self.to_copy.truncate(copied_before);
        self.found.large.truncate(large_before);
        self.found.large.push(path.to_owned());
        // So a folder of many large parts is itself large, and takes one mount.
        LARGE_FILE
    }

    fn visit_entries(&mut self, folder: &Path, in_build: bool) -> u64 {
        // Builds and packages keep parts of themselves in dot folders.
        let in_build =
            in_build || folder.ends_with("node_modules") || folder.join("CACHEDIR.TAG").exists();
        let mut weight = 0;
        for entry in entries(folder) {
            if self.tops.contains(entry.as_path()) || self.leave_out.contains(&entry) {
                continue;
            }
            let name = entry.file_name().unwrap_or_default();
            if name.as_encoded_bytes().starts_with(b".") && !(in_build && entry.is_dir()) {
                self.found.dotfiles.push(entry);
            } else {
                weight += self.visit(&entry, in_build);
            }
        }
        weight
    }
}
