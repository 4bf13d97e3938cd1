"""Pictures for screens."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from fastapi import HTTPException

from partsight.drawing.sheets import fitted
from partsight.images import data_address, jpeg_bytes
from partsight.station.station import Station

INLINE_SIDE = 1920  # at most, of a picture inside an answer


def inline(rgb: np.ndarray | None) -> dict[str, str]:
    return {} if rgb is None else {"picture": data_address(fitted(rgb, 1, INLINE_SIDE))}


class Pictures:
    """One is made at a time and shared, so that any number of screens take one core from the line at most."""

    def __init__(self, station: Station) -> None:
        self._station, self._worker = station, ThreadPoolExecutor(1)
        self._cached = lru_cache(maxsize=4)(self._make)

    async def jpeg(self, piece: int, boxes: bool, side: int | None) -> bytes:
        return await asyncio.wrap_future(self._worker.submit(self._cached, piece, boxes, side))

    def _make(self, piece: int, boxes: bool, side: int | None) -> bytes:
        rgb = self._station.picture(piece, drawn=boxes)
        if rgb is None:
            raise HTTPException(404, "No picture of this piece is kept.")
        return jpeg_bytes(fitted(rgb, 1, min(side, max(rgb.shape))) if side else rgb)
