//! Copying a tree of files, and noticing that one has changed.

use std::{
    collections::HashSet,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

pub type Paths = HashSet<PathBuf>;

/// What is in a folder. A file, or a folder that cannot be read, has nothing.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Copies links as links, and leaves out what is `absent`.
pub fn copy_tree(source: &Path, target: &Path, absent: &Paths) -> io::Result<()> {
    let mut waiting = vec![(source.to_owned(), target.to_owned())];
    while let Some((source, target)) = waiting.pop() {
        if absent.contains(&source) {
            continue;
        }
        copy_entry(&source, &target)?;
        if !source.is_symlink() {
            waiting.extend(entries(&source).map(|entry| {
                let copy = target.join(entry.file_name().unwrap_or_default());
                (entry, copy)
            }));
        }
    }
    Ok(())
}

/// Copies one link, file or empty folder, and says whether it was a file.
pub(super) fn copy_entry(source: &Path, target: &Path) -> io::Result<bool> {
    if let Some(parent) = target.parent() {
        fs::create_dir_all(parent)?;
    }
    #[cfg(unix)]
    if let Ok(destination) = fs::read_link(source) {
        return std::os::unix::fs::symlink(destination, target).map(|()| false);
    }
    if source.is_dir() {
        return fs::create_dir_all(target).map(|()| false);
    }
    // Sockets, pipes and other people's files cannot be copied.
    let Some(Ok(mut original)) = source.is_file().then(|| File::open(source)) else {
        return Ok(false);
    };
    let metadata = original.metadata()?;
    // An old copy may be read-only, or a link to the user's own file.
    fs::remove_file(target).ok();
    let mut copy = File::create_new(target)?;
    io::copy(&mut original, &mut copy)?;
    // Builds tell by the times what is up to date.
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(metadata.permissions())?;
    Ok(true)
}

/// A hash of the names, sizes and times of all under `tops`, and the entry that changed last.
pub fn fingerprint(tops: Vec<PathBuf>, skipped: &Paths) -> (u64, PathBuf) {
    let mut sum = 0_u64;
    let mut latest = (SystemTime::UNIX_EPOCH, tops.first().cloned().unwrap_or_default());
    let mut waiting = tops;
    while let Some(path) = waiting.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        let mut hasher = DefaultHasher::new();
        path.hash(&mut hasher);
        if metadata.is_dir() {
            // Its own time is left out, since that also counts what is skipped.
            waiting.extend(entries(&path).filter(|entry| !skipped.contains(entry)));
        } else {
            (metadata.len(), modified).hash(&mut hasher);
        }
        // A sum does not depend on the order of a listing.
        sum = sum.wrapping_add(hasher.finish());
        if modified >= latest.0 {
            latest = (modified, path);
        }
    }
    (sum, latest.1)
}
