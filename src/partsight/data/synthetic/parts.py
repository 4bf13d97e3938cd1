"""Lighting a traced part as metal, and setting it on the plate.

Pictures are linear light, float32, of shape (3, H, W).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from partsight.data.synthetic import tracing
from partsight.data.synthetic.shapes import KINDS

ZINC, STEEL, BRASS, COPPER = (0.9, 0.96, 1.04), (0.62, 0.62, 0.63), (0.92, 0.68, 0.33), (1.0, 0.6, 0.42)
METALS = {
    "nut": (ZINC, ZINC, STEEL, BRASS),
    "bolt": (ZINC, ZINC, STEEL, BRASS),
    "rivet": (ZINC, ZINC, COPPER),
}


@dataclass(frozen=True)
class Part:
    kind: str
    variant: int
    box: tuple[int, int, int, int]


def random_size(kind: str, variant: int, rng: np.random.Generator) -> tuple[int, int]:
    """A width and height in pixels that keep the part's proportions."""
    height, width = tracing.view(kind, variant).mask.shape
    scale = int(rng.integers(*KINDS[kind].long_side, endpoint=True)) / max(width, height)
    return round(width * scale), round(height * scale)


def cast_shadow(picture: np.ndarray, part: Part, lamp: int) -> None:
    if KINDS[part.kind].is_opening:
        return
    left, top, right, bottom = part.box
    across, down = tracing.view(part.kind, part.variant).foot
    reach_x = tracing.SHADOW_REACH * (right - left) / 2
    reach_y = reach_x * tracing.FORESHORTENING
    x, y = round(left + across * (right - left) - reach_x), round(top + down * (bottom - top) - reach_y)
    light = tracing.light_on_plate(part.kind, part.variant, lamp)
    light = cv2.resize(light, (round(2 * reach_x), round(2 * reach_y)))[max(0, -y) :, max(0, -x) :]
    patch = picture[:, max(0, y) :, max(0, x) :][:, : light.shape[0], : light.shape[1]]
    patch *= light[: patch.shape[1], : patch.shape[2]]


def paint(
    picture: np.ndarray, part: Part, lamp: int, plate_colour: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the part so that it touches all four sides of its box and nothing outside."""
    left, top, right, bottom = part.box
    patch = picture[:, top:bottom, left:right]
    mask = tracing.view(part.kind, part.variant).mask
    metal = rng.choice(METALS[part.kind]) if part.kind in METALS else plate_colour
    layers = np.zeros((*mask.shape, 4), np.float32)
    layers[mask, :3] = _shine(part, lamp, float(patch.mean()), rng)[:, None] * metal + 0.004
    layers[..., 3] = mask
    *colour, cover = cv2.split(cv2.resize(layers, (right - left, bottom - top), interpolation=cv2.INTER_AREA))
    patch[:] = patch * (1 - cover) + colour


def _shine(part: Part, lamp: int, plate_light: float, rng: np.random.Generator) -> np.ndarray:
    """The brightness of each sample of a part. Metal mirrors the room, the lamp and the plate."""
    seen = tracing.view(part.kind, part.variant)
    x, y, z = seen.points
    to_lamp = np.array(tracing.LAMPS[lamp], np.float32)

    # Turning leaves fine rings, which fan the highlights out, and handling leaves dents and dirt.
    radius = np.sqrt(x * x + y * y) + 1e-6
    rings = 0.035 * np.sin(radius * rng.uniform(45, 70) + rng.uniform(0, 6))
    waves = rng.normal(0, 7, (6, 3)).astype(np.float32)
    wear = np.sin(np.einsum("wc,cn->wn", waves, seen.points) + waves[:, :1])
    normals = seen.normals + 0.025 * wear[:3] + (rings + 0.03) * np.stack([x / radius, y / radius, 0 * z])
    normals /= np.linalg.norm(normals, axis=0)
    mirrored = 2 * (normals * tracing.TO_CAMERA).sum(axis=0) * normals - tracing.TO_CAMERA

    bearing, upward = np.arctan2(mirrored[1], mirrored[0]), mirrored[2]
    windows = (np.sin(3 * bearing + lamp) + 0.6 * np.sin(5 * bearing + rng.uniform(0, 1.5))).clip(0, 1)
    ceiling = np.exp(5 * (0.78 * upward - 0.62 * mirrored[1] - 1))
    room = 0.025 + 0.5 * windows * (1 - upward**2) + (0.15 + 0.65 * plate_light) * ceiling
    below_horizon = (0.3 - 5 * upward).clip(0, 1)
    room += below_horizon * (plate_light * (0.14 + 0.25 * windows) - room)

    towards_lamp = (mirrored * to_lamp[:, None]).sum(axis=0) - 1
    matt = (normals * to_lamp[:, None]).sum(axis=0).clip(min=0)
    from_lamp = 5 * np.exp(22 * towards_lamp) + 0.5 * np.exp(5 * towards_lamp) + 0.05 * matt
    lit = tracing.light_on_part(part.kind, part.variant, lamp)
    dirt = 1 - 0.1 * wear[3:].sum(axis=0).clip(min=0)
    shine = (room * seen.openness + from_lamp * lit) * seen.openness * dirt
    return 2 * np.tanh(shine / 2)  # or else one glinting sample outshines a whole pixel
