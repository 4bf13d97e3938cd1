"""Pictures of a network at work on one image, level by level."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from partsight._utils.files import atomic_write
from partsight._utils.text import counted
from partsight.analysis.explain.levels import LEVEL_IOU, LEVEL_MIN_SCORE, LevelArrays, detect_alone
from partsight.analysis.explain.weight_scales import draw_weight_scales
from partsight.detections import Detections
from partsight.drawing.sheets import Panel, boxed, columns_for, fitted, sheet
from partsight.errors import PartsightError
from partsight.images import save_image
from partsight.runtime.card import ModelCard

DEFAULT_CHANNELS = 4
MOST_CHANNELS = 16
MAP_SIDE = 320


def write_explanation(
    levels: Sequence[LevelArrays], card: ModelCard, rgb: np.ndarray, out: Path, channels: Sequence[int] = ()
) -> list[Detections]:
    """Write the pictures, and return what each level finds. Without `channels`, the most active are shown."""
    _require_channels(levels, channels)
    found = [detect_alone(level, card, rgb) for level in levels]
    with atomic_write(out) as draft:
        draft.mkdir()
        for number, level in enumerate(levels, start=1):
            name = f"features-{number}-{level.name.replace(' ', '-')}.png"
            save_image(draft / name, draw_features(level, rgb, channels))
        save_image(draft / "detections.png", draw_level_detections(levels, found, rgb))
        save_image(draft / "weights.png", draw_weight_scales(levels))
    return found


def _require_channels(levels: Sequence[LevelArrays], channels: Sequence[int]) -> None:
    if len(channels) > MOST_CHANNELS:
        raise PartsightError(f"{len(channels)} channels do not fit a picture. Choose up to {MOST_CHANNELS}.")
    widest = max(len(maps) for level in levels for maps in (level.source, level.fused) if maps is not None)
    for channel in channels:
        if not 0 <= channel < widest:
            raise PartsightError(f"This model has no channel {channel}. Choose from 0 to {widest - 1}.")


def draw_features(level: LevelArrays, rgb: np.ndarray, channels: Sequence[int] = ()) -> np.ndarray:
    """A row of channels before fusion and a row after it, each beside the photograph."""
    photograph = fitted(rgb, MAP_SIDE, MAP_SIDE)
    stages = {"Not fused": level.source}
    if level.fused is not None:
        stages = {"Before fusion": level.source, "After fusion": level.fused}
    panels = []
    for stage, maps in stages.items():
        count, height, width = maps.shape
        panels.append(Panel(photograph, stage, f"{counted(count, 'channel')} of {width}x{height} cells"))
        shown = channels or most_active(maps, DEFAULT_CHANNELS)
        panels += [_channel(maps, channel, photograph) for channel in shown]
    remark = "" if channels else "The channels that vary most here. "
    remark += "Black is a channel's least value, yellow its greatest."
    remark += " Fusion mixes channels: rows do not pair up." * (level.fused is not None)
    return sheet(f"Feature maps at {level.name}", remark, panels, len(panels) // len(stages))


def most_active(maps: np.ndarray, count: int) -> list[int]:
    """The channels that vary most over the image; in a map of one cell, the highest."""
    return np.lexsort((-maps.max(axis=(1, 2)), -maps.std(axis=(1, 2))))[:count].tolist()


def _channel(maps: np.ndarray, channel: int, photograph: np.ndarray) -> Panel:
    title = f"channel {channel}"
    if channel >= len(maps):
        return Panel(np.full_like(photograph, 240), title, "this map has no such channel")
    values = maps[channel]
    least, greatest = float(values.min()), float(values.max())
    shades = np.round(255 * (values - least) / (greatest - least or 1)).astype(np.uint8)
    # Cells stay sharp, since their coarseness is what a small object is up against.
    shades = cv2.resize(shades, photograph.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    remark = f"{least:.3g} to {greatest:.3g}" if least < greatest else f"{least:.3g} everywhere"
    return Panel(cv2.applyColorMap(shades, cv2.COLORMAP_INFERNO)[..., ::-1], title, remark)


def draw_level_detections(
    levels: Sequence[LevelArrays], found: Sequence[Detections], rgb: np.ndarray
) -> np.ndarray:
    panels = [
        Panel(boxed(rgb, own), level.name, counted(len(own), "detection"))
        for level, own in zip(levels, found, strict=True)
    ]
    remark = f"Finest level first. Scores from {LEVEL_MIN_SCORE}, suppressed at an IoU of {LEVEL_IOU}."
    return sheet("What each level finds alone", remark, panels, columns_for(len(panels)))
