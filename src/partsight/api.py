"""`partsight.train`, kept apart from the training package so that it can be imported without torch."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from partsight._utils.extras import require_training
from partsight.training.listener import Listener
from partsight.training.options import DataOptions, Options

if TYPE_CHECKING:
    from partsight.runtime.detector import Detector

PathLike = str | os.PathLike[str]


def train(
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    model: str | None = None,
    good: PathLike | None = None,
    val: PathLike | None = None,
    val_images: PathLike | None = None,
    images: PathLike | None = None,
    split: str | None = None,
    group: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    size: int | None = None,
    tile: int | None = None,
    ace: bool = False,
    backbone: str | None = None,
    backbone_weights: PathLike | None = None,
    batch: int | None = None,
    augment: bool = True,
    upsample: str | None = None,
    anchor_scales: Sequence[float] | Literal["auto"] | None = None,
    alternating: bool = False,
    start_from: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    listener: Listener | None = None,
) -> "Detector":
    """Train on one or more labelled sets, write the model folder `out`, and return its detector.

    The options are those of `partsight train`, with `start_from` for `--from`. With neither `minutes`
    nor `steps`, the default model takes five minutes in all, and a paper's model follows its paper's
    schedule. The call prints nothing; a `listener` hears the plan and the progress.
    """
    started = time.monotonic()
    sources = [data] if isinstance(data, str | os.PathLike) else data
    data_options = DataOptions(
        sources=tuple(map(Path, sources)),
        images=_path(images),
        split=split,
        val=_path(val),
        val_images=_path(val_images),
        good=_path(good),
        group=group,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
    )
    options = Options(
        out=Path(out),
        minutes=minutes,
        steps=steps,
        seed=seed,
        model=model,
        size=size,
        tile=tile,
        ace=ace,
        backbone=backbone,
        backbone_weights=_path(backbone_weights),
        batch=batch,
        augment=augment,
        upsample=upsample,
        anchor_scales=anchor_scales
        if anchor_scales is None or anchor_scales == "auto"
        else tuple(anchor_scales),
        alternating=alternating,
        start_from=_path(start_from),
        resume=resume,
        overwrite=overwrite,
    )
    require_training()
    from partsight.training import run

    return run.train(data_options, options, listener or Listener(), started)


def _path(value: PathLike | None) -> Path | None:
    return None if value is None else Path(value)
