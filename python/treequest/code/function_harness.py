"""Runs inside the sandbox, as a script: calls an evaluator that is a function, and prints its
result as JSON. Such are the evaluators of OpenEvolve and ShinkaEvolve."""

import inspect
import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path


def main(script: Path, name: str, candidate: str) -> None:
    sys.path[0] = str(script.parent)
    function = getattr(import_module(script.stem), name)
    if "results_dir" in inspect.signature(function).parameters:
        folder = Path(tempfile.mkdtemp())
        function(candidate, results_dir=str(folder))
        verdict = json.loads((folder / "correct.json").read_bytes())
        if not verdict["correct"]:
            sys.exit(verdict.get("error") or "It is not correct.")
        result = json.loads((folder / "metrics.json").read_bytes())
        result.update(result.get("public", {}))
    else:
        result = function(candidate)
    if hasattr(result, "metrics"):
        artifacts = getattr(result, "artifacts", None) or {}
        result = {**{key: str(text) for key, text in artifacts.items()}, **result.metrics}
    # NumPy's numbers and arrays have `tolist`.
    report = json.dumps(result, default=lambda value: getattr(value, "tolist", value.__repr__)())
    print(f"\n{report}" if result is not None else "", flush=True)
    os._exit(0)  # Nothing may be printed after it.


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2], os.path.abspath(sys.argv[3]))
