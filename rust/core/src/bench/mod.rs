//! Stand-ins for a model, on which policies are compared and fitted: replays and simulations.

mod mixes;
pub mod recording;
pub mod replay;
pub mod simulation;

/// What a call to a stand-in returns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reply<State> {
    pub state: State,
    /// None for an answer that crashed.
    pub score: Option<f64>,
    /// None where the task has no prices.
    pub cost: Option<f64>,
}
