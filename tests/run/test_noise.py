"""Noisy scores under `tq.search(rescore=...)`."""

import asyncio
import math
import pickle
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import pytest

import treequest as tq
from treequest import bench
from treequest.calls.simulation import SimulatedWorkers
from treequest.run.entry import open_search


class World:
    """A state is its own true quality. The bill is kept outside the search."""

    def __init__(self, seed, noise=1.0, price=0.2, view=float):
        self.rng, self.noise, self.price, self.view = random.Random(seed), noise, price, view
        self.bill, self.measured = 0.0, []

    def score(self, quality):
        return self.view(quality + self.rng.gauss(0, self.noise))

    def generate(self, parent):
        mean, spread = (0, 1) if parent is None else (0.8 * parent + 0.2, 0.5)
        quality = self.rng.gauss(mean, spread)
        self.bill += 1
        return tq.Outcome(quality, self.score(quality), 1.0)

    def rescore(self, quality):
        self.bill += self.price
        self.measured.append(self.score(quality))
        return tq.Outcome(quality, self.measured[-1], self.price)

    def search(self, **options):
        return tq.search(self.generate, **{"rescore": self.rescore, "seed": 0, **options})

    def simulate(self, **options):
        """An answer takes about ten seconds, and a measurement about two."""
        clock = random.Random(0)
        workers = SimulatedWorkers(
            lambda call: (2 if call.action == "rescore" else 10) * clock.uniform(0.5, 1.5)
        )
        options = {"rescore": self.rescore, "seed": 0, **options}
        session = open_search("search", self.generate, options)
        session.run(workers)
        return session.result


def measurements(result):
    return [record for record in result.records if record.kind == "measure"]


def summary(tree):
    return [(node.estimate, node.error, node.measurements) for node in tree.get_nodes()]


def test_the_winner_is_better_and_its_score_is_honest():
    ours = [World(seed).search(max_cost=60, seed=seed) for seed in range(100)]
    plain = [World(seed).search(max_cost=120, seed=seed, rescore=None) for seed in range(100)]
    assert fmean(it.best_state for it in ours) > fmean(it.best_state for it in plain)
    assert fmean(it.best_score - it.best_state for it in plain) > 1.5
    assert abs(fmean(it.best_score - it.best_state for it in ours)) < 0.25
    assert fmean(abs(it.best_score - it.best_state) <= 2 * it.best_error for it in ours) >= 0.9
    assert fmean(it.best_error for it in ours) < 0.6
    assert plain[0].best_error is None


def test_every_measurement_is_budgeted_priced_and_recorded():
    world, reports = World(1), []
    result = world.search(max_cost=40, on_result=reports.append)
    records = measurements(result)
    assert [it.score for it in records] == world.measured != []
    assert {(it.action, it.node, it.status, it.cost) for it in records} == {
        ("rescore", None, "ok", 0.2)
    }
    assert result.cost == pytest.approx(world.bill)
    assert 39 < result.cost <= 40 + 1e-9
    assert result.calls == len(result.records) == len(reports) + len(records)
    counts = Counter(it.parent for it in records)
    assert all(node.measurements == counts[node.expand_idx] for node in result.tree.get_nodes())
    assert all(node.score == node.record.score for node in result.tree.get_nodes()[1:])


def test_the_result_top_k_and_the_nodes_agree():
    result = World(2).search(budget=80)
    nodes = sorted(result.tree.get_nodes()[1:], key=lambda node: -node.estimate)
    top = tq.top_k(result.search_tree, result.algorithm, len(nodes))
    assert top == [(node.state, node.estimate) for node in nodes]
    assert top[0] == (result.best_state, result.best_score)
    assert (top[0].error, top[0].measurements) == (result.best_error, nodes[0].measurements)
    assert result.best_node is nodes[0]
    assert f"measurements={nodes[0].measurements}" in repr(pickle.loads(pickle.dumps(top[0])))
    worst = tq.top_k(result.search_tree, None, 1, lambda it: sorted(it, key=lambda pair: pair[1]))
    assert worst == top[-1:]
    with pytest.raises(RuntimeError, match="cannot extract"):
        tq.top_k(result.search_tree, None, len(nodes) + 1)


