"""What rendering raises."""


class VisualizationError(Exception):
    """The base of the errors below. An unknown format raises it directly."""


class DependencyNotFoundError(VisualizationError):
    """A program or package that the format needs is not installed."""


class InvalidStateError(VisualizationError):
    """The object to render is neither a search nor a usable snapshot."""


class RenderError(VisualizationError):
    """The output could not be made or written."""


class SecurityWarning(UserWarning):
    """For programs that filter it. Nothing issues it, since pages run no code from a search."""
