"""Checkpoints: any number of searches in one SQLite file, each under the key of its task."""

from treequest.store.checkpoint import save
from treequest.store.reading import load, load_records, load_rejected

__all__ = ["load", "load_records", "load_rejected", "save"]
