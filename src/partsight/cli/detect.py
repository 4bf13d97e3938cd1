"""`partsight detect`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit, Option

from partsight.cli.console import err, for_summary, json_lines, table, tracked
from partsight.cli.options import Json, LabelFormat, Model
from partsight.errors import PartsightError
from partsight.files import require_vacant


def detect(
    model: Model,
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Images, or folders of them.")],
    json_file: Json = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Write each image with its boxes drawn.")] = None,
    min_score: Annotated[
        float | None, Option(metavar="S", help="Report from this score, not from the model's thresholds.")
    ] = None,
    labels_out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the detections as labels, for a labelling tool.")
    ] = None,
    label_format: Annotated[
        LabelFormat | None, Option("--format", help="The format of those labels.")
    ] = None,
    voc_results: Annotated[
        Path | None, Option(metavar="DIR", help="Write result files for the PASCAL VOC evaluation server.")
    ] = None,
) -> None:
    """Find objects in images, and count them.

    An image that cannot be read is reported, the rest go on, and the exit status is 2.
    """
    from partsight.data.writing import write_dataset
    from partsight.evaluation.evaluating import AP_MIN_SCORE
    from partsight.runtime import prelabelling
    from partsight.runtime.detector import load
    from partsight.runtime.drawing import draw_detections
    from partsight.runtime.results import Unread, detect_files
    from partsight.runtime.sources import list_images, output_paths, refuse_to_overwrite, save_output

    if (labels_out is None) != (label_format is None):
        raise PartsightError("--labels-out DIR and --format voc|yolo|coco|labelme go together. Give both.")
    _require_own_folders([labels_out, voc_results], others=[draw, json_file])
    detector = load(model)
    files = list_images(sources, leave_out=draw)
    pictures = dict(zip(files, output_paths(files, draw), strict=True)) if draw else {}
    if voc_results:
        prelabelling.require_voc_names([file.name for file in files])
    if json_file:
        refuse_to_overwrite([json_file], [*model.iterdir(), *(file.path for file in files)])

    counts, samples, by_name, unread = [], [], {}, 0
    with json_lines(json_file) as write:
        for result in detect_files(detector, tracked(files, "Detecting"), min_score=min_score):
            write(result.to_json())
            if isinstance(result, Unread):
                err.print(f"Not read: {result.error}")
                unread += 1
                continue
            counts.append(result.detections.counts())
            if draw:
                save_output(pictures[result.file], draw_detections(result.rgb, result.detections))
            if labels_out:
                samples.append(prelabelling.as_sample(result))
            if voc_results:
                # The server draws a whole precision-recall curve, so it needs the weak detections too.
                by_name[result.file.name] = detector.detect_for_scoring(result.rgb, min_score or AP_MIN_SCORE)

    console = for_summary(json_file)
    _print_counts(console, detector.classes, counts, unread)
    if labels_out and label_format and samples:
        dataset = prelabelling.as_dataset(samples, detector.classes)
        for sentence in write_dataset(dataset, labels_out, label_format.value, copy_images=False):
            console.print(sentence)
        console.print(f"The labels in {labels_out} are model-labelled: check them before training on them.")
    if voc_results:
        prelabelling.write_voc_results(voc_results, by_name, detector.classes)
    if draw and counts:
        console.print(f"Pictures are in {draw}.")
    if unread:
        raise Exit(2)


def _require_own_folders(folders: list[Path | None], others: list[Path | None]) -> None:
    """Each of `folders` is written whole at the end, so no other output may be in it."""
    outputs = [path.resolve() for path in (*folders, *others) if path]
    for folder in filter(None, folders):
        require_vacant(folder)
        if sum(path.is_relative_to(folder.resolve()) for path in outputs) > 1:
            raise PartsightError(f"Another output would go into {folder}. Give each a folder of its own.")


def _print_counts(
    console: Console, classes: tuple[str, ...], counts: list[Counter[str]], unread: int
) -> None:
    if counts:
        columns = {name: [count[name] for count in counts] for name in classes}
        rows = [
            (name, sum(each), sum(map(bool, each)), min(each), max(each)) for name, each in columns.items()
        ]
        console.print(table(("class", "found", "in images", "fewest", "most"), rows))
    objects, empty = sum(count.total() for count in counts), sum(not count for count in counts)
    console.print(
        f"Objects: {objects}. Images: {len(counts)} read, {empty} of them with nothing found"
        + (f"; {unread} NOT READ." if unread else ".")
    )
