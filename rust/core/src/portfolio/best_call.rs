//! The call on one problem that should gain most for the money.

use smallvec::{SmallVec, smallvec};

use super::beliefs::{Beliefs, Prospect};
use super::features::Problem;
use super::{Allowance, Kind};
use crate::stats::first_max;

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
    /// What is added to every price. With k actions, a problem's first one call in k goes by price
    /// alone, which is what taking turns would give the cheapest. The others are scarce themselves,
    /// so they go to the action that works best, as far as the money allows.
    fn surcharge(&self, problem: &Problem) -> f64 {
        let (made, open) = (f64::from(problem.calls()), f64::from(self.open.max(1)));
        // How far the shared calls will go is unknown until first calls have retired some problems.
        let shared = if made > 0.0 { self.allowance.calls / open } else { f64::INFINITY };
        let left = shared.min(problem.budget - made).max(1.0);
        if made + 1.0 <= (made + left) / problem.tries.len() as f64 {
            return 0.0;
        }
        self.beliefs.prices.affordable(self.allowance.money / open / left)
    }

    /// The best `(action, refines)` and its gain for the money. `status` gives an action's running
    /// calls on all problems, and a factor for its worth, where zero rules it out.
    pub fn best_call(
        &self,
        problem: &Problem,
        status: impl Fn(usize) -> (u32, f64),
    ) -> Option<((usize, bool), f64)> {
        let (prospect_of, surcharge) = (self.beliefs.prospects(problem), self.surcharge(problem));
        let mut usable: SmallVec<[_; 8]> =
            problem.tries.iter().filter(|tries| status(tries.action).1 > 0.0).collect();
        // Probably it is solved. In case it is not, each action gets the same money on it.
        if self.beliefs.is_at_ceiling(problem) {
            let thriftiest = first_max(usable.iter().map(|&tries| {
                let (running, factor) = status(tries.action);
                let calls = f64::from(tries.ended + tries.running + 1);
                (tries, factor / (calls * prospect_of(tries, false, running).price))
            }))?;
            usable = smallvec![thriftiest.0];
        }
        let kinds = &[false, true][..=usize::from(problem.answers > 0)];
        let calls = usable.iter().flat_map(|tries| kinds.iter().map(move |&it| (tries, it)));
        first_max(calls.map(|(tries, refines)| {
            let (running, factor) = status(tries.action);
            let Prospect { gain, price } = prospect_of(tries, refines, running);
            ((tries.action, refines), factor * gain / (price + surcharge))
        }))
    }
}
