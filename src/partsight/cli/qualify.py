"""`partsight qualify`."""

from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from typer import Option

from partsight._utils.guard import guard_outputs
from partsight._utils.text import counted, listed
from partsight.cli import options
from partsight.cli.display.console import for_summary, table, tracked
from partsight.cli.display.scores import figure
from partsight.errors import PartsightError
from partsight.outputs.summary import summary_kind, write_summary

if TYPE_CHECKING:
    from partsight.evaluation.metrics.intervals import Rate
    from partsight.qualification.figures import Figures


def qualify(
    model: options.Model,
    data: options.Data,
    rules: options.Rules,
    good: options.Good = None,
    json_file: options.Json = None,
    max_miss_rate: Annotated[
        str | None,
        Option(
            metavar="RATE", help="Propose thresholds that miss at most this share of each class: 0.02 or 2%."
        ),
    ] = None,
    store: Annotated[bool, Option("--store", help="Write the proposed thresholds into the model.")] = False,
    images: options.Images = None,
    split: options.Split = None,
    skip_bad: options.SkipBad = False,
    unlabelled_good: options.UnlabelledGood = False,
) -> None:
    """Measure how often the verdicts are wrong, on pieces that the model has never met."""
    from partsight import qualification
    from partsight.data.reading.layout import places_of

    if json_file:
        inputs = [*places_of(data, images), rules, good, model if store else None]
        guard_outputs((json_file, summary_kind("qualify", "escapes")), inputs=inputs)
    result = qualification.qualify(
        model,
        data,
        rules,
        good=good,
        max_miss_rate=None if max_miss_rate is None else _share(max_miss_rate),
        store=store,
        images=images,
        split=split,
        skip_bad=skip_bad,
        unlabelled_good=unlabelled_good,
        track=lambda samples: tracked(samples, "Inspecting"),
    )
    write_summary(json_file, result.to_json())

    console = for_summary(json_file)
    console.print(f"On {counted(result.pieces, 'piece')} that the model has never met:")
    _print_figures(console, result, result.target)
    named = {
        "Escaped": result.escaped_images,
        "Rejected": result.rejected_images,
        "Uninspected": result.uninspected_images,
    }
    for sentence in (
        *(f"{what}: {listed(names, most=5)}." for what, names in named.items() if names),
        *result.notes,
    ):
        console.print(sentence)
    if result.proposed:
        console.print(
            f"\nWith thresholds for a miss rate of {result.target:g}%. "
            "These pieces chose them, so these figures are no evidence:"
        )
        _print_figures(console, result.proposed, result.target)
        if result.stored:
            console.print(f"The thresholds are stored in {model}. Qualify it again, on other pieces.")
        else:
            console.print("No threshold changed." if store else "Add --store to write them into the model.")


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise PartsightError(f"--max-miss-rate is a share such as 0.02 or 2%, not {text!r}.") from None


def _print_figures(console: Console, figures: "Figures", target: float) -> None:
    rates = {
        "escapes (faulty, passed)": figures.escapes,
        "false rejects (good, failed)": figures.false_rejects,
        "good, not passed": figures.good_not_passed,
        "uninspected": figures.uninspected,
    }
    console.print(
        table(("pieces", "count", "%", "95% bounds"), [(what, *_cells(r)) for what, r in rates.items()])
    )
    rows = [
        (row.name, figure(row.threshold, 3), *_cells(row.missed), row.more_needed) for row in figures.classes
    ]
    console.print(table(("class", "threshold", "missed", "%", "95% bounds", "more needed"), rows))
    console.print(
        "A piece with a single defect risks its class's miss rate. 'More needed' is how many further "
        f"objects, all found, would show a miss rate under {target:g}%."
    )
    console.print(
        f"To show an escape rate under {target:g}% takes "
        f"{counted(figures.more_needed, 'more faulty piece')}, none escaping."
        if figures.more_needed
        else f"The upper bound of the escape rate is under {target:g}%, for pieces as faulty as these."
    )


def _cells(rate: "Rate") -> tuple[str, str, str]:
    return f"{rate.count} of {rate.of}", figure(rate.rate), f"{rate.low:.1f} to {rate.high:.1f}"
