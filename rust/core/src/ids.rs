//! Typed indexes into the engine's arrays.

use serde::{Deserialize, Serialize};

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type! {
    /// A node, in creation order. The root is 0.
    NodeId
}
index_type! {
    /// An action, in the order first seen.
    ActionId
}
index_type! {
    /// A trial, in the order asked.
    TrialIndex
}
index_type! {
    /// A call, in the order started.
    CallIndex
}

impl NodeId {
    pub const ROOT: Self = Self(0);

    /// The number that users see, where the root is -1.
    pub fn expand_idx(self) -> i64 {
        i64::from(self.0) - 1
    }
}

/// An optional index in four bytes, for columns with one entry per node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link(u32);

impl Link {
    pub const NONE: Self = Self(u32::MAX);

    pub fn get(self) -> Option<u32> {
        (self != Self::NONE).then_some(self.0)
    }
}

impl From<Option<u32>> for Link {
    fn from(index: Option<u32>) -> Self {
        index.map_or(Self::NONE, Self)
    }
}
