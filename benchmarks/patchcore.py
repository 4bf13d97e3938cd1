"""Partsight beside anomalib's PatchCore with its defaults, on the same good pieces in one run.

    python benchmarks/patchcore.py SETS [--sets plate panel commutator] [--most 54]

Needs `pip install anomalib`. Both learn from at most `--most` good pieces, since PatchCore's time grows with
their square, and are scored on the test pieces that good_pieces.py holds back. Training is timed from the
files, and a frame from its pixels. Run nothing else meanwhile.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from anomalib.models import Patchcore
from commands import row
from good_pieces import held_back
from scipy.stats import mannwhitneyu

import partsight
from partsight.images import find_images, read_rgb

Score = Callable[[np.ndarray], float]


def ours(good: list[Path]) -> Score:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "good")).mkdir()
        for path in good:
            (folder / path.name).symlink_to(path.resolve())
        partsight.train(good=folder, out=Path(scratch, "model"))
        inspector = partsight.load_inspector(Path(scratch, "model"))
    return lambda rgb: inspector.inspect(rgb).score or np.inf


@torch.no_grad()
def patchcore(good: list[Path]) -> Score:
    """Its own preprocessing, model and coreset, without Lightning's loop around them."""
    peer = Patchcore()

    def batch(rgb: np.ndarray) -> torch.Tensor:
        return peer.pre_processor.transform(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255)

    peer.model.train().feature_extractor.eval()
    for path in good:
        peer.model(batch(read_rgb(path)))
    peer.fit()
    peer.model.eval()
    return torch.no_grad()(lambda rgb: float(peer.model(batch(rgb)).pred_score))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=("plate", "panel", "commutator"))
    parser.add_argument("--most", type=int, default=54)
    options = parser.parse_args()
    row("Set", "Good pieces", "Method", "AUROC", "Seconds to train", "ms a frame")
    for name in options.sets:
        good, test = find_images(options.data / name / "train" / "good"), held_back(options.data / name)
        good = [good[row] for row in np.unique(np.linspace(0, len(good) - 1, options.most).astype(int))]
        faulty = np.array([path.parent.name != "good" for path in test])
        for method in ours, patchcore:
            started = time.perf_counter()
            score, times, scores = method(good), [], []
            training = time.perf_counter() - started
            for rgb in map(read_rgb, test):
                started = time.perf_counter()
                scores.append(score(rgb))
                times.append(time.perf_counter() - started)
            pairs = mannwhitneyu(*(np.array(scores)[side] for side in (faulty, ~faulty))).statistic
            auroc = 100 * pairs / faulty.sum() / (~faulty).sum()
            row(name, len(good), method.__name__, auroc, training, 1000 * np.median(times))


if __name__ == "__main__":
    main()
