"""Runs a peer for `race.py`, in its own environment: `python peers.py NAME URL CALLS GOAL`.

The model and the evaluator are both at `URL`. The program is `solve.py` in the current folder.
"""

import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

LONGEST_CALL = 3600


def post(url: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def evaluate(program_path: str) -> Any:
    """OpenEvolve loads this file as its evaluator, and shows artifacts to the model."""
    from openevolve.evaluation_result import EvaluationResult

    result = post(Path("url").read_text(), {"program": Path(program_path).read_text()})
    return EvaluationResult({"combined_score": result["score"]}, {"feedback": result["feedback"]})


def run_openevolve(url: str, calls: int, goal: str) -> None:
    from openevolve import run_evolution
    from openevolve.config import Config

    Path("url").write_text(f"{url}/evaluate")
    llm = {"api_base": url, "api_key": "none", "timeout": LONGEST_CALL, "retries": 0}
    settings = {
        "llm": {**llm, "models": [{"name": "model"}]},
        "prompt": {"system_message": goal},
        # Whole programs, as the other two ask for.
        "diff_based_evolution": False,
    }
    run_evolution("solve.py", __file__, Config.from_dict(settings), calls, output_dir="output")


def run_gepa(url: str, calls: int, goal: str) -> None:
    from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, optimize_anything

    def ask(prompt: str) -> str:
        body = {"messages": [{"role": "user", "content": prompt}]}
        return post(f"{url}/chat/completions", body)["choices"][0]["message"]["content"]

    def score(program: str) -> tuple[float, dict[str, Any]]:
        result = post(f"{url}/evaluate", {"program": program})
        return result["score"], result

    config = GEPAConfig(
        engine=EngineConfig(max_candidate_proposals=calls, use_cloudpickle=False),
        reflection=ReflectionConfig(reflection_lm=ask),
    )
    optimize_anything(Path("solve.py").read_text(), evaluator=score, objective=goal, config=config)


if __name__ == "__main__":
    name, url, calls, goal = sys.argv[1:]
    {"openevolve": run_openevolve, "gepa": run_gepa}[name](url, int(calls), goal)
