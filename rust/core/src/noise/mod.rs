//! Noisy scores: what each node is really worth, and when to measure one again.
//!
//! Everything here is in merits, so higher is better. Estimates depend on the history alone.

mod change;
mod decision;
mod estimates;
mod lineage;
mod origin;
mod readings;
#[cfg(test)]
mod tests;
mod timeline;
mod worth;

pub use change::StoredScores;
pub use decision::{Decision, Situation};
pub use estimates::Estimates;
