"""Every verdict of a station, and the pictures that are worth keeping."""

from partsight.station.history.piece import Entry, Mark, NotRecorded, Piece, Trigger
from partsight.station.history.reading import History
from partsight.station.history.statistics import Statistics

__all__ = ["Entry", "History", "Mark", "NotRecorded", "Piece", "Statistics", "Trigger"]
