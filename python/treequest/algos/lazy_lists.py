"""Long lists of nodes and trials, whose objects are made only as they are read."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, Generic, TypeVar

from treequest import _core
from treequest._core import Node

ItemT = TypeVar("ItemT")

_FIRST_SLICE, _GROWTH = 2, 8


class SlicedList(Generic[ItemT]):
    """Iterates in ever longer slices, so that stopping early costs little and finishing no more."""

    def __init__(self, length: int, between: Callable[[int, int], list[ItemT]]) -> None:
        self._length, self._between = length, between

    def _bounds(self) -> Iterator[tuple[int, int]]:
        start, stop = 0, _FIRST_SLICE
        while start < self._length:
            yield start, min(stop, self._length)
            start, stop = stop, stop * _GROWTH

    def __iter__(self) -> Iterator[ItemT]:
        return chain.from_iterable(self._between(*bounds) for bounds in self._bounds())

    def __reversed__(self) -> Iterator[ItemT]:
        end = self._length
        slices = (self._between(end - stop, end - start) for start, stop in self._bounds())
        return chain.from_iterable(map(reversed, slices))


class LazyChildren(list[Node[Any]]):
    """The `children` of a wide node. It is a `list`, but holds nothing: the core has the items."""

    __slots__ = ("_node",)

    def __init__(self, node: Node[Any]) -> None:
        self._node = node

    def __len__(self) -> int:
        return _core.count_children(self._node)

    def __getitem__(self, index: Any) -> Any:
        try:
            places = range(len(self))[index]
        except IndexError:
            raise IndexError("list index out of range") from None
        if not isinstance(places, range):
            return self._between(places, places + 1)[0]
        if places.step == 1:
            return self._between(places.start, places.stop)
        return _core.list_children(self._node)[index]

    def _between(self, start: int, stop: int) -> list[Node[Any]]:
        return _core.children_between(self._node, start, stop)

    def __iter__(self) -> Iterator[Node[Any]]:
        length = len(self)

        def between(start: int, stop: int) -> list[Node[Any]]:
            # A reader who gets to the end may well come again, so the node keeps the whole list.
            whole = stop == length
            return (
                _core.list_children(self._node)[start:stop] if whole else self._between(start, stop)
            )

        return iter(SlicedList(length, between))

    def __reversed__(self) -> Iterator[Node[Any]]:
        return reversed(SlicedList(len(self), self._between))

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + _core.list_children(self._node)

    def __reduce_ex__(self, protocol: object) -> Any:
        return list, (_core.list_children(self._node),)


def _on_the_whole_list(name: str) -> Callable[..., Any]:
    def method(self: LazyChildren, *args: Any, **kwargs: Any) -> Any:
        lists = (
            _core.list_children(it._node) if type(it) is LazyChildren else it
            for it in (self, *args)
        )
        return getattr(list, name)(*lists, **kwargs)

    return method


for _name, _member in vars(list).items():
    if callable(_member) and _name not in {
        *vars(LazyChildren),
        "__new__",
        "__getattribute__",
        "__class_getitem__",
    }:
        setattr(LazyChildren, _name, _on_the_whole_list(_name))
