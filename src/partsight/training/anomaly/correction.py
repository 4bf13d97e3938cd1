"""Teaching a finished model that some pieces are good, in seconds and without touching what it knows."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor
from torch.nn.functional import max_pool2d

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.data.splitting import TrainingSplit
from partsight.detections import Detections
from partsight.errors import DatasetError
from partsight.models.anomaly.network import AnomalyNetwork, nearest
from partsight.runtime.anomaly_map import ANOMALY, AT_LIMIT
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector, load, start
from partsight.runtime.false_alarms import LEAST_SCORE, FalseAlarms
from partsight.runtime.frame_check import ANOTHER_SCENE, measure, out_of_limits
from partsight.runtime.model_folder import ANOMALY_TENSORS, FALSE_ALARMS, FILES, HISTORY, REPORT
from partsight.training.anomaly.bank import coreset
from partsight.training.anomaly.frame_limits import shows_nothing, widened
from partsight.training.anomaly.good_pieces import pieces_of
from partsight.training.anomaly.graphs import network_parts
from partsight.training.export.package import Fitted
from partsight.training.listener import Listener
from partsight.training.options import Options

MOST_PIECES = 500
CALM = 0.7  # of the limit: a piece is learnt until it scores under this, so that its next photograph passes
PATCHES_AT_ONCE = 24
FAR_OUT = 0.7  # of a lower limit
# A class is a part of the product, and no false alarm, if the model is this sure of it on most good pieces.
HELD_SHARE, SURE_ODDS = 0.8, 3


@torch.no_grad()
def correct(earlier: Path, split: TrainingSplit, options: Options, listener: Listener) -> Fitted:
    good, faulty = pieces_of(split, options)
    if options.size or len(good) > MOST_PIECES:
        raise DatasetError(
            f"--from without DATA adds up to {MOST_PIECES} good pieces to a model, at its own size. "
            "For more, or another --size, train afresh on all of them."
        )
    detector = load(earlier, device="cpu")
    card, names = detector.card, [name for name in detector.card.sha256 if name in FILES]
    parts = {name: detector.read_part(name) for name in names if name != REPORT or (earlier / name).exists()}
    network = card.anomalies and AnomalyNetwork.from_state(load_tensors(parts[ANOMALY_TENSORS]))
    listener.say(f"Teaching {earlier} that {counted(len(good), 'piece')} are good.")

    measures, found, features = [], [], []
    for sample in good:
        rgb = detector.read(sample.path)
        frame = card.preprocessing.without_ace().apply(rgb)
        measures.append(measure(frame))
        if why := _unfit(detector, sample, measures[-1]):
            raise DatasetError(f"{sample.path} cannot be taught as good. {why} Take it out.")
        found.append(detector.examine(rgb, min_score=LEAST_SCORE, familiar=False).detections)
        if network:
            features = [torch.from_numpy(each) for each in detector.anomaly_model.features(frame)]
            _remember(network, features)

    if network:
        parts |= network_parts(network, features)
    held = _held_classes(card, found) if card.has_classes else []
    if card.has_classes:
        if held:
            listener.say(f"Good pieces hold {listed(held)}, so those are found as before.")
        if alarms := _false_alarms(detector, good, found, held):
            parts[FALSE_ALARMS] = alarms.to_bytes()
            listener.say(f"The model now knows {counted(len(alarms), 'place')} where it gave a false alarm.")
    assert card.familiar
    record = card.training | {"added_good_parts": card.training.get("added_good_parts", 0) + len(good)}
    update = {"familiar": widened(card.familiar, measures), "training": record}
    card = card.model_copy(update=update | {"sha256": dict.fromkeys(parts, "")})
    corrected = start(card, parts.__getitem__, device="cpu")
    if lost := [
        s.name for s in faulty if _stands_out(detector, s, held) and not _stands_out(corrected, s, held)
    ]:
        raise DatasetError(
            f"After learning these good pieces, the model would pass the faulty {listed(lost)}, so none was "
            "written. Check that the good pieces do not show the same fault."
        )
    if left := [sample.name for sample in good if _stands_out(corrected, sample, held)]:
        listener.say(f"These still stand out: {listed(left)}. Train afresh, with them among the good pieces.")
    return Fitted(card, parts, history=json.loads(parts[HISTORY]), report=parts.get(REPORT, b""))


def _unfit(detector: Detector, sample: Sample, measures: Mapping[str, float]) -> str | None:
    """A frame a little outside the limits widens them. One far outside would let blind frames pass."""
    familiar = detector.checks.familiar
    if shows_nothing(measures, *(2 * familiar.limits[name][0] for name in ("brightness", "contrast"))):
        return "It is blank."
    far = {name: (FAR_OUT * least, most) for name, (least, most) in familiar.limits.items()}
    reason = out_of_limits(familiar.model_copy(update={"limits": far}), measures)
    return detector.size_doubt(sample.width, sample.height) or (
        None if ANOTHER_SCENE in (reason or "") else reason
    )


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


def _held_classes(card: ModelCard, found: Sequence[Detections]) -> list[str]:
    """By what training saw of good pieces, and by these."""

    def is_held(name: str) -> bool:
        odds = SURE_ODDS * card.thresholds[name] / max(1 - card.thresholds[name], 1e-6)
        sure = [(each[name].scores >= min(odds / (1 + odds), 0.9)).any() for each in found]
        return float(np.mean(sure)) >= HELD_SHARE and name in card.training.get("held_classes", card.classes)

    return [name for name in card.classes if name in card.training.get("held_by_good", ()) or is_held(name)]


def _false_alarms(
    detector: Detector, good: Sequence[Sample], found: Sequence[Detections], held: Sequence[str]
) -> FalseAlarms | None:
    """Near misses too, since the next photograph may tip them over."""
    labels = [label for label, name in enumerate(detector.classes) if name not in held]
    least = np.array([np.inf if name in held else detector.thresholds[name] / 2 for name in detector.classes])
    alarms = detector.false_alarms
    for sample, each in zip(good, found, strict=True):
        if len(wrong := each[each.scores >= least[each.labels]]):
            new = FalseAlarms.of(detector.read(sample.path), wrong, labels)
            alarms = alarms + new if alarms else new
    return alarms


def _stands_out(detector: Detector, sample: Sample, held: Sequence[str]) -> bool:
    """Whether the model sees anything in a piece but what good ones hold."""
    seen = detector.examine(detector.read(sample.path))
    anomalies = seen.anomalies and seen.anomalies.detections(detector.thresholds.get(ANOMALY, AT_LIMIT))
    return bool(seen.doubt or seen.strange or anomalies or set(seen.detections.names) - set(held))
