//! How fast one action may be called, given the requests that its server has turned away.
//!
//! A refusal limits the action to the calls that it still has out. After a delay one more may go,
//! as a probe. Once a probe is answered, the limit doubles with each round of answers.

/// How long an action may be refused with no answer in between, in seconds.
pub const PATIENCE: f64 = 600.0;
const FIRST_DELAY: f64 = 0.5;
const LONGEST_DELAY: f64 = 30.0;

/// The wait after the `attempt`-th refusal in a row, counting from one.
pub fn backoff_seconds(attempt: u32, retry_after: Option<f64>) -> f64 {
    let doubled = FIRST_DELAY * f64::from(1 << attempt.saturating_sub(1).min(16));
    retry_after.filter(|&seconds| seconds > 0.0).unwrap_or(doubled.min(LONGEST_DELAY))
}

/// What a call remembers of the pace at which it started.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    refusals: u64,
    is_probe: bool,
}

pub struct Pace {
    window: u32,
    attempt: u32,
    refusals: u64,
    /// The end of the server's Retry-After.
    resume_at: f64,
    probe_at: f64,
    refused_since: Option<f64>,
    worn_out: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            window: u32::MAX,
            attempt: 0,
            refusals: 0,
            resume_at: f64::NEG_INFINITY,
            probe_at: f64::NEG_INFINITY,
            refused_since: None,
            worn_out: false,
        }
    }
}

impl Pace {
    /// When a call may next start, with `running` out.
    pub fn opens_at(&self, running: u32) -> f64 {
        if running < self.window { self.resume_at } else { self.resume_at.max(self.probe_at) }
    }

    /// Whether it has been refused for too long to be worth waiting for.
    pub fn is_worn_out(&self) -> bool {
        self.worn_out
    }

    pub fn start(&mut self, running: u32, now: f64) -> Turn {
        let is_probe = running >= self.window;
        if is_probe {
            self.window = running + 1;
            self.probe_at = now + backoff_seconds(self.attempt, None);
        }
        Turn { refusals: self.refusals, is_probe }
    }

    pub fn answered(&mut self, turn: Turn) {
        (self.refused_since, self.worn_out) = (None, false);
        if turn.refusals == self.refusals && (turn.is_probe || self.attempt == 0) {
            (self.attempt, self.window) = (0, self.window.saturating_add(1));
        }
    }

    /// `running` leaves out the refused call.
    pub fn refused(&mut self, turn: Turn, running: u32, retry_after: Option<f64>, now: f64) {
        // Calls that were out together are one attempt.
        self.attempt += u32::from(turn.refusals == self.refusals || self.attempt == 0);
        self.refusals += 1;
        self.window = running;
        self.resume_at = self.resume_at.max(now + retry_after.unwrap_or(0.0));
        self.probe_at = now + backoff_seconds(self.attempt, retry_after.filter(|_| running == 0));
        self.worn_out = self.resume_at - *self.refused_since.get_or_insert(now) > PATIENCE;
    }
}
