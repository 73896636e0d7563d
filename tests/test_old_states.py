"""States that a default `step` left behind, and the lazy lists of large ones."""

import copy
import gc
import pickle
import random
import weakref

import pytest

import treequest as tq
from support import grow
from treequest.algos.tree import Node, Tree


def everything_in(state):
    store = state.trial_store
    return (
        dict(store.finished_trials.items()),
        dict(store.running_trials),
        {action: [it.expand_idx for it in nodes] for action, nodes in store.next_nodes.items()},
        state.visit_counts.copy(),
        state.tree.get_state_score_pairs(),
        [node.state for node in state.tree.get_nodes()],
    )


@pytest.mark.parametrize("seed", range(8))
def test_every_state_keeps_its_own_trials_and_node_states(seed):
    rng, algo = random.Random(seed), tq.StandardMCTS()
    first = grow(algo, 3)
    # Beside each state is a copy that shares nothing with the others.
    pairs = [(first, copy.deepcopy(first))]
    for turn in range(80):
        state, twin = pairs[-1] if rng.random() < 0.8 else rng.choice(pairs)
        if rng.random() < 0.4:
            number = rng.randrange(len(state.tree) - 1)
            state.tree.get_node(number).state = twin.tree.get_node(number).state = f"edit {turn}"
        else:
            if rng.random() < 0.2:
                algo.ask(state, ["a"])
                vars(twin).update(vars(copy.deepcopy(state)))
            new = algo.step(state, {"a": lambda parent: (f"{parent}+", rng.random())})
            pairs.append((new, copy.deepcopy(new)))
        for state, twin in [*pairs[-2:-1], rng.choice(pairs)]:
            assert everything_in(state) == everything_in(twin)


def test_a_replaced_state_is_freed_with_the_last_tree_that_has_it():
    class Answer:
        pass

    algo = tq.StandardMCTS()
    old = algo.step(algo.init_tree(), {"a": lambda _: (Answer(), 0.5)})
    new, answer = algo.step(old, {"a": lambda _: ("text", 0.5)}), weakref.ref(old.tree.best().state)
    new.tree.get_node(0).state = "small"
    assert old.tree.get_node(0).state is answer()
    del old
    gc.collect()
    assert answer() is None


def test_finished_trials_iterate_both_ways_in_the_order_that_they_ended():
    algo = tq.ABMCTSA()
    state, trials = algo.ask_batch(algo.init_tree(), 300, ["a"])
    order = [trial.trial_id for trial in trials]
    random.Random(0).shuffle(order)
    finished = state.trial_store.finished_trials
    for told, trial_id in enumerate(order, 1):
        algo.tell(state, trial_id, ("answer", 0.5))
        if told % 37 == 0:
            assert list(reversed(finished)) == order[:told][::-1]
            assert list(finished) == list(finished.keys()) == order[:told]
    assert [key for key, trial in reversed(finished.items())] == order[::-1]
    assert next(reversed(finished.values())) == finished[order[-1]]


@pytest.mark.parametrize(
    "use",
    [
        *(len, list, tuple, bool, repr, copy.copy),
        lambda it: (isinstance(it, list), it[0], it[-1], it[3:70], it[::-7], it[5:2]),
        lambda it: [*reversed(it)],
        lambda it: ([] + it, it + [], it + it, it.copy(), 2 * it),  # noqa: RUF005
        lambda it: (it[9] in it, it.index(it[9]), it.count(it[9]), it == [], [] == it),  # noqa: SIM300
        lambda it: sorted(it, key=lambda node: node.score),
        lambda it: random.Random(0).sample(it, 5),
        lambda it: [node.score for node in pickle.loads(pickle.dumps(it))],
    ],
)
def test_the_children_of_a_wide_node_behave_as_a_list(use):
    algo = tq.MultiArmedBanditUCBAlgo()
    state = grow(algo, 150)
    algo.step(state, {"a": lambda _: ("later", 0.5)})
    assert use(state.tree.root.children) == use(state.tree.get_nodes()[1:])
    with pytest.raises(IndexError):
        grow(algo, 150).tree.root.children[150]


def test_a_tree_can_be_made_directly_but_a_node_cannot():
    tree = Tree[str]()
    assert len(tree) == 1 and tree.add_node(("answer", 0.5), tree.root).parent is tree.root
    with pytest.raises(TypeError, match="add_node"):
        Node(state="answer", score=0.5)
