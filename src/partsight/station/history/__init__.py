"""Every verdict of a station, and the pictures that are worth keeping."""

from partsight.inspection.record import Entry, Mark, Piece
from partsight.station.history.reading import History
from partsight.station.history.statistics import Statistics
from partsight.station.history.trigger import NotRecorded, Trigger

__all__ = ["Entry", "History", "Mark", "NotRecorded", "Piece", "Statistics", "Trigger"]
