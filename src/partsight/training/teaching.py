"""Teaching a finished model which pieces are good and which are faulty, in seconds."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from partsight._utils.text import counted, listed
from partsight.data.dataset import Sample
from partsight.data.splitting import TrainingSplit
from partsight.detections import Detections
from partsight.errors import DatasetError, TrainingError
from partsight.evaluation.provenance import read_provenance
from partsight.geometry.difference import Allowance, Difference, compare
from partsight.geometry.fit import Fit
from partsight.geometry.frame_quality import unusable
from partsight.geometry.pairing import upright
from partsight.inspection.rule_set import RuleSet
from partsight.odds import scaled
from partsight.runtime.anomaly_memory import Look
from partsight.runtime.card import Designs, FrameLimits, ModelCard
from partsight.runtime.detector import Detector, load
from partsight.runtime.false_alarms import LEAST_SCORE, FalseAlarms
from partsight.runtime.frame_check import flaws_of, measure, wrong_size
from partsight.runtime.model_folder import ALLOWANCES, FALSE_ALARMS, FILES, HISTORY, REPORT
from partsight.runtime.references import packed_allowances, read_allowances
from partsight.runtime.tools.view import View
from partsight.training.anomaly.frame_limits import widened
from partsight.training.anomaly.pictures import Reader
from partsight.training.export.package import Fitted
from partsight.training.ignoring import ignored_areas
from partsight.training.inputs import given_pieces
from partsight.training.lessons import faulty_looks
from partsight.training.listener import Listener
from partsight.training.options import Options
from partsight.training.pairing import Pairing
from partsight.training.pupil import CALM, Pupil
from partsight.training.reference_limits import HARMLESS, WHY_ODD
from partsight.training.remembering import LEAST_PIECES
from partsight.training.roles import stated_roles

MOST_PIECES = 500
SURE = 3  # times the limit
AROUND = np.ones((5, 5), np.uint8)  # cells of a difference
FAR_OUT = 0.7  # of a lower limit


@torch.no_grad()
def teach(
    folder: Path, split: TrainingSplit, pairing: Pairing | None, options: Options, listener: Listener
) -> Fitted:
    good, faulty, earlier = (
        given_pieces(split, "good"),
        given_pieces(split, "faulty"),
        load(folder, device="cpu"),
    )
    if options.size or options.whole_frame or len(good) > MOST_PIECES:
        raise DatasetError(
            f"--from without DATA adds up to {MOST_PIECES} good pieces to a model, at its own size. "
            "For more, for another --size or for --whole-frame, train afresh on all of them."
        )
    told = (
        counted(len(each), f"{truth} piece") for each, truth in ((good, "good"), (faulty, "faulty")) if each
    )
    listener.say(f"Teaching {folder} {' and '.join(told)}.")
    card = _to_teach(earlier, pairing, options, len(good))
    parts = {name: earlier.read_part(name) for name in card.sha256 if name in FILES and name != REPORT}
    ignoring = RuleSet.ignoring(card.ignored)

    def view_of(sample: Sample) -> View:
        fit = pairing.fits[sample.path] if pairing else None
        return View(earlier.read(sample.path), card, fit, blanks=ignoring.ignored_for_anomalies(fit))

    pupil = Pupil(card.anomalies, parts) if card.anomalies else None
    allowances, measures, found = read_allowances(card, earlier.read_part), [], {}
    new = {*read_provenance(folder).sort(split.train.with_samples(good))[2]} if good else set()
    for sample in good:
        view = view_of(sample)
        if view.fit and card.references:
            _refuse(sample, _misplaced(view.rgb, view.fit, card.references))
            _allow(
                allowances.setdefault(view.fit.reference.sha256, {}), compare(view.rgb, view.fit, view.blanks)
            )
        if card.has_classes:
            found[sample] = earlier.objects(
                view.rgb, card.preprocessing.apply(view.rgb), view.fit, LEAST_SCORE
            )
        if card.familiar and (learnt := _as_learnt(view)):
            measures.append(measure(learnt.frame))
            _refuse(sample, _unfit(card.familiar, view, measures[-1]))
            if pupil:
                blank = _as_learnt(view.blanked) if view.blanks else learnt
                frame, group = (blank or learnt).for_memory, split.groups[sample.path]
                _refuse(sample, pupil.add_good(frame, group, is_new=sample in new))

    if pupil and (pupil.can_learn_faults or not faulty):
        reader = Reader(card.preprocessing, pairing.fits if pairing else {}, not card.frame_limits)

        def look_at(sample: Sample) -> Look | None:
            learnt = _as_learnt(view_of(sample).blanked)
            return pupil.viewer(learnt.for_memory) if learnt else None

        looks = faulty_looks(faulty, split.groups, look_at, pupil.settings.piece, listener)
        pupil.add_faulty(looks, split.groups, reader)
    elif faulty:
        cause = f"{folder} keeps no good pieces to hold faulty ones against, so these cannot be learnt. "
        remedy = (
            f"Give {LEAST_PIECES} or more new ones with --good."
            if pupil
            else "Train it afresh with --good and --bad."
        )
        if not good:
            raise TrainingError(cause + remedy)
        listener.say(cause + remedy)
    if pupil:
        settings, changed = pupil.finish(listener)
        card, parts = card.model_copy(update={"anomalies": settings}), parts | changed
    parts |= {ALLOWANCES: packed_allowances(allowances)} if allowances else {}
    if card.familiar and measures:
        card = card.model_copy(update={"familiar": widened(card.familiar, measures)})
    if found and (alarms := _false_alarms(earlier, card, found, options.defect, listener)):
        parts[FALSE_ALARMS] = alarms.to_bytes()
        listener.say(f"The model now knows {counted(len(alarms), 'place')} where it gave a false alarm.")
    return Fitted(card, parts, history=json.loads(parts[HISTORY]), earlier=earlier)


def _to_teach(earlier: Detector, pairing: Pairing | None, options: Options, pieces: int) -> ModelCard:
    """The card, with the roles that are stated now."""
    card, designs = earlier.card, earlier.card.references or Designs()
    if pairing and not (card.references or card.has_classes):
        raise TrainingError(
            f"{options.start_from} learnt its pieces as they lay. Leave out --from or --reference."
        )
    if pairing and not {each.sha256 for each in pairing.references} >= {*designs.measured}:
        raise TrainingError(
            f"{options.start_from} has learnt the pieces of its own references, and would lose that. "
            "Leave out --reference, or give those very files too."
        )
    if options.rules and ignored_areas(options) != card.ignored:
        raise TrainingError(
            f"{options.start_from} was trained with other ignored areas than {options.rules} has. "
            "Leave out --rules, or train afresh."
        )
    stated = stated_roles(options, card.classes if card.has_classes else ())
    update = {
        "roles": tuple(stated.get(name, role) for name, role in zip(card.classes, card.roles, strict=True)),
        "forbids_defects": card.forbids_defects or len(stated) == len(card.classes),
        "references": designs if pairing else None,
        "training": card.training | {"added_good_parts": card.training.get("added_good_parts", 0) + pieces},
    }
    return card.model_copy(update=update)


def _misplaced(rgb: np.ndarray, fit: Fit, designs: Designs) -> str | None:
    """Why a piece cannot be taught. Its size and share in view widen no limit, which would hide faults."""
    least, most = designs.stretch or (0, np.inf)
    beyond = {
        "unusable": unusable(rgb, fit),
        "unseen": designs.limits.in_view - fit.share_in_view() > 2 * HARMLESS["unseen"],
        "stretch": abs(fit.stretches - fit.stretches.clip(least, most)).max() > HARMLESS["stretch"],
    }
    return next((f"{WHY_ODD[name]}." for name, is_beyond in beyond.items() if is_beyond), None)


def _allow(allowance: Allowance, difference: Difference) -> None:
    """Only where this piece differs, so that the same difference elsewhere is still a fault."""
    for name, each in difference.measures.items():
        allowance[name] = np.maximum(allowance.get(name, 0), cv2.dilate(each, AROUND) / CALM)


def _as_learnt(view: View) -> View | None:
    """The view as the memory learnt its pieces. None for a design that it does not remember."""
    if view.card.frame_limits or not (view.fit and view.card.references):
        return view.as_trained or view
    known = view.fit.reference.sha256 in view.card.references.remembered
    return View(upright(view.rgb, view.fit), view.card) if known else None


def _unfit(familiar: FrameLimits, view: View, measures: Mapping[str, float]) -> str | None:
    """A frame a little outside the limits widens them. One far outside would let blind frames pass."""
    if view.card.frame_limits and (reason := wrong_size(familiar, *(view.as_trained or view).size)):
        return reason
    far = {name: (FAR_OUT * least, most) for name, (least, most) in familiar.limits.items()}
    flaws = flaws_of(familiar.model_copy(update={"limits": far}), measures).values()
    return next((flaw.reason for flaw in flaws if flaw.unusable), None)


def _refuse(sample: Sample, why: str | None) -> None:
    if why:
        raise DatasetError(f"{sample.path} cannot be taught as good. {why} Take it out.")


def _false_alarms(
    earlier: Detector,
    card: ModelCard,
    found: Mapping[Sample, Detections],
    stated: Collection[str],
    listener: Listener,
) -> FalseAlarms | None:
    """The defects that good pieces seem to have, with near misses, which the next photograph may tip."""

    def is_defect(name: str) -> bool:
        """Training without good pieces may have taken a rare part for one."""
        sure = [(each[name].scores >= scaled(card.thresholds[name], SURE)).any() for each in found.values()]
        return name in stated or bool(card.training.get("good_parts") or np.mean(sure) <= 0.5)

    defects, alarms = list(filter(is_defect, card.with_role("defect"))), earlier.false_alarms
    if kept := [name for name in card.classes if name not in defects]:
        listener.say(f"Good pieces may hold {listed(kept)}, so those are found as before (see --defect).")
    least = np.array([card.thresholds[name] / 2 if name in defects else np.inf for name in card.classes])
    for sample, each in found.items():
        if len(wrong := each[each.scores >= least[each.labels]]):
            new = FalseAlarms.of(earlier.read(sample.path), wrong, ())
            alarms = alarms + new if alarms else new
    return alarms and replace(alarms, labels=np.flatnonzero(np.equal(card.roles, "defect")))
