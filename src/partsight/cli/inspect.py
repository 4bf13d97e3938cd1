"""`partsight inspect`."""

from collections import Counter
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from partsight._utils.text import listed
from partsight.cli.display.console import err, for_summary
from partsight.cli.options import Draw, Json, Model, Rules, Sources, Watch
from partsight.outputs.result_files import recording, records_kind

if TYPE_CHECKING:
    from partsight.inspection.inspector import Inspector

FAILED, UNINSPECTED = 1, 3


def inspect(
    model: Model,
    sources: Sources,
    rules: Rules,
    json_file: Json = None,
    csv_file: Annotated[
        Path | None, Option("--csv", metavar="FILE", help="Write the verdicts as CSV; - is standard output.")
    ] = None,
    draw: Draw = None,
    watch: Watch = False,
) -> None:
    """Give each piece a verdict: pass, fail or uninspected.

    The exit status is 0 if every piece passed, 1 if one failed, and 3 if one could not be inspected.
    """
    from partsight.cli.streaming import Stream
    from partsight.inspection.inspector import load_inspector
    from partsight.inspection.overlay import draw_verdict
    from partsight.outputs.annotated import AnnotatedWriter
    from partsight.sources.feed import Feed
    from partsight.sources.frame import Frame

    inspector, feed = load_inspector(model, rules), Feed(sources, watching=watch, leave_out=draw)
    stream, annotated = (
        Stream(feed, inspector.detector.card.preprocessing.bit_depth),
        AnnotatedWriter(draw, feed) if draw else None,
    )
    stream.protect(
        (json_file, records_kind(stream.keeping)),
        (csv_file, records_kind(stream.keeping, as_csv=True)),
        *(annotated.outputs if annotated else ()),
    )
    say_what_is_not_ruled(inspector)

    console, counts = for_summary(json_file, csv_file), Counter[str]()
    with (
        recording(json_file, stream.keeping) as write_json,
        recording(csv_file, stream.keeping, as_csv=True) as write_csv,
        annotated or nullcontext(),
        closing(stream.frames("Inspecting")) as frames,
    ):
        for frame in frames:
            inspection = inspector.inspect_frame(frame)
            record = frame.origin.to_json() | inspection.to_json()
            write_json(record)
            write_csv(record)
            counts[inspection.verdict] += 1
            if feed.watched or not inspection.passed:
                console.print(f"{inspection.verdict.upper()} {frame.origin}: {' '.join(inspection.reasons)}")
            if annotated:
                annotated.add(
                    frame.origin, draw_verdict(frame.rgb if isinstance(frame, Frame) else None, inspection)
                )

    uninspected = counts["uninspected"] + stream.dropped
    console.print(f"Passed: {counts['pass']}. Failed: {counts['fail']}. Uninspected: {uninspected}.")
    if uninspected or counts["fail"]:
        raise Exit(UNINSPECTED if uninspected else FAILED)


def say_what_is_not_ruled(inspector: "Inspector") -> None:
    if unruled := inspector.unruled_classes:
        err.print(f"No rule counts {listed(unruled)}, so a piece passes with any number of those.")
