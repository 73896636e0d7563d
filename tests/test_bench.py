"""The benchmark harness, its baselines and its tasks."""

import json
import random
from collections import Counter

import pytest
from click.testing import CliRunner
from scipy import integrate, stats

import treequest as tq
from support import Greedy, grow, outline, run_python
from treequest import bench
from treequest.bench.tasks import repair
from treequest.cli import main


def countdown(parent):
    depth = (parent or 0) + 1
    return depth, depth / 10


def test_curves_and_calls_to_a_target():
    algorithms = {
        "deep": bench.SequentialRefinement(),
        "wide": bench.RepeatedSampling(),
        "own": Greedy(),
    }
    result = bench.compare(
        algorithms, {"mine": lambda parent: countdown(parent)}, budget=5, seeds=3
    )
    assert result["mine", "deep"].mean == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5])
    assert [result["mine", name].calls_to(0.3) for name in algorithms] == [3, None, 3]
    doubled = bench.compare(["sequential"], {"mine": countdown}, budget=8, concurrency=4, workers=1)
    assert doubled["mine", "sequential"].mean[-1] < 0.5


def test_a_target_that_is_lost_again_was_not_reached():
    curve = bench.Curve("noisy", "hill", [0.2, 0.6, 0.4, 0.5, 0.7], [0] * 5, 0, None)
    assert [curve.calls_to(target) for target in (0.1, 0.5, 0.6, 0.8)] == [1, 4, 5, None]


def test_the_band_is_that_of_the_mean():
    task = bench.Task(lambda rng: lambda parent: ("x", rng.random()))
    curve = bench.compare(["repeated"], {"uniform": task}, budget=3, seeds=1200)[
        "uniform", "repeated"
    ]
    assert curve.mean == pytest.approx([1 / 2, 2 / 3, 3 / 4], abs=0.025)
    assert curve.margin[0] == pytest.approx(1.96 * (1 / 12 / 1200) ** 0.5, rel=0.05)


def test_results_do_not_depend_on_the_number_of_workers():
    one, two = (bench.compare(["frugal", "mcts"], budget=20, seeds=5, workers=n) for n in (1, 2))
    for alone, shared in zip(one.curves, two.curves, strict=True):
        assert alone.mean == shared.mean and 0 <= alone.mean[0] <= alone.mean[-1] <= 1


def test_the_fixed_baselines():
    wide, deep = (
        outline(grow(make(), 4)) for make in (bench.RepeatedSampling, bench.SequentialRefinement)
    )
    assert [node[:2] for node in wide] == [(-1, "a"), (-1, "b"), (-1, "c"), (-1, "a")]
    assert [node[0] for node in deep] == [-1, 0, 1, 2]


def test_hill_climbing_moves_on_ties_and_the_mixed_rule_drafts_one_call_in_five():
    def parents(algorithm, scores):
        scores = iter(scores)
        result = tq.search(lambda parent: ("x", next(scores)), algorithm=algorithm, budget=14)
        return [parent for parent, *_ in outline(result)]

    scores = [None, 5, 3, 5, None, 8, *[0] * 8]
    assert parents(bench.HillClimbing(), scores)[:8] == [-1, -1, 1, 1, 3, 3, 5, 5]
    assert parents(bench.MixedRule(), scores) == [-1] * 4 + [3, 3, 5, 5, -1, 5, 5, 5, 5, -1]


def test_rex_draws_from_the_papers_posterior():
    algo = bench.REx(c=4, seed=0)
    state = algo.init_tree()
    for parent, score in [(-1, 0.8), (0, 0.5), (0, 0.6)]:
        algo.add_result(state, ("x", score), parent=parent)
    arms = [
        stats.beta(1 + 4 * h, 1 + 4 * (1 - h) + n)
        for h, n in [(0, 1), (0.8, 2), (0.5, 0), (0.6, 0)]
    ]
    chosen = Counter(trial.node_to_expand for trial in algo.ask_batch(state, 20_000, ["a"])[1])

    def wins_at(x, arm):
        return (
            arm.pdf(x)
            / arm.cdf(x)
            * arms[0].cdf(x)
            * arms[1].cdf(x)
            * arms[2].cdf(x)
            * arms[3].cdf(x)
        )

    for node, arm in enumerate(arms, -1):
        assert chosen[node] / 20_000 == pytest.approx(
            integrate.quad(wins_at, 0, 1, arm)[0], abs=0.015
        )


def test_the_repair_task_can_be_solved():
    result = tq.search(repair.repair(random.Random(0)), budget=20_000, target_score=1, seed=0)
    assert repair._outputs(result.best_state) == repair._outputs(repair._RIGHT)


def test_the_command_compares_and_plots_a_users_generator(tmp_path):
    (tmp_path / "mine.py").write_text("def generate(parent):\n    return 'x', 0.25\n")
    options = (
        "-t mine:generate -t harm -a rex -a treequest:ABMCTSA --seeds 4 --budget 9 --target 0.2"
    )
    outputs = ["--json", "out.json", "--plot", "out.svg"]
    printed = run_python("-m", "treequest", "bench", *options.split(), *outputs, cwd=tmp_path)
    assert "0.250 ± 0.000" in printed and "harm (simulated)" in printed
    first = json.loads((tmp_path / "out.json").read_text())["curves"][0]
    assert (first["mean"], first["calls_to_target"]) == ([0.25] * 9, 1)
    assert "harm (simulated)" in (tmp_path / "out.svg").read_text("utf-8")


def test_the_command_times_searches(tmp_path):
    arguments = [
        "bench",
        "--timing",
        "-a",
        "sequential",
        "--nodes",
        "3000",
        "--json",
        tmp_path / "t.json",
    ]
    assert "3,000" in CliRunner().invoke(main, list(map(str, arguments))).output
    timings = json.loads((tmp_path / "t.json").read_text())
    assert [(it["depth"], it["width"]) for it in timings] == [(1000, 1), (3000, 1)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-a best", "frugal"),
        ("-t no_such:thing", "cannot load"),
        ("-t absent.db", "no file"),
        ("--plot x.bmp", ".png"),
        ("--seeds 0", "range"),
    ],
)
def test_the_command_refuses_bad_arguments(arguments, cause):
    done = CliRunner().invoke(main, ["bench", *arguments.split()])
    assert done.exit_code == 2 and cause in done.output
