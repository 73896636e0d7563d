//! The memory that some processes hold, from Linux's `/proc`.

use std::{collections::HashMap, fs, path::Path};

use super::files::entries;

/// How Linux names the mappings of memory that belongs to no file on a disk or in a mount.
const NO_FILE: [&str; 4] = ["[", "/dev/zero", "/SYSV", "/memfd:"];

/// Counts each page once, and none that belongs to a file with a name. The caller counts those.
pub fn exceeds(process_ids: &[u32], limit: u64) -> bool {
    let memfds: HashMap<u64, u64> = process_ids.iter().flat_map(|&id| open_memfds(id)).collect();
    let total = |file: &str, measure: &dyn Fn(&str) -> u64| {
        let texts = process_ids.iter().flat_map(|id| fs::read(format!("/proc/{id}/{file}")));
        let mapped: u64 = texts.map(|text| measure(&String::from_utf8_lossy(&text))).sum();
        mapped + memfds.values().sum::<u64>()
    };
    // The quick measure counts a shared page once per process.
    total("status", &resident) > limit && total("smaps", &|maps| own_share(maps, &memfds)) > limit
}

/// The inode and the bytes of each. They hold memory whether or not they are mapped.
fn open_memfds(process_id: u32) -> impl Iterator<Item = (u64, u64)> {
    entries(Path::new(&format!("/proc/{process_id}/fd")))
        .filter(|link| link.read_link().is_ok_and(|to| to.to_string_lossy().starts_with("/memfd:")))
        .filter_map(|link| inode_and_bytes(&link.metadata().ok()?))
}

#[cfg(unix)]
fn inode_and_bytes(file: &fs::Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.ino(), file.blocks() * 512))
}

#[cfg(not(unix))]
fn inode_and_bytes(_: &fs::Metadata) -> Option<(u64, u64)> {
    None
}

fn resident(status: &str) -> u64 {
    status.lines().filter_map(|line| bytes(line, "RssAnon:").or(bytes(line, "RssShmem:"))).sum()
}

fn own_share(maps: &str, memfds: &HashMap<u64, u64>) -> u64 {
    let mut total = 0;
    let mut share = 0;
    let mut has_no_file = false;
    for line in maps.lines() {
        if let Some(proportional) = bytes(line, "Pss:") {
            share = proportional;
        } else if let Some(anonymous) = bytes(line, "Anonymous:") {
            // Of a file, only the pages that the process has made its own count.
            total += if has_no_file { share } else { share.min(anonymous) };
        } else if !line.starts_with(char::is_uppercase) {
            let mut heading = line.split_whitespace().skip(4);
            let inode = heading.next().and_then(|inode| inode.parse().ok());
            let name = heading.next().unwrap_or("[");
            has_no_file = NO_FILE.iter().any(|start| name.starts_with(start))
                && !inode.is_some_and(|inode| memfds.contains_key(&inode));
        }
    }
    total
}

fn bytes(line: &str, label: &str) -> Option<u64> {
    let kilobytes: u64 = line.strip_prefix(label)?.strip_suffix("kB")?.trim().parse().ok()?;
    Some(kilobytes * 1024)
}
