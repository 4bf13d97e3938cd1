"""`partsight detect`."""

import threading
from collections import Counter
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Exit, Option

from partsight.cli import options
from partsight.cli.display.console import err, for_summary, table
from partsight.cli.display.following import following


def detect(
    model: options.Model,
    sources: options.Sources,
    json_file: options.Json = None,
    draw: options.Draw = None,
    min_score: Annotated[
        float | None, Option(metavar="S", help="Report from this score, not from the model's thresholds.")
    ] = None,
    watch: options.Watch = False,
    reference: options.Reference = None,
    calibration: options.Calibration = None,
    tile: options.Tile = None,
    device: options.DeviceOption = None,
    labels_out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the detections as labels, for a labelling tool.")
    ] = None,
    label_format: Annotated[
        options.LabelFormat | None, Option("--format", help="The format of those labels.")
    ] = None,
    voc_results: Annotated[
        Path | None, Option(metavar="DIR", help="Write result files for the PASCAL VOC evaluation server.")
    ] = None,
) -> None:
    """Find objects in images and videos, and count them.

    What cannot be read is reported, the rest goes on, and the exit status is 2.
    """
    from partsight.pipelines import detecting

    stop = threading.Event()
    with detecting.detect(
        model,
        sources,
        json=json_file,
        draw=draw,
        min_score=min_score,
        watch=watch,
        reference=reference,
        calibration=calibration,
        tile=tile,
        device=device.value if device else None,
        labels_out=labels_out,
        format=label_format.value if label_format else None,
        voc_results=voc_results,
        stream=True,
        stop=stop,
    ) as results:
        tally = Tally(results.detector.classes)
        for result in following(results, "Detecting", stop):
            if result.error:
                err.print(f"Not read: {result.error}")
            else:
                tally.add(result.detections.counts())

    console = for_summary(json_file)
    tally.print(console, results.errors)
    for sentence in results.notes:
        console.print(sentence)
    if draw and tally.images:
        console.print(f"Pictures are in {draw}.")
    if results.errors:
        raise Exit(2)


class Tally:
    """For each class, how many images had each count. It does not grow with the length of a stream."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.images_with = {name: Counter[int]() for name in classes}
        self.images = self.empty = 0

    def add(self, counts: Counter[str]) -> None:
        self.images, self.empty = self.images + 1, self.empty + (not counts)
        for name, images in self.images_with.items():
            images[counts[name]] += 1

    def print(self, console: Console, unread: int) -> None:
        found = {name: sum(count * n for count, n in each.items()) for name, each in self.images_with.items()}
        if self.images:
            rows = [
                (name, found[name], self.images - images[0], min(images), max(images))
                for name, images in self.images_with.items()
            ]
            console.print(table(("class", "found", "in images", "fewest", "most"), rows))
        console.print(
            f"Objects: {sum(found.values())}. Images: {self.images} read, "
            f"{self.empty} of them with nothing found" + (f"; {unread} NOT READ." if unread else ".")
        )
