"""`bench.compare` on a dataset, and results loaded from a checkpoint."""

import base64
import itertools
import json
import random
import time
from collections import Counter
from statistics import fmean

import pandas
import pytest
from click.testing import CliRunner
from scipy import stats

import treequest as tq
from support import Greedy, outline, run_python
from treequest import bench
from treequest.cli import main

NAMES = ["frugal", "ab-mcts-a", "repeated", "best-first"]


def model(problem, price, bill=None, pause=0):
    """Its answer depends on nothing but its problem and its parent."""

    def generate(parent):
        rng = random.Random(f"{problem} {price} {parent}")
        time.sleep(pause * random.random() ** 4)
        if bill is not None:
            bill.append(price)
        score = rng.random()
        return tq.Outcome(score, score, price, metrics={"private": rng.random() < score})

    return generate


def dataset(count, **options):
    return {
        number: {"small": model(number, 1, **options), "large": model(number, 8, **options)}
        for number in range(count)
    }


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).output


def test_each_search_is_the_one_that_would_run_alone():
    problems = dataset(3, pause=0.004)
    options = {"budget_each": 10, "max_cost": 1900, "concurrency": 16}
    experiment = bench.compare(NAMES, problems=problems, seeds=2, **options)
    assert len(experiment.searches) == 24 and experiment.stop_reason == "budget"
    for (name, seed, number), result in experiment.searches.items():
        algorithm = bench.ALGORITHMS[name]()
        own_seed = seed + number * 2**32
        alone = tq.search(dataset(3)[number], algorithm=algorithm, seed=own_seed, budget=10)
        assert outline(result) == outline(alone)


@pytest.mark.parametrize("cap", [150, 333, 500])
def test_a_cap_that_runs_out_leaves_the_algorithms_level(cap, tmp_path):
    bill = []
    problems = dataset(4, bill=bill, pause=0.01)
    options = {"budget_each": 12, "concurrency": 12, "checkpoint": tmp_path / "run.db"}
    first = bench.compare(NAMES, problems=problems, seeds=2, max_cost=cap, **options)
    calls = [result.calls for result in first.searches.values()]
    assert max(calls) - min(calls) <= 1 and first.stop_reason == "max_cost"
    assert cap - 16 <= sum(bill) == first.cost <= cap
    # The last of the money did not go on the one action that it could still buy.
    for (name, _, _), result in first.searches.items():
        actions = [record.action for record in result.records]
        assert name != "repeated" or actions == (["small", "large"] * 6)[: len(actions)]


def test_it_resumes_and_a_new_algorithm_catches_up(tmp_path):
    bill = []
    problems = dataset(3, bill=bill)
    options = {"problems": problems, "budget_each": 6, "checkpoint": tmp_path / "run.db"}
    bench.compare(["frugal"], seeds=2, budget=24, **options)
    second = bench.compare(["frugal", "hill"], seeds=2, budget=48, **options)
    assert {result.calls for result in second.searches.values()} == {4} and len(bill) == 48
    resumed = bench.compare(["frugal", "hill"], seeds=2, **options)
    whole = bench.compare(["frugal", "hill"], problems=dataset(3), seeds=2, budget_each=6)
    assert len(bill) == 72 and resumed.table() == whole.table()


def test_a_rate_limit_holds_back_every_algorithm():
    refusals = iter(range(1))

    def limited(parent):
        if next(refusals, None) is None:
            return "an answer", 0.5
        error = RuntimeError("slow down")
        error.status_code, error.retry_after = 429, 0.01
        raise error

    problems = {"only": {"limited": limited, "free": lambda parent: ("an answer", 0.5)}}
    experiment = bench.compare(["repeated", "ab-mcts-a"], problems=problems, budget=20)
    assert [result.calls for result in experiment.searches.values()] == [10, 10]


def margin(values):
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)


