"""Reading and writing the folder that holds a model."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from partsight._utils.files import atomic_write
from partsight._utils.guard import NEW_FOLDER, Kind, guard_outputs
from partsight.errors import ModelError
from partsight.runtime.card import FORMAT_VERSION, ModelCard

CARD = "model.json"
GRAPH = "model.onnx"
INT8_GRAPH = "model.int8.onnx"
SCENE_GRAPH = "scene.onnx"  # of versions 1 and 2
ANOMALY_GRAPH = "anomaly.onnx"
BACKBONE_GRAPHS = {"cnn": "anomaly.cnn.onnx", "vit": "anomaly.vit.onnx"}
ANOMALY_TENSORS = "anomaly.safetensors"
EXAMPLES = "anomaly.examples.safetensors"
PIECE_FINDER = "piece.npz"
FALSE_ALARMS = "false-alarms.npz"
REFERENCES = "references.zip"
ALLOWANCES = "allowances.npz"
REPORT = "report.html"
WEIGHTS = "weights.safetensors"
HISTORY = "history.json"
PHOTOGRAPHS = "photographs.json"
FILES = (
    *(CARD, GRAPH, INT8_GRAPH, WEIGHTS, FALSE_ALARMS, REFERENCES, REPORT, HISTORY, PHOTOGRAPHS),
    *(
        SCENE_GRAPH,
        ANOMALY_GRAPH,
        *BACKBONE_GRAPHS.values(),
        ANOMALY_TENSORS,
        EXAMPLES,
        PIECE_FINDER,
        ALLOWANCES,
    ),
)
MODEL = Kind(
    "a model or an empty folder",
    lambda path: (path / CARD).is_file() or NEW_FOLDER.recognises(path),
    is_folder=True,
)


def read_card(folder: Path) -> ModelCard:
    return read_hashed_card(folder)[0]


def read_hashed_card(folder: Path) -> tuple[ModelCard, str]:
    """The card, and the SHA-256 of the very bytes that it was parsed from."""
    path = folder / CARD
    if not path.is_file():
        raise ModelError(f"{folder} is not a model: it has no {CARD}. Give the folder that `train` wrote.")
    try:
        fields = json.loads(content := path.read_bytes())
        version = fields["format_version"]
        if version > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {version}, and this Partsight reads up to {FORMAT_VERSION}. "
                "Upgrade Partsight."
            )
        return ModelCard.model_validate(fields), hashlib.sha256(content).hexdigest()
    except ValidationError as error:
        faults = "; ".join(" ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        raise ModelError(f"{path} is damaged: {faults}. Correct it, or copy the model again.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ModelError(f"{path} is damaged or not Partsight's ({error}). Copy the model again.") from error


def read_part(folder: Path, card: ModelCard, name: str) -> bytes:
    """One of the files beside the card, exactly as training wrote them."""
    path = folder / name
    if not path.is_file():
        raise ModelError(f"{path} is missing. Copy the whole model folder again.")
    content = path.read_bytes()
    # A flipped bit in the weights would load without complaint and give wrong answers.
    if hashlib.sha256(content).hexdigest() != card.sha256.get(name):
        raise ModelError(f"{path} is damaged, or belongs to another model. Copy the whole folder again.")
    return content


def check_destination(folder: Path, *, overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a place where writing a model would destroy something."""
    if (folder / CARD).is_file() and not overwrite:
        raise ModelError(f"{folder} already holds a model. Choose another --out, or add --overwrite.")
    guard_outputs((folder, MODEL), inputs=inputs)


def write_model(folder: Path, card: ModelCard, parts: Mapping[str, bytes], *, overwrite: bool) -> ModelCard:
    """Write the folder whole or not at all, and return its card."""
    check_destination(folder, overwrite=overwrite)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
    card = card.model_copy(update={"format_version": FORMAT_VERSION, "sha256": digests})
    with atomic_write(folder, replacing=FILES) as draft:
        draft.mkdir()
        for name, content in parts.items():
            (draft / name).write_bytes(content)
        (draft / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return card
