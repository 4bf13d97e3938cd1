"""Leaving out the odd photographs, each of which would widen a limit until its like passes."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from partsight.data.dataset import Sample
from partsight.runtime.card import FrameLimits
from partsight.runtime.frame_check import flaws_of
from partsight.training.anomaly.frame_limits import frame_limits
from partsight.training.anomaly.pictures import Shrunk
from partsight.training.listener import Listener

ODD_SHARE = 0.2  # of the frames, at either end of a measure, that have no say in what is usual
LEAST_GAIN = 0.25  # of the usual brightness and contrast
LEAST_PEERS = 6
BY_KIND = "contrast", "colour"  # of which a plain good piece may have far less than one with a defect
RARE_SIZE = 0.02  # of the frames; more are from a second camera
NAMED = 10


def without_odd_sizes(samples: Sequence[Sample], listener: Listener) -> list[Sample]:
    """A few are odd if all the others have one size."""
    size, count = Counter((sample.width, sample.height) for sample in samples).most_common(1)[0]
    if len(samples) - count > min(max(2, RARE_SIZE * len(samples)), len(samples) / 4):
        return list(samples)
    odd = [each for each in samples if not np.allclose((each.width, each.height), size, rtol=0.02)]
    name_the_odd(dict.fromkeys(odd, "It has another size than the rest"), listener)
    return [sample for sample in samples if sample not in odd]


def without_odd_frames(frames: Mapping[Sample, Shrunk], listener: Listener) -> dict[Sample, Shrunk]:
    """A frame on which someone could draw a box is usable, and the standard for the others."""

    def limits_of(samples: Sequence[Sample], spared: float = ODD_SHARE) -> FrameLimits:
        return frame_limits(samples, [frames[each].measures for each in samples], LEAST_GAIN, spared)

    plain = [sample for sample in frames if not len(sample.labels)]
    usual = limits_of(standard := [sample for sample in frames if len(sample.labels)] or plain)
    usual.limits["brightness"] = limits_of(standard, 0.5).limits["brightness"]  # a lamp may fail for many
    if len(plain) >= LEAST_PEERS:
        own = limits_of(plain).limits
        usual.limits.update({name: own[name] for name in BY_KIND})
        # If most are smooth, their only sharp edges would be a defect's.
        least = min(usual.limits["sharpness"][0], limits_of(plain, 0.5).limits["sharpness"][0])
        usual.limits["sharpness"] = least, own["sharpness"][1]
    flaws = {
        each: [f for f in flaws_of(usual, frames[each].measures).values() if f.unusable] for each in plain
    }
    odd = {sample: found[0].reason.partition(":")[0] for sample, found in flaws.items() if found}
    name_the_odd(odd, listener)
    return {sample: frame for sample, frame in frames.items() if sample not in odd}


def name_the_odd(reasons: Mapping[Sample, str], listener: Listener) -> None:
    if reasons:
        named = [f"{sample.name!r}: {reason}." for sample, reason in reasons.items()]
        more = [f"And {len(named) - NAMED} more."] * (len(named) > NAMED)
        listener.say(" ".join(["Not learnt as good, or their like would pass.", *named[:NAMED], *more]))
