"""Users' text, made fit for a picture."""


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


def score_label(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 1e6 else f"{score:.3g}"
