"""A bare metal plate on a conveyor belt, in linear light of shape (3, H, W)."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from partsight.data.synthetic import textures
from partsight.data.synthetic.textures import HEIGHT, WIDTH
from partsight.data.synthetic.tracing import FORESHORTENING, LAMPS

# Stainless steel, aluminium, blue zinc and yellow zinc.
FINISHES = ((0.97, 0.97, 0.98), (0.95, 1.0, 1.06), (0.84, 0.96, 1.12), (1.06, 0.98, 0.82))
BELTS = ((0.016, 0.018, 0.021), (0.008, 0.034, 0.026), (0.01, 0.022, 0.05))
THICKNESS = 13  # of the front edge, in pixels
BEVEL = 4.5


@dataclass(frozen=True, eq=False)
class Plate:
    picture: np.ndarray
    colour: np.ndarray  # (3,)
    flat: np.ndarray  # (H, W) bool: where a part can sit


class _Sheet(NamedTuple):
    """The flat sheet that a plate is cut from, as the camera sees it."""

    along: np.ndarray  # (H, W): where each pixel lies on the sheet, from its middle
    across: np.ndarray
    half_length: float
    half_width: float
    turn: float  # radians


def draw_plate(rng: np.random.Generator, lamp: int) -> Plate:
    turn = float(rng.normal(0, 0.05))
    x = np.arange(WIDTH, dtype=np.float32) - WIDTH / 2 - float(rng.uniform(-12, 12))
    y = np.arange(HEIGHT, dtype=np.float32)[:, None] - HEIGHT / 2 + float(rng.uniform(0, 18))
    y /= FORESHORTENING
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    half_length, half_width = float(rng.uniform(335, 380)), float(rng.uniform(290, 345))
    sheet = _Sheet(x * cos + y * sin, y * cos - x * sin, half_length, half_width, turn)

    inside = -_outline(sheet, rng)
    relief, occupied = _pressings(sheet, rng)
    marks = textures.scratches(rng, int(rng.integers(25, 90)))
    height = 0.8 * inside.clip(max=BEVEL) + relief - 0.35 * marks
    face = _brushed_face(sheet, height, lamp, rng) * (1 + 1.5 * marks)
    face *= 1 + 0.55 * relief.clip(-1, 0)  # dirt gathers in the stamp

    colour = np.array(rng.choice(FINISHES), np.float32)
    top = (inside + 0.5).clip(0, 1)
    body = cv2.dilate(top, np.ones((THICKNESS, 1), np.uint8), anchor=(0, THICKNESS - 1))
    saw_marks = 1 + 0.2 * rng.standard_normal(WIDTH, np.float32)
    edge = (0.03 + 0.16 * cv2.blur(face, (31, 61))) * saw_marks
    metal = face * top + edge * (body - top)
    belt = _belt(body, lamp, rng) * (1 - body)
    picture = colour[:, None, None] * metal + np.array(rng.choice(BELTS), np.float32)[:, None, None] * belt
    return Plate(picture, colour, (inside > 3 * BEVEL) & ~occupied)


def _outline(sheet: _Sheet, rng: np.random.Generator) -> np.ndarray:
    """The distance outside a rounded rectangle, which may have a corner cut off or a notch."""
    along, across, half_length, half_width, _ = sheet
    distance = _rounded_box(along, across, half_length, half_width, float(rng.uniform(14, 50)))
    right, near = rng.choice([-1, 1], 2).tolist()
    if rng.random() < 0.5:
        corner = right * along + near * across - half_length - half_width + float(rng.uniform(70, 130))
        distance = np.maximum(distance, 0.707 * corner)
    if rng.random() < 0.5:
        notch = _rounded_box(along + right * half_length, across - float(rng.uniform(-120, 120)), 60, 42, 30)
        distance = np.maximum(distance, -notch)
    return distance


def _rounded_box(x: np.ndarray, y: np.ndarray, half_x: float, half_y: float, radius: float) -> np.ndarray:
    x, y = abs(x) - (half_x - radius), abs(y) - (half_y - radius)
    return np.sqrt(x.clip(min=0) ** 2 + y.clip(min=0) ** 2) + np.maximum(x, y).clip(max=0) - radius


def _pressings(sheet: _Sheet, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The heights of a stamped serial number and perhaps a stiffening rib, and the room they take."""
    along, across, half_length, half_width, _ = sheet
    stamp = Image.new("L", (230, 30))
    serial = f"SYNTHETIC  {rng.integers(10_000):04d}"
    ImageDraw.Draw(stamp).text((4, 2), serial, 255, ImageFont.load_default(24))
    column = along + float(rng.uniform(20, 210))
    row = across + 15 - int(rng.choice([-1, 1])) * (half_width - 42)
    relief = cv2.remap(np.asarray(stamp, np.float32) / -255, column, row, cv2.INTER_LINEAR)
    occupied = (abs(column - 115) < 115) & (abs(row - 15) < 20)
    if rng.random() < 0.6:
        half_rib = half_length * float(rng.uniform(0.4, 0.7))
        from_rib = _rounded_box(along, across - float(rng.uniform(-130, 130)), half_rib, 20, 20)
        rise = (from_rib / -20).clip(0, 1)
        relief += 7 * rise * rise * (3 - 2 * rise)
        occupied |= from_rib < 6
    return relief, occupied


