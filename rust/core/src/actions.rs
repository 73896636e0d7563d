//! Action names, and the list currently on offer.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::ids::ActionId;

#[derive(Default)]
pub struct Actions {
    names: Vec<String>,
    ids: FxHashMap<String, ActionId>,
    offered: Vec<ActionId>,
    /// Each action's place in `offered`.
    places: Vec<Option<u32>>,
}

impl Actions {
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn name(&self, action: ActionId) -> &str {
        &self.names[action.index()]
    }

    /// Never empty once anything has been offered.
    pub fn offered(&self) -> &[ActionId] {
        &self.offered
    }

    pub fn place(&self, action: ActionId) -> Option<usize> {
        self.places[action.index()].map(|place| place as usize)
    }

    pub(crate) fn intern(&mut self, name: &str) -> ActionId {
        if let Some(&action) = self.ids.get(name) {
            return action;
        }
        let action = ActionId(self.names.len() as u32);
        self.names.push(name.to_owned());
        self.ids.insert(name.to_owned(), action);
        self.places.push(None);
        action
    }

    /// Returns whether the list differs from the last one offered.
    pub(crate) fn offer(&mut self, names: &[&str]) -> Result<bool> {
        if names.is_empty() {
            return Err(Error::NoActions);
        }
        if self.offered.iter().map(|&action| self.name(action)).eq(names.iter().copied()) {
            return Ok(false);
        }
        let mut seen = FxHashSet::default();
        if let Some(repeated) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::RepeatedAction((*repeated).to_owned()));
        }
        for action in self.offered.drain(..) {
            self.places[action.index()] = None;
        }
        for (place, name) in (0..).zip(names) {
            let action = self.intern(name);
            self.offered.push(action);
            self.places[action.index()] = Some(place);
        }
        Ok(true)
    }
}
