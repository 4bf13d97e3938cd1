"""From photographs to an anomaly memory: the one way, for models with classes and without."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from partsight._utils.text import listed
from partsight.data.dataset import Sample
from partsight.data.splitting import TrainingSplit
from partsight.errors import ModelError
from partsight.geometry.homography import size_of
from partsight.models.anomaly.features import DINOV2
from partsight.models.layers.backbone import find_weights
from partsight.runtime.anomaly_memory import Look, Viewer, level
from partsight.runtime.card import MemorySettings
from partsight.runtime.model_folder import BACKBONE_GRAPHS, EXAMPLES, PIECE_FINDER
from partsight.training.anomaly.choosing import choose_view, moves, second_backbone
from partsight.training.anomaly.graphs import BackboneGraph, network_parts, vit_graph
from partsight.training.anomaly.learning import Learnt, MemoryRecipe, learn
from partsight.training.anomaly.pictures import Picture, Reader, Shrunk, variants
from partsight.training.lessons import faulty_looks, learn_faults, looks_of, read_with, with_faulty
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.screening import name_the_odd

GOOD_PIECES = MemoryRecipe(bank=4096, smoothing=0.5, rejects=0.025, strange_room=3, close=True)
LEAST_PIECES = 10
CELLS = 576  # more found no more in any set that was tried, and DINOv2's time grows with their square


@dataclass(frozen=True)
class Remembered:
    settings: MemorySettings
    parts: dict[str, bytes]
    learnt: Learnt
    looks: dict[Sample, Look]  # of the pictures that `learnt` scores, in its order
    backbones: dict[str, BackboneGraph]
    look: Callable[[Sample], Look | None]
    notes: list[str]  # what was chosen, for the report


@dataclass(frozen=True)
class Remembering:
    split: TrainingSplit
    reader: Reader
    recipe: MemoryRecipe
    options: Options
    listener: Listener
    open_cnn: Callable[[list[np.ndarray]], BackboneGraph]
    open_vit: Callable[[np.ndarray], BackboneGraph | None]
    from_photograph: bool = False  # whether the `frames` were shrunk from it

    @torch.no_grad()
    def __call__(
        self, frames: Mapping[Sample, Shrunk], faulty: Sequence[Sample], *, copies: int, relit: bool = False
    ) -> Remembered:
        """The memory of these frames and of so many shifted `copies`, with a head for the `faulty`."""
        viewer = Viewer(size_of(next(iter(frames.values())).pixels), self.recipe.levelled)
        looks = {sample: viewer.at(frame.pixels, None) for sample, frame in frames.items()}
        backbones, notes = {"cnn": self.open_cnn([look.picture for look in looks.values()])}, []
        if self.recipe.close:
            groups = {sample: self.split.groups[sample.path] for sample in frames}
            # A located piece is cut out only after it was put in its reference's pose.
            may_cut = not self.options.whole_frame and (self.reader.upright or not self.reader.fits)
            choice = choose_view(frames, groups, self.reader, viewer, backbones["cnn"], may_cut=may_cut)
            name_the_odd(choice.odd, self.listener)
            viewer = choice.viewer
            looks = {sample: look for sample, look in looks.items() if sample not in choice.odd}
            if viewer.finder:
                looks = looks_of([*looks], partial(self._look, viewer))
            if viewer.limits and viewer.limits.cut_out:
                backbones["cnn"] = self.open_cnn([look.picture for look in looks.values()])
            vit, why = second_backbone(choice, partial(self.open_vit, next(iter(looks.values())).picture))
            backbones |= {"vit": vit} if vit else {}
            for sentence in (notes := [choice.sentence, *[why] * bool(why)]):
                self.listener.say(sentence)

        held_out = {sample.path for sample in self.split.val.samples if self.split.independent}
        pictures = [
            Picture(look.as_lit, self.split.groups[s.path], s.path in held_out) for s, look in looks.items()
        ]
        pictures += variants(pictures, copies, relit=relit)
        if viewer.levelled:  # last, or a brighter copy would be blank, and a blank part would then pass
            pictures = [replace(picture, pixels=level(picture.pixels)) for picture in pictures]
        learnt = learn(pictures, backbones, self.recipe, moving=moves(looks.values(), viewer.size))
        self._name_the_unlike(list(looks), learnt)

        network, examples, look = learnt.network, learnt.examples, partial(self._look, viewer)
        flawed = faulty_looks(faulty, self.split.groups, look, viewer.limits, self.listener)
        read = read_with(network, backbones)
        examples = with_faulty(examples, flawed, self.split.groups, self.reader, read)
        added = learn_faults(network, examples, self.listener)
        settings = MemorySettings(
            size=viewer.size,
            levelled=viewer.levelled,
            from_photograph=self.from_photograph or bool(viewer.finder),
            piece=viewer.limits,
            backbones=tuple(network.memories),  # type: ignore[arg-type]
            comparisons=(*network.scales, "occlusion"),
            pieces=learnt.pieces,
            expected_rejects=round(100 * learnt.expected_rejects, 1),
        )
        settings = settings.with_faults(added) if network.faults else settings
        parts = {BACKBONE_GRAPHS[name]: backbone.content for name, backbone in backbones.items()}
        parts |= network_parts(network, backbones, pictures[0].pixels) | {EXAMPLES: examples.to_bytes()}
        parts |= {PIECE_FINDER: viewer.finder.to_bytes()} if viewer.finder else {}
        return Remembered(settings, parts, learnt, looks, backbones, look, notes)

    def _look(self, viewer: Viewer, sample: Sample) -> Look | None:
        photograph = self.reader.photograph(sample)
        return viewer(photograph if self.from_photograph or viewer.finder else self.reader.frame(photograph))

    def _name_the_unlike(self, samples: Sequence[Sample], learnt: Learnt) -> None:
        ranked, is_odd = np.argsort(-learnt.scores), learnt.odd & ~learnt.strays.left_out
        if strays := [samples[row].name for row in ranked if learnt.strays.left_out[row]]:
            self.listener.say(
                f"Far from the others, and not learnt as good: {listed(strays, most=10)}. "
                "If they are good, teach them with --from MODEL --good DIR."
            )
        if odd := [samples[row].name for row in ranked if is_odd[row]]:
            self.listener.say(
                f"Unlike the others, and perhaps not good: {listed(odd, most=10)}. "
                "Check them, since whatever they show will pass."
            )


def dinov2(options: Options, listener: Listener, picture: np.ndarray) -> BackboneGraph | None:
    """From the files that were given, or else from a download."""
    given, weights = options.backbone_weights, None
    if not given:
        weights = find_weights(DINOV2, given)
    elif len(given) > 1 or given[0].is_dir():
        with suppress(ModelError):
            weights = find_weights(DINOV2, given)
    if weights:
        return vit_graph(weights, picture)
    listener.say(
        f"--backbone-weights has no file for {DINOV2}, so the model has the CNN alone, which misses fine "
        "cracks in a texture. Repeat the option to add that file."
    )
    return None
