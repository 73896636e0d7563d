"""How well `max_cost` holds and is used, against a simulated provider's own bill."""

import argparse
import logging
import sys
from pathlib import Path
from statistics import mean, median

from oracle import print_row

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from run.outside_bill import Provider

# The provider, the cap in mean calls, the workers, and what is searched.
CASES = {
    "Ordinary replies": ({}, 10, 1, "search"),
    "Ordinary replies, many at once": ({}, 50, 16, "search"),
    "A large cap": ({}, 1000, 32, "search"),
    "Long prompts": ({"tokens": 100}, 300, 4, "long task"),
    "3% of replies 50 times longer": ({"long_share": 0.03}, 50, 16, "search"),
    "Under a judge": ({}, 50, 16, "judged"),
    "Under a judge, with long replies": ({"long_share": 0.03}, 50, 16, "judged"),
    "1 request in 7 billed and lost": ({"billed_failures": 1 / 7}, 50, 1, "search"),
    "A server that ignores the limit": (
        {"ignores_limits": True, "long_share": 0.03},
        50,
        8,
        "search",
    ),
    "Only the server knows the price": ({"tells_prices": False}, 50, 8, "search"),
    "Later problems are dearer": ({}, 50, 16, "dataset"),
}


def run(provider: Provider, cap: float, workers: int, kind: str) -> float:
    """Returns what the cap was charged."""
    options = {"max_cost": cap, "concurrency": workers}
    if kind == "dataset":
        problems = {size: provider.refiner("Write. " * 2**size) for size in range(18)}
        result = provider.search_many(problems, **options)
    else:
        task = "Write.\n" * (1500 if kind == "long task" else 1)
        result = provider.search(provider.refiner(task, kind == "judged"), **options)
    return result.cost + result.unreported_cost


def main(seeds: int) -> None:
    logging.disable(logging.WARNING)
    columns = ["Highest bill", "Median bill", "Median charged", "Replies cut off", "Workers busy"]
    print_row("Case", "Cap, in calls", "Workers", *columns, header=True)
    for name, (traits, calls, workers, kind) in CASES.items():
        providers = [
            Provider(seed, **traits) for seed in range(max(seeds * 50 // max(calls, 50), 3))
        ]
        cap = calls * providers[0].mean_cost
        charged = [run(provider, cap, workers, kind) / cap for provider in providers]
        bills = [provider.bill / cap for provider in providers]
        cut_off = mean(reply for provider in providers for reply in provider.cut_off)
        busy = mean(one.busy_seconds / one.workers.time / workers for one in providers)
        shares = [max(bills), median(bills), median(charged), cut_off, busy]
        print_row(name, str(calls), str(workers), *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60, help="fewer are run with large caps")
    main(parser.parse_args().seeds)
