"""`partsight.enhance`: ACE on files and folders."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from partsight._utils.guard import guard_outputs
from partsight.errors import ImageError
from partsight.images import read_rgb
from partsight.images.ace import ace, check_settings
from partsight.outputs.annotated import PICTURE, picture_path, save_picture
from partsight.pipelines.annotating import read_at_own_depth
from partsight.pipelines.loop import PathLike
from partsight.pipelines.results import Result, Results
from partsight.sources.image_files import ImageFile, list_images


@dataclass(frozen=True, kw_only=True, eq=False)
class EnhancedImage(Result):
    """The result of enhancing one image. `rgb` is the enhanced picture."""

    path: Path | None = None  # where it was written

    def annotated(self) -> np.ndarray | None:
        return self.rgb if self.path else None

    def to_json(self) -> dict[str, Any]:
        return self.origin.to_json() | ({"out": self.path.as_posix()} if self.path else {"error": self.error})

    def tally(self) -> Counter[str]:
        return Counter(["enhanced"] if self.path else [])


def enhance(
    source: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    slope: float = 5,
    scaling: Literal["paper", "min-max"] = "paper",
    stream: bool = False,
) -> Results[EnhancedImage]:
    """Even out the lighting of images, or folders of them, and write each under its own name into `out`.

    The options are those of `partsight enhance`; `stream` is as for `partsight.detect`.
    """
    check_settings(slope, scaling)
    sources = [source] if isinstance(source, str | os.PathLike) else source
    files = list_images(list(map(Path, sources)), leave_out=Path(out))
    jobs = [(file, picture_path(Path(out), file.name)) for file in files]
    guard_outputs(*((path, PICTURE) for _, path in jobs), inputs=(file.path for file in files))
    even_out = partial(ace, slope=slope, scaling=scaling)
    results = Results((_enhance(file, path, even_out) for file, path in jobs), len(jobs))
    return results if stream else results.collect()


def _enhance(file: ImageFile, path: Path, even_out: Callable[[np.ndarray], np.ndarray]) -> EnhancedImage:
    try:
        save_picture(path, even_out(read_at_own_depth(file.path)))
    except ImageError as error:
        return EnhancedImage(origin=file.origin, error=str(error))
    return EnhancedImage(origin=file.origin, path=path, pixels=partial(read_rgb, path.absolute()))
