//! The code in a model's reply: fenced blocks, SEARCH/REPLACE edits and unified diffs.
//!
//! All text has plain line feeds until `saved_like`. A refusal is a sentence for the model that
//! wrote the reply. Each block and each edit costs a fixed number of passes over the file.

mod applying;
mod definitions;
mod edits;
mod endings;
mod evolve_blocks;
mod fences;
mod versions;

pub use applying::apply;
pub use definitions::{defined, left_out};
pub use edits::{EDIT_FORMAT, Edit, read_edits};
pub use endings::saved_like;
pub use evolve_blocks::{fixed_parts, with_fixed_parts};
pub use fences::{Block, read_blocks};
pub use versions::final_version;

/// In bytes: about 150 lines. Past that, a rewrite costs much more than edits do.
pub const LONG_FILE: usize = 6000;
