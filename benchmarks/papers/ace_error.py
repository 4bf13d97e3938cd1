"""ACE's error against its definition, at every pixel of real photographs, and its speed against CLAHE.

    python -m benchmarks.papers.ace_error DATA [--only error|speed] [--photographs N]

DATA holds one folder for each set, with its photographs somewhere under train/ or images/.
The exit status is 1 if the error or the time is over its limit.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from scipy import fft

from benchmarks.common.script import parser_for
from benchmarks.common.stopwatch import milliseconds
from partsight.images import find_images, read_rgb
from partsight.images.ace import ace

SLOPE = 5
MEAN_ERROR, LARGEST_ERROR, TIME_RATIO = 0.5, 4, 3


def exact_response(channel: np.ndarray) -> np.ndarray:
    """The definition's sums without approximation: a full-size convolution for each grey that occurs."""
    height, width = channel.shape
    padded = [fft.next_fast_len(2 * side - 1, real=True) for side in channel.shape]
    down, across = (np.minimum(np.arange(side), side - np.arange(side)) for side in padded)
    spectrum = fft.rfft2(weights(down[:, None] + across)).real.astype(np.float32)

    def weighted_sum(terms: np.ndarray) -> np.ndarray:
        return fft.irfft2(fft.rfft2(terms, padded) * spectrum, padded)[:height, :width]

    values = channel.astype(np.float32)
    response = np.zeros_like(values)
    for grey in np.unique(values):
        np.copyto(response, weighted_sum(r(grey - values)), where=values == grey)
    response /= weighted_sum(np.ones_like(values))

    # The plain sum, which would take hours for a whole frame, vouches for it at a few pixels.
    rows, columns = np.ogrid[:height, :width]
    for y, x in [(0, 0), *np.random.default_rng(0).integers(channel.shape, size=(8, 2))]:
        plain = np.average(r(values[y, x] - values), weights=weights(abs(rows - y) + abs(columns - x)))
        assert abs(plain - response[y, x]) < 1e-4
    return response


def weights(distances: np.ndarray) -> np.ndarray:
    return (distances > 0) / np.maximum(distances, 1)


def r(differences: np.ndarray) -> np.ndarray:
    return np.clip(differences * (SLOPE / 255), -1, 1)


def errors(rgb: np.ndarray) -> tuple[float, float]:
    """The mean and the largest error in grey levels, each under the scaling where it is worse."""
    # A grey photograph has the same channel three times.
    channels = rgb[..., :1] if (rgb == rgb[..., :1]).all() else rgb
    response = np.dstack([exact_response(channel) for channel in np.moveaxis(channels, 2, 0)])
    gain = 255 / np.ptp(response, axis=(0, 1))
    exact = {"paper": 127.5 + gain * response, "min-max": gain * (response - response.min(axis=(0, 1)))}
    both = [abs(ace(rgb, SLOPE, scaling=name) - image.clip(0, 255).round()) for name, image in exact.items()]
    return max(error.mean() for error in both), max(error.max() for error in both)


def report_error(sets: dict[str, list[Path]], count: int) -> bool:
    print(f"Error in grey levels, worst of {count} photographs (limits: {MEAN_ERROR} and {LARGEST_ERROR})")
    met = True
    for name, paths in sets.items():
        photographs = [read_rgb(path) for path in paths[:: max(1, len(paths) // count)][:count]]
        quarters = [
            cv2.resize(rgb, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for rgb in photographs
        ]
        for images in (photographs, quarters):
            mean, largest = np.max([errors(rgb) for rgb in images], axis=0)
            size = f"{images[0].shape[1]}x{images[0].shape[0]}"
            print(f"  {name:10} {size:>9}  mean {mean:.2f}  largest {largest:.0f}", flush=True)
            met &= mean <= MEAN_ERROR and largest <= LARGEST_ERROR
    return met


def report_speed(sets: dict[str, list[Path]]) -> bool:
    largest = max((read_rgb(paths[0]) for paths in sets.values()), key=np.size)
    frame = cv2.resize(largest, (1920, 1080))
    clahe = cv2.createCLAHE(clipLimit=2, tileGridSize=(8, 8))
    methods = {
        "ACE": lambda: ace(frame, SLOPE),
        "CLAHE": lambda: cv2.merge([clahe.apply(channel) for channel in cv2.split(frame)]),
    }
    times_ms: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(101):
        for name, method in methods.items():
            times_ms[name].append(milliseconds(method))

    print(f"A 1920x1080 colour frame, interleaved, with {cv2.getNumThreads()} threads in OpenCV")
    for name, (first, *rest) in times_ms.items():
        low, median, high = np.percentile(rest, [10, 50, 90])
        print(
            f"  {name:6} median {median:.1f} ms, 80% within {low:.1f} to {high:.1f}, first call {first:.0f}"
        )
    ratio = np.median(times_ms["ACE"][1:]) / np.median(times_ms["CLAHE"][1:])
    print(f"  ratio {ratio:.2f} (limit: {TIME_RATIO})")
    return ratio <= TIME_RATIO


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["error", "speed"])
    parser.add_argument("--photographs", type=int, default=2, help="from each set")
    options = parser.parse_args()
    folders = sorted([*options.data.glob("*/train"), *options.data.glob("*/images")])
    sets = {folder.parent.name: paths for folder in folders if (paths := find_images(folder))}
    if not sets:
        parser.error(f"{options.data} has no photographs under */train or */images")
    fast = options.only == "error" or report_speed(sets)
    close = options.only == "speed" or report_error(sets, options.photographs)
    sys.exit(0 if fast and close else 1)


if __name__ == "__main__":
    main()
