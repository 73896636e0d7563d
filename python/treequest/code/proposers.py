"""The proposers of `treequest improve`: a chat model or a coding agent changes a program."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from treequest import _core
from treequest.calls.outcome import Outcome
from treequest.calls.usage import add_notes
from treequest.code.agents import Agent
from treequest.code.candidate import Candidate, Files, patch_text
from treequest.code.changes import check_evolve_blocks, read_changes, reply_format
from treequest.code.edits import EditError
from treequest.code.evaluation import cause_in, ending_of, shortened
from treequest.code.evaluator import Evaluator
from treequest.code.replies import fenced, plain
from treequest.code.source import decode
from treequest.llm.errors import TruncatedReplyError
from treequest.llm.protocol import Model
from treequest.redaction import redact, redact_message
from treequest.run import Context

PROMPT_LIMIT = 200_000
# In characters. The account of attempts comes to at most about 1,000 tokens.
_CHANGE_LENGTH = 300
_REJECTION_LENGTH = 300
_ACCOUNT_LENGTH = 3000
_MOST_ATTEMPTS = 6
_PROFILE_LENGTH = 4000
_MOST_NAMES = 500

_WAYS_TO_IMPROVE = [
    "Make the change that gains the most.",
    "Use a better algorithm or data structure.",
    "Keep the approach, and improve its weakest part.",
    "Take an approach that differs from this one.",
    "Combine several small gains.",
    "Question what the code assumes, and use what is special about this problem.",
    "Tune its constants and details.",
    "Simplify it, and remove what is not needed.",
]
_WAYS_TO_REPAIR = [
    "Fix the cause of the failure.",
    "Trace the failing case through the code, and fix the first wrong step.",
    "Write the failing part anew, in another way.",
    "Check the edge cases, and fix each one that is wrong.",
]


class Proposers:
    """What they all share, so that none repeats what another has tried or is trying."""

    def __init__(
        self, evaluator: Evaluator, goal: str | None, reading: Mapping[str, str], limit: int
    ) -> None:
        self._evaluator = evaluator
        self._scope = evaluator.scope
        self._goal = goal
        self._reading = reading
        self._limit = limit
        self._lock = threading.Lock()
        # All by program, since several nodes can hold the same one.
        self._seen = {Candidate().program}
        self._attempts: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._estimates: dict[str, float | None] = {}
        self._calls: Counter[str] = Counter()
        self._profiles: dict[str, str] = {}
        self._profiling = threading.Lock()

    def by_model(self, model: Model, parent: Candidate | None, context: Context) -> Candidate:
        parent = self._parent(parent, context)
        texts = self._scope.texts_of(parent)
        situation = self._situation(parent, context)
        files = self._files(texts, situation, context.call)
        prompt = "\n\n".join([self._task(), *files, situation, reply_format(texts)])
        add_notes(prompt=prompt)
        cut_off = False
        try:
            reply = model.text(prompt)
        except TruncatedReplyError as error:
            reply = error.text
            cut_off = True
        add_notes(reply=reply)
        try:
            changed = read_changes(texts, reply, may_add=self._scope.may_write, cut_off=cut_off)
            return self._child(parent, self._scope.changes(parent) | self._scope.encode(changed))
        except EditError as error:
            return _rejected(parent, error)

    def by_agent(
        self, agent: Agent, parent: Candidate | None, context: Context
    ) -> Outcome[Candidate]:
        parent = self._parent(parent, context)
        rules = (
            f"Edit the files in place, and only in: {', '.join(self._scope.paths)}. Keep within "
            "any EVOLVE-BLOCK markers. Other changes are dropped."
        )
        if self._reading:
            rules += f" Read these too: {', '.join(self._reading)}."
        prompt = "\n\n".join([self._task(), rules, self._situation(parent, context)])
        with self._evaluator.turns.take():
            done = agent.edit(
                self._scope.project, prompt, self._scope.changes(parent), self._scope.may_write
            )
        try:
            child = self._child(parent, dict(done.state))
        except EditError as error:
            child = _rejected(parent, error)
        return Outcome(child, None, done.cost, notes={"prompt": prompt, **(done.notes or {})})

    def _child(self, parent: Candidate, changes: Files) -> Candidate:
        read = self._scope.project.read
        for name, content in changes.items():
            try:
                text = decode(name, content or b"")
            except ValueError as error:
                raise EditError(str(error)) from None
            check_evolve_blocks(name, self._scope.texts.get(name, ""), text)
            if redact(text) != text:
                raise EditError(f"{name} has a key in it.")
        if self._scope.only_file and None in changes.values():
            raise EditError("It deletes the only file.")
        patch = _core.make_patch(changes, read)
        before = self._scope.changes(parent)
        after = {name: read(name) for name in before} | changes
        step = _core.make_patch(after, lambda name: before.get(name, read(name)))
        child = Candidate(patch, parent.program, _summary(step, len(self._scope.texts) > 1))
        with self._lock:
            if child.program in self._seen:
                raise EditError("It gave a program that was already tried. Try another idea.")
            self._seen.add(child.program)
        return child

    def remember(self, candidate: Candidate) -> None:
        """Notes a candidate that has its result."""
        evaluation = candidate.evaluation
        if candidate.rejection:
            account = f"A reply was refused. {candidate.rejection[:_REJECTION_LENGTH]}"
        elif evaluation.score is None:
            account = f"{candidate.change}\nThat failed: {cause_in(evaluation.text)}"
        else:
            account = f"{candidate.change}\nThat scored {evaluation.score:.4g}."
        with self._lock:
            self._seen.add(candidate.program)
            self._attempts[candidate.made_from][account] = None

    def _parent(self, parent: Candidate | None, context: Context) -> Candidate:
        """Also takes in what `context` knows of earlier runs."""
        others = [context.start, *context.lineage, *context.leaders, *context.attempts]
        for known in filter(None, others):
            candidate = self._scope.candidate(known.state)
            self.remember(candidate)
            if not candidate.rejection:
                self._estimates[candidate.program] = known.score
        return self._scope.candidate(parent or Candidate(evaluation=self._evaluator.original))

    def _task(self) -> str:
        evaluator = self._evaluator
        command = f"`{redact_message(evaluator.main.text)}`"
        if evaluator.main.option == "--time":
            task = f"Make {command} run faster. Its score is the seconds that it takes."
        elif evaluator.original.score is None:
            task = f"Fix the code, so that {command} succeeds."
        else:
            better = "lower" if evaluator.minimize else "higher"
            task = f"Change the code so that {command} gives it a {better} score."
        if evaluator.test and evaluator.test is not evaluator.main:
            task += f" `{redact_message(evaluator.test.text)}` must pass."
        return f"{self._goal or ''}\n{task} The code must stay correct.".lstrip()

    def _files(self, texts: dict[str, str], situation: str, call: int) -> list[str]:
        """Those that fit. The ones that matter most are sure to, and the others take turns."""
        files = {**self._reading, **texts}
        names = list(files)
        turn = call % len(names)
        clues = f"{self._goal} {situation}"

        def importance(name: str) -> tuple[bool, ...]:
            is_changed = files[name] != self._scope.texts.get(name) and name in texts
            is_given = name in self._scope.named or name in self._reading
            return name == self._scope.only_file, is_changed, is_given, PurePath(name).name in clues

        shown: set[str] = set()
        room = self._limit
        for name in sorted(names[turn:] + names[:turn], key=importance, reverse=True):
            if len(files[name]) <= room or name == self._scope.only_file:
                shown.add(name)
                room -= len(files[name])
        parts = []
        for name in filter(shown.__contains__, names):
            label = name if name in texts else f"{name} (only to read)"
            parts.append(f"{label}\n{fenced(plain(files[name]), PurePath(name).suffix[1:])}")
        if others := [name for name in names if name not in shown]:
            parts.append(f"Files that are not shown: {', '.join(others[:_MOST_NAMES])}")
        return parts

    def _situation(self, parent: Candidate, context: Context) -> str:
        """All that differs from call to call, which comes last for the sake of caches."""
        evaluation = parent.evaluation
        score = self._estimates.get(parent.program, evaluation.score)
        original = self._estimates.get(Candidate().program, self._evaluator.original.score)
        ways = _WAYS_TO_REPAIR if score is None else _WAYS_TO_IMPROVE
        result = "This version fails."
        if score is not None:
            better = "lower" if self._evaluator.minimize else "higher"
            result = f"This version's score is {score:.4g}, and {better} is better."
        if original is not None and parent.patch:
            result += f" The original's is {original:.4g}."
        if context.leaders and context.leaders[0].score != score:
            result += f" The best so far is {context.leaders[0].score:.4g}."
        if evaluation.text:
            result += f" The evaluator says:\n{fenced(evaluation.text)}"
        parts = [result]
        if profile := self._profile(parent):
            parts.append(f"Its profile:\n{fenced(profile)}")
        with self._lock:
            attempts = list(self._attempts[parent.program])[-_MOST_ATTEMPTS:]
            number = max(self._calls[parent.program], context.tries)
            self._calls[parent.program] = number + 1
        while sum(map(len, attempts)) > _ACCOUNT_LENGTH:
            del attempts[0]
        if attempts:
            parts += ["Already tried from this version, so do not repeat it:", *attempts]
        return "\n\n".join([*parts, f"Attempt {context.call + 1}. {ways[number % len(ways)]}"])

    def _profile(self, parent: Candidate) -> str:
        command = self._evaluator.commands.get("--profile")
        if not command or parent.evaluation.score is None:
            return ""
        with self._profiling:
            if parent.program not in self._profiles:
                run = self._evaluator.run(command, self._scope.changes(parent))
                # Profilers put what takes longest first.
                output = f"{run.stdout}\n{run.stderr}".strip() or ending_of(run)
                self._profiles[parent.program] = redact(output)[:_PROFILE_LENGTH]
            return self._profiles[parent.program]


def _rejected(parent: Candidate, error: EditError) -> Candidate:
    return replace(parent, made_from=parent.program, change="", rejection=str(error))


def _summary(patch: bytes, with_names: bool) -> str:
    """What was added says more than what was removed, so that is cut first."""
    lines = [line for line in patch_text(patch).split("\n") if line[1:].strip()]
    names = [line.partition(" b/")[2] for line in lines if with_names and line.startswith("diff ")]
    changed = [line for line in lines if line[0] in "+-" and not line.startswith(("+++ ", "--- "))]
    if sum(map(len, changed)) > _CHANGE_LENGTH:
        changed = [line for line in changed if line[0] == "+"] or changed
    text = "\n".join([*names, *(line[0] + line[1:].strip() for line in changed)])
    return shortened(text, _CHANGE_LENGTH)
