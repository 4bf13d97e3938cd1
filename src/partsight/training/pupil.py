"""A finished anomaly memory, opened to be taught more pieces."""

import copy
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load as load_tensors
from torch import Tensor
from torch.nn.functional import max_pool2d

from partsight.data.dataset import Sample
from partsight.geometry.piece_finder import Piece
from partsight.models.anomaly.network import AnomalyNetwork, nearest, traits_of
from partsight.runtime.anomaly_memory import Look, Viewer
from partsight.runtime.card import MemorySettings
from partsight.runtime.model_folder import ANOMALY_TENSORS, BACKBONE_GRAPHS, EXAMPLES
from partsight.training.anomaly.bank import coreset
from partsight.training.anomaly.examples import Examples
from partsight.training.anomaly.finding import LEAST_TURN, odd_place, way_in_words
from partsight.training.anomaly.graphs import BackboneGraph, network_parts
from partsight.training.anomaly.pictures import Reader
from partsight.training.guard import refuse_lost
from partsight.training.lessons import learn_faults, read_with, with_faulty
from partsight.training.listener import Listener
from partsight.training.remembering import LEAST_PIECES

CALM = 0.7  # of the limit: a piece is learnt until it scores under this, so that its next photograph passes
PATCHES_AT_ONCE = 24


class Pupil:
    def __init__(self, settings: MemorySettings, parts: Mapping[str, bytes]) -> None:
        self.settings, self.viewer = settings, Viewer.of(settings, parts.__getitem__)
        self.network = AnomalyNetwork.from_state(load_tensors(parts[ANOMALY_TENSORS]))
        self.backbones: dict[str, BackboneGraph] = {
            name: BackboneGraph(parts[BACKBONE_GRAPHS[name]]) for name in settings.backbones
        }
        self.examples = Examples.from_bytes(parts[EXAMPLES]) if EXAMPLES in parts else None
        self._earlier = copy.deepcopy(self.network)
        self._memory_grew, self._turn = False, settings.piece and settings.piece.turn
        self._good: list[tuple[np.ndarray, int, Tensor]] = []  # each picture, its group and its traits
        self._picture: np.ndarray | None = None

    @property
    def can_learn_faults(self) -> bool:
        return self.examples is not None or len(self._good) >= LEAST_PIECES

    def add_good(self, frame: np.ndarray, group: int, *, is_new: bool) -> str | None:
        """Learn it, or say why it cannot be. One that the memory holds already would seem too good."""
        look = self.viewer(frame)
        if self.settings.piece and (why := self._misplaced(look.piece if look else None)):
            return f"{why}."
        assert look
        features = {name: backbone(look.picture) for name, backbone in self.backbones.items()}
        traits = traits_of(*self.network.read(features))  # now, which is how the next good piece will look
        if is_new or (self.network.faults and self.network.faults(traits[None]).max() > CALM):
            self._good.append((look.picture, group, traits))
        self._picture, self._memory_grew = look.picture, True
        _remember(self.network, features)
        return None

    def add_faulty(self, looks: Mapping[Sample, Look], groups: Mapping[Path, int], reader: Reader) -> None:
        # Before the heads learn them, since those could hide the loss by knowing these very pieces.
        refuse_lost([sample.name for sample, look in looks.items() if self._memory_grew and self._lost(look)])
        if self._good:
            pictures, own, traits = zip(*self._good, strict=True)
            new = Examples.of(torch.stack(traits), torch.tensor(own), torch.zeros(len(own)), pictures)
            self.examples = (
                self.examples.with_good(new) if self.examples else new if self.can_learn_faults else None
            )
        if looks and self.examples:
            self._picture = next(iter(looks.values())).picture
            read = read_with(self.network, self.backbones)
            self.examples = with_faulty(self.examples, looks, groups, reader, read)

    def finish(self, listener: Listener) -> tuple[MemorySettings, dict[str, bytes]]:
        """The settings, and the files that have changed."""
        if self._picture is None:
            return self.settings, {}
        settings, parts = self.settings, {}
        if settings.piece and settings.piece.turn != self._turn:
            listener.say(f"Some of these good pieces lie another way round. {way_in_words(settings.piece)}")
        if self.examples:
            added = learn_faults(self.network, self.examples, listener)
            parts[EXAMPLES] = self.examples.to_bytes()
            settings = settings.with_faults(added) if self.network.faults else settings
        if self.network.faults:
            listener.say(f"Expect about {settings.expected_rejects:.0f}% of good pieces to be rejected.")
        return settings, parts | network_parts(self.network, self.backbones, self._picture)

    def _lost(self, look: Look) -> bool:
        features = [self.backbones[name](look.picture)[None] for name in self.network.memories]
        return bool(self._earlier(*features)[0].max() >= 1 > self.network(*features)[0].max())

    def _misplaced(self, piece: Piece | None) -> str | None:
        """A piece that lies another way round is taught so. Any other odd place would hide faults."""
        limits = self.settings.piece
        assert limits
        if piece and limits.turn and (turn := piece.turn_from(limits.degrees) + LEAST_TURN / 2) > limits.turn:
            limits = limits.model_copy(update={"turn": round(turn) if turn < 180 else None})
            self.settings = self.settings.model_copy(update={"piece": limits})
        return odd_place(piece, limits)


def _remember(network: AnomalyNetwork, raw: Mapping[str, Tensor]) -> None:
    """Add the fewest of a piece's patches that calm its heat. Every other score can only fall, and little."""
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
