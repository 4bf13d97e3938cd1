"""partsight convert"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.cli.display import console
from partsight.cli.options import Data, Images, LabelFormat, SkipBad, Split, UnlabelledGood


def convert(
    data: Data,
    out: Annotated[Path, Argument(metavar="OUT", help="A new or empty folder, outside DATA.")],
    format: Annotated[LabelFormat, Option(case_sensitive=False, help="The format to write.")],
    images: Images = None,
    split: Split = None,
    skip_bad: SkipBad = False,
    unlabelled_good: UnlabelledGood = False,
) -> None:
    """Write a data set in another format, with its images and splits."""
    from partsight.data.reading import read_dataset
    from partsight.data.reading.layout import places_of
    from partsight.data.writing import write_dataset

    guard_outputs((out, NEW_FOLDER), inputs=places_of(data, images))
    dataset = read_dataset(
        data, images=images, split=split, skip_bad=skip_bad, unlabelled_good=unlabelled_good
    )
    console.say_what_was_read(dataset)
    for loss in write_dataset(dataset, out, format.value):
        console.out.print(loss)
    console.out.print(f"Wrote {len(dataset)} images and their labels to {out}.")
