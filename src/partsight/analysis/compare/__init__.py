"""`partsight.compare`: models and detections files side by side."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.analysis.compare.comparison import ModelComparison, distinct_names, score_subjects
from partsight.errors import PartsightError
from partsight.evaluation.evaluating import PathLike, Track, open_subject
from partsight.evaluation.truth import as_paths, places_read, read_truth
from partsight.runtime.model_folder import CARD


def compare(
    subjects: Iterable[PathLike],
    data: PathLike,
    *,
    out: PathLike | None = None,
    min_score: float | None = None,
    images: PathLike | None = None,
    split: str | None = None,
    skip_bad: bool = False,
    unlabelled_good: bool = False,
    track: Callable[[str], Track] = lambda name: iter,
) -> ModelComparison:
    """Score models' folders and detections files on the same labelled images, and draw them into `out`.

    The options are those of `partsight compare`. Each model's images pass through `track(its name)`.
    """
    if not (paths := as_paths(subjects)):
        raise PartsightError("There is nothing to compare. Give models' folders or detections files.")
    if out:
        guard_outputs((Path(out), NEW_FOLDER), inputs=places_read(data, images or None))
    named = dict(zip(distinct_names(paths), paths, strict=True))
    opened = {name: open_subject(path) for name, path in named.items()}
    if out:  # a table alone need not wait for Matplotlib
        from partsight.analysis.compare.loss_curves import read_curves
        from partsight.analysis.compare.panels import write_comparison

        runs = {name: read_curves(path) for name, path in named.items() if (path / CARD).is_file()}
    truth = read_truth(data, images=images, split=split, skip_bad=skip_bad, unlabelled_good=unlabelled_good)
    comparison = score_subjects(opened, truth, min_score, track)
    if not out:
        return comparison
    write_comparison(comparison, runs, Path(out))
    return replace(comparison, without_curves=tuple(name for name, curves in runs.items() if not curves))
