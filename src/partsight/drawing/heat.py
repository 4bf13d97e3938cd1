"""An anomaly map as a tint over its photograph."""

import cv2
import numpy as np

# Heat, and the red, green, blue and opacity that it gets. A good piece's own noise stays clear.
STOPS = np.array(
    [
        (0.7, 255, 214, 0, 0),
        (1.0, 255, 170, 0, 0.35),
        (1.3, 255, 40, 20, 0.45),
        (2.0, 235, 0, 90, 0.5),
    ]
)


def draw_heat(rgb: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A copy of `rgb`, tinted yellow where `heat` nears its limit of 1 and red beyond it.

    `heat` is a coarse map, of any size, over the whole picture. The scale is the same in every picture.
    """
    picture = np.array(rgb, order="C")
    least, most = STOPS[[0, -1], 0]
    if not (heat > least).any():
        return picture
    heat = np.nan_to_num(heat.astype(np.float32)).clip(0, most)
    levels = cv2.convertScaleAbs(cv2.resize(heat, picture.shape[1::-1]), alpha=255 / most)
    heats = np.linspace(0, most, 256)
    table = np.stack([np.interp(heats, STOPS[:, 0], each) for each in STOPS.T[1:]], axis=1)
    colour, opacity = table[:, None, :3], table[:, None, 3:]
    lookups = (1 - opacity) * np.full(3, 255), opacity * colour
    through, tint = (cv2.applyColorMap(levels, each.round().astype(np.uint8)) for each in lookups)
    return cv2.add(cv2.multiply(picture, through, scale=1 / 255), tint)
