"""Where a run's model and checkpoint go, and what they may take the place of."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from partsight._utils.guard import Kind, guard_outputs
from partsight.data.reading.layout import places_of
from partsight.errors import TrainingError
from partsight.runtime.model_folder import CARD, check_destination, read_card
from partsight.training.engine.checkpoint import checkpoint_path
from partsight.training.options import Options

# Whether these two may be replaced depends on --resume and --overwrite, and is settled first.
CHECKPOINT = Kind("a checkpoint", Path.is_file)
ANY_FOLDER = Kind("a folder", Path.is_dir, is_folder=True)


@dataclass(frozen=True)
class Destination:
    folder: Path
    checkpoint: Path
    may_replace: bool
    holds_finished_model: bool  # which a run that is stopped early must not replace


@contextmanager
def claim(options: Options) -> Iterator[Destination]:
    """Refuse now what would fail or lose work at the end, and keep other runs out until then."""
    out, checkpoint = options.out, checkpoint_path(options.out)
    inputs = [place for source in options.data for place in places_of(source, options.images)]
    inputs += places_of(options.val, options.val_images) if options.val else []
    guard_outputs(
        (checkpoint, CHECKPOINT),
        (out, ANY_FOLDER),
        inputs=[*inputs, *options.good, *options.bad, *options.reference],
    )
    # The system's own lock, which ends with the process, so that a killed run blocks nothing.
    lock = FileLock(checkpoint.with_name(f".{checkpoint.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise TrainingError(
            f"Another run is training into {out}. Wait for it, or give another --out."
        ) from None
    try:
        yield _destination(options, checkpoint)
    finally:
        with suppress(OSError):  # on Windows, releasing removes it
            Path(lock.lock_file).unlink()
        lock.release()


def _destination(options: Options, checkpoint: Path) -> Destination:
    out = options.out
    if checkpoint.exists() and not (options.resume or options.overwrite):
        raise TrainingError(
            f"{checkpoint} holds an unfinished run. Add --resume to go on, or --overwrite to start again."
        )
    occupied = (out / CARD).is_file()
    # A run that was stopped early left a model, which the rest of that run improves on.
    unfinished = occupied and checkpoint.exists() and read_card(out).training.get("finished") is False
    may_replace = options.overwrite or (options.resume and unfinished)
    check_destination(out, overwrite=may_replace)
    return Destination(out, checkpoint, may_replace, occupied and not unfinished)
