//! What drafting and refining have achieved, for each action and for all together.

use crate::ids::ActionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Draft,
    Refinement,
}

/// Who made an answer, and how.
#[derive(Clone, Copy)]
pub struct Maker {
    pub kind: Kind,
    pub action: Option<ActionId>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub answers: f64,
    /// Its answers that are now among the search's best.
    pub elite: f64,
    pub since_record: f64,
    /// For drafts: the sum of the shares of recent drafts that each beat, less a half.
    pub standing: f64,
    /// For refinements: those that beat their parent, those that fell short, and the sum of gains.
    pub wins: f64,
    pub losses: f64,
    pub gains: f64,
    /// Refinements, each counted for less the more its parent had been tried.
    pub chances: f64,
}

impl Tally {
    /// Before any refinement, one in five is expected to win.
    pub fn win_rate(&self) -> f64 {
        (self.wins + 0.5) / (self.chances + 2.5)
    }

    pub fn mean_gain(&self) -> f64 {
        (self.gains + 0.15) / (self.chances + 2.5)
    }
}

#[derive(Default)]
pub struct Tallies {
    pooled: [Tally; 2],
    by_action: Vec<[Tally; 2]>,
}

impl Tallies {
    pub fn pooled(&self, kind: Kind) -> &Tally {
        &self.pooled[kind as usize]
    }

    pub fn of(&self, action: ActionId, kind: Kind) -> Tally {
        self.by_action.get(action.index()).map(|it| it[kind as usize]).unwrap_or_default()
    }

    pub fn update(&mut self, Maker { kind, action }: Maker, change: impl Fn(&mut Tally)) {
        // A solution that the search started from says nothing of what drafting achieves.
        if action.is_some() || kind == Kind::Refinement {
            change(&mut self.pooled[kind as usize]);
        }
        if let Some(index) = action.map(ActionId::index) {
            self.by_action.resize(self.by_action.len().max(index + 1), Default::default());
            change(&mut self.by_action[index][kind as usize]);
        }
    }
}
