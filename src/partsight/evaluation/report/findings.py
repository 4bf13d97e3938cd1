"""The report's first screen: how good the model is, and what would help most, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from partsight._utils.text import counted
from partsight.data.dataset import Dataset
from partsight.evaluation import tradeoff
from partsight.evaluation.metrics.intervals import rate
from partsight.evaluation.metrics.scoring import ClassScores, Scores
from partsight.evaluation.mistakes import Mistake
from partsight.evaluation.pieces import PieceScores, is_good
from partsight.evaluation.report.gallery import LISTED
from partsight.evaluation.report.subject import Subject

FEW_IMAGES = 30
FEW_TRAINING_OBJECTS = 300  # of a class; with fewer, more labels usually help more than more time
CROPS_PER_OBJECT = 40  # of training, past which more time gains little
WEAK = 90  # percent, of recall or precision
UNFIT = 50  # likewise, of all classes together
SURE_SCORE = 0.7
DOUBTFUL = "Doubtful labels"
NOTHING_STANDS_OUT = "Nothing stands out here. Next, measure its verdicts with the qualify command."


def headline(scores: Scores) -> str:
    alarms = counted(scores.false_alarms, "false alarm")
    if scores.recall is None:
        return f"It raised {alarms} in {counted(scores.images, 'image')} without objects."
    return (
        f"It found {scores.hits} of {counted(scores.objects, 'object')} in "
        f"{counted(scores.images, 'image')}, and raised {alarms}."
    )


def unfit_for_objects(scores: Scores, pieces: PieceScores) -> str | None:
    errors = pieces.escapes.rate, pieces.false_rejects.rate
    if all(share is not None and share <= tradeoff.BEARABLE for share in errors):
        return None  # loose boxes, as around a thin crack, can still give the right verdicts
    if scores.recall is not None and scores.recall < UNFIT:
        return "This model is unfit for use: it misses most of the objects."
    if scores.objects and scores.precision is not None and scores.precision < UNFIT:
        return "This model is unfit for use: most of what it reports is wrong."
    return None


def unfit_for_pieces(pieces: PieceScores) -> str | None:
    if pieces.auroc is None or tradeoff.fit_point(pieces.tradeoff, tradeoff.BEARABLE):
        return None
    return (
        "This model is unfit to judge pieces: no threshold keeps both its escapes and its false rejects "
        f"within {tradeoff.BEARABLE}%."
    )


def standing(
    subject: Subject, dataset: Dataset, scores: Scores, mistakes: Sequence[Mistake]
) -> Iterator[str]:
    if scores.objects:
        missed = rate(scores.objects - scores.hits, scores.objects)
        yield (
            f"It missed {missed.rate:.1f}%. With this many objects, the true rate may be anywhere from "
            f"{missed.bounds}%."
        )
    present = [row for row in scores.classes if row.objects]
    if len(present) > 1 and _worse_side(weakest := min(present, key=_worse_side)) < 100:
        yield f"The weakest class is “{weakest.name}”: {_record(weakest)}."
    if good := {index for index, sample in enumerate(dataset.samples) if is_good(sample)}:
        flagged = len(good & {each.image for each in mistakes if each.kind != "miss"})
        stated = any(dataset.samples[index].truth for index in good)
        which = (
            counted(len(good), "good piece") if stated else f"{counted(len(good), 'image')} without objects"
        )
        yield f"Of {which}, {flagged} had a false alarm."
    yield from subject.caveats()
    yield from scores.notes
    yield "A kind of object that was never labelled is not in these figures."


def sort_mistakes(dataset: Dataset, mistakes: Sequence[Mistake]) -> dict[str, list[Mistake]]:
    """The mistakes under the titles of their galleries."""
    titles = ("Misses", "False alarms on good pieces", DOUBTFUL, "False alarms", "Mix-ups")
    kinds: dict[str, list[Mistake]] = {title: [] for title in titles}
    for each in mistakes:
        if each.kind == "miss":
            title = "Misses"
        elif each.kind == "false alarm" and is_good(dataset.samples[each.image]):
            title = "False alarms on good pieces"
        elif each.score >= SURE_SCORE and not each.on_a_label:
            title = DOUBTFUL  # where the model is sure and the labels disagree, they are often wrong
        else:
            title = "Mix-ups" if each.kind == "mix-up" else "False alarms"
        kinds[title].append(each)
    return kinds


def advice(subject: Subject, scores: Scores, mistakes: Sequence[Mistake], doubts: int) -> list[str]:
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
            steps.append(f"Label more of “{row.name}”: {_record(row)}.{had}")
    pairs = Counter((each.labelled or 0, each.found or 0) for each in mistakes if each.kind == "mix-up")
    for pair, count in pairs.most_common(1):
        first, second = (scores.classes[label] for label in pair)
        if count >= max(3, 0.05 * first.objects):
            steps.append(
                f"“{first.name}” was taken for “{second.name}” {count} times. Check that the labels agree."
            )
    if doubts:
        labels = counted(min(doubts, LISTED), "doubtful label")
        steps.append(f"Check the {labels} listed below, where the model is sure of something else.")
    if scores.false_alarms and training.get("good_parts") == 0:
        steps.append("Add photographs of good pieces with --good. Training had none.")
    if scores.images < FEW_IMAGES:
        steps.append(f"Score it on more images: {scores.images} can only give a rough figure.")
    return steps or [NOTHING_STANDS_OUT]


def _record(row: ClassScores) -> str:
    return f"{row.hits} of {row.objects} were found, with {counted(row.false_alarms, 'false alarm')}"


def _worse_side(row: ClassScores) -> float:
    return min(row.recall or 0, row.precision or 0)
