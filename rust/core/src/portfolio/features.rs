//! What is remembered about one problem, and how that describes a call on it.

use smallvec::SmallVec;

/// Positions in `Features`. Calls are those on this problem, and counts enter as
/// ln(1 + count). Each action has weights of its own for the first `OWN_FEATURES`.
pub const CONSTANT: usize = 0;
pub const REFINES: usize = 1;
/// Any call but the problem's first.
pub const IS_LATER: usize = 2;
pub const OWN_CALLS: usize = 3;
/// This action has been tried.
pub const REPEATS: usize = 4;
pub const OTHER_CALLS: usize = 5;
/// How many other actions have been tried.
pub const OTHER_ACTIONS: usize = 6;
/// For a refinement, the refinements that have missed since the last draft.
pub const STALE_REFINEMENTS: usize = 7;
/// ln(calls / calls since the last gain), for a draft and for a refinement.
pub const RECENT_GAIN_DRAFTING: usize = 8;
pub const RECENT_GAIN_REFINING: usize = 9;
/// The share of problems whose best score is worse than this one's.
pub const STANDING: usize = 10;
/// The best score is the highest of any problem, and others have stopped there too.
pub const AT_CEILING: usize = 11;

pub const FEATURES: usize = 12;
pub const OWN_FEATURES: usize = 4;
pub type Features = [f64; FEATURES];

/// How a problem differs from the prediction: the mean error, shrunk towards zero.
#[derive(Clone, Copy, Default)]
pub struct Offset {
    sum: f64,
    count: f64,
}

impl Offset {
    pub fn add(&mut self, error: f64) {
        self.sum += error;
        self.count += 1.0;
    }

    /// As if `prior_count` errors of zero had been seen too.
    pub fn mean(self, prior_count: f64) -> f64 {
        self.sum / (self.count + prior_count)
    }
}

/// One action's calls on one problem.
#[derive(Clone, Copy)]
pub struct Tries {
    pub action: usize,
    pub ended: u32,
    pub running: u32,
}

#[derive(Clone, Default)]
pub struct Problem {
    /// The actions on offer.
    pub tries: SmallVec<[Tries; 2]>,
    pub ended: u32,
    pub running: u32,
    pub answers: u32,
    /// The best merit.
    pub best: Option<f64>,
    pub scores_differ: bool,
    pub gains: u32,
    pub calls_to_last_gain: u32,
    pub stale_refinements: u32,
    pub gain_offset: Offset,
    pub cost_offset: Offset,
    /// The most calls that it may have.
    pub budget: f64,
    pub is_retired: bool,
}

fn ln_count(count: u32) -> f64 {
    f64::from(count + 1).ln()
}

impl Problem {
    pub fn calls(&self) -> u32 {
        self.ended + self.running
    }

    pub fn tries_of(&mut self, action: usize) -> Option<&mut Tries> {
        self.tries.iter_mut().find(|tries| tries.action == action)
    }

    /// Describes the next call as a function of `(action, refines)`. With `foresee`, the running
    /// calls count as misses, since the next call matters most if they are.
    pub fn describe(
        &self,
        (standing, at_ceiling): (f64, bool),
        foresee: bool,
    ) -> impl Fn(&Tries, bool) -> Features + use<> {
        let count = move |tries: &Tries| tries.ended + if foresee { tries.running } else { 0 };
        let calls = if foresee { self.calls() } else { self.ended };
        let actions = self.tries.iter().filter(|tries| count(tries) > 0).count() as u32;
        let stale = ln_count(self.stale_refinements);
        let recency = ln_count(calls) - ln_count(calls - self.calls_to_last_gain);
        let mut common = [0.0; FEATURES];
        common[CONSTANT] = 1.0;
        common[IS_LATER] = f64::from(calls > 0);
        common[STANDING] = standing;
        common[AT_CEILING] = f64::from(at_ceiling);
        move |tries, refines| {
            let (mut features, own_calls) = (common, count(tries));
            features[OWN_CALLS] = ln_count(own_calls);
            features[REPEATS] = f64::from(own_calls > 0);
            features[OTHER_CALLS] = ln_count(calls - own_calls);
            features[OTHER_ACTIONS] = ln_count(actions - u32::from(own_calls > 0));
            if refines {
                features[REFINES] = 1.0;
                features[STALE_REFINEMENTS] = stale;
                features[RECENT_GAIN_REFINING] = recency;
            } else {
                features[RECENT_GAIN_DRAFTING] = recency;
            }
            features
        }
    }

    /// `merit` is `None` for a call that failed, or whose answer has no score.
    pub fn record(&mut self, action: usize, refines: bool, merit: Option<f64>) {
        self.ended += 1;
        if let Some(tries) = self.tries_of(action) {
            tries.ended += 1;
        }
        self.stale_refinements = if refines { self.stale_refinements + 1 } else { 0 };
        self.scores_differ |= merit.zip(self.best).is_some_and(|(merit, best)| merit != best);
        if merit > self.best && std::mem::replace(&mut self.best, merit).is_some() {
            (self.calls_to_last_gain, self.stale_refinements) = (self.ended, 0);
            self.gains += 1;
        }
    }
}
