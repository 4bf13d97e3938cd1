"""Leaving out the odd photographs, each of which would widen a limit until its like passes."""

from collections.abc import Mapping, Sequence

import numpy as np

from partsight.data.dataset import Sample
from partsight.runtime.frame_check import flaws_of, wrong_size
from partsight.training.anomaly.frame_limits import frame_limits
from partsight.training.anomaly.pictures import Shrunk
from partsight.training.listener import Listener

ODD_SHARE = 0.25  # of the frames, at either end of a measure, that have no say in what is usual
LEAST_GAIN = 0.3  # of the usual brightness and contrast
LEAST_PEERS = 6
RARE_SIZE = 0.02  # of the frames; more are from a second camera
NAMED = 10


def without_odd_frames(frames: Mapping[Sample, Shrunk], listener: Listener) -> dict[Sample, Shrunk]:
    """A frame on which someone could draw a box is usable. The others are held against their like."""
    plain = [sample for sample in frames if not len(sample.labels)]
    peers = plain if len(plain) >= LEAST_PEERS else list(frames)
    sizes = _usual_sizes(list(frames))
    usual = frame_limits(sizes, [frames[each].measures for each in peers], LEAST_GAIN, ODD_SHARE)
    odd = {}
    for sample in plain:
        flaws = [flaw.reason for flaw in flaws_of(usual, frames[sample].measures).values() if flaw.unusable]
        if reason := wrong_size(usual, sample.width, sample.height) or next(iter(flaws), None):
            odd[sample] = reason.partition(":")[0]
    name_the_odd(odd, listener)
    return {sample: frame for sample, frame in frames.items() if sample not in odd}


def name_the_odd(reasons: Mapping[Sample, str], listener: Listener) -> None:
    if reasons:
        named = [f"{sample.name!r}: {reason}." for sample, reason in reasons.items()]
        more = [f"And {len(named) - NAMED} more."] * (len(named) > NAMED)
        listener.say(" ".join(["Not learnt as good, or their like would pass.", *named[:NAMED], *more]))


def _usual_sizes(samples: Sequence[Sample]) -> list[Sample]:
    """Without the few smallest and largest, if all the others are of one size."""
    ranked = sorted(samples, key=lambda sample: (sample.width, sample.height))
    few = min(max(2, int(RARE_SIZE * len(ranked))), len(ranked) // 4)
    middle = ranked[few : len(ranked) - few]
    return middle if not np.ptp([(each.width, each.height) for each in middle], axis=0).any() else ranked
