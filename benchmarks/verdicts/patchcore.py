"""Partsight beside anomalib's PatchCore with its defaults, on the same good pieces in one run.

    python -m benchmarks.verdicts.patchcore DATA SETS [--sets plate commutator] [--most 54]

Needs `pip install anomalib`. Both learn from at most `--most` good pieces, since PatchCore's time grows with
their square, and are scored on the test pieces that did not serve to design Partsight's method. Training is
timed from the files, so no model is kept, and a frame from its pixels. Run nothing else meanwhile.
"""

import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

import partsight
from benchmarks.common.bench import Bench, bench_parser, open_bench
from benchmarks.common.markdown import header, row
from benchmarks.common.piece_scores import auroc, held_back, is_good
from benchmarks.common.script import require, workplace
from partsight.images import find_images, read_rgb

NAMES, MOST = ("thread", "sensor", "plate", "commutator"), 54
Score = Callable[[np.ndarray], float]


def ours(good: list[Path]) -> Score:
    with workplace() as scratch:
        (folder := scratch / "good").mkdir()
        for path in good:
            (folder / path.name).symlink_to(path.resolve())
        partsight.train(good=folder, out=scratch / "model")
        inspector = partsight.load_inspector(scratch / "model")
    return lambda rgb: np.inf if (score := inspector.inspect(rgb).score) is None else score


def patchcore(good: list[Path]) -> Score:
    """Its own preprocessing, model and coreset, without Lightning's loop around them."""
    import torch
    from anomalib.models import Patchcore

    peer = Patchcore()

    def batch(rgb: np.ndarray) -> torch.Tensor:
        return peer.pre_processor.transform(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255)

    peer.model.train().feature_extractor.eval()
    with torch.no_grad():
        for path in good:
            peer.model(batch(read_rgb(path)))
        peer.fit()
    peer.model.eval()
    return torch.no_grad()(lambda rgb: float(peer.model(batch(rgb)).pred_score))


def measure(bench: Bench, names: Sequence[str] = NAMES, most: int = MOST) -> None:
    require("anomalib")
    import_module("anomalib.models")  # now, or the first training would pay for loading it and torch
    header("Set", "Good pieces", "Method", "AUROC", "Seconds to train", "ms a frame")
    for name in names:
        good, test = find_images(bench.path(f"{name}/train/good")), held_back(bench.path(f"{name}/test"))
        good = [good[place] for place in np.unique(np.linspace(0, len(good) - 1, most).astype(int))]
        for method in ours, patchcore:
            started = time.perf_counter()
            score, times, scores = method(good), [], {True: [], False: []}
            training = time.perf_counter() - started
            for path in test:
                rgb, started = read_rgb(path), time.perf_counter()
                scores[is_good(path)].append(score(rgb))
                times.append(time.perf_counter() - started)
            area = auroc(scores[True], scores[False])
            row(name, len(good), method.__name__, area, training, 1000 * np.median(times))


def main() -> None:
    parser = bench_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=NAMES)
    parser.add_argument("--most", type=int, default=MOST)
    options = parser.parse_args()
    with open_bench(options) as bench:
        measure(bench, options.sets, options.most)


if __name__ == "__main__":
    main()
