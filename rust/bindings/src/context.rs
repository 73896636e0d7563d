//! What a generator is told of the search. Its size is bounded, however large the tree is.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use treequest_core::{CallIndex, Engine, NodeId};

use crate::tree::Tree;

const ANCESTORS: usize = 8;
const CHILDREN: usize = 12;
const LEADERS: usize = 3;

/// The fields of `Attempt`.
type Row<'py> = (i64, Bound<'py, PyAny>, Option<f64>, String, Option<String>);

/// The lineage, the children, the leaders and the start.
fn groups(engine: &mut Engine, parent: NodeId) -> [Vec<NodeId>; 4] {
    let leaders = engine.best(engine.mark(), LEADERS).into_iter().map(|it| it.0).collect();
    let tree = engine.tree();
    let upwards = std::iter::once(parent).chain(tree.ancestors(parent));
    let mut lineage: Vec<_> = upwards.filter(|&it| it != NodeId::ROOT).take(ANCESTORS).collect();
    let mut children: Vec<_> = tree.children_newest_first(parent).take(CHILDREN).collect();
    let is_start =
        |&node: &NodeId| tree.action(node).is_none() && engine.calls().maker(node).is_none();
    children.retain(|node| !is_start(node));
    lineage.reverse();
    children.reverse();
    let start = tree.nodes_from(NodeId(1)).take(1).filter(is_start).collect();
    [lineage, children, leaders, start]
}

/// For a call that has just started: the groups of nodes, its record's number, and how many calls
/// its parent had before.
#[pyfunction]
pub fn context<'py>(
    py: Python<'py>,
    tree: &Tree,
    call: u32,
) -> PyResult<(Vec<Vec<Row<'py>>>, u32, u32)> {
    let (groups, number, tries) = tree.0.write(py, |engine, _| {
        let start = engine.calls().starts().get(call as usize);
        let parent = start.ok_or_else(|| PyIndexError::new_err("no such call"))?.parent;
        let groups = groups(engine, parent).map(|nodes| {
            let describe = |node| {
                let action = engine.tree().action(node);
                let action = action.map(|it| engine.actions().names()[it.index()].clone());
                let feedback = engine.calls().feedback(node).unwrap_or_default();
                (node, engine.estimate(engine.mark(), node).score, feedback, action)
            };
            nodes.into_iter().map(describe).collect::<Vec<_>>()
        });
        let tries = engine.proposals_on(parent).saturating_sub(1);
        Ok((groups, engine.calls().record_number(CallIndex(call)), tries))
    })?;
    let with_state = |(node, score, feedback, action): (NodeId, _, _, _)| {
        Ok((node.expand_idx(), tree.0.state(py, node)?, score, feedback, action))
    };
    let groups = groups.into_iter().map(|rows| rows.into_iter().map(with_state).collect());
    Ok((groups.collect::<PyResult<_>>()?, number, tries))
}
