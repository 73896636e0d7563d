//! The bookkeeping of running code on a user's project: its files, and the memory of its processes.

pub mod files;
pub mod memory;
pub mod snapshot;
