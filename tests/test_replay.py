"""Replays of recorded searches, and comparisons by money."""

import asyncio
import dataclasses
import json
import random
from collections import Counter
from statistics import fmean, stdev

import pytest
from click.testing import CliRunner

import treequest as tq
from treequest import bench
from treequest.cli import main


def record(folder, *runs):
    """A node is `(parent, label, score, cost)`."""
    path = folder / "record.json"
    runs = [{"nodes": [[*node, None, None] for node in nodes]} for nodes in runs]
    path.write_text(json.dumps({"runs": runs}))
    return path


def shares(task, parent, action="model"):
    generate = task.make(random.Random(0))[action]
    counts = Counter(generate(parent).state for _ in range(4000))
    return {state: count / 4000 for state, count in counts.items()}


def near(expected):
    return pytest.approx(expected, abs=0.03)


def test_each_rule_of_a_replay(tmp_path):
    first = [
        (-1, "seed", 0.0, None),
        (0, "a:edit", 5.0, None),
        (-1, "b:draft", None, None),
        (2, "a:edit", 1.0, None),
        (1, "a:edit", 7.0, None),
        (1, "a:edit", 5.0, None),
    ]
    second = [(-1, "migrant", 9.0, None), (0, "a:edit", 6.0, None), (-2, "a:edit", 2.0, None)]
    task = bench.recorded(record(tmp_path, first, second))
    assert task.price is None
    assert shares(task, None) == near({1: 1 / 2, 2: 1 / 2})
    assert shares(task, 2) == {3: 1}
    # Half of the time one of its own two children, and otherwise one of all three refinements.
    # The tie gives the parent again, and so does the 6, which lost to its own parent.
    assert shares(task, 1) == near({4: 1 / 4 + 1 / 6, 1: 1 / 4 + 2 / 6})
    assert shares(task, 4) == near({4: 2 / 3, 7: 1 / 3})
    assert [task.rank(score) for score in (0, 1, 5, 7)] == [0, 1 / 6, 4 / 6, 1]


def test_a_parent_borrows_from_the_forty_nearest(tmp_path):
    drafts = [(-1, "a:draft", float(score), None) for score in range(100)]
    children = [(parent, "a:edit", 1000.0 + parent, None) for parent in range(100)]
    task = bench.recorded(record(tmp_path, [*drafts, *children, (-1, "a:draft", 49.5, None)]))
    assert sorted(shares(task, 200)) == list(range(130, 170))


def test_a_priced_record_is_compared_by_money(tmp_path):
    nodes = [(-1, "cheap:draft", 0.2, 1.0), (-1, "dear:draft", 0.9, 3.0)]
    tasks = {"priced": bench.recorded(record(tmp_path, nodes))}
    curve = bench.compare(["repeated"], tasks, budget=4, seeds=2, workers=2)["priced", "repeated"]
    assert (curve.money, curve.mean, curve.cost_to(1)) == (8, [0.5, 1, 1, 1], 4)
    by_calls = bench.compare(["repeated"], tasks, budget=4, seeds=1, by="calls", workers=1)
    assert by_calls["priced", "repeated"].money is None


def test_savings_by_money_with_an_async_generator_that_minimizes():
    async def halve(parent):
        await asyncio.sleep(0)
        return tq.Outcome(time := (parent or 128) / 2, time, 0.25)

    task = bench.Task(lambda rng: halve, direction="minimize", score_range=(0, 64))
    result = bench.compare(["hill", "mixed-rule"], {"t": task}, budget=8, max_cost=2, seeds=1)
    assert result["t", "hill"].mean == [64, 32, 16, 8, 4, 2, 1, 0.5]
    assert result["t", "mixed-rule"].mean == [64, 64, 64, 64, 32, 16, 8, 4]
    assert result.saving("t", "hill", "mixed-rule") == 8 / 5
    assert result.saving("t", "mixed-rule") == 5 / 8
    assert "cost 2" in result.table()


def test_a_rival_that_has_levelled_off_flatters_nobody():
    def climb(parent):
        return (level := min((parent or 0) + 0.25, 1)), level

    result = bench.compare(["hill", "mixed-rule"], {"t": climb}, budget=70, seeds=1)
    assert result.saving("t", "mixed-rule", "mixed-rule") == 1
    assert result.saving("t", "hill", "mixed-rule") == 7 / 4


def test_a_search_with_no_score_yet_counts_as_the_worst():
    def repair(parent):
        return "a program", None if parent is None else 40

    task = bench.Task(lambda rng: repair, direction="minimize", score_range=(0, 100))
    result = bench.compare(["repeated", "sequential"], {"t": task}, budget=2, seeds=1)
    assert result["t", "repeated"].mean == [40, 40]

    dear = {"t": lambda parent: tq.Outcome("an answer", 0.9, 3)}
    curve = bench.compare(["repeated"], dear, budget=4, max_cost=4, seeds=1).curves[0]
    assert curve.mean == [0, 0, 0.9, 0.9]


def test_the_table_shows_bunched_scores_and_says_which_are_ranks(tmp_path):
    def climb(parent):
        return (level := (parent or 0) + 1), 0.99 + level * 1e-6

    tasks = {"bunched": climb, "replay": bench.recorded(record(tmp_path, [(-1, "a:draft", 7, 1)]))}
    table = bench.compare(["hill", "repeated"], tasks, budget=5, seeds=1, workers=1).table()
    assert "0.9900050 ±" in table and "0.9900010 ±" in table and "replay (ranks)" in table


