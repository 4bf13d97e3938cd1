"""The networks, by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from partsight.errors import ModelError
from partsight.models.anchor_free.network import build_anchor_free
from partsight.models.faster_rcnn.anchors import SMALL_PART_SCALES
from partsight.models.faster_rcnn.network import build_faster_rcnn
from partsight.models.layers.backbone import RESNET18
from partsight.models.network import Network
from partsight.models.ssd.network import build_ssd

# The layers up to stride 4 see edges and colours, which ImageNet has taught, and cost half of a step.
SHIPPED = {
    "backbone": RESNET18,
    "width": 64,
    "frozen_stride": 4,
    "light": True,
    "pruned": True,
    "refined": True,
}


def _anchor_free(num_classes: int, **arguments: Any) -> Network:
    """The network that training ships. A named backbone, as in a card, takes none of its settings."""
    return build_anchor_free(num_classes, **(arguments if "backbone" in arguments else SHIPPED | arguments))


MODELS: dict[str, Callable[..., Network]] = {
    "default": _anchor_free,
    "fast": _anchor_free,
    "ssd300": build_ssd,
    "fpef-ssd300": partial(build_ssd, upsample="nearest"),
    "faster-rcnn": build_faster_rcnn,
    "ace-faster-rcnn": partial(build_faster_rcnn, anchor_scales=SMALL_PART_SCALES),
}


def build_model(
    name: str, num_classes: int, *, pretrained: bool | Path = True, **architecture: Any
) -> Network:
    """Build a network for `num_classes` classes, background not counted.

    Its backbone starts from ImageNet weights on Hugging Face, from a weights file, or at random.
    """
    if name not in MODELS:
        raise ModelError(f"There is no model named {name!r}. Choose from: {', '.join(MODELS)}.")
    return MODELS[name](num_classes, pretrained=pretrained, **architecture)
