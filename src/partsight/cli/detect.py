"""`partsight detect`."""

from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Exit, Option

from partsight._utils.guard import NEW_FOLDER
from partsight.cli.display.console import err, for_summary, table
from partsight.cli.options import Draw, Json, LabelFormat, Model, Sources, Tile, Watch
from partsight.errors import PartsightError
from partsight.outputs.result_files import recording, records_kind


def detect(
    model: Model,
    sources: Sources,
    json_file: Json = None,
    draw: Draw = None,
    min_score: Annotated[
        float | None, Option(metavar="S", help="Report from this score, not from the model's thresholds.")
    ] = None,
    watch: Watch = False,
    tile: Tile = None,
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
    """Find objects in images and videos, and count them.

    What cannot be read is reported, the rest goes on, and the exit status is 2.
    """
    from partsight.cli.streaming import Stream
    from partsight.outputs import labels as prelabelling
    from partsight.outputs.annotated import AnnotatedWriter
    from partsight.outputs.results import detect_in
    from partsight.runtime.detector import AP_MIN_SCORE, load, require_score
    from partsight.sources.feed import Feed
    from partsight.sources.frame import ReadError

    if (labels_out is None) != (label_format is None):
        raise PartsightError("--labels-out DIR and --format voc|yolo|coco|labelme go together. Give both.")
    require_score(min_score)
    detector, feed = load(model, tile=tile), Feed(sources, watching=watch, leave_out=draw)
    if (labels_out or voc_results) and not feed.only_stills:
        raise PartsightError(
            "--labels-out and --voc-results describe image files. Give no video, camera or --watch."
        )
    if voc_results:
        prelabelling.require_voc_names([file.name for file in feed.files])
    stream, annotated = (
        Stream(feed, detector.card.preprocessing.bit_depth),
        AnnotatedWriter(draw, feed) if draw else None,
    )
    stream.protect(
        (json_file, records_kind(stream.keeping)),
        (labels_out, NEW_FOLDER),
        (voc_results, NEW_FOLDER),
        *(annotated.outputs if annotated else ()),
    )

    tally, samples, by_name = Tally(detector.classes), [], {}
    with (
        recording(json_file, stream.keeping) as write,
        annotated or nullcontext(),
        closing(stream.frames("Detecting")) as frames,
    ):
        for frame in frames:
            result = detect_in(detector, frame, min_score=min_score)
            write(result.to_json())
            if isinstance(result, ReadError):
                err.print(f"Not read: {result.error}")
                tally.unread += 1
                continue
            tally.add(result.detections.counts())
            if annotated:
                from partsight.drawing.boxes import draw_detections  # fonts take a while to load

                annotated.add(result.origin, draw_detections(result.rgb, result.detections))
            if labels_out:
                samples.append(prelabelling.as_sample(result))
            if voc_results:
                # The server draws a whole precision-recall curve, so it needs the weak detections too.
                by_name[result.origin.name] = detector.detect_for_scoring(
                    result.rgb, min_score or AP_MIN_SCORE
                )

    console = for_summary(json_file)
    tally.print(console)
    if labels_out and label_format and samples:
        from partsight.data.writing import write_dataset

        dataset = prelabelling.as_dataset(samples, detector.classes)
        for sentence in write_dataset(dataset, labels_out, label_format.value, copy_images=False):
            console.print(sentence)
        console.print(f"The labels in {labels_out} are model-labelled: check them before training on them.")
    if voc_results:
        prelabelling.write_voc_results(voc_results, by_name, detector.classes)
    if draw and tally.images:
        console.print(f"Pictures are in {draw}.")
    if tally.unread:
        raise Exit(2)


class Tally:
    """For each class, how many images had each count. It does not grow with the length of a stream."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.images_with = {name: Counter[int]() for name in classes}
        self.images = self.empty = self.objects = self.unread = 0

    def add(self, counts: Counter[str]) -> None:
        self.images, self.empty = self.images + 1, self.empty + (not counts)
        self.objects += counts.total()
        for name, images in self.images_with.items():
            images[counts[name]] += 1

    def print(self, console: Console) -> None:
        if self.images:
            rows = [
                (
                    name,
                    sum(count * n for count, n in images.items()),
                    self.images - images[0],
                    min(images),
                    max(images),
                )
                for name, images in self.images_with.items()
            ]
            console.print(table(("class", "found", "in images", "fewest", "most"), rows))
        console.print(
            f"Objects: {self.objects}. Images: {self.images} read, {self.empty} of them with nothing found"
            + (f"; {self.unread} NOT READ." if self.unread else ".")
        )
