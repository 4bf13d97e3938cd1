"""`partsight.train`, kept apart from the training package so that it can be imported without torch."""

import inspect
import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from partsight._utils.extras import require_training
from partsight.training.listener import Listener
from partsight.training.options import KINDS, Options

if TYPE_CHECKING:
    from partsight.runtime.detector import Detector

PathLike = str | os.PathLike[str]


def train(
    data: PathLike | Sequence[PathLike] | None = None,
    out: PathLike | None = None,
    *,
    listener: Listener | None = None,
    **options: Any,
) -> "Detector":
    """Train on labelled sets, `good` pieces or both, write the model folder `out`, and return its detector.

    The options are those of `partsight train`, with `start_from` for `--from`. With neither `minutes`
    nor `steps`, the default model takes five minutes in all, and a paper's model follows its paper's
    schedule. The call prints nothing; a `listener` hears the plan and the progress.
    """
    started = time.monotonic()
    if out is None:
        raise TypeError("train() needs `out`, the model folder to write.")
    options.update(data=data, out=out)
    checked = Options(**options)
    require_training()
    from partsight.training import run

    return run.train(checked, listener or Listener(), started)


def _with_every_option(signature: inspect.Signature) -> inspect.Signature:
    """The signature with `**options` spelt out, for `help` and a notebook's completion."""
    *named, _ = signature.parameters.values()
    options = [
        option.replace(annotation=KINDS[name])
        for name, option in inspect.signature(Options).parameters.items()
        if name not in signature.parameters
    ]
    return signature.replace(parameters=[*named, *options])


train.__signature__ = _with_every_option(inspect.signature(train))  # type: ignore[attr-defined]
