"""The runner on a simulated clock, held against the provider's own bill."""

import random
from collections import Counter
from contextlib import suppress

import pytest

import treequest as tq
from run.provider import HttpError, Model, Provider
from support import ALGORITHMS, Greedy, each

EVERY = {**ALGORITHMS, "own": Greedy}


def random_models(rng, **troubles):
    return {
        name: Model(
            price=10 ** rng.uniform(-2, 0),
            price_spread=rng.choice([0, 0.3, 0.8]),
            seconds=10 ** rng.uniform(-1, 1),
            **{name: rng.choice([0, most]) for name, most in troubles.items()},
        )
        for name in "abcd"[: rng.randint(1, 4)]
    }


@pytest.mark.parametrize("seed", range(30))
def test_the_records_equal_the_bill_and_every_answer_is_stored(seed, tmp_path):
    rng, path = random.Random(seed), tmp_path / "run.db"
    provider = Provider(random_models(rng, fails=0.2, hangs=0.05), seed)
    outage = rng.uniform(0, 10)
    provider.models["a"].refuses = lambda now, _: HttpError(503) if 0 < now - outage < 3 else None
    options = {
        "algorithm": rng.choice(list(EVERY.values()))(),
        "budget": 50,
        "max_cost": rng.choice([None, 12]),
        "concurrency": rng.choice([1, 4, 16]),
        "timeout": rng.choice([3, 30]),
        "checkpoint": path,
        "task": "one",
    }

    def sometimes_stop(report):
        if rng.random() < 0.1:
            raise rng.choice([KeyboardInterrupt, OSError])

    for stop in [{"time_limit": 5}, {"on_result": sometimes_stop}, {"time_limit": 20}, {}]:
        with suppress(KeyboardInterrupt, OSError):
            result = provider.search(**options, **stop, grace=rng.choice([0, 2, 600]))
        records = tq.store.load_records(path)
        assert [(it.action, it.cost) for it in records] == [
            (it.action, it.price if it.returned else None) for it in provider.requests
        ]
        stored = [state for state, _ in tq.load(path).tree.get_state_score_pairs()]
        assert sorted(stored) == sorted(it.answer for it in provider.requests if it.answer)

    assert result.lost_calls == sum(not it.returned for it in provider.requests)
    assert result.cost == pytest.approx(sum(it.price for it in provider.requests if it.returned))
    statuses = Counter(it.status for it in records)
    assert statuses["ok"] + statuses["failed"] + statuses["timeout"] <= 50


def test_max_cost_is_overshot_by_one_call_at_most_and_is_nearly_used_up():
    for seed in range(600):
        rng = random.Random(seed)
        provider, cap = Provider(random_models(rng, fails=0.1), seed), 10 ** rng.uniform(-0.5, 1)
        algorithm = rng.choice(list(ALGORITHMS.values()))()
        with suppress(RuntimeError):
            provider.search(max_cost=cap, concurrency=rng.choice([2, 8, 64]), algorithm=algorithm)
        dearest = max(it.price for it in provider.requests)
        assert cap - dearest <= provider.bill <= cap + dearest, seed


def test_known_prices_do_not_pass_the_cap_at_all():
    alone = Provider({"a": Model(price=0.5)})
    assert alone.search(max_cost=1, concurrency=32).cost == alone.bill == 1
    both = Provider({"cheap": Model(0.01, seconds=0.01), "dear": Model(0.5, seconds=30)})
    both.search(max_cost=1, concurrency=32, algorithm=tq.bench.RepeatedSampling())
    assert 0.99 <= both.bill <= 1 + 1e-9


def test_refinements_that_cost_far_more_than_drafts_do_not_pass_the_cap():
    for seed in range(20):
        provider = Provider({"a": Model(price=0.001, refining_costs=250)}, seed)
        provider.search(max_cost=1, concurrency=32, algorithm=tq.ABMCTSA())
        assert provider.bill <= 1.25


def test_a_call_that_pays_and_then_raises_in_silence_is_charged_an_estimate():
    provider = Provider({"a": Model(price=0.1, fails=0.6, reports_failed_cost=False)}, seed=1)
    result = provider.search(max_cost=5, concurrency=4)
    assert result.cost + result.unreported_cost == pytest.approx(provider.bill)
    assert result.cost < 3 and provider.bill == pytest.approx(5)


def test_a_hung_call_does_not_hold_up_the_last_of_the_money():
    provider = Provider({"a": Model(hangs=0.1)}, seed=1)
    result = provider.search(max_cost=40, concurrency=8, timeout=5)
    assert result.lost_calls and provider.bill <= 40 and provider.workers.time < 60


