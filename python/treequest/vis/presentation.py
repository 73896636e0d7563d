"""How a search that is not a plain hunt for the best score wants to be shown."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Presentation:
    """Give one to a search state or a snapshot, as its attribute `presentation`.

    >>> import treequest as tq
    >>> from treequest import vis
    >>> state = tq.ABMCTSA().init_tree()
    >>> state.presentation = vis.Presentation(title="Options", lead="We chose B.", chart=False)
    >>> vis.build_snapshot(state).presentation.title
    'Options'
    """

    title: str | None = None
    """In place of the algorithm's name."""
    lead: str | None = None
    """Plain text that comes before the tree."""
    chart: bool = True
    """Whether the page has the chart of score by call."""

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Keeps what it can use, since a newer release may have written it.

        >>> Presentation.from_json({"title": "Options", "colour": "red"})
        Presentation(title='Options', lead=None, chart=True)
        """
        kinds = {"title": str, "lead": str, "chart": bool}
        fields = stored.items() if isinstance(stored, dict) else ()
        usable: dict[str, Any] = {name: it for name, it in fields if type(it) is kinds.get(name)}
        return cls(**usable)
