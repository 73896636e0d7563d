"""Random mixes of every operation, against a naive model that copies everything."""

import copy
import pickle
from collections import Counter
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import treequest as tq
from support import ALGORITHMS, QUEUED, outline

actions = st.lists(st.sampled_from("abcd"), min_size=1, max_size=3, unique=True)
scores = st.sampled_from([0.0, 0.25, 0.5, 0.75, 1.0])
picks = st.integers(0, 10**6)


@dataclass
class Model:
    nodes: list = field(default_factory=list)
    trials: dict = field(default_factory=dict)
    status: dict = field(default_factory=dict)
    discarded: dict = field(default_factory=dict)


def open_slots(state):
    queued = state.trial_store.next_nodes.items()
    return Counter((node.expand_idx, action) for action, nodes in queued for node in nodes)


class Searches(RuleBasedStateMachine):
    @initialize(name=st.sampled_from(list(ALGORITHMS)))
    def start(self, name):
        self.algo, self.queued, self.made = ALGORITHMS[name](), name in QUEUED, 0
        self.algo.seed = 0
        self.searches = [(self.algo.init_tree(), Model())]

    def search(self, pick):
        return self.searches[pick % len(self.searches)]

    def result(self, score):
        self.made += 1
        return f"answer {self.made}", score

    def settle_surplus(self, model, slot, slots_before):
        if slots_before[slot] == 1:
            for key, other in model.trials.items():
                if other == slot and model.status[key] == "RUNNING":
                    model.status[key] = "INVALID"

    @rule(pick=picks, count=st.integers(0, 5), offered=actions)
    def ask(self, pick, count, offered):
        state, model = self.search(pick)
        _, trials = self.algo.ask_batch(state, count, offered)
        assert len(trials) == count
        for trial in trials:
            slot = trial.node_to_expand, trial.action
            assert trial.action in offered and trial.trial_id not in model.trials
            assert trial.parent_state == (model.nodes[slot[0]][2] if slot[0] >= 0 else None)
            assert not self.queued or open_slots(state)[slot] > 0
            model.trials[trial.trial_id], model.status[trial.trial_id] = slot, "RUNNING"

    @rule(pick=picks, which=picks, score=scores | st.none())
    def tell_or_fail(self, pick, which, score):
        state, model = self.search(pick)
        if not model.trials:
            return
        key = list(model.trials)[-1 - which % len(model.trials)]
        status, slots = model.status[key], open_slots(state)
        if score is None:
            self.algo.fail(state, key)
            model.status[key] = "INVALID" if status == "RUNNING" else status
            assert open_slots(state) == slots
            return
        result = self.result(score)
        self.algo.tell(state, key, result)
        if status == "RUNNING":
            model.status[key] = "COMPLETE"
            model.nodes.append((*model.trials[key], *result))
            self.settle_surplus(model, model.trials[key], slots)
            assert open_slots(state) == slots - Counter([model.trials[key]])
        elif status == "INVALID":
            model.discarded.setdefault(key, result)

    @rule(pick=picks, offered=actions, score=scores, inplace=st.booleans())
    def step(self, pick, offered, score, inplace):
        state, model = self.search(pick)
        result, calls, slots = self.result(score), [], open_slots(state)
        generators = {a: lambda parent, a=a: calls.append((parent, a)) or result for a in offered}
        stepped = self.algo.step(state, generators, inplace=inplace)
        if not inplace:
            model = copy.deepcopy(model)
            self.searches.append((stepped, model))
        [(parent, action)] = calls
        slot = [None, *(node[2] for node in model.nodes)].index(parent) - 1, action
        model.nodes.append((*slot, *result))
        self.settle_surplus(model, slot, slots)
        key = stepped.tree.get_nodes()[-1].trial_id
        model.trials[key], model.status[key] = slot, "COMPLETE"

    @rule(pick=picks, offered=actions)
    def step_that_raises(self, pick, offered):
        with pytest.raises(ZeroDivisionError):
            self.algo.step(self.search(pick)[0], dict.fromkeys(offered, lambda parent: 1 / 0))

    @rule(pick=picks, parent=picks, score=scores, action=st.sampled_from([None, "a", "z"]))
    def add_result(self, pick, parent, score, action):
        state, model = self.search(pick)
        parent, result = parent % (len(model.nodes) + 1) - 1, self.result(score)
        self.algo.add_result(state, result, parent=parent, action=action)
        model.nodes.append((parent, action, *result))

    @rule(pick=picks, pickled=st.booleans())
    def clone(self, pick, pickled):
        state, model = self.search(pick)
        clone = pickle.loads(pickle.dumps(state)) if pickled else copy.deepcopy(state)
        assert open_slots(clone) == open_slots(state)
        self.searches.append((clone, copy.deepcopy(model)))

    # A rule rather than an invariant: reading an old state's trials moves it to its own store.
    @rule(pick=picks)
    def trials_match(self, pick):
        state, model = self.search(pick)
        store = state.trial_store
        trials = {**store.running_trials.copy(), **store.finished_trials.copy()}
        assert {key: trial.trial_status for key, trial in trials.items()} == model.status

    @invariant()
    def trees_match(self):
        for state, model in self.searches:
            assert outline(state) == model.nodes
            assert state.trial_store.discarded_results == model.discarded
            best = sorted((node[2:] for node in model.nodes), key=lambda pair: -pair[1])[:3]
            assert tq.top_k(state, self.algo, len(best)) == best
            for node in state.tree.get_nodes():
                children = [n for n, it in enumerate(model.nodes) if it[0] == node.expand_idx]
                assert [child.expand_idx for child in node.children] == children

    def teardown(self):
        for pick in range(len(getattr(self, "searches", ()))):
            self.trials_match(pick)


TestSearches = Searches.TestCase
TestSearches.settings = settings(
    max_examples=150, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
