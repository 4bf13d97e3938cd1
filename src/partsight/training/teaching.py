"""Teaching a finished model that some pieces are good, in seconds and without touching what it knows."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor
from torch.nn.functional import max_pool2d

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.data.splitting import TrainingSplit
from partsight.detections import Detections
from partsight.errors import DatasetError, TrainingError
from partsight.geometry.difference import Allowance, Difference, compare
from partsight.geometry.fit import Fit
from partsight.geometry.frame_quality import unusable
from partsight.geometry.pairing import upright
from partsight.models.anomaly.network import AnomalyNetwork, nearest
from partsight.odds import scaled
from partsight.runtime.anomaly_memory import AnomalyMemory
from partsight.runtime.card import Designs, FrameLimits, ModelCard
from partsight.runtime.detector import Detector, load
from partsight.runtime.false_alarms import LEAST_SCORE, FalseAlarms
from partsight.runtime.frame_check import flaws_of, measure, wrong_size
from partsight.runtime.model_folder import ALLOWANCES, ANOMALY_TENSORS, FALSE_ALARMS, FILES, HISTORY, REPORT
from partsight.runtime.references import packed_allowances, read_allowances
from partsight.runtime.tools.view import View
from partsight.training.anomaly.bank import coreset
from partsight.training.anomaly.frame_limits import widened
from partsight.training.anomaly.graphs import network_parts
from partsight.training.export.package import Fitted
from partsight.training.inputs import given_pieces
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.pairing import Pairing
from partsight.training.reference_limits import HARMLESS, WHY_ODD
from partsight.training.roles import stated_roles

MOST_PIECES = 500
CALM = 0.7  # of the limit: a piece is learnt until it scores under this, so that its next photograph passes
PATCHES_AT_ONCE = 24
SURE = 3  # times the limit
AROUND = np.ones((5, 5), np.uint8)  # cells of a difference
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
    listener.say(f"Teaching {folder} that {counted(len(good), 'piece')} are good.")
    card = _to_teach(earlier, pairing, options, len(good))
    parts = {name: earlier.read_part(name) for name in card.sha256 if name in FILES and name != REPORT}
    memory = card.anomalies and AnomalyMemory(card.anomalies, earlier.read_part)
    network = card.anomalies and AnomalyNetwork.from_state(load_tensors(parts[ANOMALY_TENSORS]))
    allowances, measures, features, found = read_allowances(card, earlier.read_part), [], [], {}
    for sample in good:
        view = View(earlier.read(sample.path), card, pairing.fits[sample.path] if pairing else None)
        if view.fit and card.references:
            _refuse(sample, _misplaced(view.rgb, view.fit, card.references))
            _allow(allowances.setdefault(view.fit.reference.sha256, {}), compare(view.rgb, view.fit))
        if card.has_classes:
            found[sample] = earlier.objects(
                view.rgb, card.preprocessing.apply(view.rgb), view.fit, LEAST_SCORE
            )
        if card.familiar and (frame := _as_learnt(view)) is not None:
            measures.append(measure(frame))
            _refuse(sample, _unfit(card.familiar, view, measures[-1]))
            if memory and network:
                _remember(network, features := [torch.from_numpy(each) for each in memory.features(frame)])

    parts |= network_parts(network, features) if network and features else {}
    parts |= {ALLOWANCES: packed_allowances(allowances)} if allowances else {}
    if card.familiar and measures:
        card = card.model_copy(update={"familiar": widened(card.familiar, measures)})
    if found and (alarms := _false_alarms(earlier, card, found, options.defect, listener)):
        parts[FALSE_ALARMS] = alarms.to_bytes()
        listener.say(f"The model now knows {counted(len(alarms), 'place')} where it gave a false alarm.")
    return Fitted(card, parts, history=json.loads(parts[HISTORY]), earlier=earlier)


def _to_teach(earlier: Detector, pairing: Pairing | None, options: Options, pieces: int) -> ModelCard:
    """The card, with the roles that are stated now."""
    card, designs = earlier.card, earlier.card.references or Designs()
    if pairing and not (card.references or card.has_classes):
        raise TrainingError(
            f"{options.start_from} learnt its pieces as they lay. Leave out --from or --reference."
        )
    if pairing and not {each.sha256 for each in pairing.references} >= {*designs.measured}:
        raise TrainingError(
            f"{options.start_from} has learnt the pieces of its own references, and would lose that. "
            "Leave out --reference, or give those very files too."
        )
    stated = stated_roles(options, card.classes if card.has_classes else ())
    update = {
        "roles": tuple(stated.get(name, role) for name, role in zip(card.classes, card.roles, strict=True)),
        "forbids_defects": card.forbids_defects or len(stated) == len(card.classes),
        "references": designs if pairing else None,
        "training": card.training | {"added_good_parts": card.training.get("added_good_parts", 0) + pieces},
    }
    return card.model_copy(update=update)


def _misplaced(rgb: np.ndarray, fit: Fit, designs: Designs) -> str | None:
    """Why a piece cannot be taught. Its size and share in view widen no limit, which would hide faults."""
    least, most = designs.stretch or (0, np.inf)
    beyond = {
        "unusable": unusable(rgb, fit),
        "unseen": designs.limits.in_view - fit.share_in_view() > 2 * HARMLESS["unseen"],
        "stretch": abs(fit.stretches - fit.stretches.clip(least, most)).max() > HARMLESS["stretch"],
    }
    return next((f"{WHY_ODD[name]}." for name, is_beyond in beyond.items() if is_beyond), None)


def _allow(allowance: Allowance, difference: Difference) -> None:
    """Only where this piece differs, so that the same difference elsewhere is still a fault."""
    for name, each in difference.measures.items():
        allowance[name] = np.maximum(allowance.get(name, 0), cv2.dilate(each, AROUND) / CALM)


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


def _false_alarms(
    earlier: Detector,
    card: ModelCard,
    found: Mapping[Sample, Detections],
    stated: Collection[str],
    listener: Listener,
) -> FalseAlarms | None:
    """The defects that good pieces seem to have, with near misses, which the next photograph may tip."""

    def is_defect(name: str) -> bool:
        """Training without good pieces may have taken a rare part for one."""
        sure = [(each[name].scores >= scaled(card.thresholds[name], SURE)).any() for each in found.values()]
        return name in stated or bool(card.training.get("good_parts") or np.mean(sure) <= 0.5)

    defects, alarms = list(filter(is_defect, card.with_role("defect"))), earlier.false_alarms
    if kept := [name for name in card.classes if name not in defects]:
        listener.say(f"Good pieces may hold {listed(kept)}, so those are found as before (see --defect).")
    least = np.array([card.thresholds[name] / 2 if name in defects else np.inf for name in card.classes])
    for sample, each in found.items():
        if len(wrong := each[each.scores >= least[each.labels]]):
            new = FalseAlarms.of(earlier.read(sample.path), wrong, ())
            alarms = alarms + new if alarms else new
    return alarms and replace(alarms, labels=np.flatnonzero(np.equal(card.roles, "defect")))
