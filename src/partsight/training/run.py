"""One training run, from the labels to the model folder."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version

import torch

from partsight.data.splitting import TrainingSplit
from partsight.errors import PartsightError, TrainingError
from partsight.evaluation.scoring import score
from partsight.evaluation.thresholds import choose_thresholds
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector
from partsight.runtime.graph import open_graph
from partsight.runtime.model_folder import GRAPH, HISTORY, WEIGHTS, write_model
from partsight.training import hardware, validation
from partsight.training.budget import Budget
from partsight.training.checkpoint import checkpoint_path, remove_checkpoint, to_bytes, write_checkpoint
from partsight.training.export import export, torch_graph, verify
from partsight.training.history import History
from partsight.training.inputs import gather
from partsight.training.learner import Learner, NotFiniteError
from partsight.training.listener import Listener
from partsight.training.loop import fit
from partsight.training.options import DataOptions, Options
from partsight.training.preparation import Start, claim_destination, prepare

DEFAULT_MINUTES = 5.0
GLANCE_SHARE = 0.005  # of the time, for each look at validation images on the way
FINAL_LOOK_SHARE = 0.1  # at most, for the look that chooses the thresholds
LEAST_FINAL_LOOK = 5.0  # s
EXIT_SECONDS = 2.0  # to write the folder, and for Python to start and stop


def train(data: DataOptions, options: Options, listener: Listener, started: float) -> Detector:
    """`started` is the `time.monotonic()` from which the minutes count."""
    may_replace = claim_destination(data, options)
    split = gather(data, options.seed)
    for sentence in split.account:
        listener.say(sentence)
    with torch.random.fork_rng(devices=[]), hardware.keeping_freed_memory():
        torch.manual_seed(options.seed)
        start = prepare(split, options, listener)
        run = Run(split, start, options, listener, started + start.download_seconds)
        try:
            finished = run.fit()
        except NotFiniteError as error:
            raise TrainingError(f"{error} {run.rescue(may_replace=may_replace)}") from error
        if not (finished or run.learner.usable):
            raise TrainingError(
                "Stopped before there was a whole model. The same command with --resume goes on."
            )
        detector = run.write(finished=finished, may_replace=may_replace)
    if finished:
        remove_checkpoint(checkpoint_path(options.out))
    return detector


class Run:
    def __init__(
        self, split: TrainingSplit, start: Start, options: Options, listener: Listener, started: float
    ) -> None:
        self.options, self.listener, self.started = options, listener, started
        self.plan, self.state, self.history = start.plan, start.state, History(list(start.state.history))
        self.train_images, self.val = len(split.train), validation.varied_first(split.val)
        self.independent = split.independent
        self.minutes, self.steps = options.minutes, options.steps
        if not (self.minutes or self.steps):
            self.steps = self.plan.paper_steps
            self.minutes = None if self.steps else DEFAULT_MINUTES
        self.card = ModelCard(
            model=self.state.model,
            architecture=start.network.architecture,
            classes=split.train.classes,
            preprocessing=self.plan.preprocessing,
            suppression=self.plan.SUPPRESSION,
            evaluation_caps=self.plan.CAPS,
            thresholds=dict.fromkeys(split.train.classes, 0.5),
        )
        recipe = self.plan.recipe(split.train, options.seed)
        self.learner = Learner(start.network, recipe, hardware.start_accelerator(), options.seed)
        if start.tensors:
            self.learner.restore(start.tensors)
        for sentence in (*self.plan.in_words(split.train), *recipe.remarks, *self._remarks()):
            listener.say(sentence)

    def _remarks(self) -> Iterator[str]:
        if (depth := self.plan.preprocessing.bit_depth) > 8:
            yield f"Pixel values are read as {depth}-bit, now and at run time."
        if self.plan.preprocessing.ace_slope:
            yield "ACE evens out the light first, now and at run time."
        length = f"{self.steps:,} steps" if self.steps else f"{self.minutes:g} min in all"
        yield f"Training for {length}, on {hardware.describe(self.learner.accelerator)}."

    def fit(self) -> bool:
        closing = self._rehearse_closing()
        seconds = self.minutes and 60 * self.minutes - (time.monotonic() - self.started) - closing
        budget = Budget(seconds=seconds, steps=self.steps, spent=self.state.progress)
        return fit(self.learner, budget, self.history, self.listener, validate=self._glance, save=self._save)

    def _rehearse_closing(self) -> float:
        """How long `write` will take. A network that cannot be exported fails here, before any training."""
        began = time.monotonic()
        graph = open_graph(export(self.learner.result(), self.plan.preprocessing.square))
        exporting = time.monotonic() - began
        per_image = validation.seconds_per_image(Detector(self.card, graph), self.val)
        verifying = 2 * len(validation.EXPORT_CHECK_SIZES) * per_image
        return (
            exporting
            + verifying
            + min(1.2 * per_image * len(self.val), self._final_look_seconds)
            + EXIT_SECONDS
        )

    @property
    def _final_look_seconds(self) -> float:
        # Without a clock it is complete, so that the thresholds repeat as the weights do.
        return max(LEAST_FINAL_LOOK, FINAL_LOOK_SHARE * 60 * self.minutes) if self.minutes else math.inf

    def _glance(self) -> None:
        seconds = 60 * self.minutes if self.minutes else 2 * (time.monotonic() - self.started)
        detector = Detector(self.card, torch_graph(self.learner.result()))
        with self.learner.accelerator.autocast():
            seen, found = validation.look(detector, self.val, GLANCE_SHARE * seconds)
        scores = score(seen, found)
        self.history.add_validation(self.learner.steps, len(seen), scores.ap, scores.ap50)

    def _save(self, progress: float) -> None:
        state = self.state.model_copy(update={"progress": progress, "history": self.history.rows})
        write_checkpoint(checkpoint_path(self.options.out), state, self.learner.state())

    def rescue(self, *, may_replace: bool) -> str:
        """Keep the last good weights after a loss that is not finite, and say where they are."""
        if self.learner.steps == 0:
            return "Check those images and the starting weights."
        self._save(self.learner.progress)
        kept = checkpoint_path(self.options.out)
        if self.learner.usable:
            with suppress(PartsightError):  # weights on their way to infinity may not export
                self.write(finished=False, may_replace=may_replace)
                kept = self.options.out
        return f"The last good weights are in {kept}. Check those images' labels, or try another --seed."

    def write(self, *, finished: bool, may_replace: bool) -> Detector:
        """Export, verify, choose thresholds through the export, and write the folder."""
        self.listener.say("Exporting to ONNX, checking the export and choosing thresholds.")
        network = self.learner.result()
        graph = export(network, self.plan.preprocessing.square)
        detector = Detector(self.card, open_graph(graph))
        verify(network, detector.graph, validation.non_square_frames(detector, self.val))
        seen, found = validation.look(detector, self.val, self._final_look_seconds)
        chosen = choose_thresholds(seen, found)
        thresholds = {name: chosen[name] for name in self.card.classes}
        scores = score(seen, found, thresholds)
        self.history.add_validation(self.learner.steps, len(seen), scores.ap, scores.ap50)

        training = {
            "finished": finished,
            "steps": self.learner.steps,
            "minutes": self.minutes,
            "seed": self.options.seed,
            "images": self.train_images,
            "plan": self.plan.model_dump(exclude={"preprocessing", "architecture"}),
            "hardware": hardware.describe(self.learner.accelerator),
            "versions": {name: version(name) for name in ("partsight", "torch", "timm")},
        }
        figures = scores.to_json() | {"independent": self.independent}
        card = self.card.model_copy(
            update={"thresholds": thresholds, "validation": figures, "training": training}
        )
        parts = {
            GRAPH: graph,
            WEIGHTS: to_bytes(network.state_dict()),
            HISTORY: json.dumps(self.history.rows, indent=1).encode(),
        }
        return replace(detector, card=write_model(self.options.out, card, parts, overwrite=may_replace))
