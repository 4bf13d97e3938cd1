"""`partsight demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import partsight
from partsight._utils.extras import require_training
from partsight._utils.files import atomic_write
from partsight._utils.guard import NEW_FOLDER, guard_outputs
from partsight.cli.display.console import err, quoted, tracked
from partsight.cli.display.console import out as console
from partsight.cli.display.scores import print_scores
from partsight.errors import PartsightError

PICTURES, GOOD, RUSTY = 8, 60, 4


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder for everything; partsight-demo if not given.")
    ] = None,
    minutes: Annotated[float, Option(metavar="M", help="Time for training.")] = 2,
    seed: Annotated[int, Option(metavar="S", help="Decides the drawings and the training.")] = 0,
    backbone_weights: Annotated[
        Path | None, Option(metavar="FILE", help="The backbone's weights, in place of a download.")
    ] = None,
) -> None:
    """Train on synthetic metal plates, and show the result."""
    from partsight.cli.display.progress import TrainingDisplay
    from partsight.data.reading import read_dataset
    from partsight.data.synthetic import CLASSES, draw_piece, draw_workpiece_set
    from partsight.drawing.boxes import draw_detections
    from partsight.images import save_image

    require_training()
    if not minutes > 0:
        raise PartsightError(f"--minutes must be a number above 0, not {minutes}.")
    out = out or _first_free(Path("partsight-demo"))
    guard_outputs((out, NEW_FOLDER))
    err.print("Drawing synthetic metal plates. They are computer-made, not photographs.")
    with atomic_write(out) as draft, TrainingDisplay() as display:
        draw_workpiece_set(draft / "data", seed=seed)
        for kind, count in ("good", GOOD), ("rusty", RUSTY):
            for number in range(count):
                plate = draw_piece((seed, number, count), without=["bolt"], rusty=kind == "rusty")
                save_image(draft / kind / f"{kind}_{number}.jpg", plate.rgb)
        detector = partsight.train(
            draft / "data",
            draft / "model",
            good=draft / "good",
            minutes=minutes,
            seed=seed,
            part=[name for name in CLASSES if name != "bolt"],
            defect="bolt",
            backbone_weights=backbone_weights,
            listener=display,
        )
        (draft / "model.checkpoint").unlink(missing_ok=True)  # left by Ctrl-C
        test = read_dataset(draft / "data", split="test")
        scores = partsight.evaluate(detector, test, track=lambda samples: tracked(samples, "Evaluating"))
        for sample in [sample for sample in test.samples if len(sample.labels)][:PICTURES]:
            rgb = detector.read(sample.path)
            save_image(draft / "pictures" / sample.name, draw_detections(rgb, detector.detect(rgb)))
        caught = partsight.inspect(draft / "model", draft / "rusty", draw=draft / "pictures").counts()["fail"]

    console.print(f"\nOn {len(test)} synthetic plates that training never saw:")
    print_scores(scores, console)
    console.print(
        f"Speed: {scores.fps:.1f} frames per second. Synthetic plates are easier than real ones.\n\n"
        f"Rust was never labelled or shown. The model fails {caught} of {RUSTY} rusty plates.\n\n"
        f"Look at the pictures in {out / 'pictures'}, and at {out / 'model' / 'report.html'}.\n"
        "Then run it as a live station, or train on your own photographs:\n"
        f"  partsight simulate {quoted(out)}\n"
        "  partsight train --good GOOD_PIECES --out my-model\n"
        "  partsight train LABELLED_PHOTOGRAPHS --out my-model"
    )


def _first_free(folder: Path) -> Path:
    """The folder, or else the first of folder-2, folder-3... that is not there yet."""
    free, number = folder, 1
    while free.exists():
        number += 1
        free = folder.with_name(f"{folder.name}-{number}")
    return free
