"""Fitting a detector to labelled images within a budget, and handing it over to be packaged."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import numpy as np

from partsight._utils.signals import catching_interrupt
from partsight.data.dataset import varied_first
from partsight.data.splitting import TrainingSplit
from partsight.errors import PartsightError, TrainingError
from partsight.evaluation.metrics.scoring import score
from partsight.evaluation.pieces import truth_of
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import WEIGHTS
from partsight.training.appearance import beside_classes
from partsight.training.engine import validation
from partsight.training.engine.budget import Budget
from partsight.training.engine.checkpoint import remove_checkpoint, to_bytes, write_checkpoint
from partsight.training.engine.distributed import DistributedContext
from partsight.training.engine.history import History
from partsight.training.engine.loop import fit
from partsight.training.engine.trainer import NotFiniteError, Trainer
from partsight.training.export.finalise import Finaliser
from partsight.training.export.package import Fitted, Packager
from partsight.training.export.to_onnx import torch_graph
from partsight.training.inputs import is_unmarked_fault
from partsight.training.listener import Listener
from partsight.training.options import DEFAULT_MINUTES, Options
from partsight.training.plans.input_scale import Objects
from partsight.training.roles import roles_in_words
from partsight.training.setup import Start

INTERIM_SHARE = 0.005  # of the time, for each validation pass on the way
STEPS_PER_INTERIM_IMAGE = 25  # the same limit, for a run that must not depend on the clock
INTERIM_PIXELS = 2_000_000  # of each frame
LEAST_TRAINING_SHARE = 0.3
MEMORY_SHARE = (
    0.2  # at most, that a memory of good pieces takes from the detector, which they must not weaken
)
FINAL_SHARE = 0.1  # at most, for the validation pass that chooses the thresholds
LEAST_FINAL_SECONDS = 5.0
INTERRUPTED_SECONDS = 10.0  # at most, for that pass after Ctrl-C; a launcher waits 30 s for everything


def fit_detector(
    split: TrainingSplit,
    start: Start,
    options: Options,
    listener: Listener,
    distributed: DistributedContext,
    packager: Packager,
    started: float,
) -> ModelCard:
    _require_one_task(distributed, start)
    run = Run(split, start, options, listener, distributed, packager)
    budget = run.budget(started + start.download_seconds)
    try:
        with catching_interrupt() as interrupted:
            finished = run.fit(budget, interrupted)
            return distributed.on_main(lambda: run.deliver(finished=finished))
    except NotFiniteError as error:
        raise TrainingError(f"{error} {distributed.on_main(run.rescue)}") from error


def _require_one_task(distributed: DistributedContext, start: Start) -> None:
    tasks = distributed.everyones(start.state.model_dump())
    if any(task != tasks[0] for task in tasks):
        raise TrainingError(
            "The processes differ in their data, options or checkpoint. Give every machine the same "
            "command and images and, to resume, the same checkpoint."
        )


class Run:
    def __init__(
        self,
        split: TrainingSplit,
        start: Start,
        options: Options,
        listener: Listener,
        distributed: DistributedContext,
        packager: Packager,
    ) -> None:
        self.split, self.options, self.listener, self.distributed = split, options, listener, distributed
        self.packager, self.destination = packager, packager.destination
        self.val = varied_first(split.val.with_samples(filterfalse(is_unmarked_fault, split.val.samples)))
        self.plan, self.state, self.history = start.plan, start.state, History(list(start.state.history))
        self.minutes, self.steps = options.minutes, options.steps
        if not (self.minutes or self.steps):
            self.steps = self.plan.paper_steps
            self.minutes = None if self.steps else DEFAULT_MINUTES
        self.card = ModelCard(
            model=self.state.model,
            architecture=start.network.architecture,
            classes=split.train.classes,
            roles=tuple(self.plan.roles.values()),
            preprocessing=self.plan.preprocessing,
            suppression=self.plan.SUPPRESSION,
            evaluation_caps=self.plan.CAPS,
            thresholds=dict.fromkeys(split.train.classes, 0.5),
            longest_object=math.ceil(Objects(split.train, self.plan.preprocessing).longest),
        )
        recipe = self.plan.recipe(self.plan.teaching(split.train), options.seed)
        self.trainer = Trainer(start.network, recipe, distributed, options.seed)
        for sentence in (*self.plan.in_words(split.train), *recipe.remarks, *self._remarks()):
            listener.say(sentence)
        if distributed.is_main:
            self.card, self.parts = self._with_appearance(start)
        if start.tensors:  # only now, so that the frame check is that of an unbroken run
            self.trainer.restore(start.tensors)
        calibration = self._calibration if self.plan.QUANTISED else None
        self.finaliser = Finaliser(self.card, self.val, calibration, self.plan.fits)

    def _with_appearance(self, start: Start) -> tuple[ModelCard, dict[str, bytes]]:
        """The card and the files that say what a good piece looks like."""
        started = time.monotonic()
        appearance = beside_classes(self.split, self.plan, start.backbone, self.options, self.listener)
        self.memory_seconds = (time.monotonic() - started) * appearance.is_close
        card, self.notes = self.card.model_copy(update=appearance.fields), appearance.notes
        if start.pairing:
            parts, samples = (
                card.with_role("part"),
                dict.fromkeys((*self.split.train.samples, *self.split.val.samples)),
            )
            good = [sample for sample in samples if truth_of(sample, card.classes, parts) == "good"]
            designs, _ = start.pairing.learn(good, card.ignored, self.listener, sized=list(samples))
            card = card.model_copy(update={"references": designs})
        return card, appearance.parts

    def _remarks(self) -> Iterator[str]:
        if self.plan.fits:
            yield "The network reads each piece together with its reference."
        yield from roles_in_words(self.card)
        if (depth := self.plan.preprocessing.bit_depth) > 8:
            yield f"Pixel values are read as {depth}-bit, now and at run time."
        if self.plan.preprocessing.ace_slope:
            yield "ACE evens out the light first, now and at run time."
        length = f"{self.steps:,} steps" if self.steps else f"{self.minutes:g} min in all"
        yield f"Training for {length}, on {self.distributed.describe()}."

    def budget(self, started: float) -> Budget:
        """Only the main process's has a clock. The others follow it."""
        finalising = self.distributed.on_main(
            lambda: self.finaliser.dry_run(self.trainer.result(), self._final_seconds)
        )
        seconds = None
        if self.minutes and self.distributed.is_main:
            if (extra := max(self.memory_seconds - MEMORY_SHARE * 60 * self.minutes, 0)) >= 1:
                self.listener.say(f"Learning how good pieces look adds {extra:.0f} s to that time.")
            preparing = time.monotonic() - started - extra
            seconds = 60 * self.minutes - preparing - finalising - self.packager.seconds
            if seconds < LEAST_TRAINING_SHARE * 60 * self.minutes:
                self.listener.say(f"Preparing took {preparing:.0f} s, which leaves little time to train.")
                # Where nobody asked for a limit, a useless model is the worse fault.
                if not self.options.minutes:
                    seconds = 60 * self.minutes
                    self.listener.say(f"Training gets {self.minutes:g} min from now.")
        return Budget(seconds=seconds, steps=self.steps, spent=self.state.progress)

    def fit(self, budget: Budget, interrupted: threading.Event) -> bool:
        with contextlib.closing(self.trainer.loader):
            return fit(
                self.trainer,
                budget,
                self.history,
                self.listener,
                interrupted,
                validate=self._validate,
                save=self._save,
            )

    @property
    def _final_seconds(self) -> float:
        # Without a clock it is complete, so that the thresholds repeat as the weights do.
        return max(LEAST_FINAL_SECONDS, FINAL_SHARE * 60 * self.minutes) if self.minutes else math.inf

    def _validate(self) -> None:
        detector = Detector(self.card, torch_graph(self.trainer.result()))
        val, seconds = self.val, INTERIM_SHARE * 60 * (self.minutes or math.inf)
        if not self.minutes:
            val = val.with_samples(val.samples[: 1 + self.trainer.steps // STEPS_PER_INTERIM_IMAGE])
        with self.distributed.accelerator.autocast():
            seen, found = validation.validate(detector, val, seconds, INTERIM_PIXELS, fits=self.plan.fits)
        scores = score(seen, found, parts=self.card.with_role("part"))
        self.history.add_validation(self.trainer.steps, len(seen), scores.ap, scores.ap50)

    def _calibration(self) -> list[np.ndarray]:
        """Crops as training drew them, so that the range of light that it taught is not clipped."""
        contexts = (self.trainer.loader.context(step, 1) for step in range(4))
        return [
            crop
            for at in contexts
            for batch in self.trainer.recipe.passes(at)
            for crop in batch.images.numpy()
        ]

    def _save(self, progress: float) -> None:
        state = self.state.model_copy(update={"progress": progress, "history": self.history.rows})
        write_checkpoint(self.destination.checkpoint, state, self.trainer.state())

    def rescue(self) -> str:
        """Keep the last good weights after a loss that is not finite, and say where they are."""
        if self.trainer.steps == 0:
            return "Check those images and the starting weights."
        self._save(self.trainer.progress)
        kept = self.destination.checkpoint
        with contextlib.suppress(PartsightError):  # weights on their way to infinity may not export
            self.deliver(finished=False)
            kept = self.destination.folder
        return f"The last good weights are in {kept}. Check those images' labels, or try another --seed."

    def deliver(self, *, finished: bool) -> ModelCard:
        """Export, verify, choose thresholds through the export, and write the folder."""
        if not finished and (self.destination.holds_finished_model or not self.trainer.usable):
            why = "the finished model there is kept" if self.trainer.usable else "there is no whole model yet"
            raise TrainingError(
                f"Stopped early, and {self.destination.folder} was not written: {why}. "
                "The same command with --resume goes on."
            )
        self.listener.say("Exporting to ONNX, checking the export and choosing thresholds.")
        seconds = self._final_seconds if finished else min(self._final_seconds, INTERRUPTED_SECONDS)
        result = self.finaliser.finalise(self.trainer.result(), seconds)
        for sentence in result.remarks:
            self.listener.say(sentence)
        scores = score(result.seen, result.found, parts=self.card.with_role("part"))
        self.history.add_validation(self.trainer.steps, len(result.seen), scores.ap, scores.ap50)

        parts = result.graphs | self.parts | {WEIGHTS: to_bytes(self.trainer.result().state_dict())}
        card = result.detector.card.model_copy(update={"training": self._record(finished)})
        card = self.packager.write(
            Fitted(card, parts, result.seen, result.found, self.history.rows, notes=self.notes)
        )
        if finished:
            remove_checkpoint(self.destination.checkpoint)
        return card

    def _record(self, finished: bool) -> dict[str, Any]:
        return {
            "finished": finished,
            "steps": self.trainer.steps,
            "processes": self.distributed.size,
            "minutes": self.minutes,
            "plan": self.plan.model_dump(
                exclude={"preprocessing", "architecture", "held_by_good"}, by_alias=True
            ),
            "hardware": self.distributed.describe(),
        }
