"""Everything that is settled before the first step: the plan and the starting weights."""

import time
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python
from torch import Tensor

from partsight.data.splitting import TrainingSplit
from partsight.errors import ImageError, TrainingError
from partsight.models import build_model
from partsight.models.layers.backbone import fetch_weights
from partsight.models.network import Network
from partsight.models.restoring import inherit
from partsight.runtime.card import ModelCard
from partsight.runtime.model_folder import read_card
from partsight.training.engine.checkpoint import RunState, checkpoint_path, fingerprint, read_checkpoint
from partsight.training.listener import Listener
from partsight.training.options import DEFAULT_MINUTES, Options
from partsight.training.plans import PLANS
from partsight.training.plans.plan import Plan, PlanInputs

READING_SHARE = 0.15  # of the time
LEAST_READING_SECONDS = 20


@dataclass(frozen=True)
class Start:
    network: Network
    plan: Plan
    state: RunState
    tensors: dict[str, Tensor] | None = None  # of the checkpoint that is resumed
    download_seconds: float = 0.0


def reading_seconds(options: Options) -> float | None:
    """How long opening the images may take. A run without a clock reads them all."""
    plan = PLANS[_model_name(options, read_card(options.start_from) if options.start_from else None)]
    minutes = options.minutes or (None if options.steps or plan.OWN_SCHEDULE else DEFAULT_MINUTES)
    return minutes and max(LEAST_READING_SECONDS, READING_SHARE * 60 * minutes)


def prepare(split: TrainingSplit, options: Options, listener: Listener) -> Start:
    classes, request, checkpoint = split.train.classes, _request(split, options), checkpoint_path(options.out)
    if options.resume and checkpoint.exists():
        state, tensors = read_checkpoint(checkpoint, request)
        listener.say(f"Resuming at step {int(tensors['steps'])}, {state.progress:.0%} of the way.")
        plan = PLANS[state.model].model_validate(state.plan)
        network = build_model(state.model, len(classes), pretrained=False, **plan.architecture)
        return Start(network, plan, state, tensors)
    if options.resume:
        listener.say(f"There is no {checkpoint.name} to resume, so training starts from the beginning.")

    earlier = read_card(options.start_from) if options.start_from else None
    model = _model_name(options, earlier)
    plan = PLANS[model].make(PlanInputs(model, split.train, options, earlier))
    for sample in (*split.train.samples, *split.val.samples):
        try:
            plan.preprocessing.require_room(sample.width, sample.height)
        except ImageError as error:
            raise ImageError(f"{sample.path}: {error} Or give a smaller --size.") from error
    state = RunState(request=request, model=model, plan=plan.stored())

    if options.start_from and earlier:
        listener.say(f"Starting from {options.start_from}.")
        if added := [name for name in classes if name not in earlier.classes]:
            listener.say(f"  New classes: {', '.join(added)}.")
        if dropped := [name for name in earlier.classes if name not in classes]:
            listener.say(f"  Dropped, as they would be forgotten without examples: {', '.join(dropped)}.")
        return Start(inherit(options.start_from, earlier, classes), plan, state)

    began = time.monotonic()
    weights = options.backbone_weights or fetch_weights(plan.architecture["backbone"])
    waited = time.monotonic() - began
    return Start(plan.first_network(model, split.train, weights), plan, state, None, waited)


def _model_name(options: Options, earlier: ModelCard | None) -> str:
    name = options.model or (earlier.model if earlier else "default")
    if name not in PLANS:
        raise TrainingError(f"There is no model named {name!r}. Choose from: {', '.join(PLANS)}.")
    if earlier and earlier.model != name:
        raise TrainingError(
            f"{options.start_from} is a {earlier.model} model, not {name}. Leave out --model."
        )
    return name


def _request(split: TrainingSplit, options: Options) -> dict[str, Any]:
    return {
        "training images or labels": fingerprint(split.train),
        "validation images or labels": fingerprint(split.val),
        "--from": options.start_from and read_card(options.start_from).sha256,
        "--backbone-weights": options.backbone_weights and options.backbone_weights.name,
        **to_jsonable_python(options.settings()),
    }
