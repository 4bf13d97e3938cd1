"""The pictures of the last few pieces, passes too, for the screen and for whoever marks one."""

import threading
from dataclasses import dataclass

import cv2

from partsight.inspection.overlay import overlay_of
from partsight.inspection.verdict import Inspection
from partsight.sources.frame import Frame, ReadError
from partsight.station.history.pictures import Picture

MOST_PIECES = 20
MOST_BYTES = 150_000_000
SIGNATURES = {
    b"\xff\xd8": ".jpg",
    b"\x89P": ".png",
    b"BM": ".bmp",
    b"II": ".tif",
    b"MM": ".tif",
    b"RI": ".webp",
}


@dataclass(frozen=True)
class Seen:
    frame: Frame | ReadError
    inspection: Inspection

    @property
    def size(self) -> int:
        return len(self.frame.content or b"") + (
            self.frame.rgb.nbytes if isinstance(self.frame, Frame) else 0
        )

    def picture(self) -> Picture | None:
        """A file's very bytes, also a damaged one's. Its suffix comes from them: a client chose its name."""
        if content := self.frame.content:
            return Picture(content, SIGNATURES.get(content[:2], ".bin"), overlay_of(self.inspection))
        if isinstance(self.frame, ReadError):
            return None
        # Uncompressed, since PNG would hold the verdict up for longer than the network did.
        bitmap = cv2.imencode(".bmp", cv2.cvtColor(self.frame.rgb, cv2.COLOR_RGB2BGR))[1]
        return Picture(bitmap.tobytes(), ".bmp", overlay_of(self.inspection))


class Recent:
    def __init__(self) -> None:
        self._seen: dict[int, Seen] = {}
        self._lock = threading.Lock()

    def add(self, piece: int, seen: Seen) -> None:
        with self._lock:
            self._seen[piece] = seen
            while len(self._seen) > MOST_PIECES or (
                len(self._seen) > 1 and sum(each.size for each in self._seen.values()) > MOST_BYTES
            ):
                del self._seen[min(self._seen)]

    def get(self, piece: int) -> Seen | None:
        return self._seen.get(piece)
