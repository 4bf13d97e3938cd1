"""Where a run's model and checkpoint go, and what they may take the place of."""

from dataclasses import dataclass
from pathlib import Path

from partsight._utils.files import atomic_write
from partsight.data.reading.layout import refuse_inside
from partsight.errors import TrainingError
from partsight.runtime.model_folder import CARD, check_destination, read_card
from partsight.training.engine.checkpoint import checkpoint_path
from partsight.training.options import DataOptions, Options


@dataclass(frozen=True)
class Destination:
    folder: Path
    checkpoint: Path
    may_replace: bool
    holds_finished_model: bool  # which a run that is stopped early must not replace


def claim(data: DataOptions, options: Options) -> Destination:
    """Refuse now what would fail or lose work at the end."""
    out = options.out
    for source, images in [*((source, data.images) for source in data.sources), (data.val, data.val_images)]:
        if source:
            refuse_inside(out, source, images)
    if data.good and data.good.is_dir():
        refuse_inside(out, data.good, data.good)

    checkpoint = checkpoint_path(out)
    if checkpoint.exists() and not (options.resume or options.overwrite):
        raise TrainingError(
            f"{checkpoint} holds an unfinished run. Add --resume to go on, or --overwrite to start again."
        )
    occupied = (out / CARD).is_file()
    # A run that was stopped early left a model, which the rest of that run improves on.
    unfinished = occupied and checkpoint.exists() and read_card(out).training.get("finished") is False
    may_replace = options.overwrite or (options.resume and unfinished)
    check_destination(out, overwrite=may_replace)

    probe = checkpoint.with_name(f"{checkpoint.name}.probe")
    with atomic_write(probe) as draft:
        draft.touch()
    probe.unlink()
    return Destination(out, checkpoint, may_replace, occupied and not unfinished)
