"""Thresholds for a stated miss rate, and storing them in the model.

A stricter target never lets more through: each step here keeps that, and so does the lower of two steps.
"""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partsight._utils.files import atomic_write
from partsight.errors import ModelError
from partsight.evaluation import tradeoff
from partsight.evaluation.provenance import Provenance, settle_provenance, stage_provenance
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.inspection.inspector import Inspector
from partsight.qualification.figures import trade_off
from partsight.qualification.trials import Trial
from partsight.runtime.anomaly_map import ANOMALY
from partsight.runtime.model_folder import CARD, PHOTOGRAPHS


@dataclass(frozen=True)
class Proposal:
    thresholds: dict[str, float]
    chosen_on: list[Trial]


def tunable_classes(inspector: Inspector) -> list[str]:
    """The labelled defects, unless the rules name parts alone. One factor would pull them apart."""
    labelled = [name for name in inspector.counted_classes if name in inspector.detector.classes]
    parts = [name for name in labelled if name in inspector.rule_set.parts]
    defects = [name for name in labelled if name not in parts]
    return parts if parts and {*defects} <= {*inspector.unruled_classes} else defects or [ANOMALY]


def propose(
    inspector: Inspector,
    trials: Sequence[Trial],
    scores: Mapping[str, np.ndarray],
    miss_rate: float,
) -> Proposal:
    """From the labelled objects of each kind of defect, and from whole pieces where those will not do."""
    current, parts = inspector.thresholds, inspector.rule_set.parts
    tunable = {name: current[name] for name in tunable_classes(inspector)}
    points = trade_off(trials, lambda seen, factor: inspector.judge(seen, tradeoff.at_limit(tunable, factor)))
    # To miss a part rejects a good piece. It is a false one that lets a faulty piece through.
    proposed = {
        name: threshold_for(scores[name], miss_rate, threshold)
        for name, threshold in tunable.items()
        if name not in parts and len(scores.get(name, ()))
    }
    if proposed and all(trial.sample.labelled for trial in trials if trial.faulty):
        # A box that fits no label still fails the piece, so pieces may reach a target that objects miss.
        tunable = {name: tunable[name] for name in proposed if not _reachable(scores[name], miss_rate)}
    limit = limit_for(points, miss_rate, may_always_rise=not parts.isdisjoint(tunable))
    for name, threshold in tradeoff.at_limit(tunable, limit).items():
        proposed[name] = min(max(threshold, min(LOWEST_SCORE, current[name])), proposed.get(name, 1))
    return Proposal(current | proposed, [trial for trial in trials if tunable or len(trial.sample.labels)])


def threshold_for(scores: np.ndarray, miss_rate: float, current: float) -> float:
    """The highest threshold that is expected to miss no more than this share of new objects, or else fewest.

    `scores` has each object's, with NaN for one that was not found.
    """
    found = np.sort(scores[scores >= LOWEST_SCORE])
    if not len(found):
        return current
    spare = _allowed_misses(len(scores), miss_rate) - (len(scores) - len(found))
    at = math.floor(found[max(spare, 0)] * 1e4) / 1e4
    # Too few objects can show that a threshold is too high, but never that it may rise.
    return at if spare >= 0 else min(at, current)


def limit_for(points: Sequence[tradeoff.Point], miss_rate: float, *, may_always_rise: bool = False) -> float:
    """Likewise for whole pieces. Of the limits that will do, it is the one that rejects fewest good ones."""
    if not (faulty := tradeoff.as_it_stands(points).escapes.of):
        return 1
    allowed = _allowed_misses(faulty, miss_rate)
    best = tradeoff.best_within(points, allowed)
    return best.limit if may_always_rise or best.escapes.count <= allowed else min(best.limit, 1)


def store_thresholds(folder: Path, sha256: str, thresholds: Mapping[str, float], met: Provenance) -> None:
    """Change the model whose card has this hash. `met` includes the images that chose the thresholds.

    Two files are replaced and the folder stays, with whatever else is being written into it.
    """
    content = (folder / CARD).read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ModelError(f"{folder} changed while it was measured, so nothing is stored. Qualify it again.")
    card = json.loads(content)
    card["thresholds"] |= thresholds
    card["sha256"][PHOTOGRAPHS] = stage_provenance(folder, met)
    with atomic_write(folder / CARD) as draft:
        draft.write_text(json.dumps(card, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    settle_provenance(folder)


def _reachable(scores: np.ndarray, miss_rate: float) -> bool:
    return int((~(scores >= LOWEST_SCORE)).sum()) <= max(_allowed_misses(len(scores), miss_rate), 0)


def _allowed_misses(samples: int, miss_rate: float) -> int:
    """-1 if there are too few samples to show this rate.

    A new score is as likely to fall in any gap between them as in another, so a threshold at the k-th lowest
    of n misses k in n + 1.
    """
    return math.floor(miss_rate * (samples + 1) + 1e-9) - 1
