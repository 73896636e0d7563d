//! What readers work out from a store's history, kept so that the next reader only adds to it.

use std::collections::HashMap;

use treequest_core::{Engine, Error, NodeId};

use crate::handle::Place;

#[derive(Default)]
pub struct ReaderCache {
    /// A second engine that trails the first, for old handles that are read in order.
    follower: Option<Box<Engine>>,
    /// The children of wide nodes, in creation order.
    children: HashMap<NodeId, Vec<NodeId>>,
}

impl ReaderCache {
    /// `None` if the follower has already passed this place.
    pub fn follow(&mut self, leader: &Engine, place: &Place) -> Result<Option<&mut Engine>, Error> {
        let config = &place.settings.config;
        let mut follower =
            self.follower.take().unwrap_or_else(|| Engine::new(config.clone()).into());
        let start = follower.mark();
        let reachable = start.events <= place.mark.events && start.actions <= place.mark.actions;
        if reachable {
            follower.configure(config)?;
            for name in
                &leader.actions().names()[start.actions as usize..place.mark.actions as usize]
            {
                follower.intern(name);
            }
            leader.events(start, place.mark).try_for_each(|event| follower.apply(&event))?;
        }
        Ok(Some(&mut **self.follower.insert(follower)).filter(|_| reachable))
    }

    /// In creation order.
    pub fn children(&mut self, engine: &Engine, node: NodeId) -> &[NodeId] {
        let children = self.children.entry(node).or_default();
        let (known, last) = (children.len(), children.last().copied());
        children
            .extend(engine.tree().children_newest_first(node).take_while(|&it| Some(it) != last));
        children[known..].reverse();
        children
    }
}
