"""Results on disk."""

from conjugant.storage.results import check_destination, load, redraw, save

__all__ = ["check_destination", "load", "redraw", "save"]
