"""The report's first screen: how good the model is, and what would help most, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from partsight._utils.text import counted
from partsight.data.dataset import Dataset
from partsight.evaluation.metrics.intervals import rate
from partsight.evaluation.metrics.scoring import ClassScores, Scores
from partsight.evaluation.mistakes import Mistake
from partsight.evaluation.report.subject import Subject

FEW_IMAGES = 30
FEW_TRAINING_OBJECTS = 300  # of a class; with fewer, more labels usually help more than more time
CROPS_PER_OBJECT = 40  # of training, past which more time gains little
WEAK = 90  # percent, of recall or precision
SURE_SCORE = 0.7


def headline(scores: Scores) -> str:
    alarms = counted(scores.false_alarms, "false alarm")
    if scores.recall is None:
        return f"It raised {alarms} in {counted(scores.images, 'image')} without objects."
    return (
        f"It found {scores.hits} of {counted(scores.objects, 'object')} in "
        f"{counted(scores.images, 'image')}, and raised {alarms}."
    )


def standing(
    subject: Subject, dataset: Dataset, scores: Scores, mistakes: Sequence[Mistake]
) -> Iterator[str]:
    if scores.objects:
        missed = rate(scores.objects - scores.hits, scores.objects)
        yield (
            f"That is {missed.rate:.1f}% missed. With this many objects, the true rate may be anywhere from "
            f"{missed.low:.1f} to {missed.high:.1f}%."
        )
    if good := {index for index, sample in enumerate(dataset.samples) if not len(sample.labels)}:
        flagged = len(good & {each.image for each in mistakes})
        yield f"Of {counted(len(good), 'image')} without objects, {flagged} had a false alarm."
    if subject.trained_on is None:
        yield "Whether these images trained the detector is not known. If they did, the figures are too good."
    elif subject.trained_on:
        yield (
            f"{subject.trained_on} of these images, or copies of them, trained or tuned the model, so the "
            "figures are too good. Score it on new photographs."
        )
    elif subject.tuned_on:
        yield (
            "These images were kept out of training, but they chose the thresholds, so the figures are a "
            "little too good. The qualify command, on new photographs, gives figures to sign."
        )
    yield from scores.notes


def doubtful(mistakes: Sequence[Mistake]) -> list[Mistake]:
    """Where the model is sure and the labels say otherwise, it is often the labels that are wrong."""
    return [
        each for each in mistakes if each.kind != "miss" and not each.on_a_label and each.score >= SURE_SCORE
    ]


def advice(subject: Subject, scores: Scores, mistakes: Sequence[Mistake]) -> list[str]:
    """Most helpful first."""
    training = subject.card.training if subject.card else {}
    labelled: dict[str, int] = training.get("objects", {})
    weak = sorted((row for row in scores.classes if row.objects and _worse_side(row) < WEAK), key=_worse_side)
    steps = []
    if labelled and mistakes:
        crops = training["steps"] * training["plan"]["batch"] * training["processes"] / sum(labelled.values())
        if crops < CROPS_PER_OBJECT:
            more = f"--minutes {3 * training['minutes']:g}" if training["minutes"] else "more --steps"
            steps.append(
                f"Train for longer, with {more}. Training saw {crops:.1f} crops for each labelled "
                "object, which is too few to have learnt all that the labels hold."
            )
    for row in weak[:3]:
        count = labelled.get(row.name)
        if count is None or count < FEW_TRAINING_OBJECTS or not steps:
            had = "" if count is None else f" Training had {count}."
            wrong = counted(row.false_alarms, "false alarm")
            steps.append(
                f"Label more of “{row.name}”: {row.hits} of {row.objects} were found, with {wrong}.{had}"
            )
    pairs = Counter((each.labelled or 0, each.found or 0) for each in mistakes if each.kind == "mix-up")
    for pair, count in pairs.most_common(1):
        first, second = (scores.classes[label] for label in pair)
        if count >= max(3, 0.05 * first.objects):
            steps.append(
                f"“{first.name}” was taken for “{second.name}” {count} times. Check that the labels agree."
            )
    if doubts := len(doubtful(mistakes)):
        steps.append(
            f"Check the {counted(doubts, 'doubtful label')} below, where the model is sure of something else."
        )
    if scores.false_alarms and training.get("good_parts") == 0:
        steps.append(
            "If good pieces have no objects, add photographs of them with --good. Training had none."
        )
    if scores.images < FEW_IMAGES:
        steps.append(f"Score it on more images: {scores.images} can only give a rough figure.")
    return steps or ["Nothing stands out here. Next, measure its verdicts with the qualify command."]


def _worse_side(row: ClassScores) -> float:
    return min(row.recall or 0, row.precision or 0)
