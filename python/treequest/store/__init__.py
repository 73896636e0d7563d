"""Checkpoints: a search in one SQLite file."""

from treequest.store.reading import load, load_rejected
from treequest.store.writing import save

__all__ = ["load", "load_rejected", "save"]
