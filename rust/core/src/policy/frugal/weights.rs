//! The features that describe a choice. The same structs hold the weights, one per feature.
//!
//! `examples/fit_frugal` writes `weights.json`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

macro_rules! features {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: f64,)*
        }

        impl $name {
            pub fn dot(&self, weights: &Self) -> f64 {
                0.0 $(+ self.$field * weights.$field)*
            }

            pub fn values(&self) -> impl Iterator<Item = f64> + use<> {
                [$(self.$field),*].into_iter()
            }

            pub fn values_mut(&mut self) -> impl Iterator<Item = &mut f64> {
                [$(&mut self.$field),*].into_iter()
            }
        }
    };
}

features! {
    /// Of refining one contender. Each count enters as `ln(1 + count)`.
    ParentFeatures {
        /// How many different scores are better.
        scores_ahead,
        /// How many lines have a better head.
        lines_ahead,
        /// One for the best node of its line.
        is_head,
        /// Its children that did not tie with it. One that won has taken over from it.
        tries,
        ties,
        /// The wins that its children should have had, at the search's win rate.
        wins_due,
        /// The children of other lines' nodes with the same score.
        tries_of_equals,
        line_calls,
        line_running,
        /// The logarithm of its line's recent gains.
        recent_gains,
    }
}

features! {
    /// Of starting a new line.
    DraftFeatures {
        constant,
        /// `1 / (1 + drafts)`, counting the running ones.
        few_drafts,
        drafts,
        answers,
        answers_since_best,
        best_is_draft,
        /// One while the best line is that of a solution which the search was given.
        start_leads,
        /// The logarithm of the share of refinements that beat their parent.
        win_rate,
        /// `ln(1 + refinements) / (1 + wins)`: large only if refining has hardly ever worked.
        futility,
        /// The square of the share of the budget that is spent.
        lateness,
    }
}

features! {
    /// Of one action, for the kind of call that was chosen. A lift is the logarithm of what the
    /// action achieved over what the average action would have.
    ActionFeatures {
        /// The logarithm of its price over the cheapest. It fades while others spend in vain.
        price,
        untried,
        /// Its calls of this kind since one last set a record, counting the running ones.
        drought,
        /// The lift of its answers among the search's best.
        elite_lift,
        /// For a draft: the share of recent drafts that its own beat, less a half.
        draft_standing,
        /// For a refinement: the lifts of its gains and of its losses.
        gain_lift,
        loss_lift,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Weights {
    pub parent: ParentFeatures,
    pub draft: DraftFeatures,
    pub action: ActionFeatures,
}

pub static FITTED: LazyLock<Weights> = LazyLock::new(|| {
    serde_json::from_str(include_str!("weights.json")).expect("the fit writes valid weights")
});