def raising(how):
    try:
        raise HttpError(429)
    except HttpError as error:
        if how == "group":
            raise ExceptionGroup("two requests", [error, HttpError(503)]) from None
        if how == "wrapped":
            raise RuntimeError("the model failed")  # noqa: B904
        return error.no_such_attribute


@pytest.mark.parametrize(
    ("how", "status"), [("group", "refused"), ("wrapped", "refused"), ("bug", "failed")]
)
def test_a_refusal_is_seen_through_a_wrapper_but_not_through_a_bug(how, status):
    with pytest.raises(Exception, match=r"two requests|model failed|no_such") as caught:
        raising(how)
    provider = Provider({"a": Model(refuses=lambda now, _: now == 0 and caught.value)})
    assert provider.search(budget=3).records[0].status == status


def test_a_distant_cap_leaves_the_workers_busy():
    provider = Provider({"a": Model(price=0.01)})
    provider.search(max_cost=100, budget=3200, concurrency=32)
    assert provider.most_at_once == 32 and provider.workers.time < 1.5 * 100 / 0.95


def test_lost_calls_are_charged_their_estimate(tmp_path):
    provider, options = Provider({"a": Model()}), {"checkpoint": tmp_path / "run.db", "task": 1}
    for _ in range(30):
        result = provider.search(max_cost=100, concurrency=8, time_limit=2.5, grace=0, **options)
    assert result.stop_reason == "max_cost" and result.lost_calls > 10
    assert result.cost + result.unreported_cost == provider.bill == 100


def test_overdue_calls_stay_within_twice_the_concurrency_and_their_results_count():
    provider = Provider({"slow": Model(seconds=20)})
    result = provider.search(budget=60, concurrency=4, timeout=1)
    returned = sum(it.returned for it in provider.requests)
    assert provider.most_at_once == 8 and result.stop_reason == "budget"
    assert len(result.tree) - 1 == result.cost == returned == 60 - result.lost_calls >= 52


@pytest.mark.parametrize("concurrency", [4, 32])
def test_a_few_hung_calls_do_not_end_the_search(concurrency):
    provider = Provider({"a": Model(seconds=0.1, hangs=0.02)})
    result = provider.search(budget=1000, concurrency=concurrency, timeout=60)
    assert (result.stop_reason, result.calls) == ("budget", 1000)
    assert result.failures == result.lost_calls == 1001 - len(result.tree) > 10


@each(EVERY)
@pytest.mark.parametrize("status", [429, 503])
def test_an_outage_uses_no_budget(make, status, caplog):
    provider = Provider({"a": Model(refuses=lambda now, _: 3 < now < 8 and HttpError(status))})
    result = provider.search(budget=200, concurrency=8, algorithm=make())
    assert (result.stop_reason, result.failures, len(result.tree)) == ("budget", 0, 201)
    assert 0 < len(result.records) - 200 < 20 and "up to 10 minutes" in caplog.text


def test_concurrency_is_lowered_to_fit_and_raised_again():
    def refuses(now, working):
        return now < 150 and working >= 4 and HttpError(429)

    provider = Provider({"a": Model(refuses=refuses)})
    result = provider.search(budget=1000, concurrency=32)
    early = [it for it in provider.requests if it.sent_at < 150]
    assert result.failures == 0 and provider.most_at_once == 32
    assert sum(it.error is False for it in early) > 0.9 * 4 * 150 / 1.5
    assert sum(bool(it.error) for it in early) < 28 + 30


def test_retry_after_is_honoured_and_holds_up_no_other_action():
    busy = Model(refuses=lambda now, _: now < 1 and HttpError(429, {"Retry-After": "40"}))
    provider = Provider({"busy": busy, "idle": Model()})
    provider.search(time_limit=90, concurrency=4, algorithm=tq.ABMCTSA())
    meanwhile = Counter(it.action for it in provider.requests if 0 < it.sent_at < 40)
    assert meanwhile["busy"] == 0 and meanwhile["idle"] > 90
    assert any(it.action == "busy" and it.answer for it in provider.requests)


def test_refusals_are_waited_out_for_ten_minutes_and_a_bad_key_is_not():
    provider = Provider({"a": Model(refuses=lambda *_: HttpError(429))})
    with pytest.raises(HttpError, match="turning calls away") as caught:
        provider.search(budget=100, concurrency=8)
    assert 600 < provider.workers.time < 640 and caught.value.search_result.calls == 0
    provider = Provider({"a": Model(refuses=lambda *_: HttpError(401))})
    with pytest.raises(HttpError, match="keeps failing"):
        provider.search(budget=100, concurrency=8)
    assert provider.workers.time < 1 and len(provider.requests) <= 16