@pytest.mark.parametrize(("metric", "k"), [(None, 1), ("private", 1), ("private", 3)])
def test_curves_and_intervals_match_the_records(metric, k):
    rng = random.Random(0)

    def generate(parent):
        score = rng.choice([None, 1, 2, 3] * 3 + [4])
        metrics = {"private": rng.random(), "odd": float("nan")}
        return tq.Outcome("an answer", score, rng.random(), metrics=metrics)

    problems = dict.fromkeys("abcde", generate)
    algorithms = {"hill": bench.HillClimbing(), "frugal": tq.FrugalSearch()}
    experiment = bench.compare(
        algorithms, problems=problems, seeds=3, budget_each=7, target_score=4
    )

    def records(name, problem, calls):
        return [experiment.searches[name, seed, problem].records[:calls] for seed in range(3)]

    def value(made):
        top = sorted((one for one in made if one.score), key=lambda one: -one.score)[:k]
        return max((one.metrics[metric] if metric else one.score for one in top), default=0)

    finals = {}
    for name, curve in experiment.curves(metric, k=k).items():
        assert curve.calls == list(range(8))
        for calls in curve.calls:
            made = [records(name, problem, calls) for problem in problems]
            finals[name] = [fmean(map(value, seeds)) for seeds in made]
            spent = sum(one.cost for seeds in made for search in seeds for one in search) / 15
            expected = fmean(finals[name]), margin(finals[name]), spent
            point = curve.mean[calls], curve.margin[calls], curve.cost[calls]
            assert point == pytest.approx(expected)

    table = pandas.DataFrame(experiment.table(metric, k=k)).drop_duplicates("algorithm")
    rows = table.set_index("algorithm")
    worst, best = sorted(finals, key=lambda name: fmean(finals[name]))
    gaps = [ours - theirs for ours, theirs in zip(finals[worst], finals[best], strict=True)]
    assert rows["against_best"][worst] == pytest.approx(fmean(gaps))
    assert rows["against_best_margin"][worst] == pytest.approx(margin(gaps))


def test_the_table_and_the_plot_compare_at_equal_cost(tmp_path):
    def count_up(parent):
        level = (parent or 0) + 1
        return tq.Outcome(level, level, cost=level, metrics={"private": level % 2})

    algorithms = {"deep": bench.HillClimbing(), "$wide$": bench.RepeatedSampling()}
    experiment = bench.compare(algorithms, problems={"up": count_up}, budget_each=4)
    assert str(experiment).splitlines()[:7] == [
        "2 searches of 1 problem",
        "8 calls, 0 failed, cost 14; stopped by budget",
        "",
        "| measure    | algorithm | mean | against_best | calls | cost | at_equal_cost |",
        "| ---------- | --------- | ---- | ------------ | ----- | ---- | ------------- |",
        "| best score | deep      | 4    |              | 4     | 10   | 2             |",
        "| best score | $wide$    | 1    | -3           | 4     | 4    | 1             |",
    ]
    by_calls, by_cost = experiment.plot(tmp_path / "plot.svg", "private").axes
    assert list(by_calls.lines[0].get_ydata()) == [0, 1, 0, 1, 0]
    assert list(by_cost.lines[0].get_xdata()) == [0, 1, 3, 6, 10]
    assert "cost per problem" in (tmp_path / "plot.svg").read_text("utf-8")


def test_scorers_and_an_algorithm_of_ones_own():
    def scorer(offset):
        return lambda answer: tq.Outcome(None, answer / 10, 0.5, metrics={"private": offset})

    problems = dict.fromkeys("ab", lambda parent: tq.Outcome((parent or 0) + 1, None, 1))
    options = {"score": {"a": scorer(2), "b": scorer(4)}, "budget_each": 3, "concurrency": 8}
    algorithms = {"own": Greedy(), "wide": bench.RepeatedSampling()}
    experiment = bench.compare(algorithms, problems=problems, **options)
    curve = experiment.curves()["own"]
    assert curve.mean == pytest.approx([0, 0.1, 0.2, 0.3]) and curve.cost == [0, 1.5, 3, 4.5]
    assert experiment.curves("private")["wide"].mean == [0, 3, 3, 3]
    assert (experiment.calls, experiment.cost, len(experiment.searches.records)) == (12, 18, 12)


def test_a_noisy_search_chooses_by_what_it_knew_then():
    rng = random.Random(0)
    # The lucky first answer leads until it is measured again.
    qualities = itertools.chain([(0.0, 9.0)], ((5.0, rng.gauss(5, 0.1)) for _ in itertools.count()))

    def generate(parent):
        quality, score = next(qualities)
        return tq.Outcome(quality, score, metrics={"truth": quality})

    options = {"budget_each": 40, "rescore": lambda quality: rng.gauss(quality, 0.1)}
    experiment = bench.compare(["repeated"], problems={"only": generate}, **options)
    truth = experiment.curves("truth")["repeated"].mean
    assert truth[:3] == [0, 0, 0] and truth[-1] == 5


