"""`partsight check`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from typer import Option

from partsight._utils.guard import guard_outputs
from partsight._utils.text import counted, listed
from partsight.cli.display.console import for_summary, table
from partsight.cli.options import Data, Group, Images, Json, SkipBad, Split, UnlabelledGood
from partsight.outputs.summary import summary_kind, write_summary

if TYPE_CHECKING:
    from partsight.data.checking import Findings, Member

Sheet = Annotated[
    Path | None, Option(metavar="FILE", help="Draw a contact sheet of the labels: .png or .jpg.")
]

_EXAMPLES = 5


def check(
    data: Data,
    json_file: Json = None,
    sheet: Sheet = None,
    images: Images = None,
    split: Split = None,
    skip_bad: SkipBad = False,
    unlabelled_good: UnlabelledGood = False,
    group: Group = None,
) -> None:
    """Say what a data set holds and what is wrong with it."""
    from partsight.data.checking import check_dataset
    from partsight.data.reading import read_dataset
    from partsight.data.reading.layout import places_of
    from partsight.drawing.contact_sheet import SHEET, save_contact_sheet

    guard_outputs(
        (sheet, SHEET), (json_file, summary_kind("check", "image_sizes")), inputs=places_of(data, images)
    )
    dataset = read_dataset(
        data, images=images, split=split, skip_bad=skip_bad, unlabelled_good=unlabelled_good
    )
    findings = check_dataset(dataset, group=group)
    console = for_summary(json_file)
    _print_contents(console, findings)
    _print_faults(console, findings)
    write_summary(json_file, findings.to_json())
    if sheet:
        save_contact_sheet(dataset, sheet)
        console.print(f"\nThe contact sheet is {sheet}.")


def _print_contents(console: Console, findings: "Findings") -> None:
    console.print(
        f"{counted(findings.images, 'image')} ({findings.format}) with "
        f"{counted(findings.objects, 'object')}. Without objects: {findings.good_parts}."
    )
    sizes = [f"{size} ({count})" for size, count in findings.image_sizes.items()]
    others = f" and {counted(len(sizes) - 3, 'other')}" if len(sizes) > 3 else ""
    console.print(f"Sizes: {', '.join(sizes[:3])}{others}; {findings.bit_depth} bits.")
    if findings.duplicates:
        console.print(f"Some are copies: the images show {counted(findings.photographs, 'photograph')}.")
    if findings.videos:
        console.print(
            f"{sum(map(len, findings.videos))} are frames of {counted(len(findings.videos), 'video')}."
        )

    splits = [split.name for split in findings.splits if split.name and len(findings.splits) > 1]
    rows = [
        [
            facts.name,
            facts.objects,
            *(facts.by_split.get(split, 0) for split in splits),
            facts.images,
            *(f"{facts.size_px[percentile]:.0f}" if facts.objects else "-" for percentile in (0, 50, 100)),
        ]
        for facts in findings.classes
    ]
    console.print(table(["Class", "Objects", *splits, "Images", "Least px", "Median", "Most"], rows))
    if splits:
        rows = [[it.name or "none", it.images, it.objects, it.good_parts] for it in findings.splits]
        console.print(table(["Split", "Images", "Objects", "Without objects"], rows))


def _print_faults(console: Console, findings: "Findings") -> None:
    faults = [(heading, lines) for heading, lines in _faults(findings).items() if lines]
    for heading, lines in faults:
        console.print(f"{heading}: {len(lines)}")
        for line in lines[:_EXAMPLES]:
            console.print(f"  {line}")
        if len(lines) > _EXAMPLES:
            console.print(f"  and {len(lines) - _EXAMPLES} more, which --json lists")
    if not faults:
        console.print("Nothing was repaired or left out, and no fault was found.")


def _faults(findings: "Findings") -> dict[str, Sequence[str]]:
    """The lines to print under each heading."""
    from partsight.data.checking import ENOUGH_PHOTOGRAPHS

    similar = [listed(names) for names in findings.similar_class_names]
    rare = [
        f"{it.name!r}: {counted(it.objects, 'object')} in {counted(it.photographs, 'photograph')}"
        for it in findings.classes
        if it.name in findings.rare_classes
    ]
    return {
        **{kind[:1].upper() + kind[1:]: places for kind, places in findings.notes.items()},
        "Photographs with copies in more than one split": _examples(findings.duplicates_across_splits),
        "Pairs of neighbouring video frames in different splits": _examples(findings.frames_across_splits),
        "Lots in more than one split": _examples(findings.lots_across_splits),
        "Class names that differ only by case or spaces, and count as different classes": similar,
        f"Classes too rare to judge, in fewer than {ENOUGH_PHOTOGRAPHS} photographs": rare,
    }


def _examples(groups: list[list["Member"]]) -> list[str]:
    """For each group of images, one from each of its splits."""
    by_split = [{member.split or "no split": member.image for member in members} for members in groups]
    return [", ".join(f"{image} ({split})" for split, image in each.items()) for each in by_split]
