"""One training run, from the labels to the model folder."""

import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import torch

from partsight.data.splitting import TrainingSplit
from partsight.errors import PartsightError, TrainingError
from partsight.evaluation.scoring import score
from partsight.evaluation.thresholds import choose_thresholds
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector
from partsight.runtime.graph import open_graph
from partsight.runtime.model_folder import GRAPH, HISTORY, PHOTOGRAPHS, WEIGHTS, write_model
from partsight.training import hardware, validation
from partsight.training.budget import Budget
from partsight.training.checkpoint import remove_checkpoint, to_bytes, write_checkpoint
from partsight.training.destination import Destination, claim
from partsight.training.export import export, torch_graph, verify
from partsight.training.history import History
from partsight.training.inputs import gather
from partsight.training.interruption import catching_interrupt
from partsight.training.learner import Learner, NotFiniteError
from partsight.training.listener import Listener
from partsight.training.loop import fit
from partsight.training.options import DataOptions, Options
from partsight.training.preparation import Start, prepare
from partsight.training.provenance import Provenance, read_provenance

DEFAULT_MINUTES = 5.0
GLANCE_SHARE = 0.005  # of the time, for each look at validation images on the way
STEPS_PER_GLANCED_IMAGE = 25  # the same limit, for a run that must not depend on the clock
LEAST_TRAINING_SHARE = 0.3
FINAL_LOOK_SHARE = 0.1  # at most, for the look that chooses the thresholds
LEAST_FINAL_LOOK = 5.0  # s
EARLY_LOOK = 20.0  # s at most, for someone who has pressed Ctrl-C
EXIT_SECONDS = 2.0  # to write the folder, and for Python to start and stop


def train(data: DataOptions, options: Options, listener: Listener, started: float) -> Detector:
    """`started` is the `time.monotonic()` from which the minutes count."""
    destination = claim(data, options)
    earlier = read_provenance(options.start_from)
    split = gather(data, options.seed, earlier if options.start_from else None)
    for sentence in split.account:
        listener.say(sentence)
    with hardware.repeatable(options.seed), hardware.keeping_freed_memory():
        start = prepare(split, options, listener)
        run = Run(split, start, options, listener, destination, earlier.after(split))
        budget = run.budget(started + start.download_seconds)
        try:
            with catching_interrupt() as interrupted:
                return run.deliver(finished=run.fit(budget, interrupted))
        except NotFiniteError as error:
            raise TrainingError(f"{error} {run.rescue()}") from error
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                "The GPU ran out of memory. Give a smaller --batch or --size, "
                'or train on the CPU by setting CUDA_VISIBLE_DEVICES="".'
            ) from error


