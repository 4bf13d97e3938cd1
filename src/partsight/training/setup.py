"""Everything that is settled before the first step: the plan and the starting weights."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_jsonable_python
from torch import Tensor, nn

from partsight.data.dataset import Dataset
from partsight.data.splitting import TrainingSplit
from partsight.errors import ImageError, TrainingError
from partsight.models.layers.backbone import Backbone, find_weights
from partsight.models.network import Network
from partsight.models.restoring import inherit
from partsight.runtime.card import ModelCard, Role
from partsight.runtime.model_folder import read_card
from partsight.runtime.preprocessing import Preprocessing
from partsight.training.engine.checkpoint import (
    Checkpoint,
    RunState,
    checkpoint_path,
    fingerprint,
    require_same_run,
)
from partsight.training.listener import Listener
from partsight.training.options import DEFAULT_MINUTES, Options
from partsight.training.pairing import Pairing
from partsight.training.part_probe import parts_in_good_pieces
from partsight.training.plans import PLANS
from partsight.training.plans.input_scale import Objects
from partsight.training.plans.plan import Plan, PlanInputs
from partsight.training.roles import infer_roles, stated_roles

READING_SHARE = 0.15  # of the time
LEAST_READING_SECONDS = 20


@dataclass(frozen=True)
class Start:
    network: Network
    backbone: nn.Module  # with which the pieces' appearance is learnt
    plan: Plan
    state: RunState
    tensors: dict[str, Tensor] | None = None  # of the checkpoint that is resumed
    download_seconds: float = 0.0
    pairing: Pairing | None = None


def reading_seconds(options: Options) -> float | None:
    """How long opening the images may take. A run without a clock reads them all."""
    scheduled = options.data and PLANS[_model_name(options, _earlier(options))].OWN_SCHEDULE
    minutes = options.minutes or (None if options.steps or scheduled else DEFAULT_MINUTES)
    return minutes and max(LEAST_READING_SECONDS, READING_SHARE * 60 * minutes)


def as_resumed(
    split: TrainingSplit, options: Options, state: RunState, pairing: Pairing | None = None
) -> TrainingSplit:
    """Refuse a checkpoint of another run, and say what is known of the split of one that is accepted."""
    request = _request(split, options, pairing)
    images = _images(split)
    # Releases up to 0.2, which stored no limits, held out other images and kept only a digest of them.
    resplit = not state.limits and any(state.request.get(key) != value for key, value in images.items())
    if resplit and _suits(state, split.train):
        request |= {key: state.request.get(key) for key in images}
        remark = (
            "The checkpoint is from an earlier release, which split the images differently. It may have "
            "learnt from the validation images, so their figures will be too high."
        )
        split = replace(split, independent=False, account=[*split.account, remark])
    later: dict[str, Any] = {"--reference": None, "--constant-rate": False, "--part": [], "--defect": []}
    stored = later | state.request  # an earlier release had not all of the options
    require_same_run(checkpoint_path(options.out), state.model_copy(update={"request": stored}), request)
    return split


def _suits(state: RunState, train: Dataset) -> bool:
    """Whether these objects have the size that the stored plan was made for, if it says."""
    size = Objects(train, Preprocessing.model_validate(state.plan["preprocessing"])).median
    return math.isclose(size, state.plan.get("object_size", size), rel_tol=0.15)


def resume(
    split: TrainingSplit,
    options: Options,
    listener: Listener,
    checkpoint: Checkpoint,
    pairing: Pairing | None = None,
) -> Start:
    state, tensors = checkpoint
    listener.say(f"Resuming at step {int(tensors['steps'])}, {state.progress:.0%} of the way.")
    plan = PLANS[state.model].model_validate(state.plan)
    plan.fits, plan.copies = pairing.fits if pairing else {}, split.copies
    plan.roles = _roles(plan, split.train, options)
    # The frame check is made from the starting weights, so a resumed run needs them too.
    network, waited = _first_network(state.model, plan, split.train, options)
    return Start(network, _whole_backbone(network, options), plan, state, tensors, waited, pairing)


def prepare(
    split: TrainingSplit,
    options: Options,
    listener: Listener,
    limits: list[int | None],
    pairing: Pairing | None = None,
) -> Start:
    if options.resume:
        listener.say("There is no checkpoint to resume, so training starts from the beginning.")

    classes, earlier = split.train.classes, _earlier(options)
    model = _model_name(options, earlier)
    stated = stated_roles(options, classes)
    if pairing:
        _require_pairable(model, options, earlier)
    plan = PLANS[model].make(PlanInputs(model, split.train, options, earlier, paired=pairing is not None))
    plan.fits, plan.copies = pairing.fits if pairing else {}, split.copies
    for sample in (*split.train.samples, *split.val.samples):
        try:
            plan.preprocessing.require_room(sample.width, sample.height)
        except ImageError as error:
            raise ImageError(f"{sample.path}: {error} Or give a smaller --size.") from error

    if options.start_from and earlier:
        listener.say(f"Starting from {options.start_from}.")
        if added := [name for name in classes if name not in earlier.classes]:
            listener.say(f"  New classes: {', '.join(added)}.")
        if dropped := [name for name in earlier.classes if name not in classes]:
            listener.say(f"  Dropped, as they would be forgotten without examples: {', '.join(dropped)}.")

    network, waited = _first_network(model, plan, split.train, options)
    backbone = _whole_backbone(network, options)
    if not all(sample.labelled for sample in split.train.samples):
        found = (
            dict.fromkeys(parts_in_good_pieces(split.train, plan.preprocessing, backbone), "part") | stated
        )
        plan.held_by_good = [name for name in classes if found.get(name) == "part"]
    plan.roles = _roles(plan, split.train, options)
    state = RunState(
        request=_request(split, options, pairing), model=model, plan=plan.stored(), limits=limits
    )
    return Start(network, backbone, plan, state, None, waited, pairing)


def _roles(plan: Plan, train: Dataset, options: Options) -> dict[str, Role]:
    earlier, roles = _earlier(options), infer_roles(train, plan.held_by_good, plan.fits)
    if earlier and earlier.forbids_defects:  # a few more images are no reason to change a role
        known = dict(zip(earlier.classes, earlier.roles, strict=True))
        roles |= {name: known[name] for name in earlier.with_role("part", "defect") if name in roles}
    return roles | stated_roles(options, roles)


def _require_pairable(model: str, options: Options, earlier: ModelCard | None) -> None:
    if not PLANS[model].PAIRS:
        raise TrainingError(
            f"{model} is built as its paper has it, and cannot read a reference. Choose the default or "
            "fast model, or give --reference to inspect alone."
        )
    if options.ace:
        raise TrainingError(
            "The reference is put in each photograph's light, so ACE has no use. Leave out --ace."
        )
    if earlier and not earlier.is_paired:
        raise TrainingError(
            f"{options.start_from} was trained without references, and its network cannot read one. "
            "Leave out --from or --reference."
        )


def _first_network(model: str, plan: Plan, train: Dataset, options: Options) -> tuple[Network, float]:
    """The network before the first step, and the seconds spent waiting for its weights."""
    if options.start_from:
        return inherit(options.start_from, read_card(options.start_from), train.classes), 0.0
    began = time.monotonic()
    weights = find_weights(plan.architecture["backbone"], options.backbone_weights)
    waited = time.monotonic() - began
    return plan.first_network(model, train, weights), waited


def _whole_backbone(network: Network, options: Options) -> nn.Module:
    """A backbone for one picture, and not pruned, since pruning loses what shows an anomaly."""
    if options.start_from or not network.architecture.keys() & {"pruned", "slim", "paired"}:
        return network.backbone
    name = network.architecture["backbone"]
    return Backbone(name, (8, 16), pretrained=find_weights(name, options.backbone_weights))


def _earlier(options: Options) -> ModelCard | None:
    return read_card(options.start_from) if options.start_from else None


def _model_name(options: Options, earlier: ModelCard | None) -> str:
    if earlier and not earlier.has_classes:
        raise TrainingError(
            f"{options.start_from} learnt no classes, so it has none to go on from. Leave out --from."
        )
    name = options.model or (earlier.model if earlier else "default")
    if name not in PLANS:
        raise TrainingError(f"There is no model named {name!r}. Choose from: {', '.join(PLANS)}.")
    if earlier and earlier.model != name:
        raise TrainingError(
            f"{options.start_from} is a {earlier.model} model, not {name}. Leave out --model."
        )
    return name


def _images(split: TrainingSplit) -> dict[str, str]:
    return {
        "training images or labels": fingerprint(split.train),
        "validation images or labels": fingerprint(split.val),
    }


def _request(split: TrainingSplit, options: Options, pairing: Pairing | None) -> dict[str, Any]:
    return {
        **_images(split),
        "--from": options.start_from and read_card(options.start_from).sha256,
        "--reference": pairing and pairing.references.digest,
        "--backbone-weights": ", ".join(path.name for path in options.backbone_weights) or None,
        **to_jsonable_python(options.settings()),
    }
