//! Everything that the core refuses.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(
        "score {score:?} is outside [{low}, {high}], the range that this algorithm was given \
         (see score_range=)"
    )]
    ScoreOutOfRange { score: f64, low: f64, high: f64 },
    #[error("score {0:?} is not a finite number")]
    ScoreNotFinite(f64),
    #[error("{0}")]
    BadOption(String),
    #[error("no actions were given; offer at least one name")]
    NoActions,
    #[error("action {0:?} is listed more than once")]
    RepeatedAction(String),
    #[error("this tree has no node {0}")]
    UnknownNode(i64),
    #[error("this state belongs to {state}, so {algorithm} cannot continue it")]
    OtherAlgorithm { state: &'static str, algorithm: &'static str },
    #[error("a bare tree has no algorithm to select with")]
    NoPolicy,
    #[error("a search holds at most {0} events")]
    Full(u32),
    #[error("the stored search is damaged: {0}")]
    Damaged(String),
    #[error(
        "the search was stored in format {found}, and this release reads up to format {known}; \
         upgrade treequest-rs"
    )]
    NewerFormat { found: u8, known: u8 },
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}
