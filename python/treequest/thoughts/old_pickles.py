"""Opens a `BeamResult` that version 0.4.0 pickled."""

from array import array
from itertools import chain
from typing import Any

from treequest import _core


class _Fields:
    pass


class _Values(array):  # type: ignore[type-arg]
    pass


CLASSES: dict[str, type] = {"_Level": _Fields, "_CheckedValues": _Values}


def converted_beam(fields: dict[str, Any]) -> dict[str, Any]:
    level = fields.pop("_level")
    tree, beam = fields["search_tree"].tree, list(level.survivors if level.depth else ())
    replies = {
        node.expand_idx: [child.state for child in node.children]
        for node in tree.get_nodes()
        if node.depth < level.depth
    }
    _core.set_answers(tree, beam)
    return {
        **fields,
        "stop_reason": "error" if any(level.proposals.values()) else "finished",
        "solved": bool(beam) and not any(level.proposals.values()),
        "depth": level.depth,
        "task": None,
        "pending": list(chain.from_iterable(level.proposals.get(it, ()) for it in level.survivors)),
        "pending_values": level.values,
        "_replies": replies | level.proposals,
        "_beam": beam,
    }
