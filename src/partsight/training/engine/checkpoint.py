"""The one file from which a broken-off run goes on. It is safetensors and JSON, so it runs no code."""

import glob
import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from partsight._utils.files import atomic_write
from partsight.data.dataset import Dataset
from partsight.errors import ModelError, TrainingError

FORMAT_VERSION = 3  # earlier versions lack only fields that have defaults


class RunState(BaseModel):
    """All that a run needs besides its tensors and its images."""

    request: dict[str, Any]  # the options and data, which a resumed run must share
    model: str
    plan: dict[str, Any]
    limits: list[int | None] = []  # of each read of images that the clock cut short
    progress: float = 0.0
    history: list[dict[str, int | float]] = []


class Checkpoint(NamedTuple):
    state: RunState
    tensors: dict[str, Tensor]


def checkpoint_path(out: Path) -> Path:
    """A run's checkpoint, beside the model folder, which does not exist until it is whole."""
    out = out.resolve()
    return out.with_name(f"{out.name}.checkpoint")


def to_bytes(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata)


def write_checkpoint(path: Path, state: RunState, tensors: Mapping[str, Tensor]) -> None:
    text = state.model_dump_json()
    metadata = {"format_version": str(FORMAT_VERSION), "state": text, "sha256": _digest(text, tensors)}
    try:
        with atomic_write(path) as draft:
            draft.write_bytes(to_bytes(tensors, metadata))
    except OSError as error:
        raise TrainingError(
            f"{path} could not be written ({error.strerror}). "
            "Put that right, then give the same command with --resume."
        ) from error


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has format version {version}, and this Partsight reads up to "
                    f"{FORMAT_VERSION}. Upgrade Partsight."
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if _digest(metadata["state"], tensors) != metadata["sha256"]:
            raise ValueError("its checksum is wrong")
        state = RunState.model_validate_json(metadata["state"])
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{path} is damaged ({error}). Delete it to start again.") from error
    return Checkpoint(state, tensors)


def require_same_run(path: Path, state: RunState, request: Mapping[str, Any]) -> None:
    if changed := [key for key, value in state.request.items() if request.get(key) != value]:
        raise TrainingError(
            f"{path} is from a run that differs in: {', '.join(changed)}. Resume with the same command "
            "and data, or start again with --overwrite in place of --resume."
        )


def remove_checkpoint(path: Path) -> None:
    path.unlink(missing_ok=True)
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):  # left by a kill in mid-write
        shutil.rmtree(draft, ignore_errors=True)


def fingerprint(dataset: Dataset) -> str:
    """A hash that changes when the images' names or their labels do, but not when the folder moves."""
    labels = [(s.name, s.boxes.tolist(), s.labels.tolist()) for s in dataset.samples]
    return hashlib.sha256(json.dumps([dataset.classes, labels]).encode()).hexdigest()


def _digest(text: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
