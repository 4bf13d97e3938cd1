"""ImageNet backbones from timm. Fetching their weights is Partsight's only use of the network."""

import difflib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from timm.models import get_pretrained_cfg, load_state_dict
from timm.models.efficientnet import EfficientNetFeatures
from timm.models.mobilenetv3 import MobileNetV3Features
from torch import Tensor, nn

from partsight._utils.folders import walk
from partsight.errors import ModelError
from partsight.models.layers.paired_stem import widen_stem

FINE_STRIDE = 4
HUB_FILE = "model.safetensors"
RESNET18, VGG16 = "resnet18.tv_in1k", "vgg16.tv_in1k"
SHORT_NAMES = {"resnet18": RESNET18, "vgg16": VGG16}


class Normalise(nn.Module):
    """From (B, H, W, 3) uint8 to the (B, 3, H, W) floats that a backbone was trained on; or 6 for a pair."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: str, pictures: int = 1) -> None:
        super().__init__()
        settings = get_pretrained_cfg(backbone)
        assert settings is not None
        self.register_buffer("mean", 255 * torch.tensor(pictures * settings.mean).view(-1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(pictures * settings.std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).float() - self.mean) / self.deviation


class Backbone(nn.Module):
    """A classifier cut after the last of `strides`. Turns uint8 images into one map for each stride."""

    stages: Any  # timm's feature extractors share no type

    def __init__(
        self,
        name: str,
        strides: Sequence[int],
        *,
        pretrained: bool | Path,
        frozen_stride: int = 0,
        paired: bool = False,
        fine: bool = False,
    ) -> None:
        """The layers up to the map at `frozen_stride` keep the weights and statistics that they came with.

        With `fine`, `all_maps` gives the map at FINE_STRIDE first.
        """
        super().__init__()
        name = full_name(name)
        self.normalise = Normalise(name, 1 + paired)
        self.stages = _cut(name, [FINE_STRIDE] * fine + list(strides), weights_file(name, pretrained))
        if paired:
            widen_stem(self.stages)
        self.channels: list[int] = self.stages.feature_info.channels()[fine:]
        self.names = [f"stride {stride}" for stride in strides]
        self.frozen = self._layers_up_to(frozen_stride)
        for layer in self.frozen:
            layer.requires_grad_(False).eval()

    def _layers_up_to(self, stride: int) -> list[nn.Module]:
        stages = [info["module"] for info in self.stages.feature_info.info if info["reduction"] <= stride]
        layers = [
            (name, layer) for name, layer in self.stages.named_modules() if list(layer.parameters(False))
        ]
        inside = [
            row for row, (name, _) in enumerate(layers) if any(_within(name, stage) for stage in stages)
        ]
        return [layer for _, layer in layers[: max(inside, default=-1) + 1]]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.frozen:
            layer.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.all_maps(images)[-len(self.names) :]

    def all_maps(self, images: Tensor) -> list[Tensor]:
        return self.stages(self.normalise(images))

    def source_weights(self) -> list[Tensor]:
        """The weights of the last convolution before each map."""
        before, last = {}, None
        for name, module in self.stages.named_modules():
            last = module.weight if isinstance(module, nn.Conv2d) else last
            for stage in self.stages.feature_info.module_name():
                if _within(name, stage):
                    before[stage] = last
        return [weights for weights in before.values() if weights is not None][-len(self.names) :]


def _within(layer: str, stage: str) -> bool:
    # timm writes a stage's path with either separator.
    return f"{layer}.".replace("_", ".").startswith(f"{stage}.".replace("_", "."))


def weights_file(name: str, pretrained: bool | Path) -> Path | None:
    return fetch_weights(name) if pretrained is True else pretrained or None


def unfit_weights(file: Path, name: str) -> ModelError:
    cause = "cannot be read as" if file.is_file() else "does not exist, so it cannot give"
    return ModelError(
        f"{file} {cause} weights for {name}. "
        f"Give that backbone's {HUB_FILE}, or name the right one with --backbone."
    )


def find_weights(name: str, given: Sequence[Path]) -> Path:
    """A backbone's file among the `given` files and folders, whatever its name. With none, a download."""
    if not given:
        return fetch_weights(name)
    if len(given) == 1 and not given[0].is_dir():
        return given[0]
    files = [file for path in given for file in (walk(path) if path.is_dir() else [path])]
    with torch.device("meta"):
        wanted = {key: value.shape for key, value in timm.create_model(full_name(name)).named_parameters()}
    # Two sets of weights may fit one network, so a path that names this one comes first.
    for file in sorted(files, key=lambda file: full_name(name) not in str(file)):
        if file.suffix == ".safetensors" and _shapes_in(file).items() >= wanted.items():
            return file
    raise ModelError(
        f"--backbone-weights has no .safetensors file that fits {name}. Add its {HUB_FILE}, from "
        f"https://huggingface.co/timm/{full_name(name)}."
    )


