"""What the figures mean, in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from partsight._utils.text import counted, listed
from partsight.data.dataset import Dataset
from partsight.evaluation import tradeoff
from partsight.inspection.inspector import Inspector
from partsight.qualification.figures import Figures
from partsight.qualification.trials import Trial


def conclude(figures: Figures, points: Sequence[tradeoff.Point], target: float) -> tuple[bool | None, str]:
    """Whether the model is fit for an escape rate under `target` percent (None if that is open), and why."""
    escapes, held_back, aim = figures.escapes, figures.good_not_passed, f"an escape rate under {target:g}%"
    passed = f"{escapes.count} of {counted(escapes.of, 'faulty piece')} passed"
    if escapes.low > target:
        return False, f"The model is unfit for {aim}: {passed}. {_remedy(points, target)}"
    if held_back.low > tradeoff.BEARABLE:
        mostly_failed = 2 * figures.false_rejects.count > held_back.count
        remedy = _remedy(points, target) if mostly_failed else "Most of those were not inspected."
        lost = f"{held_back.count} of {counted(held_back.of, 'good piece')}"
        return False, f"The model is unfit for a line: {lost} did not pass. {remedy}"
    if not escapes.of:
        return None, "No faulty piece was inspected, so escapes are not measured."
    if (escapes.rate or 0) > target:
        return None, f"The model is likely unfit for {aim}: {passed}. {_remedy(points, target)}"
    if figures.more_needed:
        return (
            None,
            f"To show {aim} takes {counted(figures.more_needed, 'more faulty piece')}, none escaping.",
        )
    shown = f"The figures show {aim}, for pieces as faulty as these."
    return True if held_back.of and (held_back.rate or 0) <= tradeoff.BEARABLE else None, shown


def _remedy(points: Sequence[tradeoff.Point], target: float) -> str:
    if (point := tradeoff.fit_point(points, target)) and not point.in_use:
        return f"At a limit of {point.limit:.3g}, {tradeoff.in_words(point)}: set `limit` in the rules."
    return "No threshold makes it fit. Train it for longer or on more pieces, or take clearer photographs."


def on_pieces(inspector: Inspector, dataset: Dataset, trials: Sequence[Trial]) -> Iterator[str]:
    photographs = {trial.photograph for trial in trials}
    if copies := len(trials) - len(photographs):
        yield f"Counted once with the photograph that they copy: {counted(copies, 'image')}."
    faulty = {trial.photograph for trial in trials if trial.faulty}
    if both := [trial.sample.name for trial in trials if trial.photograph in faulty and not trial.faulty]:
        yield f"A copy of each of these good pieces is given as faulty, so check them: {listed(both)}."
    if all(trial.faulty for trial in trials):
        yield "No piece here is good, so false rejects are not measured. Add good pieces with --good."
    if not faulty:
        yield "No piece here is faulty. Add faulty pieces with --bad."
    judged_by_labels = dataset.with_samples(trial.sample for trial in trials if not trial.sample.truth)
    if any((sample.crowd & ~sample.ignored).any() for sample in judged_by_labels.samples):
        yield "A crowd region in the labels counts as one object in the true verdict."
    counts = zip(dataset.classes, judged_by_labels.class_counts(), strict=True)
    if unruled := [name for name, count in counts if count and name not in inspector.counted_classes]:
        yield f"No rule counts {listed(unruled)}, so a piece with those in its labels is taken as good."


def on_causes(inspector: Inspector, trials: Sequence[Trial], figures: Figures) -> Iterator[str]:
    """Why good pieces failed, and why pieces were not inspected."""
    rejected, unjudged = set(figures.rejected_images), figures.uninspected_images
    causes = Counter(
        cause for t in trials if t.sample.name in rejected for cause in inspector.judge(t.seen).causes
    )
    if causes:
        yield f"Good pieces failed by: {', '.join(f'{name} ({n})' for name, n in causes.most_common(5))}."
    if first := next((trial for trial in trials if trial.sample.name in unjudged[:1]), None):
        yield f"Why {first.sample.name!r} was not inspected: {inspector.judge(first.seen).reasons[0]}"


def on_proposal(proposed: Figures, tunable: Sequence[str], target: float) -> Iterator[str]:
    if short := [
        row.name for row in proposed.classes if row.name in tunable and (row.missed.rate or 0) > target
    ]:
        yield f"No threshold reaches the target for {listed(short)}. The proposed one misses fewest objects."
    elif (proposed.escapes.rate or 0) > target:
        yield "No threshold reaches the target. The proposed ones let fewest through."
    if (proposed.false_rejects.rate or 0) > tradeoff.BEARABLE:
        yield (
            f"The proposed thresholds reject {proposed.false_rejects.rate:.0f}% of the good pieces, so the "
            "model is unfit for this target."
        )
