"""From pixels to millimetres on the table, and the file that holds it."""

import hashlib
import os
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from partsight._utils.files import atomic_write
from partsight._utils.guard import Kind
from partsight.boxes import centres, sides
from partsight.detections import Detections
from partsight.errors import PartsightError
from partsight.geometry.homography import Size, corners_of, transform

MOST_BYTES = 100_000
CALIBRATION = Kind("a calibration", lambda path: b'"square_mm"' in _start_of(path))

Row = tuple[float, float, float]


class Calibration(BaseModel):
    """Pixels to millimetres, which count from the frame's top left, with x along its middle row."""

    model_config = {"frozen": True, "extra": "forbid", "allow_inf_nan": False}

    format_version: Literal[1] = 1
    frame_size: tuple[PositiveInt, PositiveInt]
    square_mm: PositiveFloat
    homography: tuple[Row, Row, Row]  # from undistorted pixels to millimetres
    distortion: float = Field(default=0, gt=-0.3, lt=1)  # see `undistorted`
    corners: PositiveInt  # of the chessboard, that were fitted
    board_share: float = Field(ge=0, le=1)  # of the frame, inside those corners
    error_mm: float = Field(ge=0)  # root mean square distance of the corners from the fit
    worst_mm: float = Field(ge=0)
    _sha256: str | None = None

    @model_validator(mode="after")
    def _maps_the_whole_frame(self) -> Self:
        matrix = np.array(self.homography)
        corners = undistorted(corners_of(self.frame_size), self.frame_size, self.distortion)
        depths = corners @ matrix[2, :2] + matrix[2, 2]
        if depths.min() * depths.max() <= 0 or np.linalg.matrix_rank(matrix) < 3:
            raise ValueError("the table does not fill the frame")
        return self

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        remedy = "Write one with `partsight calibrate`."
        if not Path(path).is_file():
            raise PartsightError(f"{path}: there is no such calibration file. {remedy}")
        content = _start_of(Path(path))
        try:
            calibration = cls.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            problems = {".".join(map(str, each["loc"])): each["msg"] for each in error.errors()}
            if "format_version" in problems and "frame_size" not in problems:
                raise PartsightError(
                    f"{path} is from a newer Partsight. Upgrade, or calibrate again."
                ) from error
            where, what = next(iter(problems.items()))
            problem = f"{where}: {what}" if where else what
            raise PartsightError(f"{path} is not a calibration ({problem}). {remedy}") from error
        calibration._sha256 = hashlib.sha256(content).hexdigest()
        return calibration

    def save(self, path: str | os.PathLike) -> None:
        with atomic_write(Path(path)) as draft:
            draft.write_bytes(self._content())

    @property
    def sha256(self) -> str:
        """The hash of the file that the calibration was read from, or that `save` writes."""
        return self._sha256 or hashlib.sha256(self._content()).hexdigest()

    @property
    def mm_per_pixel(self) -> float:
        """The size of a pixel in the middle of the frame."""
        pixel = np.tile(self.frame_size, 2) / 2 + [-0.5, -0.5, 0.5, 0.5]
        return float(self.measure(pixel[None])[0].mean())

    def refusal(self, size: Size) -> str | None:
        """Why a frame of this size cannot be measured, if it cannot."""
        if tuple(size) == self.frame_size:
            return None
        return "the frame is {}x{} pixels, but the calibration is for {}x{}".format(*size, *self.frame_size)

    def to_mm(self, points: np.ndarray) -> np.ndarray:
        """Points of shape (..., 2), from pixels to millimetres."""
        return transform(np.array(self.homography), undistorted(points, self.frame_size, self.distortion))

    def measure(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's width and height, and its centre, both of shape (N, 2).

        On the table a box is a slanted quadrilateral. Its opposite sides are read like the jaws of a caliper,
        square to themselves: a box around the mapped corners would make a round part too large.
        """
        boxes = np.asarray(boxes, float).reshape(-1, 4)
        middle, reach = centres(boxes), np.maximum(sides(boxes), 1e-3) / 2
        across, down = (
            self.to_mm(middle + reach * way) - self.to_mm(middle - reach * way) for way in np.eye(2)
        )
        area = abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0])
        return area[:, None] / np.linalg.norm([down, across], axis=2).T, self.to_mm(middle)

    def records(self, detections: Detections) -> list[dict[str, Any]]:
        """`detections.to_records()`, each with its `size_mm` and `centre_mm`."""
        sizes, places = (each.round(3).tolist() for each in self.measure(detections.boxes))
        return [
            record | {"size_mm": size, "centre_mm": place}
            for record, size, place in zip(detections.to_records(), sizes, places, strict=True)
        ]

    def _content(self) -> bytes:
        return (self.model_dump_json(indent=2) + "\n").encode()


def undistorted(points: np.ndarray, size: Size, distortion: float) -> np.ndarray:
    """Points moved from the frame's centre by `distortion` times r squared, where r is 1 at its corners."""
    middle = np.divide(size, 2)
    offsets = np.asarray(points, float) - middle
    return middle + offsets * (1 + distortion * (offsets**2).sum(axis=-1, keepdims=True) / (middle @ middle))


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MOST_BYTES)
