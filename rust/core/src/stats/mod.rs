//! Summaries of scores, and samplers for the posteriors over them.

pub mod conjugate;
pub mod contest;
pub mod lanes;
pub mod mixed;
mod moments;
mod sum_tree;
pub mod tail;

pub use moments::Moments;

/// The first item with the largest value. `Iterator::max_by` would keep the last.
#[inline]
pub fn first_max<T>(items: impl IntoIterator<Item = (T, f64)>) -> Option<(T, f64)> {
    items.into_iter().reduce(|best, item| if item.1 > best.1 { item } else { best })
}
