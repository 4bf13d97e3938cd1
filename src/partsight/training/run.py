"""One training run, from the options to the model folder."""

from contextlib import ExitStack

import torch

from partsight.data.splitting import TrainingSplit
from partsight.errors import TrainingError
from partsight.evaluation.provenance import read_provenance
from partsight.runtime.card import ModelCard
from partsight.runtime.detector import Detector, load, start
from partsight.runtime.model_folder import REFERENCES, read_part
from partsight.training.destination import Destination, claim
from partsight.training.engine import hardware
from partsight.training.engine.checkpoint import Checkpoint, read_checkpoint
from partsight.training.engine.distributed import DistributedContext
from partsight.training.export.package import Fitted, Packager
from partsight.training.fitting import fit_detector
from partsight.training.good_pieces import fit_good_pieces
from partsight.training.inputs import Sets, gather, read_sets
from partsight.training.listener import Listener
from partsight.training.options import FOR_DETECTORS, Options
from partsight.training.roles import stated_roles
from partsight.training.setup import as_resumed, prepare, reading_seconds, resume
from partsight.training.teaching import teach


def train(options: Options, listener: Listener, started: float) -> Detector:
    """`started` is the `time.monotonic()` from which the minutes count."""
    device, remark = hardware.choose_device(options.device)
    distributed = DistributedContext(device)
    listener = listener if distributed.is_main else Listener()
    if remark:
        listener.say(remark)
    with ExitStack() as stack:
        destination = distributed.on_main(lambda: stack.enter_context(claim(options)))
        try:
            card = _train(options, listener, distributed, destination, started)
        except torch.OutOfMemoryError as error:
            raise TrainingError(
                "The GPU ran out of memory. Give a smaller --batch or --size, or --device cpu."
            ) from error
    listener.finish(card)
    if distributed.size == 1:
        return load(options.out)
    # Only the main process's machine has the folder.
    graphs = [name for name in card.sha256 if name.endswith((".onnx", REFERENCES))]
    parts = distributed.on_main(lambda: {name: read_part(options.out, card, name) for name in graphs})
    return load(options.out) if distributed.is_main else start(card, parts.__getitem__)


def _train(
    options: Options,
    listener: Listener,
    distributed: DistributedContext,
    destination: Destination,
    started: float,
) -> ModelCard:
    resumed = options.resume and destination.checkpoint.exists()
    checkpoint = read_checkpoint(destination.checkpoint) if resumed else None
    earlier, sets = read_provenance(options.start_from), _read(options, distributed, checkpoint)
    split = gather(options, earlier if options.start_from else None, sets)
    if checkpoint:
        split = as_resumed(split, options, checkpoint.state, sets.pairing)
    # Without classes every good piece is learnt, and each is held out in turn.
    for sentence in split.account if split.train.classes else sets.data.in_words():
        listener.say(sentence)
    for sentence in sets.pairing.in_words() if sets.pairing else ():
        listener.say(sentence)
    packager = Packager(split, sets.pairing, options, listener, destination, earlier)
    with hardware.repeatable(options.seed), hardware.keeping_freed_memory():
        if not split.train.classes:
            return distributed.on_main(lambda: packager.write(_fit_pieces(split, sets, options, listener)))
        if checkpoint:
            begun = resume(split, options, listener, checkpoint, sets.pairing)
        else:
            begun = prepare(split, options, listener, sets.limits, sets.pairing)
        return fit_detector(split, begun, options, listener, distributed, packager, started)


def _fit_pieces(split: TrainingSplit, sets: Sets, options: Options, listener: Listener) -> Fitted:
    if given := options.given(*FOR_DETECTORS):
        raise TrainingError(f"Without labelled DATA no detector is trained. Leave out {given}.")
    if options.start_from:
        return teach(options.start_from, split, sets.pairing, options, listener)
    stated_roles(options, ())
    return fit_good_pieces(split, sets.pairing, options, listener)


def _read(options: Options, distributed: DistributedContext, checkpoint: Checkpoint | None) -> Sets:
    """Only one reading goes by the clock. A resumed run, and the other processes, take the same images."""
    if checkpoint:
        return read_sets(options, limits=checkpoint.state.limits)
    seconds = reading_seconds(options)
    if seconds is None or distributed.size == 1:
        return read_sets(options, seconds)
    timed: list[Sets] = []

    def read_on_the_clock() -> list[int | None]:
        timed.append(read_sets(options, seconds))
        return timed[0].limits

    limits = distributed.on_main(read_on_the_clock)
    return timed[0] if timed else read_sets(options, limits=limits)
