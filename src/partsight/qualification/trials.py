"""Each photograph is inspected once, and kept so that it can be judged at any thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partsight.data.dataset import Dataset, Sample
from partsight.detections import Detections
from partsight.errors import ImageError
from partsight.evaluation.metrics import voc
from partsight.evaluation.metrics.matching import pair_up
from partsight.evaluation.thresholds import LOWEST_SCORE
from partsight.inspection.inspector import Inspector
from partsight.inspection.observation import Doubt, Observation
from partsight.inspection.record import Cause


@dataclass(frozen=True)
class Trial:
    sample: Sample
    faulty: bool  # by the rules, applied to its labels
    seen: Observation  # down to a low score
    photograph: int = 0  # equal for copies


def run_trial(inspector: Inspector, dataset: Dataset, sample: Sample) -> Trial:
    labelled = Detections(sample.boxes, np.ones(len(sample.labels)), sample.labels, dataset.classes)
    try:
        seen = inspector.observe(inspector.detector.read(sample.path), min_score=LOWEST_SCORE)
    except ImageError as error:
        seen = Observation(
            Detections.empty(inspector.detector.classes), doubt=Doubt(str(error), Cause.UNREADABLE)
        )
    return Trial(sample, not inspector.allows(labelled), seen)


def object_scores(inspector: Inspector, dataset: Dataset, trials: Sequence[Trial]) -> dict[str, np.ndarray]:
    """For each class that a rule counts, each object's score, in one inspected copy of each photograph."""
    once = list({trial.photograph: trial for trial in reversed(trials) if not trial.seen.doubt}.values())
    # A hard object is a defect all the same, and the true verdict counts it.
    samples = (replace(trial.sample, difficult=np.zeros_like(trial.sample.difficult)) for trial in once)
    pairing = pair_up(dataset.with_samples(samples), [trial.seen.detections for trial in once])
    scores, names = voc.object_scores(pairing), np.array(pairing.classes, object)[pairing.object_labels]
    ruled = [name for name in inspector.detector.classes if name not in inspector.unruled_classes]
    return {name: scores[(names == name) & ~pairing.crowd] for name in ruled}
