"""`partsight qualify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from typer import Option

from partsight._utils.guard import guard_outputs
from partsight._utils.text import counted, listed
from partsight.cli import options
from partsight.cli.display.console import for_summary, table, tracked
from partsight.cli.display.scores import figure, print_rates, print_tradeoff, rate_cells
from partsight.errors import PartsightError
from partsight.outputs.summary import summary_kind, write_summary

if TYPE_CHECKING:
    from partsight.qualification import Qualification
    from partsight.qualification.figures import Figures

MOST_NAMED = 20  # --json names all


def qualify(
    model: options.Model,
    data: options.OptionalData = None,
    rules: options.OptionalRules = None,
    good: options.Good = None,
    bad: options.Bad = None,
    reference: options.Reference = None,
    calibration: options.Calibration = None,
    json_file: options.Json = None,
    max_miss_rate: Annotated[
        str | None,
        Option(
            metavar="RATE", help="Propose thresholds that miss at most this share of the defects: 0.02 or 2%."
        ),
    ] = None,
    store: Annotated[bool, Option("--store", help="Write the proposed thresholds into the model.")] = False,
    images: options.Images = None,
    split: options.Split = None,
    skip_bad: options.SkipBad = False,
    unlabelled_good: options.UnlabelledGood = False,
) -> None:
    """Measure how often the verdicts are wrong, on pieces that the model has never met.

    Give labelled DATA, folders of --good and --bad pieces, or both.
    """
    from partsight import qualification
    from partsight.evaluation.truth import places_read

    if json_file:
        inputs = [*places_read(data, images, good, bad, reference), rules, calibration]
        guard_outputs((json_file, summary_kind("qualify", "escapes")), inputs=inputs)
    result = qualification.qualify(
        model,
        data,
        rules,
        good=good,
        bad=bad,
        reference=reference,
        calibration=calibration,
        max_miss_rate=None if max_miss_rate is None else _share(max_miss_rate),
        store=store,
        images=images,
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
        track=lambda samples: tracked(samples, "Inspecting"),
    )
    write_summary(json_file, result.to_json())
    _print(for_summary(json_file), result, model)


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise PartsightError(f"--max-miss-rate is a share such as 0.02 or 2%, not {text!r}.") from None


def _print(console: Console, result: "Qualification", model: Path) -> None:
    console.print(f"On {counted(result.pieces, 'piece')} that the model has never met:")
    _print_figures(console, result, result.target)
    if any(row.missed.of for row in result.classes):
        console.print(
            "A piece with a single defect risks its class's miss rate. 'More needed' is how many further "
            f"objects, all found, would show a miss rate under {result.target:g}%.\n"
        )
    print_tradeoff(result.tradeoff, console)
    named = {
        "Escaped": result.escaped_images,
        "Rejected": result.rejected_images,
        "Uninspected": result.uninspected_images,
    }
    for verdict in sorted({*result.left_out.values()}):
        names = tuple(name for name, own in result.left_out.items() if own == verdict)
        named[f"Left out or counted with a copy, with the verdict {verdict}"] = names
    for what, names in named.items():
        if names:
            console.print(f"{what}: {listed(names, most=MOST_NAMED)}.")
    console.print(f"\n{result.conclusion}\n", style="bold")
    if result.proposed:
        _print_proposal(console, result, result.proposed, model)
    for note in result.notes:
        console.print(note)


def _print_proposal(console: Console, result: "Qualification", proposed: "Figures", model: Path) -> None:
    if proposed.thresholds == result.thresholds:
        console.print(f"For a miss rate of {result.target:g}%, no threshold changes.")
        return
    from partsight.odds import odds

    changes = "; ".join(
        f"{name!r} from {result.thresholds[name]:.3f} to {value:.3f}, which is a limit of "
        f"{odds(value) / odds(result.thresholds[name]):.3g}"
        for name, value in proposed.thresholds.items()
        if value != result.thresholds[name]
    )
    console.print(
        f"Thresholds for a miss rate of {result.target:g}%: {changes}. "
        "These pieces chose them, so these figures are no evidence:"
    )
    _print_figures(console, proposed, result.target)
    console.print(
        f"The thresholds are stored in {model}. Qualify it again, on other pieces."
        if result.stored
        else "Add --store to write them into the model."
    )


def _print_figures(console: Console, figures: "Figures", target: float) -> None:
    held_back = {"good, not passed": figures.good_not_passed, "uninspected": figures.uninspected}
    print_rates(figures.escapes, figures.false_rejects, console, held_back)
    rows = [
        (
            row.name,
            figure(row.threshold, 3),
            *rate_cells(row.missed),
            "over target" if (row.missed.rate or 0) > target else row.more_needed,
        )
        for row in figures.classes
        if row.missed.of
    ]
    if rows:
        console.print(table(("class", "threshold", "missed", "%", "95% bounds", "more needed"), rows))
