"""The tasks of `race.py`, and their evaluator: `python tasks.py TASK SEED CASES` scores `solve.py`.

Scores lie between 0 and 1 and never depend on a clock. No prompt was tuned on these tasks.
"""

import copy
import itertools
import json
import math
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

MOST_STEPS = 200_000
# The score and a remark, from the arguments, the result and the lines of Python that were run.
Mark = tuple[float, str]


@dataclass(frozen=True)
class Task:
    goal: str
    program: str
    arguments: Callable[[Random], tuple[Any, ...]]
    mark: Callable[[Any, Any, int], Mark]


def for_speed(right: Callable[..., int]) -> Callable[[Any, Any, int], Mark]:
    def mark(arguments: Any, result: Any, steps: int) -> Mark:
        if result != right(*arguments):
            raise ValueError(f"returned {result!r:.40} where {right(*arguments)} is right")
        return 1 - math.log(steps + 1, MOST_STEPS), f"ran {steps} lines of Python"

    return mark


def against(answers: dict[str, Any]) -> Callable[[Any, Any, int], Mark]:
    def mark(arguments: Any, result: Any, steps: int) -> Mark:
        [text] = arguments
        if result == answers[text]:
            return 1, ""
        return 0, f"solve({text!r}) gave {result!r:.40}, not {answers[text]!r}"

    return mark


def count_pairs(numbers: list[int], k: int) -> int:
    return sum((a + b) % k == 0 for a, b in itertools.combinations(numbers, 2))


def best_window(numbers: list[int], k: int) -> int:
    return max(sum(numbers[start : start + k]) for start in range(len(numbers) - k + 1))


def mark_bins(arguments: Any, bins: Any, steps: int) -> Mark:
    [sizes] = arguments
    if sorted(itertools.chain(*bins)) != sorted(sizes) or max(map(sum, bins)) > 100:
        raise ValueError("each size must be in one bin, and no bin may hold more than 100")
    fewest = math.ceil(sum(sizes) / 100)
    return fewest / len(bins), f"used {len(bins)} bins, and {fewest} might do"