@pytest.mark.parametrize("view", [float, round])
def test_with_no_noise_it_soon_stops_and_reports_the_plain_score(view):
    for seed in range(10):
        result = World(seed, noise=0, view=view).search(max_cost=30)
        assert 0 < sum(it.cost for it in measurements(result)) < 0.05 * result.cost
        assert (result.best_score, result.best_error) == (view(result.best_state), 0)
        assert result.best_score == max(node.score for node in result.tree.get_nodes()[1:])
    # However long the search, it checks twelve leaders and then the winner.
    assert len(measurements(World(0, noise=0, view=view).search(max_cost=400))) <= 13


def test_two_equal_ratings_do_not_prove_that_there_is_no_noise():
    results = [World(seed, noise=0.4, view=round).search(max_cost=40) for seed in range(40)]
    assert sum(not result.best_error for result in results) <= 2


def test_a_lucky_node_does_not_soak_up_the_refinements():
    def refinements_of_the_lucky_line(seed, measures):
        rng, lucky = random.Random(seed), iter([3.0])

        def score(quality):
            return rng.gauss(quality, 0.7)

        def generate(parent):
            if luck := next(lucky, None):
                return 0.0, luck
            quality = rng.gauss(0, 1) if parent is None else rng.gauss(parent, 0.1)
            return quality, score(quality)

        result = tq.search(generate, budget=100, seed=seed, rescore=measures and score)
        return len(result.tree.get_node(0).get_subtree_nodes()) - 1

    plain, ours = (
        [refinements_of_the_lucky_line(seed, it) for seed in range(20)] for it in (False, True)
    )
    assert fmean(ours) < fmean(plain) / 2


@pytest.mark.parametrize(("scale", "offset"), [(2**-40, 0), (2**900, 0), (1, 2**20), (-1, 0)])
def test_scale_offset_and_direction_change_nothing(scale, offset):
    def run(scale, offset):
        world = World(3, view=lambda score: score * scale + offset)
        direction = "maximize" if scale > 0 else "minimize"
        return world.search(
            budget=60,
            algorithm=bench.RepeatedSampling(),
            direction=direction,
            score_range=(offset - 16 * abs(scale), offset + 16 * abs(scale)),
        )

    plain, changed = run(1, 0), run(scale, offset)
    assert changed.best_state == plain.best_state
    assert (changed.best_score - offset) / scale == pytest.approx(plain.best_score)
    assert changed.best_error / abs(scale) == pytest.approx(plain.best_error)


def test_one_wild_timing_barely_moves_an_estimate():
    rng, calls = random.Random(0), iter(range(1000))

    def timing(milliseconds):
        return milliseconds + rng.gauss(0, 1) + (5000 if next(calls) % 9 == 8 else 0)

    def generate(parent):
        milliseconds = rng.gauss(100, 2)
        return milliseconds, timing(milliseconds)

    result = tq.search(generate, rescore=timing, budget=200, direction="minimize", seed=0)
    assert abs(result.best_score - result.best_state) < 1
    assert result.best_state < 97
    assert result.best_error < 1


def test_any_finite_scores_give_finite_estimates():
    values = [0.0, -0.0, 1.0, 5e-324, 1e-300, 1e300, 1.7e308, -1.7e308, None]
    for seed in range(60):
        rng = random.Random(seed)
        choices = rng.sample(values, rng.randint(2, 5))
        result = tq.search(
            lambda parent, rng=rng, choices=choices: ("an answer", rng.choice(choices)),
            rescore=lambda state, rng=rng, choices=choices: rng.choice(choices),
            budget=60,
            seed=0,
        )
        for node in result.tree.get_nodes()[1:]:
            assert (node.estimate is None) == (node.score is None)
            assert math.isfinite(node.estimate or 0)
            assert math.isfinite(node.error or 0)


