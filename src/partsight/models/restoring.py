"""A model folder's network in torch, as it was or for another list of classes."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load

from partsight.errors import ModelError
from partsight.models import build_model
from partsight.models.network import Network
from partsight.runtime.card import ModelCard
from partsight.runtime.model_folder import WEIGHTS, read_part


def restore(folder: Path, card: ModelCard) -> Network:
    try:
        network = build_model(card.model, len(card.classes), pretrained=False, **card.architecture)
        network.load_state_dict(load(read_part(folder, card, WEIGHTS)))
    except (TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelError(
            f"{folder}: model.json does not describe its weights. If a newer Partsight trained it, upgrade; "
            "otherwise copy it again."
        ) from error
    return network.eval()


def inherit(folder: Path, card: ModelCard, classes: Sequence[str]) -> Network:
    """The network for these classes. Those that it knew keep their weights, matched by name."""
    earlier = restore(folder, card)
    network = build_model(card.model, len(classes), pretrained=False, **card.architecture)
    by_class, earlier_by_class = network.class_weights(), earlier.class_weights()
    shared = {name: weights for name, weights in earlier.state_dict().items() if name not in by_class}
    network.load_state_dict(shared, strict=False)
    if network.box_offset is not None:
        network.box_offset.zero_()  # it was of other labels
    for name, rows in by_class.items():
        background = len(rows) - len(classes)
        rows[:background] = earlier_by_class[name][:background]
        for row, label in enumerate(classes, start=background):
            if label in card.classes:
                rows[row] = earlier_by_class[name][background + card.classes.index(label)]
    return network
