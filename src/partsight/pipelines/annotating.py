"""`partsight.draw`: a picture with what `Detector.detect` or `Inspector.inspect` said of it."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from partsight.detections import Detections
from partsight.drawing.boxes import draw_detections
from partsight.errors import PartsightError
from partsight.images import ImageSource, probe, read_rgb
from partsight.images.bit_depth import depth_of
from partsight.inspection.overlay import draw_verdict
from partsight.inspection.verdict import Inspection


def draw(image: ImageSource, result: Detections | Inspection) -> Image.Image:
    """A copy of a path, PIL image or RGB array, drawn on as by `--draw`. It shows in a notebook."""
    if isinstance(result, Inspection):
        return Image.fromarray(draw_verdict(read_at_own_depth(image), result))
    if isinstance(result, Detections):
        return Image.fromarray(draw_detections(read_at_own_depth(image), result))
    raise PartsightError(
        f"draw takes an image and then its Detections or Inspection, not {type(result).__name__}. "
        "A result of partsight.detect or partsight.inspect draws itself: result.draw()."
    )


def read_at_own_depth(image: ImageSource) -> np.ndarray:
    """Read an image at the fewest bits that hold its values, as no model says how many are in use."""
    if isinstance(image, str | os.PathLike):
        return read_rgb(image, probe(Path(image)).bit_depth)
    return read_rgb(image, depth_of(np.asarray(image)))
