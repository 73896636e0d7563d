//! Noisy scores: what each node is really worth, and when to measure one again.
//!
//! Everything here is in merits, so higher is better. Estimates depend on the history alone.

mod change;
mod decision;
mod estimates;
mod examples;
mod lineage;
mod origin;
mod race;
mod readings;
mod reliability;
mod ring;
mod scale;
mod sheet;
mod target;
#[cfg(test)]
mod tests;
mod timeline;
mod worth;

pub use change::{Stored, StoredExamples, StoredScores};
pub use decision::{Decision, Situation};
pub use estimates::Estimates;
pub use race::Race;
pub use ring::Ring;
