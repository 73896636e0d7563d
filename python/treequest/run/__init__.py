"""`search` and `asearch`: one call that runs a concurrent, crash-safe search."""

from treequest.calls.outcome import Outcome
from treequest.calls.records import CallRecord
from treequest.run.entry import asearch, search
from treequest.run.result import Report, SearchResult

__all__ = ["CallRecord", "Outcome", "Report", "SearchResult", "asearch", "search"]
