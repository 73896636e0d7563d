//! The quick ways of estimating, against slow and obvious ones.

use super::Estimates;
use super::lineage::Lineage;
use crate::calls::Measurement;
use crate::history::Mark;
use crate::ids::NodeId;
use crate::objective::UNSCORED;
use crate::random::{Rng, normal, seeded, uniform};
use crate::tree::Tree;

fn below(count: u32, rng: &mut Rng) -> u32 {
    (uniform(rng) * f64::from(count)) as u32
}

#[test]
fn propagation_finds_the_most_probable_qualities() {
    let (rng, size) = (&mut seeded(1), 40);
    let nodes: Vec<_> = (0..size).map(NodeId).collect();
    let mut lineage = Lineage::default();
    let mut rows = Vec::new();
    for &node in &nodes {
        let parent = (node.0 > 3).then(|| NodeId(below(node.0, rng)));
        let (count, mean) = (f64::from(1 + below(4, rng)), uniform(rng) - 0.5);
        lineage.push();
        lineage.set_parent(node, parent);
        lineage.set_scores(node, count, mean);
        rows.push((parent, count, mean));
    }
    lineage.fit(&nodes);
    assert!(!nodes.iter().any(|&node| lineage.is_outlier(node)));

    // Each quality in turn is set to its most probable value, given all the others.
    let mut qualities = vec![0.0; rows.len()];
    for node in (0..rows.len()).cycle().take(2000 * rows.len()) {
        let (parent, count, mean) = rows[node];
        let origin = lineage.origins[usize::from(parent.is_some())];
        let predicted = origin.mean(parent.map_or(0.0, |it| qualities[it.index()]));
        let mut sum = count * mean + predicted / origin.variance;
        let mut weight = count + origin.variance.recip();
        let step = lineage.origins[1];
        for child in (0..rows.len()).filter(|&it| rows[it].0 == Some(nodes[node])) {
            sum += step.heritability * (qualities[child] - step.offset) / step.variance;
            weight += step.heritability.powi(2) / step.variance;
        }
        qualities[node] = sum / weight;
    }
    for node in nodes {
        assert!((lineage.posterior(node).mean - qualities[node.index()]).abs() < 1e-9);
    }
}

#[test]
fn a_search_has_the_same_estimates_however_it_is_read() {
    for seed in 0..20 {
        let (rng, mut tree, mut measured) = (&mut seeded(seed), Tree::default(), Vec::new());
        let mut live = Estimates::default();
        for _ in 0..300 {
            let (node, score) =
                (NodeId(below(tree.size(), rng)), (2.0 * normal(rng)).round() + 0.0);
            if node != NodeId::ROOT && tree.merit(node).is_some() && uniform(rng) < 0.4 {
                measured.push(Measurement {
                    node,
                    example: None,
                    score: Some(score),
                    has_raised: false,
                    end: 0,
                    tree_size: tree.size(),
                });
            } else {
                tree.push(node, None, if uniform(rng) < 0.1 { UNSCORED } else { score }, None);
            }
            let mut mark = Mark::START;
            (mark.nodes, mark.measurements) = (tree.size(), measured.len() as u32);
            let mut afresh = Estimates::default();
            live.move_to(&tree, &measured, mark);
            afresh.move_to(&tree, &measured, mark);
            let read = |estimates: &Estimates| -> Vec<_> {
                let figures = |node| {
                    (
                        node,
                        estimates.merit(node),
                        estimates.shown_merit(node),
                        estimates.error(node),
                    )
                };
                estimates.ranked().map(figures).collect()
            };
            assert_eq!(read(&live), read(&afresh));
            assert!(read(&live).is_sorted_by(|one, next| one.1 >= next.1));
            let scored = tree.nodes_from(NodeId(1)).filter_map(|node| tree.merit(node));
            assert_eq!(live.ranked().count(), scored.count());
        }
    }
}
