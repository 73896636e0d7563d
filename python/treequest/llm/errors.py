"""What a model call can raise. Every one of these pickles, and none holds an API key."""


class ModelError(RuntimeError):
    """A call gave no usable answer. `status` is the HTTP status, if the server reported failure.

    Raise `ModelError("busy", 429)` from a model of your own, and a search waits and asks again.
    """

    cost: float | None = None
    """Set by a refiner to what the failed call spent, if that is known."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class InvalidReplyError(ModelError):
    """The model replied, but not usably. `text` is its last reply."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text

    @property
    def answer(self) -> str | None:
        """What a search keeps in the failed call's record."""
        return self.text or None


class TruncatedReplyError(InvalidReplyError):
    """The reply stopped before its end."""


class RefusalError(InvalidReplyError):
    """The model, or the server's content filter, declined to answer."""