def test_a_target_is_reached_only_when_measurements_confirm_it():
    results = [World(seed).search(max_cost=200, target_score=1.5) for seed in range(40)]
    reached = [result for result in results if result.stop_reason == "target_score"]
    assert len(reached) >= 30
    assert all(it.best_score >= 1.5 and it.best_node.measurements >= 2 for it in reached)
    assert fmean(it.best_state >= 1.5 for it in reached) >= 0.85

    lucky = tq.search(lambda parent: ("a", 9), rescore=lambda state: 3, budget=20, target_score=8)
    assert lucky.stop_reason == "budget"


@pytest.mark.parametrize("noise", [0, 1])
def test_a_target_at_the_top_of_the_scale_can_be_confirmed(noise):
    world = World(4, noise, view=lambda score: min(round(score), 1))
    result = world.search(max_cost=400, target_score=1)
    assert (result.stop_reason, result.best_score) == ("target_score", 1)
    assert result.best_node.measurements >= 5


def test_a_coin_toss_does_not_reach_the_top_of_the_scale():
    def reaches(seed):
        rng = random.Random(seed)
        result = tq.search(
            lambda parent: ("a", float(rng.random() < 0.5)),
            rescore=lambda state: float(rng.random() < 0.5),
            budget=100,
            target_score=1,
            seed=seed,
        )
        return result.stop_reason == "target_score"

    assert fmean(map(reaches, range(100))) < 0.05


@pytest.mark.parametrize("crash", [lambda: None, lambda: 1 / 0], ids=["no score", "raises"])
def test_an_answer_that_mostly_crashes_does_not_win(crash):
    def wins(seed):
        rng = random.Random(seed)

        def generate(parent):
            milliseconds = 10 if rng.random() < 0.04 else rng.gauss(50, 5)
            return milliseconds, rng.gauss(milliseconds, 1)

        def timing(milliseconds):
            is_crash = milliseconds == 10 and rng.random() < 0.8
            return crash() if is_crash else rng.gauss(milliseconds, 1)

        result = tq.search(generate, rescore=timing, budget=100, direction="minimize", seed=seed)
        return result.best_state == 10

    assert fmean(map(wins, range(60))) <= 0.1


def test_an_outage_of_the_scorer_counts_against_no_answer():
    for seed in range(10):
        world, calls = World(seed), iter(range(1000))

        def rescore(quality, world=world, calls=calls):
            return 1 / 0 if 10 <= next(calls) < 17 else world.rescore(quality)

        result = world.search(max_cost=60, rescore=rescore)
        failed = {record.parent for record in measurements(result) if record.status == "failed"}
        lowest = min(record.score for record in result.records if record.score is not None)
        best = max(failed, key=lambda node: result.tree.get_node(node).state)
        assert result.tree.get_node(best).estimate > lowest


def test_noise_may_grow_with_the_score():
    for seed in range(60):
        rng = random.Random(seed)

        def timing(seconds, rng=rng):
            return seconds * rng.lognormvariate(0, 0.1)

        def generate(parent, rng=rng):
            seconds = (parent or 1000) * rng.lognormvariate(0, 1.2)
            return seconds, timing(seconds)

        result = tq.search(generate, rescore=timing, budget=20, direction="minimize", seed=seed)
        assert result.best_score == pytest.approx(result.best_state, rel=0.3)
        assert result.best_error < 0.3 * result.best_score


def test_a_start_that_claims_the_target_is_measured_first():
    result = World(0, noise=0).search(budget=50, start=[(3.1234, 3.1234)], target_score=3)
    assert (result.stop_reason, result.calls, len(result.tree)) == ("target_score", 2, 2)


