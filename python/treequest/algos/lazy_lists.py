"""Long lists of nodes and trials, whose objects are made only as they are read."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, Generic, TypeVar

from treequest import _core
from treequest._core import Node

ItemT = TypeVar("ItemT")

_FIRST_SLICE = 2
_GROWTH = 8


class SlicedList(Generic[ItemT]):
    """Iterates in ever longer slices, so that stopping early costs little and finishing no more."""

    def __init__(self, length: int, between: Callable[[int, int], list[ItemT]]) -> None:
        self._length = length
        self._between = between

    def _bounds(self) -> Iterator[tuple[int, int]]:
        start = 0
        stop = _FIRST_SLICE
        while start < self._length:
            yield start, min(stop, self._length)
            start = stop
            stop *= _GROWTH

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
            if stop == length:
                return _core.list_children(self._node)[start:stop]
            return self._between(start, stop)

        return iter(SlicedList(length, between))

    def __reversed__(self) -> Iterator[Node[Any]]:
        return reversed(SlicedList(len(self), self._between))

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + _core.list_children(self._node)

    def __reduce_ex__(self, protocol: object) -> Any:
        return list, (_core.list_children(self._node),)


def _plain(value: object) -> object:
    if type(value) is LazyChildren:
        return _core.list_children(value._node)
    return value


def _on_the_whole_list(name: str) -> Callable[..., object]:
    def method(*args: object, **kwargs: object) -> object:
        return getattr(list, name)(*map(_plain, args), **kwargs)

    return method


_KEPT = {*vars(LazyChildren), "__new__", "__getattribute__", "__class_getitem__"}
for _name, _member in vars(list).items():
    if callable(_member) and _name not in _KEPT:
        setattr(LazyChildren, _name, _on_the_whole_list(_name))