def _brushed_face(sheet: _Sheet, height: np.ndarray, lamp: int, rng: np.random.Generator) -> np.ndarray:
    """The plate's brightness. Grooves scatter light, so each lamp shows as a band across them."""
    slope_x = cv2.Sobel(height, cv2.CV_32F, 1, 0, scale=1 / 8)
    slope_y = cv2.Sobel(height, cv2.CV_32F, 0, 1, scale=1 / 8)
    along, across, angle = sheet.along, sheet.across, sheet.turn * FORESHORTENING
    if rng.random() < 0.25:
        along, across, angle = across, along, sheet.turn / FORESHORTENING + np.pi / 2
    grooves = textures.brushing(rng, angle)

    # The sheet is never quite flat, which bends the bands, and each groove shifts them a little.
    place = along + float(rng.normal(0, 0.25)) * across + 14 * textures.clouds(rng, 400) + 13 * grooves
    place += 420 * (slope_x + slope_y)
    main = float(rng.uniform(-200, 200))
    second = main - float(np.sign(main) * rng.uniform(260, 400))
    sheen = float(rng.uniform(0.45, 0.95)) / (1 + ((place - main) / float(rng.uniform(55, 120))) ** 2)
    sheen += float(rng.uniform(0.1, 0.3)) / (1 + ((place - second) / 70) ** 2)
    sheen /= 1 + ((across - float(rng.uniform(-250, 250))) / 480) ** 2

    lamp_x, lamp_y, _ = LAMPS[lamp]
    facing = -lamp_x * slope_x - (lamp_y - 0.55) * slope_y
    face = (float(rng.uniform(0.07, 0.14)) + sheen) * np.exp(2.4 * facing.clip(-0.7, 0.7))
    smudges = (textures.clouds(rng, 160, 60, 20, 7) - 0.7).clip(0, 1.6)
    pits = (textures.grain(rng) - 3.3).clip(0, 0.5)
    wear = 1 - float(rng.uniform(0.05, 0.2)) * smudges - 1.2 * pits
    return face * wear * (1 + 0.075 * grooves + 0.03 * textures.grain(rng))


def _belt(body: np.ndarray, lamp: int, rng: np.random.Generator) -> np.ndarray:
    lamp_x, lamp_y, _ = LAMPS[lamp]
    shadow = cv2.warpAffine(body, np.array([[1, 0, -22 * lamp_x], [0, 1, 5 - 16 * lamp_y]]), (WIDTH, HEIGHT))
    y, x = np.indices((HEIGHT, WIDTH), np.float32, sparse=True)
    weave = np.sin(x * 1.3) * np.sin(y * 1.6)
    rubber = 1.3 + 0.16 * textures.clouds(rng, 200, 50, 12) + 0.14 * textures.grain(rng) + 0.25 * weave
    return rubber * (1 - 0.85 * cv2.blur(shadow, (17, 15)))
