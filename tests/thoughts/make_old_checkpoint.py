"""Run with version 0.5.0 installed, this writes `version-0.5.0.db` beside itself."""

import zlib
from pathlib import Path

from treequest import thoughts

QUESTION = "Which number is the largest?"


class Speller:
    """A model that offers two letters, and rates by chance."""

    name = "speller"

    def json(self, prompt, schema):
        if schema.__name__ == "NextSteps":
            return {"candidates": ["a", "b"]}
        return {"reasoning": "", "rating": 1 + zlib.crc32(prompt.encode()) % 10}


def with_own_functions(**options):
    def propose(state):
        return [state + digit for digit in "123" if QUESTION]

    return thoughts.beam_search(
        "", propose, lambda level: map(int, level), steps=3, breadth=2, **options
    )


def with_a_model(**options):
    functions = thoughts.proposer(Speller(), "Spell it."), thoughts.valuer(Speller(), "Spell it.")
    return thoughts.depth_first("", *functions, steps=3, **options)


if __name__ == "__main__":
    from panel import CASE, LENSES, Panel

    unfinished = {"checkpoint": Path(__file__).with_name("version-0.5.0.db"), "budget": 5}
    with_own_functions(**unfinished)
    with_a_model(**unfinished)
    thoughts.deliberate(CASE, LENSES, Panel(), seed=0, **unfinished)
