"""The neutral form of a search, which every renderer reads."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, Self, TypedDict, cast

from treequest import _core
from treequest.types import NodeStateT
from treequest.vis.errors import InvalidStateError
from treequest.vis.presentation import Presentation


class Html(str):
    """A `state_repr` that the viewer shows as HTML, in a sandbox. Any other is shown as text.

    >>> from treequest import vis
    >>> from treequest.algos.tree import Tree
    >>> snapshot = vis.build_snapshot(Tree())
    >>> snapshot.nodes[0].state_repr = Html("<b>The task</b>")
    """

    __slots__ = ()


class AlgoMetrics(TypedDict):
    display_name: str
    display_value: str


@dataclass
class NodeSnapshot:
    id: int
    trial_id: str | None
    parent_id: int | None
    depth: int
    score: float | None
    """`None` for an answer that could not be scored."""
    state_repr: str
    action_from_parent: str | None
    created_at: str | None
    completed_at: str | None
    status: str | None
    annotations: dict[str, Any] = field(default_factory=dict)
    algo_metrics: dict[str, bool | int | float | str | AlgoMetrics] = field(default_factory=dict)


@dataclass
class EdgeSnapshot:
    source: int
    target: int
    action: str | None = None


@dataclass
class TrialSnapshot:
    trial_id: str
    node_to_expand: int
    action: str
    score: float | None
    created_at: str
    completed_at: str | None
    trial_status: str
    error: str | None = None
    """The reason given to `fail`. Only the viewer shows it."""


RECORD_TYPES = {"nodes": NodeSnapshot, "edges": EdgeSnapshot, "trials": TrialSnapshot}
FIELDS = {part: [it.name for it in fields(record)] for part, record in RECORD_TYPES.items()}
# The further columns that the nodes of a search may have: from their calls' records, and from
# repeated measurements.
RECORD_FIELDS = (
    *("call", "cost", "input_tokens", "output_tokens", "seconds", "metrics", "notes"),
    *("score_cost", "score_seconds", "retired"),
)
ESTIMATES = ("estimate", "error", "measurements", "examples")


@dataclass
class Table:
    """The nodes, the edges or the trials, as one list per field.

    Nodes may lack the columns `annotations`, when none has any, and `algo_metrics`.
    """

    size: int
    columns: dict[str, list[Any]]
    metrics: list[tuple[str, str, list[str]]] = field(default_factory=list)
    """What stands for a missing `algo_metrics`: a key, a label and a column of display values."""

    def column(self, name: str) -> list[Any]:
        if name in self.columns:
            return self.columns[name]
        metrics = self.metrics if name == "algo_metrics" else []
        return [
            {
                key: AlgoMetrics(display_name=label, display_value=it[row])
                for key, label, it in metrics
            }
            for row in range(self.size)
        ]

    @classmethod
    def of_records(cls, part: str, records: list[Any]) -> Self:
        try:
            columns = {name: [getattr(it, name) for it in records] for name in FIELDS[part]}
        except (AttributeError, TypeError) as error:
            expected = RECORD_TYPES[part].__name__
            raise InvalidStateError(f"{part} must be a list of {expected}: {error}") from error
        return cls(len(records), columns)


@dataclass
class VisualizationSnapshot(Generic[NodeStateT]):
    """Build one with `build_snapshot` or by hand, edit it freely, and give it to any renderer."""

    nodes: list[NodeSnapshot]
    edges: list[EdgeSnapshot]
    trials: list[TrialSnapshot]
    metadata: dict[str, Any]
    """With `"direction": "minimize"` in it, lower scores are better."""

    # These are no fields, so that `asdict` gives what a data file holds.
    presentation = Presentation()
    is_running = cast(bool | None, None)
    """If false, the calls that have not ended are shown as lost."""
    answers = cast(list[int] | None, None)
    """A workflow's answers, as node ids from the best. Any other node is a partial state."""
    other_calls = cast(tuple[list[Any], list[Any]] | None, None)
    """The calls on record that made no node: the ended ones, and the running ones."""

    @classmethod
    def create_with_metadata(
        cls,
        nodes: list[NodeSnapshot],
        edges: list[EdgeSnapshot],
        trials: list[TrialSnapshot],
        algorithm_name: str = "unknown",
        additional_metadata: dict[str, Any] | None = None,
    ) -> Self:
        """A snapshot whose metadata is filled in.

        >>> VisualizationSnapshot.create_with_metadata([], [], [], "Mine").metadata["algorithm"]
        'Mine'
        """
        scored = sum(node.parent_id is not None for node in nodes)
        metadata = standard_metadata(algorithm_name, scored, len(edges), len(trials))
        return cls(nodes, edges, trials, {**metadata, **(additional_metadata or {})})

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> list[Any]:
            """A snapshot of a search holds tables, and makes each list when it is first read."""
            table = vars(self).get("_tables", {}).get(name)
            if table is None:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            records = list(map(RECORD_TYPES[name], *map(table.column, FIELDS[name])))
            return vars(self).setdefault(name, records)


def from_tables(tables: dict[str, Table], metadata: dict[str, Any]) -> VisualizationSnapshot[Any]:
    snapshot: VisualizationSnapshot[Any] = object.__new__(VisualizationSnapshot)
    vars(snapshot).update(_tables=tables, metadata=metadata)
    return snapshot


def may_be_edited(snapshot: VisualizationSnapshot[Any], part: str) -> bool:
    return part in vars(snapshot)


def table_of(snapshot: VisualizationSnapshot[Any], part: str) -> Table:
    if not isinstance(snapshot, VisualizationSnapshot):
        kind = type(snapshot).__name__
        raise InvalidStateError(f"expected a snapshot from build_snapshot(), not a {kind}")
    tables: dict[str, Table] = vars(snapshot).get("_tables", {})
    if not may_be_edited(snapshot, part):
        return tables[part]
    table = Table.of_records(part, getattr(snapshot, part))
    if part == "nodes" and tables:
        _join_further_columns(table, tables[part])
    return table


def _join_further_columns(edited: Table, original: Table) -> None:
    row_of = {node: row for row, node in enumerate(original.columns["id"])}
    rows = list(map(row_of.get, edited.columns["id"]))
    for name in original.columns.keys() & {*RECORD_FIELDS, *ESTIMATES}:
        column = original.columns[name]
        edited.columns[name] = [None if row is None else column[row] for row in rows]


def standard_metadata(algorithm: str, nodes: int, edges: int, trials: int) -> dict[str, Any]:
    """Every other key of a snapshot's metadata is an annotation."""
    return {
        "created_at": _core.now_text(),
        "algorithm": algorithm,
        "treequest_version": _core.__version__,
        "num_nodes": nodes,
        "num_edges": edges,
        "num_trials": trials,
    }
