"""The overview of a checkpoint that holds many searches, such as a dataset's or an experiment's."""

from collections.abc import Iterator, Sequence
from typing import Any

from treequest._core import Summary
from treequest.run.curves import Arms, Entry
from treequest.run.loading import dataset_in, latest, name_of, summary_of
from treequest.store.following import FollowedSearch, Follower
from treequest.totals import call_facts, score_facts
from treequest.vis.renderers.labels import short_label
from treequest.vis.renderers.output import Basename, open_output
from treequest.vis.renderers.page import page_settings, write_page
from treequest.vis.stored import page_update, presentation_of, run_facts

_TASK_LENGTH = 300
_MOST_METRICS = 6
_CHART_POINTS = 300
# Each metric is charted for the chosen answer, and for the best of this many.
_CHARTED_TOP = 5


class Overview:
    def __init__(self, file: Follower) -> None:
        self._file = file
        self._summaries: dict[int, tuple[object, Summary]] = {}
        self._summed_up_at: object = None
        self.update()

    def update(self) -> None:
        """Sums up again only the searches that have changed since the file was last read."""
        file = self._file
        if self._summed_up_at == (now := (file.opening, file.alive, file.position)):
            return
        summaries = {}
        for number, search in file.searches.items():
            version = file.opening, file.alive, search.position
            known = self._summaries.get(number)
            if known is None or known[0] != version:
                known = version, summary_of(search, file.alive)
            summaries[number] = known
        self._summaries = summaries
        self.total = Summary.merged(summary for _, summary in summaries.values())
        self._summed_up_at = now

    def totals_text(self) -> str:
        facts = [*score_facts(self.total), *call_facts(self.total)]
        return f"{self.total.searches:,} searches, {', '.join(facts)}"

    def run_facts(self) -> dict[str, str]:
        searches = dataset_in(self._file)
        return run_facts(latest(searches), self._file.alive, is_whole_run=True) if searches else {}

    def row(self, search: FollowedSearch) -> dict[str, Any]:
        _, summary = self._summaries[search.number]
        row = {"number": search.number, "task": search.task or "(no task)"}
        if isinstance(entry := name_of(search), Entry):
            row |= {"task": entry.problem, "algorithm": entry.algorithm, "seed": entry.seed}
        row["task"] = short_label(row["task"], _TASK_LENGTH)
        row["stopped"] = search.about.get("stop_reason")
        fields = ("solved", "best", "calls", "running", "failures", "cost")
        return row | {field: getattr(summary, field) for field in fields}

    def listing(self, after: int = 0) -> dict[str, Any]:
        """For the page: the totals, and the rows that have changed since a position in the file."""
        changed = (search for search in self._file.searches.values() if search.position > after)
        rows = list(map(self.row, changed))
        return {"searches": rows, "summary": self.totals_text(), "run": self.run_facts()}

    def _arms(self) -> Arms | None:
        """`None` if a mean of these searches would say nothing."""
        searches = dataset_in(self._file)
        if self.total.best is None or not all(presentation_of(one).chart for one in searches):
            return None
        arms = Arms((name_of(search), search.tree) for search in searches)
        return arms if arms.problems else None

    def standings(self) -> list[Sequence[str]]:
        """A table of the final means, unless it would only repeat the totals."""
        if not (arms := self._arms()):
            return []
        metrics = arms.metrics()[:_MOST_METRICS]
        return arms.table([None, *metrics]).text_rows() if metrics or arms.is_experiment else []

    def charts(self) -> dict[str, Any]:
        """For the page: the curves of each measure by algorithm, and the standings."""
        if not (arms := self._arms()):
            return {"measures": [], "standings": []}
        metrics = [(name, k) for name in arms.metrics()[:_MOST_METRICS] for k in (1, _CHARTED_TOP)]
        measures = [
            list(arms.curves(metric, k, most_points=_CHART_POINTS).items())
            for metric, k in [(None, 1), *metrics]
        ]
        return {"measures": measures, "standings": self.standings()}


def render_overview(file: Follower, basename: Basename) -> None:
    """Writes one page: the curves, the table of the searches, and behind each line its viewer."""
    overview = Overview(file)

    def blocks() -> Iterator[tuple[str, object]]:
        yield "overview", overview.listing()
        yield "charts", overview.charts()
        for number, search in file.searches.items():
            yield f"search{number}", page_update(search, file.alive)

    with open_output(basename, "html") as output:
        write_page(output, page_settings(name=file.path.name), blocks())