@pytest.mark.parametrize("concurrency", [1, 8, 64])
@pytest.mark.parametrize("limit", [{"budget": 64}, {"max_cost": 64}, {"time_limit": 64}])
def test_the_finalists_are_settled_under_any_limit_and_concurrency(limit, concurrency):
    if "time_limit" in limit:
        limit = {"time_limit": max(640 / concurrency, 40)}
    worlds = [World(seed) for seed in range(20)]
    results = [world.simulate(concurrency=concurrency, **limit) for world in worlds]
    assert fmean(it.best_node.measurements for it in results) >= 2
    assert abs(fmean(it.best_score - it.best_state for it in results)) < 0.4
    for world, result in zip(worlds, results, strict=True):
        assert result.stop_reason == next(iter(limit))
        assert result.cost == pytest.approx(world.bill)
        assert result.calls == limit.get("budget", result.calls)
        assert result.cost <= limit.get("max_cost", math.inf) + 1e-9
        assert len(result.tree) > 30


@pytest.mark.parametrize(
    "algorithm",
    [tq.ABMCTSA, tq.ABMCTSM, tq.StandardMCTS, tq.TreeOfThoughtsBFSAlgo, tq.BestFirstSearchAlgo,
     tq.MultiArmedBanditUCBAlgo, bench.REx],
)  # fmt: skip
def test_it_works_with_every_algorithm(algorithm):
    result = World(5).simulate(
        max_cost=60, algorithm=algorithm(), score_range=(-9, 9), concurrency=3
    )
    assert result.best_node.measurements >= 2
    assert abs(result.best_score - result.best_state) < 3 * result.best_error


def test_it_works_with_an_algorithm_that_asks_in_python():
    class Mine(tq.FrugalSearch):
        def ask(self, state, actions):
            return super().ask(state, actions)

    result = World(5).simulate(max_cost=40, algorithm=Mine(), concurrency=4, timeout=13)
    assert result.best_node.measurements >= 2
    assert tq.top_k(result.search_tree, result.algorithm, 1)[0][1] == result.best_score


def test_a_resumed_search_keeps_its_measurements_and_estimates(tmp_path):
    world, options = World(6), {"checkpoint": tmp_path / "run.db", "task": "noise"}
    first = world.search(max_cost=40, **options)
    assert summary(tq.load(tmp_path / "run.db").tree) == summary(first.tree)
    assert summary(pickle.loads(pickle.dumps(first.search_tree)).tree) == summary(first.tree)
    again = world.search(max_cost=first.cost, rescore=False, **options)
    assert (again.best_score, again.best_error) == (first.best_score, first.best_error)
    longer = world.search(max_cost=80, **options)
    assert [it.score for it in measurements(longer)] == world.measured
    assert len(world.measured) > len(measurements(first))
    assert longer.cost == pytest.approx(world.bill)


def test_an_older_state_keeps_the_estimates_that_it_had():
    world = World(7)
    result = world.search(budget=60)
    before, later = summary(result.tree), result.search_tree
    for _ in range(20):
        later = result.algorithm.step(later, {"generate": world.generate})
    assert summary(later.tree)[: len(before)] != before
    assert summary(result.tree) == before


def test_rescore_may_be_async_and_may_run_in_another_process():
    world = World(8)

    async def rescore(quality):
        await asyncio.sleep(0)
        return world.score(quality)

    assert world.search(budget=40, rescore=rescore).best_error > 0
    search = tq.asearch(world.generate, budget=40, rescore=rescore, concurrency=4)
    assert asyncio.run(search).best_error > 0
    # A new process can import these two functions, which it cannot do with this file's.
    generate = dict.fromkeys([None, 0.5], (0.5, 0.5)).get
    with ProcessPoolExecutor(1) as pool:
        result = tq.search(generate, budget=12, rescore=math.floor, executor=pool)
    assert {it.status for it in measurements(result)} == {"ok"}


