//! The edits in a model's reply: SEARCH/REPLACE blocks and the hunks of unified diffs.
//!
//! An edit applies in the one place that it can mean, or is refused. A refusal is a sentence for
//! the model that wrote the edit. Reading is one pass over the reply, and applying is a fixed
//! number of passes over the file for each edit.

mod applying;
mod endings;
mod reading;

pub use applying::apply;
pub use endings::saved_like;
pub use reading::read;

pub const FORMAT: &str = "\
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
    title: String,
    old: Vec<String>,
    new: Vec<String>,
    /// The index of the line at which a hunk says that it starts.
    stated_start: Option<usize>,
}
