"""Solves HumanEval problems with several models under one budget, and prints solved against money.

The dataset is HumanEval.jsonl.gz from github.com/openai/human-eval (Chen et al., 2021).
Give each model as its name, its server's URL and the price of a million tokens:

    python examples/humaneval.py HumanEval.jsonl.gz --model small http://127.0.0.1:8081/v1 0.36 \\
        --model large http://127.0.0.1:8082/v1 1.7
"""

import argparse
import gzip
import json

import treequest as tq
from treequest.code import UnitTestScorer
from treequest.llm import ChatModel, refiner

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("dataset")
parser.add_argument("--model", nargs=3, action="append", required=True, help="NAME URL PRICE")
parser.add_argument("--problems", type=int, default=40)
parser.add_argument("--budget", type=int, default=160)
arguments = parser.parse_args()

models = {
    name: ChatModel(name, url, input_price=float(price), output_price=float(price), max_tokens=256)
    for name, url, price in arguments.model
}
with gzip.open(arguments.dataset) as lines:
    rows = [json.loads(line) for line in lines][: arguments.problems]

problems = {}
for row in rows:
    task = f"Complete this Python function. Reply with code only.\n```python\n{row['prompt']}```"
    # The prompt holds the imports and the helpers that a solution may use.
    score = UnitTestScorer([f"{row['test']}\ncheck({row['entry_point']})"], setup=row["prompt"])
    problems[row["task_id"]] = {name: refiner(model, task, score) for name, model in models.items()}

result = tq.search_many(
    problems, budget=arguments.budget, target_score=1, concurrency=2, checkpoint="humaneval.db"
)
print(result)
curve = result.curve()
print(f"\n{'calls':>8}{'money':>10}{'solved':>8}")
for calls in [*range(20, curve.calls[-1], 20), curve.calls[-1]]:
    print(f"{calls:8}{curve.cost[calls]:10.4f}{curve.mean[calls] * len(problems):8.0f}")