def test_a_score_out_of_range_says_how_a_task_gives_its_range():
    with pytest.raises(tq.InvalidResultError, match=r"bench.Task\(make, score_range="):
        bench.compare(["ab-mcts-a"], {"t": lambda parent: ("an answer", 8.8)}, seeds=1)


def test_a_free_action_does_not_run_for_ever():
    free = {"t": lambda parent: tq.Outcome("x", 0.5, 0)}
    assert (
        bench.compare(["frugal"], free, budget=4, max_cost=1, seeds=1).curves[0].mean == [0.5] * 4
    )


@pytest.fixture
def checkpoint(tmp_path):
    rng = random.Random(0)

    def tune(cost):
        def generate(parent):
            if rng.random() < 0.05:
                raise ValueError("no answer")
            milliseconds = (parent or 300) * rng.lognormvariate(0, 0.1)
            return tq.Outcome(milliseconds, milliseconds if rng.random() < 0.8 else None, cost)

        return generate

    path, actions = tmp_path / "run.db", {"small": tune(1), "org/large:v2": tune(2)}
    options = {"direction": "minimize", "start": [(200, 200)], "task": "tune", "seed": 0}
    tq.search(actions, budget=300, checkpoint=path, **options)
    return path


def test_a_checkpoint_replays_with_its_direction_prices_and_start(checkpoint):
    task = bench.recorded(checkpoint)
    assert set(task.make(random.Random(0))) == {"small", "org/large:v2"}
    assert (task.price, task.start) == (1.5, [(0, -200)])
    result = bench.compare(["frugal", "repeated", "ab-mcts-a"], {"t": task}, seeds=5, workers=1)
    assert result["t", "repeated"].mean[-1] < 0.3 and result["t", "frugal"].mean[-1] > 0.5


def test_a_noisy_run_replays_its_estimates_with_their_noise(tmp_path):
    rng = random.Random(0)

    def measure(quality):
        return tq.Outcome(quality, rng.gauss(quality, 1), 0.25)

    def generate(parent):
        quality = rng.gauss(0, 1)
        return tq.Outcome(quality, measure(quality).score, 1)

    path = tmp_path / "run.db"
    nodes = tq.search(
        generate, rescore=measure, budget=300, checkpoint=path, seed=0
    ).tree.get_nodes()
    task = bench.recorded(path)
    assert [task.true_score(row) for row in range(len(nodes) - 1)] == [
        n.estimate for n in nodes[1:]
    ]
    draft = task.make(rng)["generate"]
    first = [draft(None) for _ in range(500)]
    again = [task.rescore(rng, outcome.state) for outcome in first]
    repeats = [one for one in tq.store.load_records(path) if one.kind == "measure"]
    noise = stdev(one.score - nodes[one.parent + 1].state for one in repeats)
    for outcomes in (first, again):
        luck = [outcome.score - task.true_score(outcome.state) for outcome in outcomes]
        assert abs(fmean(luck)) < 0.15 and stdev(luck) == pytest.approx(noise, rel=0.25)
    assert again[0].cost == 0.25

    # With no measurements to go by, the luckiest score is seldom that of the best answer.
    blind = dataclasses.replace(task, rescore=None)
    curve = bench.compare(["repeated"], {"t": blind}, budget=200, seeds=20, workers=1).curves[0]
    assert 0.6 < curve.mean[-1] < 0.97


def test_the_command_replays_one_search_of_a_checkpoint(checkpoint):
    def run(*arguments):
        options = ["-t", str(checkpoint), "--seeds", "2", "--workers", "1", *arguments]
        return CliRunner().invoke(main, ["bench", *options])

    assert "mixed-rule" in run().output
    tq.search(lambda parent: ("x", 1), budget=2, checkpoint=checkpoint, task="other")
    assert "holds 2 searches" in run().output
    assert "cost " in run("--search", "tune").output


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([], "no call has a score"),
        ([(7, "a", 1, None)], "no node 7"),
        ([(-2, "a", 1, None)], "no call is a draft"),
        ([(-1, "a", 1, -3)], "negative cost -3"),
        ([(-1, "a", "high", 1)], "invalid type"),
    ],
)
def test_a_bad_record_is_refused(tmp_path, nodes, cause):
    with pytest.raises(ValueError, match=f"record.json.*{cause}"):
        bench.recorded(record(tmp_path, nodes))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "money"}, "has no price"),
        ({"by": "time"}, "'time'"),
        ({"max_cost": 0}, "positive"),
        ({"max_cost": 1, "by": "calls"}, "cannot go with"),
    ],
)
def test_bad_terms_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        bench.compare(["frugal"], ["climb"], **options)


def test_random_mixes_have_crashes_ties_and_prices():
    results = [
        tq.search(bench.TASKS["mixed"].make(random.Random(seed)), budget=30, seed=0)
        for seed in range(40)
    ]
    kinds = [
        [any(it.score is None for it in result.records) for result in results],
        [len({it.cost for it in result.records}) > 1 for result in results],
        [len({it.score for it in result.records}) < 20 for result in results],
    ]
    assert all(3 < sum(kind) < 37 for kind in kinds)
