"""Users' text, made fit for a picture."""

from collections.abc import Callable, Iterable

# Beyond these, scores differ by rounding alone.
_MOST_DIGITS = 12
_DISTINCT_SHARE = 0.8


def printable(text: str) -> str:
    """Spells out control characters and lone surrogates, as Python's `repr` does."""
    if text.isprintable():
        return text
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in text)


def short_label(value: object, length: int) -> str:
    """One line of at most `length` characters of the text, and an ellipsis if there is more."""
    text = str(value)
    # Only the start of a long state is read, with room for the indentation that is dropped.
    start = text[: 2 * length + 40]
    line = " ".join(start.split())
    return printable(line[:length]) + "…" * (len(line) > length or len(start) < len(text))


def score_format(
    scores: Iterable[float | None], digits: int, *, padded: bool = False
) -> Callable[[float | None], str]:
    """Writes scores with at least this many digits, and with enough to tell most of them apart.

    >>> score_format([0.99991, 0.99987, 0.5], 2)(0.99991)
    '0.99991'
    """
    distinct = {score for score in scores if score is not None}

    def distinct_at(digits: int) -> int:
        return len({f"{score:.{digits}g}" for score in distinct})

    enough = _DISTINCT_SHARE * distinct_at(_MOST_DIGITS)
    digits = next(it for it in range(digits, _MOST_DIGITS + 1) if distinct_at(it) >= enough)

    def text_of(score: float | None) -> str:
        if score is None:
            return "none"
        if 10 ** max(2, digits - 1) <= abs(score) < 10**_MOST_DIGITS:
            return f"{score:.0f}"
        # So that 1.00 stands beside 0.90.
        shown = max(digits, 3) if abs(score) >= 1 or not score else digits
        return f"{score:{'#' * padded}.{shown}g}"

    return text_of