@pytest.mark.parametrize("limit", [{"budget_each": 40}, {"budget": 800}, {"max_cost": 600}])
def test_each_problem_of_a_dataset_is_settled(limit):
    worlds = [World(seed) for seed in range(20)]
    problems = {index: world.generate for index, world in enumerate(worlds)}
    result = tq.search_many(problems, rescore=World(20).rescore, seed=0, **limit)
    assert {it.kind for it in list(result.records)[:20]} == {"generate"}
    assert all(it.best_error for it in result.values())
    assert abs(fmean(it.best_score - it.best_state for it in result.values())) < 0.35
    assert result.curve().mean[-1] == pytest.approx(fmean(result.table()["best_score"]))
    assert result.table()["best_error"] == [it.best_error for it in result.values()]


def test_a_thinly_shared_budget_goes_mostly_on_answers():
    world = World(0)
    problems = dict.fromkeys(range(500), world.generate)
    result = tq.search_many(problems, rescore=world.rescore, max_cost=1000, seed=0)
    assert len(world.measured) * world.price < 0.3 * world.bill
    # One draft per problem has a mean quality of 0.
    assert fmean(it.best_state for it in result.values()) > 0.2


def test_a_generator_may_bring_its_own_rescore():
    class Judged(World):
        __call__ = World.generate

    assert measurements(tq.search(Judged(0), budget=30))
    assert measurements(tq.search({"plain": World(0).generate, "judged": Judged(0)}, budget=30))
    assert not measurements(tq.search(Judged(0), budget=30, rescore=False))


def test_a_measurement_cannot_change_the_state():
    rng = random.Random(0)
    result = tq.search(
        lambda parent: ([1], rng.random()), rescore=lambda it: it.pop() * rng.random(), budget=40
    )
    assert (result.best_state, result.failures) == ([1], 0)


def test_a_broken_rescore_fails_fast_and_keeps_the_answers():
    with pytest.raises(ZeroDivisionError) as caught:
        World(0).search(budget=1000, rescore=lambda state: 1 / 0)
    assert caught.value.search_result.calls < 20
    assert caught.value.search_result.best_state is not None


def test_measurements_that_fail_now_and_then_or_give_no_score_are_passed_over():
    world, rng = World(9), random.Random(0)

    def flaky(quality):
        if rng.random() < 0.15:
            raise RuntimeError("the judge is down")
        return world.score(quality) if rng.random() < 0.85 else math.nan

    result = world.search(budget=200, rescore=flaky)
    assert {it.status for it in measurements(result)} == {"ok", "failed", "unscored"}
    assert abs(result.best_score - result.best_state) < 3 * result.best_error
    mute = world.search(budget=200, rescore=lambda state: None)
    assert len(measurements(mute)) <= 16
    assert mute.best_error is None


def test_a_judge_that_turns_calls_away_is_waited_for():
    class Busy(Exception):
        status_code = 429

    world, calls = World(10), iter(range(1000))

    def rescore(quality):
        if next(calls) % 3:
            raise Busy
        return world.rescore(quality)

    result = world.simulate(max_cost=40, rescore=rescore, concurrency=4)
    assert (result.failures, result.stop_reason) == (0, "max_cost")
    assert result.best_node.measurements >= 2


def test_free_measurements_do_not_go_on_for_ever():
    counts = [len(measurements(World(seed, price=0.0).search(max_cost=20))) for seed in range(10)]
    assert fmean(counts) > 20
    assert max(counts) <= 100


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rescore": True}, TypeError, "rescore=True measures with score="),
        ({"rescore": 3}, TypeError, "rescore must be a function.*3"),
        ({"rescore": lambda state: "7"}, TypeError, "a scorer must return a number.*'7'"),
        ({"rescore": lambda state: 1, "max_cost": 50}, ValueError, "'rescore' reports no cost"),
    ],
)
def test_a_bad_rescore_is_named(options, error, message):
    with pytest.raises(error, match=message):
        World(0).search(budget=50, **options)


def test_an_action_cannot_take_the_name_of_the_measurements():
    with pytest.raises(ValueError, match="another name"):
        tq.search({"rescore": World(0).generate}, rescore=float, budget=5)
