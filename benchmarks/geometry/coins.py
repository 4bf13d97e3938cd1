"""How exact a box is as a gauge: euro coins beside a chessboard, against the mint's diameters.

    python -m benchmarks.geometry.coins PHOTOS --boxes boxes.json --sheet coins.png
    python -m benchmarks.geometry.coins PHOTOS --boxes boxes.json --names names.json [--model MODEL]

The first fits a circle to each coin, and draws them all at one size, so that each is named from its picture
and never from its diameter. names.json maps a photograph's name to its coins' names, in the sheet's order.
The second calibrates from each photograph and measures those boxes, or else a model's detections.
"""

import json
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

import partsight
from benchmarks.common.script import parser_for
from partsight.boxes import iou
from partsight.geometry.chessboard import calibrate
from partsight.images import find_images, read_rgb, save_image

SQUARE_MM = 12.5
MINT_MM = {"5c": 21.25, "10c": 19.75, "20c": 22.25, "50c": 24.25, "1e": 23.25, "2e": 25.75}
TOLERANCE_MM = 0.3
TILE = 240


def rough_circles(rgb):
    small = cv2.resize(rgb, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
    blue = cv2.normalize(small[..., 2].copy(), None, 0, 255, cv2.NORM_MINMAX)
    circles = cv2.HoughCircles(
        blue, cv2.HOUGH_GRADIENT, 1, 44, param1=120, param2=22, minRadius=22, maxRadius=35
    )
    return sorted(circles[0] * 8, key=lambda circle: (circle[1] // 500, circle[0]))


def fitted_box(rgb, circle):
    """Of the circle through the outermost steep edge on each ray. A raised border has an inner one too."""
    x, y, radius = circle
    smooth = cv2.GaussianBlur(rgb, (0, 0), 1.5)
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    ways = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    for reach in 30, 16, 12:
        radii = radius + np.arange(-reach, reach, 0.5)
        places = (np.array([x, y]) - 0.5 + ways[:, None] * radii[:, None]).astype(np.float32)
        rays = cv2.remap(smooth, places, None, cv2.INTER_LINEAR).astype(float)
        slopes = np.linalg.norm(np.gradient(rays, axis=1), axis=2)
        peaks = (slopes == maximum_filter1d(slopes, 7)) & (slopes >= 0.5 * slopes.max(axis=1, keepdims=True))
        rim = np.array([x, y]) + ways * radii[::-1][peaks[:, ::-1].argmax(axis=1), None]
        kept = np.ones(len(rim), bool)
        for _ in range(8):
            terms = np.column_stack([2 * rim, np.ones(len(rim))])
            x, y, rest = np.linalg.lstsq(terms[kept], (rim[kept] ** 2).sum(axis=1))[0]
            radius = np.sqrt(rest + x**2 + y**2)
            errors = abs(np.linalg.norm(rim - [x, y], axis=1) - radius)
            kept = errors <= np.quantile(errors, 0.6)
    return [round(float(each), 1) for each in (x - radius, y - radius, x + radius, y + radius)]


def label(photos, boxes_file, sheet):
    boxes, tiles = {}, []
    for number, path in enumerate(photos):
        rgb = read_rgb(path)
        boxes[path.name] = [fitted_box(rgb, circle) for circle in rough_circles(rgb)]
        for index, (left, top, right, _) in enumerate(boxes[path.name]):
            zoom = 0.9 * TILE / (right - left)
            matrix = np.array([[zoom, 0, 0.05 * TILE - zoom * left], [0, zoom, 0.05 * TILE - zoom * top]])
            tile = cv2.normalize(cv2.warpAffine(rgb, matrix, (TILE, TILE)), None, 0, 255, cv2.NORM_MINMAX)
            tile = cv2.circle(tile, (TILE // 2, TILE // 2), round(0.45 * TILE), (0, 255, 0))
            tiles.append(cv2.putText(tile, f"{number}.{index}", (2, 18), 0, 0.6, (255, 0, 0), 2))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % 6)
    save_image(sheet, np.vstack([np.hstack(tiles[start : start + 6]) for start in range(0, len(tiles), 6)]))
    boxes_file.write_text(json.dumps(boxes))


def measure(photos, boxes, names, detector):
    errors, own_errors = [], []
    for path in photos:
        calibration = calibrate(path, SQUARE_MM)
        own_errors.append(calibration.error_mm)
        gauges = np.array(boxes[path.name])
        if detector:
            found = np.vstack([detector.detect(path).boxes, [0, 0, 0, 0]])
            overlaps = iou(gauges, found)
            gauges = found[np.where(overlaps.max(axis=1) > 0.5, overlaps.argmax(axis=1), -1)]  # or missed
        diameters = calibration.measure(gauges)[0].mean(axis=1)
        errors += [mm - MINT_MM[name] for mm, name in zip(diameters, names[path.name], strict=True)]
    errors = np.array(errors)
    print(f"Calibrations' own error: {min(own_errors):.3f} to {max(own_errors):.3f} mm")
    print(f"Within {TOLERANCE_MM} mm: {(abs(errors) <= TOLERANCE_MM).sum()} of {len(errors)} coins")
    print(
        f"Error: median {np.median(errors):+.2f} mm, nine in ten within {np.quantile(abs(errors), 0.9):.2f}"
    )
    print(f"Worst: {abs(errors).max():.2f} mm")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--boxes", type=Path, required=True)
    for option in "--sheet", "--names", "--model":
        parser.add_argument(option, type=Path)
    given = parser.parse_args()
    if given.names:
        labels = (json.loads(path.read_bytes()) for path in (given.boxes, given.names))
        measure(find_images(given.photos), *labels, partsight.load(given.model) if given.model else None)
    else:
        label(find_images(given.photos), given.boxes, given.sheet)


if __name__ == "__main__":
    main()
