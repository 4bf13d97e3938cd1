"""Copy JPEG photographs under worse light. Their names stay, and so their labels stay valid.

    python -m benchmarks.inputs.relight IMAGES OUT dark|spot|warm|bright

The light is simulated: a gain on linear values, which clip, and then a sensor's noise.
"""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.common.script import parser_for

LIGHTS = "dark", "spot", "warm", "bright"
EVEN_GAINS = {"dark": 2.0**-4, "bright": 2.0**2, "warm": (0.25, 0.7, 1.4)}  # blue, green, red
SPOT_FLOOR, SPOT_PEAK, SPOT_SPREAD = 0.03, 2.5, 0.06
GAMMA = 2.2
NOISE = 2  # grey levels


def spot_gain(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    row, column = rng.uniform(0.1, 0.9, 2)
    squares = np.add.outer((np.linspace(0, 1, height) - row) ** 2, (np.linspace(0, 1, width) - column) ** 2)
    return np.atleast_3d(SPOT_FLOOR + SPOT_PEAK * np.exp(-squares / SPOT_SPREAD))


def relit(bgr: np.ndarray, light: str, rng: np.random.Generator) -> np.ndarray:
    gain = spot_gain(*bgr.shape[:2], rng) if light == "spot" else EVEN_GAINS[light]
    linear = np.minimum(np.power(bgr / 255, GAMMA) * gain, 1)
    levels = rng.normal(255 * np.power(linear, 1 / GAMMA), NOISE)
    return np.clip(np.rint(levels), 0, 255).astype(np.uint8)


def relight_folder(images: Path, out: Path, light: str) -> None:
    rng = np.random.default_rng(0)
    out.mkdir(parents=True, exist_ok=True)
    for file in sorted(images.glob("*.jpg")):
        cv2.imwrite(str(out / file.name), relit(cv2.imread(str(file)), light, rng))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("light", choices=LIGHTS)
    options = parser.parse_args()
    relight_folder(options.images, options.out, options.light)


if __name__ == "__main__":
    main()
