//! What is remembered about one problem, and how that describes a call on it.

use smallvec::SmallVec;

/// Positions in `Features`. Calls are those on this problem, and a count enters as ln(1 + count).
/// Each action has weights of its own for the first `OWN_FEATURES`.
pub const CONSTANT: usize = 0;
pub const REFINES: usize = 1;
/// Any call but the problem's first.
pub const IS_LATER: usize = 2;
pub const OWN_CALLS: usize = 3;
/// This action has been tried.
pub const REPEATS: usize = 4;
/// The misses of all actions, each counted by the chance that it had. A strong model's miss shows
/// that the problem is hard, and a weak one's shows little.
pub const MISSES: usize = 5;
/// ln(calls / calls since the last gain).
pub const RECENT_GAIN: usize = 6;
/// The best score is the highest of any problem, and others have stopped there too.
pub const AT_CEILING: usize = 7;

pub const FEATURES: usize = 8;
pub const OWN_FEATURES: usize = 3;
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
    /// As `MISSES` counts them.
    pub misses: f64,
    pub calls_to_last_gain: u32,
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
    /// calls count as made, since the next call matters most if they gain nothing.
    pub fn describe(
        &self,
        at_ceiling: bool,
        foresee: bool,
    ) -> impl Fn(&Tries, bool) -> Features + use<> {
        let calls = if foresee { self.calls() } else { self.ended };
        let mut common = [0.0; FEATURES];
        common[CONSTANT] = 1.0;
        common[IS_LATER] = f64::from(calls > 0);
        common[MISSES] = self.misses.ln_1p();
        common[RECENT_GAIN] = ln_count(calls) - ln_count(calls - self.calls_to_last_gain);
        common[AT_CEILING] = f64::from(at_ceiling);
        move |tries, refines| {
            let own_calls = tries.ended + if foresee { tries.running } else { 0 };
            let mut features = common;
            features[REFINES] = f64::from(refines);
            features[OWN_CALLS] = ln_count(own_calls);
            features[REPEATS] = f64::from(own_calls > 0);
            features
        }
    }

    /// `merit` is `None` for a call that failed, or whose answer has no score.
    pub fn record(&mut self, action: usize, merit: Option<f64>) {
        self.ended += 1;
        if let Some(tries) = self.tries_of(action) {
            tries.ended += 1;
        }
        self.scores_differ |= merit.zip(self.best).is_some_and(|(merit, best)| merit != best);
        if merit > self.best && std::mem::replace(&mut self.best, merit).is_some() {
            self.calls_to_last_gain = self.ended;
            self.gains += 1;
        }
    }
}
