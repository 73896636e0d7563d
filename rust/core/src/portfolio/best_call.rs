//! The call on one problem that should gain most for the money.

use super::beliefs::Beliefs;
use super::features::Problem;
use super::{Allowance, Kind};
use crate::stats::first_max;

/// Each further call that a problem has left divides its surcharge by this.
const SURCHARGE_DECAY: f64 = 4.0;
/// After this many gains a problem's own policy has enough to decide whether to draft.
const GAINS_TO_DECIDE_ALONE: u32 = 3;
/// After this many answers whose scores differ, it may refine although drafts have gained more.
/// Coarse scores hide what a chain of refinements gains until it is long, and no chain would be.
const ANSWERS_TO_REFINE_ANYWAY: u32 = 4;

/// How far a problem's own policy is held to the better of drafting and refining.
pub fn kind(problem: &Problem, refines: bool) -> Kind {
    let may_refine = problem.scores_differ && problem.answers >= ANSWERS_TO_REFINE_ANYWAY;
    match refines {
        _ if problem.gains >= GAINS_TO_DECIDE_ALONE => Kind::Either,
        true => Kind::Refinement,
        false if may_refine => Kind::Either,
        false => Kind::Draft,
    }
}

pub struct Judge<'a> {
    pub beliefs: &'a Beliefs,
    pub allowance: Allowance,
    /// The problems that share the allowance.
    pub open: u32,
}

impl Judge<'_> {
    /// What is added to every price. A problem's last calls are scarce themselves, so they should
    /// go to the action that works best, among those that the money allows.
    fn surcharge(&self, problem: &Problem) -> f64 {
        let (made, open) = (f64::from(problem.calls()), f64::from(self.open.max(1)));
        // How far the shared calls will go is unknown until first calls have retired some problems.
        let shared = if made > 0.0 { self.allowance.calls / open } else { f64::INFINITY };
        let calls = shared.min(problem.budget - made).max(1.0);
        if calls.is_infinite() {
            return 0.0;
        }
        let affordable = self.beliefs.prices.affordable(self.allowance.money / open / calls);
        affordable / SURCHARGE_DECAY.powf(calls - 1.0)
    }

    /// The best `(action, refines)` and its gain for the money. `status` gives an action's running
    /// calls on all problems, and a factor for its worth, where zero rules it out.
    pub fn best_call(
        &self,
        problem: &Problem,
        status: impl Fn(usize) -> (u32, f64),
    ) -> Option<((usize, bool), f64)> {
        let (prospect_of, surcharge) = (self.beliefs.prospects(problem), self.surcharge(problem));
        let kinds = &[false, true][..=usize::from(problem.answers > 0)];
        let calls = problem.tries.iter().flat_map(|tries| kinds.iter().map(move |&it| (tries, it)));
        first_max(calls.filter_map(|(tries, refines)| {
            let (running, factor) = status(tries.action);
            let prospect = (factor > 0.0).then(|| prospect_of(tries, refines, running))?;
            Some(((tries.action, refines), factor * prospect.gain / (prospect.price + surcharge)))
        }))
    }
}
