//! The search engine of treequest-rs. It sees integer ids and scores, never a user's state.

#![forbid(unsafe_code)]

pub mod actions;
pub mod bench;
pub mod bundle;
pub mod calls;
pub mod codec;
pub mod curves;
pub mod engine;
pub mod error;
pub mod gate;
pub mod history;
pub mod ids;
pub mod leaders;
pub mod noise;
pub mod objective;
pub mod patch;
pub mod pieces;
pub mod policy;
pub mod portfolio;
pub mod project;
pub mod queue;
pub mod random;
pub mod replies;
pub mod run;
pub mod stats;
pub mod summary;
pub mod tree;
pub mod trials;
pub mod verdict;

pub use engine::{Engine, Proposal, Stamp, Told};
pub use error::{Error, Result};
pub use history::{Event, Mark};
pub use ids::{ActionId, CallIndex, NodeId, TrialIndex};
pub use objective::Objective;
pub use policy::Config;

/// The most trials in one batch, and the most slots for one node and action.
pub const MAX_COUNT: u32 = 10_000_000;
