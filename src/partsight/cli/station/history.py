"""`partsight history export`, `marked` and `compare`."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from partsight._utils.text import counted
from partsight.cli.command import Command
from partsight.cli.display.console import err, for_summary, quoted, table, tracked
from partsight.cli.display.console import out as console
from partsight.cli.options import Json, LabelFormat

MOST_LISTED = 30
TIMES = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]


class Verdict(StrEnum):
    passed = "pass"
    failed = "fail"
    uninspected = "uninspected"


Place = Annotated[Path, Argument(metavar="HISTORY", help="A history's folder, or the station.toml.")]
Job = Annotated[int | None, Option(metavar="N", min=0, max=2**32, help="Only the pieces of this job.")]

history = Typer(no_args_is_help=True, help="Export a station's history, and learn from its marked pieces.")


@history.command(cls=Command)
def export(
    place: Place,
    csv: Annotated[Path, Option(metavar="FILE", help="Where to write; - is standard output.")] = Path("-"),
    name: Annotated[str | None, Option(metavar="TEXT", help="Only pieces with this in their name.")] = None,
    verdict: Annotated[Verdict | None, Option(help="Only pieces with this verdict.")] = None,
    job: Job = None,
    since: Annotated[
        datetime | None, Option(metavar="TIME", formats=TIMES, help="From this local time: 2026-03-01T06:00.")
    ] = None,
    until: Annotated[datetime | None, Option(metavar="TIME", formats=TIMES, help="Before this one.")] = None,
) -> None:
    """Write the verdicts as CSV, oldest first."""
    from partsight.station.history import History
    from partsight.station.history.export import export_csv

    wanted: Any = verdict.value if verdict else None
    count = export_csv(History(place), csv, name=name, verdict=wanted, job=job, since=since, until=until)
    err.print(f"Wrote {counted(count, 'piece')}.")


@history.command(cls=Command)
def marked(
    place: Place,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    job: Job = None,
    format: Annotated[
        LabelFormat, Option(case_sensitive=False, help="The format of the pre-labelled files.")
    ] = LabelFormat.labelme,
) -> None:
    """Turn the marked pieces into --good and --bad folders, and pre-labelled files."""
    from partsight.station.history import History
    from partsight.station.marked import LABELLED, TO_LABEL, export_marked

    found = export_marked(History(place), out, job=job, format=format.value)
    folders = " ".join(f"--{name} {quoted(out / name)}" for name in ("good", "bad") if (out / name).exists())
    console.print(f"Job {found.job}: {found.count('good')} good and {found.count('faulty')} faulty pieces.")
    _say_left_out(found.without_picture)
    console.print(f"For `train` and `qualify`: {folders}")
    if (labelled := out / LABELLED).exists():
        console.print(f"The boxes in {labelled} are the model's own. Correct them before you train on them.")
    if found.to_label:
        console.print(
            f"{out / TO_LABEL} has {counted(len(found.to_label), 'faulty piece')} that the station did not "
            f"fail, or failed with no box on a known defect. They are in {out / 'bad'} too. Each has an "
            "`anomaly` box over its whole picture, so as not to read as good. Replace it with one on the "
            "fault."
        )


@history.command(cls=Command)
def compare(
    place: Place,
    candidate: Annotated[Path, Argument(metavar="CANDIDATE", help="The folder of the model to try.")],
    job: Job = None,
    rules: Annotated[
        Path | None, Option(metavar="FILE", help="The candidate's rules, if they are not the job's.")
    ] = None,
    json_file: Json = None,
) -> None:
    """Judge the marked pieces by the running model and by a candidate.

    The exit status is 1 if the candidate passes a faulty piece that the running model stops.
    """
    from partsight._utils.guard import guard_outputs
    from partsight.outputs.summary import summary_kind, write_summary
    from partsight.station.history import History
    from partsight.station.marked import compare_on_marked

    past = History(place)
    guard_outputs(
        (json_file, summary_kind("history compare", "trials")), inputs=[past.folder, candidate, rules]
    )
    result = compare_on_marked(
        past, candidate, job=job, rules=rules, track=lambda all: tracked(all, "Judging")
    )
    write_summary(json_file, result.to_json())

    parts, shown = {"All": result.errors()}, for_summary(json_file)
    if known := sum(not trial.is_new for trial in result.trials):
        parts["New to the candidate"] = result.errors(only_new=True)
    rows = [
        [
            f"{part}: {title}",
            *(f"{errors[model][kind]} of {errors[mark]}" for model in ("running", "candidate")),
        ]
        for part, errors in parts.items()
        for title, kind, mark in (
            ("faulty passed", "escapes", "faulty"),
            ("good held", "false_rejects", "good"),
        )
    ]
    shown.print(table([f"Marked pieces of job {result.job}", "Running", "Candidate"], rows))
    differing = [*result.new_escapes]
    differing += [t for t in result.trials if t.running != t.candidate and t not in differing]
    for trial in differing[:MOST_LISTED]:
        shown.print(
            f"Piece {trial.piece}, {trial.name}, was {trial.mark}: {trial.running} -> {trial.candidate}"
        )
    if differing[MOST_LISTED:]:
        shown.print(f"{len(differing) - MOST_LISTED} more differ. See them with --json.")
    if known:
        shown.print(f"The candidate has learnt from {known} of these. Only the others say how it will do.")
    _say_left_out(result.without_picture)
    if result.new_escapes:
        raise Exit(1)


def _say_left_out(count: int) -> None:
    if count:
        err.print(f"Left out, for lack of a picture: {counted(count, 'marked piece')}.")
