//! Which algorithm a search runs, with its checked options.

use serde::{Deserialize, Serialize};

use super::{
    Policy, ab_mcts_a, ab_mcts_m, bandit, baselines, best_first, frugal, standard_mcts, tot_bfs,
};
use crate::MAX_COUNT;
use crate::error::{Error, Result};

/// What an algorithm's options provide.
pub(super) trait Algorithm {
    /// Whether `select` uses its random numbers.
    const RANDOM: bool;

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn build(&self) -> Box<dyn Policy>;

    fn requires_unit_scores(&self) -> bool {
        true
    }
}

macro_rules! algorithms {
    ($($name:ident($options:ty)),* $(,)?) => {
        /// The variants' names are those of the Python classes, and are stored in pickles.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Config {
            /// A bare tree, for users' own algorithms.
            Tree,
            $($name($options)),*
        }

        impl Config {
            pub fn name(&self) -> &'static str {
                match self {
                    Self::Tree => "Tree",
                    $(Self::$name(_) => stringify!($name)),*
                }
            }

            pub fn is_random(&self) -> bool {
                match self {
                    Self::Tree => false,
                    $(Self::$name(_) => <$options>::RANDOM),*
                }
            }

            pub fn requires_unit_scores(&self) -> bool {
                match self {
                    Self::Tree => false,
                    $(Self::$name(options) => options.requires_unit_scores()),*
                }
            }

            fn check(&self) -> Result<()> {
                match self {
                    Self::Tree => Ok(()),
                    $(Self::$name(options) => options.check()),*
                }
            }

            pub(crate) fn build(&self) -> Option<Box<dyn Policy>> {
                match self {
                    Self::Tree => None,
                    $(Self::$name(options) => Some(options.build())),*
                }
            }
        }
    };
}

algorithms! {
    ABMCTSA(ab_mcts_a::Options),
    ABMCTSM(ab_mcts_m::Options),
    StandardMCTS(standard_mcts::Options),
    TreeOfThoughtsBFSAlgo(tot_bfs::Options),
    BestFirstSearchAlgo(best_first::Options),
    MultiArmedBanditUCBAlgo(bandit::Options),
    FrugalSearch(frugal::Options),
    RepeatedSampling(baselines::RepeatedSampling),
    SequentialRefinement(baselines::SequentialRefinement),
    REx(baselines::RexOptions),
    HillClimbing(baselines::HillClimbing),
    MixedRule(baselines::MixedRule),
}

impl Config {
    pub fn from_json(text: &str) -> Result<Self> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let config: Self = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            let message = error.to_string();
            // The place in the text means nothing to someone who passed keyword arguments.
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            Error::BadOption(cause.to_owned())
        })?;
        config.check()?;
        Ok(config)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn check_same_algorithm(&self, other: &Self) -> Result<()> {
        if std::mem::discriminant(self) == std::mem::discriminant(other) {
            return Ok(());
        }
        Err(Error::OtherAlgorithm { state: self.name(), algorithm: other.name() })
    }
}

pub(super) fn check_count(name: &str, count: i64) -> Result<()> {
    if (1..=i64::from(MAX_COUNT)).contains(&count) {
        return Ok(());
    }
    Err(Error::BadOption(format!("{name} must be from 1 to {MAX_COUNT}, not {count}")))
}

pub(super) fn check_between(name: &str, value: f64, low: f64, high: f64) -> Result<()> {
    if (low..=high).contains(&value) {
        return Ok(());
    }
    Err(Error::BadOption(format!("{name} must be from {low:?} to {high:?}, not {value:?}")))
}

/// Far beyond any sensible option, and small enough that products of several stay finite.
pub(super) const HUGE: f64 = 1e30;

pub(super) fn check_positive(name: &str, value: f64) -> Result<()> {
    if value <= 0.0 {
        return Err(Error::BadOption(format!("{name} must be positive, not {value:?}")));
    }
    check_between(name, value, 1e-30, HUGE)
}
