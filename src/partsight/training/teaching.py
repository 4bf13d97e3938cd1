"""Teaching a finished model that some pieces are good, in seconds and without touching what it knows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor
from torch.nn.functional import max_pool2d

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.data.splitting import TrainingSplit
from partsight.errors import DatasetError, TrainingError
from partsight.geometry.pairing import upright
from partsight.models.anomaly.network import AnomalyNetwork, nearest
from partsight.runtime.anomaly_memory import AnomalyMemory
from partsight.runtime.card import Designs, FrameLimits, ModelCard
from partsight.runtime.detector import Detector, load
from partsight.runtime.false_alarms import LEAST_SCORE, FalseAlarms
from partsight.runtime.frame_check import flaws_of, measure, wrong_size
from partsight.runtime.model_folder import ANOMALY_TENSORS, FALSE_ALARMS, FILES, HISTORY, REPORT
from partsight.runtime.tools.view import View
from partsight.training.anomaly.bank import coreset
from partsight.training.anomaly.frame_limits import widened
from partsight.training.anomaly.graphs import network_parts
from partsight.training.export.package import Fitted
from partsight.training.inputs import given_pieces
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.pairing import Pairing
from partsight.training.reference_limits import difference_limits, unteachable
from partsight.training.roles import stated_roles

MOST_PIECES = 500
CALM = 0.7  # of the limit: a piece is learnt until it scores under this, so that its next photograph passes
PATCHES_AT_ONCE = 24
FAR_OUT = 0.7  # of a lower limit


@torch.no_grad()
def teach(
    folder: Path, split: TrainingSplit, pairing: Pairing | None, options: Options, listener: Listener
) -> Fitted:
    good, earlier = given_pieces(split, "good"), load(folder, device="cpu")
    if options.size or len(good) > MOST_PIECES:
        raise DatasetError(
            f"--from without DATA adds up to {MOST_PIECES} good pieces to a model, at its own size. "
            "For more, or another --size, train afresh on all of them."
        )
    card, fits = earlier.card, pairing.fits if pairing else {}
    listener.say(f"Teaching {folder} that {counted(len(good), 'piece')} are good.")
    stated = stated_roles(options, card.classes if card.has_classes else ())
    card = card.model_copy(
        update={
            "roles": tuple(
                stated.get(name, role) for name, role in zip(card.classes, card.roles, strict=True)
            ),
            "references": pairing and _widened_designs(folder, card, pairing, good),
            "training": card.training
            | {"added_good_parts": card.training.get("added_good_parts", 0) + len(good)},
        }
    )
    parts = {name: earlier.read_part(name) for name in card.sha256 if name in FILES and name != REPORT}
    memory = card.anomalies and AnomalyMemory(card.anomalies, earlier.read_part)
    network = card.anomalies and AnomalyNetwork.from_state(load_tensors(parts[ANOMALY_TENSORS]))
    measures, features, alarms = [], [], earlier.false_alarms
    for sample in good:
        view = View(earlier.read(sample.path), card, fits.get(sample.path))
        if card.has_classes:
            new = _false_alarms(earlier, view)
            alarms = alarms + new if alarms else new
        if card.familiar and (frame := _as_learnt(view)) is not None:
            measures.append(measure(frame))
            _refuse(sample, _unfit(card.familiar, view, measures[-1]))
            if memory and network:
                _remember(network, features := [torch.from_numpy(each) for each in memory.features(frame)])

    if network and features:
        parts |= network_parts(network, features)
    if card.familiar and measures:
        card = card.model_copy(update={"familiar": widened(card.familiar, measures)})
    if card.has_classes and (kept := card.with_role("part", "unknown")):
        listener.say(f"Good pieces may hold {listed(kept)}, so those are found as before (see --defect).")
    if alarms:
        parts[FALSE_ALARMS] = replace(
            alarms, labels=np.flatnonzero(np.equal(card.roles, "defect"))
        ).to_bytes()
        listener.say(f"The model now knows {counted(len(alarms), 'place')} where it gave a false alarm.")
    return Fitted(card, parts, history=json.loads(parts[HISTORY]), earlier=earlier)


def _widened_designs(folder: Path, card: ModelCard, pairing: Pairing, good: Sequence[Sample]) -> Designs:
    if not (card.references or card.has_classes):
        raise TrainingError(f"{folder} learnt its pieces as they lay. Leave out --from or --reference.")
    designs, pieces = card.references or Designs(), pairing.measure(good)
    if not {each.sha256 for each in pairing.references} >= {*designs.measured}:
        raise TrainingError(
            f"{folder} has learnt the pieces of its own references, and would lose that. "
            "Leave out --reference, or give those very files too."
        )
    for sample, piece in zip(good, pieces, strict=True):
        _refuse(sample, unteachable(piece, designs))
    sizes = [*(0.995 * each["least"] for each in pieces), *(1.005 * each["most"] for each in pieces)]
    stretch = designs.stretch and (min(*designs.stretch, *sizes), max(*designs.stretch, *sizes))
    return designs.model_copy(
        update={"limits": difference_limits(pieces, designs.limits), "stretch": stretch}
    )


def _as_learnt(view: View) -> np.ndarray | None:
    """The frame as the memory learnt its pieces. None for a design that it does not remember."""
    if view.card.frame_limits or not (view.fit and view.card.references):
        return (view.as_trained or view).frame
    known = view.fit.reference.sha256 in view.card.references.remembered
    return view.card.preprocessing.apply(upright(view.rgb, view.fit)) if known else None


def _unfit(familiar: FrameLimits, view: View, measures: Mapping[str, float]) -> str | None:
    """A frame a little outside the limits widens them. One far outside would let blind frames pass."""
    if view.card.frame_limits and (reason := wrong_size(familiar, *(view.as_trained or view).size)):
        return reason
    far = {name: (FAR_OUT * least, most) for name, (least, most) in familiar.limits.items()}
    flaws = flaws_of(familiar.model_copy(update={"limits": far}), measures).values()
    return next((flaw.reason for flaw in flaws if flaw.unusable), None)


def _refuse(sample: Sample, why: str | None) -> None:
    if why:
        raise DatasetError(f"{sample.path} cannot be taught as good. {why} Take it out.")


def _remember(network: AnomalyNetwork, features: Sequence[Tensor]) -> None:
    """Add the fewest of a piece's patches that calm its heat. Every other score can only fall, and little."""
    raw = dict(zip(network.memories, features, strict=True))
    patches = {name: memory.whiten(raw[name]) for name, memory in network.memories.items()}
    limit = CALM * network.limits.local * network.limits.factor
    for name in network.memories.keys() & network.scales.keys():
        memory, rows = network.memories[name], patches[name].flatten(0, 1)
        for _ in range(0, len(rows), PATCHES_AT_ONCE):
            gaps = memory.distances(patches[name])
            if not (hot := network.scales[name](gaps) > limit).any():
                break
            hot = max_pool2d(hot[None].float(), 3, 1, 1)[0]  # smoothing brings heat from the neighbours
            chosen = coreset(rows, min(PATCHES_AT_ONCE, int(hot.sum())), (gaps * hot).flatten())
            memory.bank = torch.cat([memory.bank, rows[chosen]])

    cnn, own = raw["cnn"], patches["cnn"]
    layout, occlusion, scene = network.layout, network.occlusion, network.scene
    if layout and network.scales["layout"](layout.distances(own)).max() > limit:
        layout.pieces = torch.cat([layout.pieces, own[None, ..., -layout.pieces.shape[-1] :]])
    if (taken := occlusion.evidence(cnn) > CALM / 2 * occlusion.limit).any():
        if not len(occlusion.exempt):
            bank = network.memories["cnn"].bank
            occlusion.reach = nearest(bank[1::2], bank[::2]).median()
        occlusion.exempt = torch.cat([occlusion.exempt, own[taken]])
    if scene(cnn) > CALM:
        scene.frames = torch.cat([scene.frames, scene.describe(cnn)[None] / scene.spread])


def _false_alarms(detector: Detector, view: View) -> FalseAlarms:
    """The defects that a good piece seems to have, with near misses, which the next photograph may tip."""
    found = detector.objects(view.rgb, view.card.preprocessing.apply(view.rgb), view.fit, LEAST_SCORE)
    defects = view.card.with_role("defect")
    least = np.array([detector.thresholds[name] / 2 if name in defects else np.inf for name in found.classes])
    return FalseAlarms.of(view.rgb, found[found.scores >= least[found.labels]], ())
