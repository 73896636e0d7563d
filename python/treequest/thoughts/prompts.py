"""The words that the workflows say to a model."""

from dataclasses import dataclass

from treequest.llm.prompting import check_template

_BRANCH = """\
Explain the case below, looking at it through one lens only.

<case>
{case}
</case>

<lens>
{lens}
</lens>

Commit to the single strongest hypothesis that this lens offers. Others are covering other lenses, \
so do not hedge towards them. Use the facts of the case, and invent none."""

_SCORE = """\
Judge one hypothesis about a case, on its own merits.

<case>
{case}
</case>

<hypothesis>
{hypothesis}
</hypothesis>

Reason first, and name the blind spot: what this hypothesis cannot see or explain. Then rate it \
from 1 (very poor) to 10 (outstanding) on each criterion.
{criteria}"""

_RERANK = """\
Several hypotheses compete to explain one case. They are numbered in a random order.

<case>
{case}
</case>

{hypotheses}

Compare them with each other on these criteria.
{criteria}

Then list their numbers from the best to the worst. Give every number exactly once; ties are not \
allowed."""

_CONCLUDE = """\
An inquiry has settled on what follows, with the strongest first if there are several.

{hypotheses}

Write its conclusion for someone who has to act on it. Build only on what is given here."""

PROPOSE = """\
{task}

The work so far is below. It is empty at the start.
<steps>
{state}
</steps>

Suggest up to {count} different candidates for the one step that comes next. They are \
alternatives, not a sequence. Suggest none if the work is complete."""

VALUE = """\
{task}

Here is an attempt, which may be unfinished.
<steps>
{state}
</steps>

Check it, and then rate its chance of leading to a right and complete result, from 1 (it cannot) \
to 10 (it surely does)."""

VOTE = """\
{task}

Here are several attempts, which may be unfinished, numbered in a random order.

{candidates}

Compare them, and then give the number of the one most likely to lead to a right and complete \
result."""


@dataclass(frozen=True)
class Prompts:
    """The `str.format` templates of a deliberation. Give those that you want to replace.

    Their fields, with the optional ones in brackets:
        branch: case, lens
        score: hypothesis, [case], [criteria]
        rerank: hypotheses, [case], [criteria]
        conclude: hypotheses, [case]

    >>> from treequest import thoughts
    >>> from treequest.llm import ChatModel
    >>> llm = ChatModel("your-model")
    >>> prompts = Prompts(branch="As a baker who cares about {lens}, explain this: {case}")
    >>> step = thoughts.branch("Flat bread.", ["yeast"], llm, prompts=prompts)
    >>> step.records[0].notes["prompt"]
    'As a baker who cares about yeast, explain this: Flat bread.'
    """

    branch: str = _BRANCH
    score: str = _SCORE
    rerank: str = _RERANK
    conclude: str = _CONCLUDE

    def __post_init__(self) -> None:
        check_template("the branch prompt", self.branch, ["case", "lens"])
        check_template("the score prompt", self.score, ["hypothesis"], ["case", "criteria"])
        check_template("the rerank prompt", self.rerank, ["hypotheses"], ["case", "criteria"])
        check_template("the conclude prompt", self.conclude, ["hypotheses"], ["case"])


DEFAULT_PROMPTS = Prompts()


def numbered(tag: str, texts: list[str]) -> str:
    blocks = (f'<{tag} number="{n}">\n{text}\n</{tag}>' for n, text in enumerate(texts, 1))
    return "\n\n".join(blocks)
