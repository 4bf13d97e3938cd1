"""`partsight inspect`."""

import threading
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from partsight.cli.display.console import err, for_summary
from partsight.cli.display.following import following
from partsight.cli.options import (
    Calibration,
    DeviceOption,
    Draw,
    Json,
    Model,
    OptionalRules,
    Reference,
    Sources,
    Watch,
)

FAILED, UNINSPECTED = 1, 3


def inspect(
    model: Model,
    sources: Sources,
    rules: OptionalRules = None,
    reference: Reference = None,
    calibration: Calibration = None,
    json_file: Json = None,
    csv_file: Annotated[
        Path | None, Option("--csv", metavar="FILE", help="Write the verdicts as CSV; - is standard output.")
    ] = None,
    draw: Draw = None,
    watch: Watch = False,
    device: DeviceOption = None,
) -> None:
    """Give each piece a verdict: pass, fail or uninspected.

    The exit status is 0 if every piece passed, 1 if one failed, and 3 if one could not be inspected.
    """
    from partsight.inspection.record import sentences
    from partsight.pipelines import inspecting

    console, stop = for_summary(json_file, csv_file), threading.Event()
    with inspecting.inspect(
        model,
        sources,
        rules,
        reference=reference,
        calibration=calibration,
        device=device.value if device else None,
        json=json_file,
        csv=csv_file,
        draw=draw,
        watch=watch,
        stream=True,
        stop=stop,
    ) as results:
        for sentence in results.inspector.in_words():
            err.print(sentence)
        for result in following(results, "Inspecting", stop):
            if watch or not result.passed:
                reasons = sentences(result.reasons).removeprefix(f"{result.origin}: ")
                console.print(f"{result.verdict.upper()} {result.origin}: {reasons}")

    counts = results.counts()
    console.print(
        f"Passed: {counts['pass']}. Failed: {counts['fail']}. Uninspected: {counts['uninspected']}."
    )
    if counts["uninspected"] or counts["fail"]:
        raise Exit(UNINSPECTED if counts["uninspected"] else FAILED)