class Run:
    def __init__(
        self,
        split: TrainingSplit,
        start: Start,
        options: Options,
        listener: Listener,
        destination: Destination,
        provenance: Provenance,
    ) -> None:
        self.split, self.options, self.listener = split, options, listener
        self.destination, self.provenance = destination, provenance
        self.plan, self.state, self.history = start.plan, start.state, History(list(start.state.history))
        self.val = validation.varied_first(split.val)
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

    def budget(self, started: float) -> Budget:
        closing = self._rehearse_closing()
        seconds = None
        if self.minutes:
            preparing = time.monotonic() - started
            seconds = 60 * self.minutes - preparing - closing
            if seconds < LEAST_TRAINING_SHARE * 60 * self.minutes:
                self.listener.say(f"Preparing took {preparing:.0f} s, which leaves little time to train.")
                if (
                    not self.options.minutes
                ):  # nobody asked for a limit, so a useless model is the worse fault
                    seconds = 60 * self.minutes
                    self.listener.say(f"Training gets {self.minutes:g} min from now.")
        return Budget(seconds=seconds, steps=self.steps, spent=self.state.progress)

    def fit(self, budget: Budget, interrupted: threading.Event) -> bool:
        return fit(
            self.learner,
            budget,
            self.history,
            self.listener,
            interrupted,
            validate=self._glance,
            save=self._save,
        )

    def _verified_export(self) -> tuple[bytes, Detector]:
        network = self.learner.result()
        graph = export(network, self.plan.preprocessing.square)
        detector = Detector(self.card, open_graph(graph))
        verify(network, detector.graph, validation.non_square_frames(detector, self.val))
        return graph, detector

    def _rehearse_closing(self) -> float:
        """How long `deliver` will take. A network that cannot be exported fails here, before any training."""
        began = time.monotonic()
        _, detector = self._verified_export()
        exporting = time.monotonic() - began
        looking = 1.2 * len(self.val) * validation.seconds_per_image(detector, self.val)
        return exporting + min(looking, self._final_look_seconds) + EXIT_SECONDS

    @property
    def _final_look_seconds(self) -> float:
        # Without a clock it is complete, so that the thresholds repeat as the weights do.
        return max(LEAST_FINAL_LOOK, FINAL_LOOK_SHARE * 60 * self.minutes) if self.minutes else math.inf

    def _glance(self) -> None:
        detector = Detector(self.card, torch_graph(self.learner.result()))
        with self.learner.accelerator.autocast():
            if self.minutes:
                seen, found = validation.look(detector, self.val, GLANCE_SHARE * 60 * self.minutes)
            else:
                count = 1 + self.learner.steps // STEPS_PER_GLANCED_IMAGE
                seen, found = validation.look(detector, self.val.with_samples(self.val.samples[:count]))
        scores = score(seen, found)
        self.history.add_validation(self.learner.steps, len(seen), scores.ap, scores.ap50)

    def _save(self, progress: float) -> None:
        state = self.state.model_copy(update={"progress": progress, "history": self.history.rows})
        write_checkpoint(self.destination.checkpoint, state, self.learner.state())

    def rescue(self) -> str:
        """Keep the last good weights after a loss that is not finite, and say where they are."""
        if self.learner.steps == 0:
            return "Check those images and the starting weights."
        self._save(self.learner.progress)
        kept = self.destination.checkpoint
        with suppress(PartsightError):  # weights on their way to infinity may not export
            self.deliver(finished=False)
            kept = self.destination.folder
        return f"The last good weights are in {kept}. Check those images' labels, or try another --seed."

    def deliver(self, *, finished: bool) -> Detector:
        """Export, verify, choose thresholds through the export, and write the folder."""
        if not finished and (self.destination.holds_finished_model or not self.learner.usable):
            why = (
                "there is no whole model yet"
                if not self.learner.usable
                else "the finished model there is kept"
            )
            raise TrainingError(
                f"Stopped early, and {self.destination.folder} was not written: {why}. "
                "The same command with --resume goes on."
            )
        self.listener.say("Exporting to ONNX, checking the export and choosing thresholds.")
        graph, detector = self._verified_export()
        seconds = self._final_look_seconds if finished else min(self._final_look_seconds, EARLY_LOOK)
        seen, found = validation.look(detector, self.val, seconds)
        chosen = choose_thresholds(seen, found)
        thresholds = {name: chosen[name] for name in self.card.classes}
        scores = score(seen, found, thresholds)
        self.history.add_validation(self.learner.steps, len(seen), scores.ap, scores.ap50)

        figures = scores.to_json() | {"independent": self.split.independent}
        card = self.card.model_copy(
            update={"thresholds": thresholds, "validation": figures, "training": self._record(finished)}
        )
        parts = {
            GRAPH: graph,
            WEIGHTS: to_bytes(self.learner.result().state_dict()),
            HISTORY: json.dumps(self.history.rows, indent=1).encode(),
            PHOTOGRAPHS: self.provenance.model_dump_json().encode(),
        }
        card = write_model(self.destination.folder, card, parts, overwrite=self.destination.may_replace)
        if finished:
            remove_checkpoint(self.destination.checkpoint)
        return replace(detector, card=card)

    def _record(self, finished: bool) -> dict[str, Any]:
        return {
            "finished": finished,
            "steps": self.learner.steps,
            "minutes": self.minutes,
            "seed": self.options.seed,
            "images": len(self.split.train),
            "plan": self.plan.model_dump(exclude={"preprocessing", "architecture"}),
            "hardware": hardware.describe(self.learner.accelerator),
            "versions": {name: version(name) for name in ("partsight", "torch", "timm")},
        }