def _shapes_in(file: Path) -> dict[str, torch.Size]:
    try:
        with safe_open(file, "pt") as tensors:
            return {key: torch.Size(tensors.get_slice(key).get_shape()) for key in tensors.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{file} cannot be read as weights ({error}). Copy it again.") from error


def fetch_weights(name: str) -> Path:
    """The file of a backbone's ImageNet weights. Only the first call on a machine goes online."""
    settings = get_pretrained_cfg(full_name(name))
    if settings is None or not settings.hf_hub_id:
        raise ModelError(f"timm lists no weights for {name!r}. Give a file with --backbone-weights.")
    repository = settings.hf_hub_id
    if isinstance(cached := try_to_load_from_cache(repository, HUB_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, HUB_FILE))
    except Exception as error:  # the hub's, its HTTP client's and the file system's share no base
        raise ModelError(
            f"The backbone {repository} could not be downloaded ({type(error).__name__}). Connect this "
            f"machine once, or fetch https://huggingface.co/{repository}/resolve/main/{HUB_FILE} on "
            "another and add --backbone-weights FILE."
        ) from error


def full_name(name: str) -> str:
    """The name by which timm knows a backbone."""
    name = name.removeprefix("timm/")
    name = SHORT_NAMES.get(name, name)
    names = timm.list_pretrained()
    if name not in names and name not in timm.list_models():
        near = difflib.get_close_matches(name, names) or ["resnet18.tv_in1k"]
        raise ModelError(
            f"timm has no backbone named {name!r}. Try {' or '.join(near)}; "
            "a file of weights goes in --backbone-weights."
        )
    return name


def _cut(name: str, strides: Sequence[int], file: Path | None) -> Any:
    try:
        with torch.device("meta"):
            stages: Any = timm.create_model(name, features_only=True)
        reductions = stages.feature_info.reduction()
        indices = [reductions.index(stride) for stride in strides]
    except (RuntimeError, ValueError) as error:
        raise ModelError(
            f"{name} gives no maps at strides {list(strides)}. Choose a convolutional backbone."
        ) from error
    if file is None:
        return _pruned(timm.create_model(name, features_only=True, out_indices=indices))
    try:
        source = {"state_dict": load_state_dict(str(file), weights_only=True)}  # a pickle runs no code
        # Whole first: cut short, some of timm's families would take a foreign file and load nothing.
        timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source)
    except Exception as error:  # each file type fails in its own way
        raise unfit_weights(file, name) from error
    log = logging.getLogger("timm")
    level = log.level
    log.setLevel(logging.ERROR)  # it would warn that the classifier's weights go unused
    try:
        return _pruned(
            timm.create_model(
                name, pretrained=True, pretrained_cfg_overlay=source, features_only=True, out_indices=indices
            )
        )
    finally:
        log.setLevel(level)


def _pruned(stages: Any) -> Any:
    """timm's MobileNets and EfficientNets keep, and run, the blocks past the last map."""
    if isinstance(stages, MobileNetV3Features | EfficientNetFeatures):
        stages.blocks = stages.blocks[: stages.feature_info.get("stage")[-1]]
    return stages
