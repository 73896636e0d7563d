"""`search` and `asearch`: one call that runs a concurrent, crash-safe search."""

from treequest.calls.outcome import Outcome
from treequest.calls.records import CallRecord
from treequest.run.context import Context
from treequest.run.entry import asearch, search
from treequest.run.result import Report, SearchResult

__all__ = ["CallRecord", "Context", "Outcome", "Report", "SearchResult", "asearch", "search"]