def mark_knapsack(arguments: Any, chosen: Any, steps: int) -> Mark:
    items, limit = arguments
    if len(set(chosen)) < len(chosen) or sum(items[index][0] for index in chosen) > limit:
        raise ValueError("an index is repeated, or the items weigh more than the limit")
    best = [0] * (limit + 1)
    for weight, value in items:
        for room in range(limit, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    total = sum(items[index][1] for index in chosen)
    return total / best[limit], f"reached a value of {total}, and {best[limit]} is possible"


def make_durations() -> dict[str, int]:
    rng = Random(0)
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    durations = {}
    for _ in range(400):
        used = rng.sample(list(units), rng.choice([1, 1, 2, 3]))
        counts = {unit: rng.randint(1, 59) for unit in units if unit in used}
        text = rng.choice(["", " "]).join(f"{count}{unit}" for unit, count in counts.items())
        text = rng.choice([text, text, text, text.upper()])
        durations[text] = sum(count * units[unit] for unit, count in counts.items())
    return durations


def make_names() -> dict[str, str]:
    rng = Random(0)
    words = ["get", "user", "file", "name", "read", "max", "size", "item", "HTTP", "ID", "XML"]
    names = {}
    for _ in range(400):
        parts = [rng.choice(words[:8]), rng.choice(words), rng.choice(words[:8])]
        parts = parts[: rng.randint(2, 3)]
        joined = "".join(part[0].upper() + part[1:] for part in parts[1:])
        spellings = [parts[0] + joined, parts[0].title() + joined, "-".join(parts), " ".join(parts)]
        names[rng.choice(spellings)] = "_".join(parts).lower()
    return names


DURATIONS = make_durations()
NAMES = make_names()
TASKS = {
    "pairs": Task(
        "Make solve run fewer lines of Python, with the same results.",
        "def solve(numbers, k):\n"
        "    count = 0\n"
        "    for i in range(len(numbers)):\n"
        "        for j in range(len(numbers)):\n"
        "            if i < j and (numbers[i] + numbers[j]) % k == 0:\n"
        "                count += 1\n"
        "    return count\n",
        lambda rng: ([rng.randrange(1000) for _ in range(80)], rng.randint(3, 12)),
        for_speed(count_pairs),
    ),
    "durations": Task(
        "Make solve return the number of seconds in a duration.",
        "def solve(text):\n"
        '    if text.endswith("m") and text[:-1].isdigit():\n'
        "        return int(text[:-1]) * 60\n"
        '    if text.endswith("s") and text[:-1].isdigit():\n'
        "        return int(text[:-1])\n"
        "    return 0\n",
        lambda rng: (rng.choice(list(DURATIONS)),),
        against(DURATIONS),
    ),
    "bins": Task(
        "Make solve pack the sizes into fewer bins. A bin holds at most 100.",
        "def solve(sizes):\n"
        "    bins = [[]]\n"
        "    for size in sizes:\n"
        "        if sum(bins[-1]) + size > 100:\n"
        "            bins.append([])\n"
        "        bins[-1].append(size)\n"
        "    return bins\n",
        lambda rng: ([rng.randint(10, 70) for _ in range(40)],),
        mark_bins,
    ),
    "window": Task(
        "Make solve run fewer lines of Python, with the same results.",
        "def solve(numbers, k):\n"
        "    best = None\n"
        "    for start in range(len(numbers) - k + 1):\n"
        "        total = 0\n"
        "        for i in range(start, start + k):\n"
        "            total += numbers[i]\n"
        "        if best is None or total > best:\n"
        "            best = total\n"
        "    return best\n",
        lambda rng: ([rng.randint(-50, 40) for _ in range(200)], rng.randint(30, 60)),
        for_speed(best_window),
    ),
    "names": Task(
        "Make solve turn a name into snake_case.",
        'def solve(name):\n    return name.replace("-", "_").lower()\n',
        lambda rng: (rng.choice(list(NAMES)),),
        against(NAMES),
    ),
    "knapsack": Task(
        "Make solve return the indexes of items with more value in all, within the weight limit.",
        "def solve(items, limit):\n"
        "    chosen = []\n"
        "    for index, (weight, value) in enumerate(items):\n"
        "        if weight <= limit:\n"
        "            chosen.append(index)\n"
        "            limit -= weight\n"
        "    return chosen\n",
        lambda rng: ([(rng.randint(5, 40), rng.randint(1, 60)) for _ in range(20)], 100),
        mark_knapsack,
    ),
}


def count_steps(solve: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, int]:
    steps = 0

    def trace(frame: object, event: str, argument: object) -> Any:
        nonlocal steps
        steps += event == "line"
        if steps >= MOST_STEPS:
            raise TimeoutError(f"it ran more than {MOST_STEPS} lines of Python")
        return trace

    arguments = copy.deepcopy(arguments)
    sys.settrace(trace)
    try:
        return solve(*arguments), steps
    finally:
        sys.settrace(None)


def evaluate(task: Task, seed: int, cases: int) -> Mark:
    rng = Random(seed)
    marks = []
    try:
        solve = runpy.run_path("solve.py")["solve"]
        for _ in range(cases):
            arguments = task.arguments(rng)
            marks.append(task.mark(arguments, *count_steps(solve, arguments)))
    except Exception as error:
        return 0, f"{type(error).__name__}: {error}"[:200]
    remarks = dict.fromkeys(remark for score, remark in marks if score < 1)
    return round(sum(score for score, _ in marks) / cases, 4), "\n".join(list(remarks)[:3])


if __name__ == "__main__":
    score, feedback = evaluate(TASKS[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3]))
    print("\n" + json.dumps({"score": score, "feedback": feedback}))
