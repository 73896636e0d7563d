//! `treequest._core`: the lock, conversions and error mapping around `treequest-core`.

mod bench;
mod calls;
mod chance;
mod clock;
mod columns;
mod context;
mod convert;
mod curves;
mod emit;
mod errors;
mod examples;
mod handle;
mod node;
mod options;
mod packing;
mod page_columns;
mod palette;
mod pressure;
mod project;
mod reader_cache;
mod replies;
mod run;
mod scalars;
mod search;
mod stepwise;
mod storage;
mod summary;
mod tree;
mod trial;
mod verdict;
mod views;

#[pyo3::pymodule(gil_used = false)]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        bench::{Replay, Simulation, record_of},
        calls::{Account, backoff_seconds, call_of_node, call_rows, recorded, waiting_calls},
        clock::now_text,
        columns::tree_columns,
        context::context,
        convert::check_result,
        curves::{call_order, chosen_answers, mean_curves, mean_results, metric_names},
        emit::{Rows, emit},
        examples::{example_count, holdout},
        node::{Node, children_between, count_children, list_children},
        options::Options,
        packing::{LongText, Packer, Pieces, bundle_changes, regroup, unbundle},
        page_columns::{
            estimate_columns, has_calls, record_columns, scores_version, shape_columns,
        },
        palette::palette,
        project::{copy_tree, fingerprint, is_environment, memory_exceeds, take_snapshot},
        replies::{
            Block, Edit, defined_names, edited, final_version, fixed_parts, left_out, read_blocks,
            read_edits, saved_like, with_fixed_parts,
        },
        run::Run,
        search::{
            add_result, ask, ask_batch, best_estimated, best_since, commit, fail, fork,
            has_free_slot, new_tree, propose, tell, top_pairs, withdraw,
        },
        stepwise::{add_nodes, answers, calls_alone, set_answers},
        storage::{
            Mark, continues, dump_history, end_of_history, extend_tree, import_tree, restore_node,
            restore_tree, root_state, set_root_state,
        },
        summary::{ActionSummary, Summary},
        tree::Tree,
        trial::new_trial_id,
        verdict::{FinalTrial, Finding, apply_patch, make_patch, passes_needed},
        views::{
            count_trials, discarded_results, find_trial, finished_trials, metric, metric_by_node,
            queue_is_filled, queued_nodes, running_trials, scores_by_action, tree_options,
        },
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("EDIT_FORMAT", treequest_core::replies::EDIT_FORMAT)?;
        module.add("LONG_FILE", treequest_core::replies::LONG_FILE)?;
        module.add("MAX_COUNT", treequest_core::MAX_COUNT)?;
        module.add("MEASURING_ACTION", treequest_core::run::MEASURING_ACTION)?;
        module.add("SCORING_ACTION", treequest_core::calls::SCORING_ACTION)?;
        module.add("REFUSAL_PATIENCE", treequest_core::gate::PATIENCE)?;
        crate::chance::install(module)
    }
}