def test_an_interrupt_carries_the_experiment_and_is_on_record(tmp_path):
    calls = itertools.count()

    def generate(parent):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return "an answer", 0.5

    with pytest.raises(KeyboardInterrupt) as caught:
        bench.compare(NAMES, problems={"a": generate}, budget=99, checkpoint=tmp_path / "run.db")
    assert caught.value.search_result.table()["mean"] == [0.5] * 4
    assert tq.load_results(tmp_path / "run.db").stop_reason == "interrupted"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([NAMES, dataset(1)], {"budget_each": 2}, "pass it as problems="),
        ([NAMES, ["climb"]], {"problems": dataset(1)}, "not both"),
        ([NAMES], {"problems": dataset(1)}, "give a budget"),
        ([NAMES], {"problems": dataset(1), "budget": 1, "seed": 1}, "no option 'seed'"),
        ([NAMES], {"problems": dataset(1), "budget": 1, "seeds": 0}, "seeds"),
        ([[]], {"problems": dataset(1), "budget": 1}, "one or more algorithms"),
    ],
)
def test_bad_arguments(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bench.compare(*arguments, **options)


class Trap:
    """Raises if it is ever unpickled."""

    def __repr__(self):
        return "a trap"

    def __reduce__(self):
        return int, ("unpickled",)


def test_a_dataset_loads_with_its_names_and_no_pickle(tmp_path):
    def giving(score):
        return lambda parent: tq.Outcome(Trap(), score, 0.25, metrics={"private": 0.5})

    path = tmp_path / "run.db"
    problems = {7: giving(1.0), "7": giving(0.5), ("x", 1): giving(None)}
    result = tq.search_many(problems, max_cost=2, target_score=1, checkpoint=path, task="first")
    tq.search_many({7: giving(0.1)}, budget=1, checkpoint=path, task="second")
    loaded = tq.load_results(path, task="first")
    assert list(loaded) == list(problems) and loaded[7].best_state == "a trap"
    assert (str(loaded), loaded.table()) == (str(result), result.table())
    assert loaded.curve("private") == result.curve("private")
    assert list(loaded.records) == list(result.records)
    assert loaded.records.columns()["problem"][:3] == list(problems)
    assert tq.load_results(path)[7].best_score == 0.1
    with pytest.raises(tq.CheckpointError, match="no dataset with task='third'"):
        tq.load_results(path, task="third")


def test_a_record_that_was_pickled_with_fewer_fields_opens():
    record = tq.search(lambda parent: ("an answer", 0.5), budget=1).records[0]
    _, fields = record.__getstate__()
    earlier = object.__new__(tq.CallRecord)
    earlier.__setstate__((None, {name: fields[name] for name in list(fields)[:17]}))
    assert earlier == record


def test_a_long_answer_loads_as_plain_text(tmp_path):
    long = "a line\n" * 2000
    tq.search_many({"a": lambda parent: (long, 0.5)}, budget=2, checkpoint=tmp_path / "run.db")
    loaded = tq.load_results(tmp_path / "run.db")["a"]
    assert type(loaded.best_state) is str and loaded.best_path == [long]


def test_the_commands_give_an_experiments_table_limits_and_names(tmp_path):
    path = tmp_path / "run.db"
    options = {"seeds": 2, "budget_each": 9, "max_cost": 200, "checkpoint": path}
    experiment = bench.compare(["hill", "repeated"], problems=dataset(3), **options)
    assert str(tq.load_results(path)) == str(experiment)
    shown = command("show", path)
    assert "Limits: max_cost 200, concurrency 1, budget_each 9\nStopped by: max_cost\n" in shown
    for row in experiment.table().text_rows():
        assert " ".join(row).split() in map(str.split, shown.splitlines())

    calls = pandas.read_csv(command("export", path).strip())
    counts = Counter(zip(calls["algorithm"], calls["seed"], calls["problem"], strict=True))
    assert counts == {name: result.calls for name, result in experiment.searches.items()}

    # A problem that only one algorithm has would favour it, or count against it.
    bench.compare(["hill"], problems=dataset(5), **options | {"max_cost": 150})
    assert "of 3 problems" in str(tq.load_results(path))


def test_a_plot_shows_in_a_fresh_notebook(tmp_path):
    cell = """
import treequest as tq
tq.search_many({"a": lambda parent: ("an answer", 0.5)}, budget=2, progress=False).plot()
"""
    program = f"""
import json
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel()
messages = []
try:
    client.execute_interactive({cell!r}, output_hook=messages.append, timeout=200)
finally:
    manager.shutdown_kernel(now=True)
print(json.dumps([it["content"]["data"] for it in messages if "data" in it["content"]]))
"""
    [shown] = json.loads(run_python("-c", program, cwd=tmp_path))
    assert base64.b64decode(shown["image/png"]).startswith(b"\x89PNG")
