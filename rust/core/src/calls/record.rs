//! The two halves of a call's record. Both are part of the stored format.

use serde::{Deserialize, Serialize};

use crate::ids::{ActionId, CallIndex, NodeId, TrialIndex};
use crate::pieces::Text;
use crate::trials::Micros;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// For this trial of the engine, or for a driver that keeps its own.
    Generate(Option<TrialIndex>),
    /// Scores `parent` again.
    Measure,
    /// Any other use of the scorer. It takes no budget.
    Score(Role),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Scores the stored answer of this call, and so makes its node.
    First(CallIndex),
    /// Shows whether `parent` would still get the score that it has.
    Check,
    /// Gives `parent` the score that it lacks.
    Anew,
    /// As `Purpose::Measure`.
    Repeat,
    /// Scores `parent` on this example.
    Example(u32),
    /// Scores `parent` for the final report. No policy reads it.
    Hidden(u32),
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::First(_) => "first",
            Self::Check => "check",
            Self::Anew => "score",
            Self::Repeat => "rescore",
            Self::Example(_) => "example",
            Self::Hidden(_) => "holdout",
        }
    }
}

impl Purpose {
    pub fn is_proposal(self) -> bool {
        matches!(self, Self::Generate(_))
    }

    /// Whether its score is one more reading of `parent`.
    pub fn is_repeat(self) -> bool {
        matches!(self, Self::Measure | Self::Score(Role::Repeat))
    }
}

/// Written before the call is made, so that a crash cannot hide it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallStart {
    pub action: ActionId,
    pub parent: NodeId,
    pub purpose: Purpose,
    pub at: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallStatus {
    Ok,
    /// It gave an answer, with no score.
    Unscored,
    Failed,
    /// The server turned it away, so it did no work.
    Refused,
    /// Its result was malformed. Its trial is reissued.
    Rejected,
    /// It passed its timeout, and may still return.
    TimedOut,
    /// It never returned. Its trial is reissued.
    Lost,
    /// It never returned, and its action is gone, so it cannot be reissued.
    Withdrawn,
    /// It gave an answer, which is stored. A call of `Role::First` scores it.
    Waiting,
}

impl CallStatus {
    const NAMES: [(Self, &str); 9] = [
        (Self::Ok, "ok"),
        (Self::Unscored, "unscored"),
        (Self::Failed, "failed"),
        (Self::Refused, "refused"),
        (Self::Rejected, "rejected"),
        (Self::TimedOut, "timeout"),
        (Self::Lost, "lost"),
        (Self::Withdrawn, "withdrawn"),
        (Self::Waiting, "waiting"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|it| it.1 == name).map(|it| it.0)
    }

    pub fn of_answer(score: Option<f64>) -> Self {
        score.map_or(Self::Unscored, |_| Self::Ok)
    }

    pub fn is_answer(self) -> bool {
        matches!(self, Self::Ok | Self::Unscored | Self::Waiting)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Withdrawn)
    }

    /// Whether the call has not returned, so that its bill is unknown.
    pub fn is_lost(self) -> bool {
        matches!(self, Self::TimedOut | Self::Lost | Self::Withdrawn)
    }

    /// Whether it says that the action worked or failed. `None` if it says nothing of the action.
    pub fn success(self) -> Option<bool> {
        match self {
            Self::Ok | Self::Unscored | Self::Waiting => Some(true),
            Self::Failed | Self::TimedOut => Some(false),
            _ => None,
        }
    }
}

/// What the worker reports of a call, besides its answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub cost: Option<f64>,
    /// Some of the call's replies had no price, so `cost` is only a floor.
    pub cost_is_partial: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` unless the runner made the call and it returned.
    pub seconds: Option<f64>,
    pub details: Option<Box<Details>>,
}

impl Receipt {
    pub fn of_error(error: &str) -> Self {
        let details = Details { error: Some(error.to_owned()), ..Details::default() };
        Self { details: Some(details.into()), ..Self::default() }
    }

    pub fn whole_cost(&self) -> Option<f64> {
        self.cost.filter(|_| !self.cost_is_partial)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub error: Option<String>,
    /// The text of an answer that made no node.
    pub answer: Option<Text>,
    /// JSON objects, which no policy reads.
    pub metrics: Option<String>,
    pub notes: Option<Text>,
}

/// A call that has not returned may end again, and then the later end stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallEnd {
    pub call: CallIndex,
    pub status: CallStatus,
    pub at: Micros,
    pub score: Option<f64>,
    pub node: Option<NodeId>,
    pub receipt: Receipt,
}
