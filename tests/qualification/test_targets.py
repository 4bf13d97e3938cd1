import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import partsight
from partsight.data.dataset import Dataset
from partsight.data.writing import write_dataset
from partsight.detections import Detections
from partsight.errors import ModelError
from partsight.evaluation import tradeoff
from partsight.inspection.observation import Observation
from partsight.inspection.record import VERDICTS
from partsight.qualification.targets import limit_for, threshold_for
from partsight.qualification.trials import Trial, sweep
from tests.qualification.pieces import FAINT, NO_BOLTS, SURE, TWO_NUTS, with_bolts, with_nuts

RATES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 0.9)


def test_proposed_thresholds_keep_their_promise_on_new_objects():
    rng = np.random.default_rng(0)
    # Scores are uniform, so a threshold is also the share of new objects that it misses.
    missed = np.mean([threshold_for(rng.uniform(0.01, 1, 59), 0.05, 0.5) - 0.01 for _ in range(2000)])
    assert missed == pytest.approx(0.05, abs=0.003)
    assert threshold_for(np.full(3, 0.9), 0.05, 0.5) == 0.5


@given(st.integers(0, 10**6))
def test_a_stricter_target_never_gives_a_higher_threshold_or_limit(seed):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0, 1, rng.integers(1, 60))
    scores[rng.random(len(scores)) < rng.uniform(0, 0.4)] = np.nan
    thresholds = [threshold_for(scores, rate, 0.5) for rate in RATES]
    assert thresholds == sorted(thresholds)
    points = tradeoff.from_scores(rng.lognormal(-1, 1, rng.integers(0, 30)), 4 * np.nan_to_num(scores))
    limits = [limit_for(points, rate) for rate in RATES]
    assert limits == sorted(limits)


def test_the_sweep_gives_the_verdicts_of_judging_at_each_limit(workplace):
    inspector, rng, trials = partsight.load_inspector("m", "rules.toml"), np.random.default_rng(0), []
    for _ in range(4):
        scores, labels = np.append(rng.uniform(0.3, 1, 4), 0.05), np.array([0, 0, 0, 0, 1])
        found = Detections(np.tile([0.0, 0, 16, 16], (5, 1)), scores, labels, ("nut", "bolt"))
        trials.append(Trial(None, 0, True, Observation(found, (160, 96))))
    swept = sweep(trials, lambda seen, at: inspector.judge(seen, tradeoff.at_limit(inspector.thresholds, at)))
    for column in range(0, len(tradeoff.LIMITS), 3):
        thresholds = tradeoff.at_limit(inspector.thresholds, tradeoff.LIMITS[column])
        verdicts = [inspector.judge(trial.seen, thresholds).verdict for trial in trials]
        assert [VERDICTS[code] for code in swept[:, column]] == verdicts
    assert (np.count_nonzero(np.diff(swept), axis=1) == 2).all()  # too many nuts, then two, then too few


def test_pieces_without_boxes_choose_thresholds_and_are_then_no_evidence(workplace):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    with_bolts(workplace / "bad", [SURE, SURE, FAINT])
    with_bolts(workplace / "good", [None, 20], 10)
    with_bolts(workplace / "new", [FAINT], 20)
    result = partsight.qualify(
        "m", rules="rules.toml", good="good", bad="bad", max_miss_rate=0.02, store=True
    )
    assert (result.escapes.count, result.proposed.escapes.count, result.proposed.false_rejects.count) == (
        1,
        0,
        0,
    )
    assert 20 / 255 < partsight.load("m").thresholds["bolt"] < FAINT / 255
    again = partsight.qualify("m", rules="rules.toml", good="good", bad=["bad", "new"])
    assert (again.known_images, again.escapes.count, again.escapes.of) == (5, 0, 1)


def test_where_no_box_fits_a_label_the_pieces_still_reach_the_target(workplace):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    sure, faint = with_bolts(workplace / "drawn", [SURE, FAINT])
    loose = replace(faint, boxes=faint.boxes + np.array([0, 0, 60, 0]))
    write_dataset(Dataset(("nut", "bolt"), (sure, loose), "drawn"), workplace / "data", "coco")
    result = partsight.qualify("m", "data", "rules.toml", max_miss_rate=0.05)
    assert (result.escapes.count, result.proposed.escapes.count) == (1, 0)


def test_for_counted_parts_a_stricter_target_raises_the_threshold_over_a_false_one(workplace):
    (workplace / "rules.toml").write_text(TWO_NUTS)
    with_nuts(workplace / "bad", [(SURE, 150), (SURE, 100), (SURE,)])
    with_nuts(workplace / "good", [(SURE, 220)] * 2, 10)
    proposed = partsight.qualify("m", rules="rules.toml", good="good", bad="bad", max_miss_rate=0.01).proposed
    assert (proposed.escapes.count, proposed.false_rejects.count) == (0, 0)
    assert 150 / 255 < proposed.thresholds["nut"] < 220 / 255


def test_storing_spares_a_log_that_is_open_in_the_folder_and_a_model_that_took_its_place(workplace):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    with_bolts(workplace / "bad", [FAINT])
    card = workplace / "m" / "model.json"

    def retrained_meanwhile(samples):
        card.write_text(json.dumps(json.loads(card.read_text()) | {"longest_object": 20}))
        return samples

    options = {"rules": "rules.toml", "bad": "bad", "max_miss_rate": 0.02, "store": True}
    with pytest.raises(ModelError, match="changed while"):
        partsight.qualify("m", **options, track=retrained_meanwhile)
    assert partsight.load("m").thresholds["bolt"] == 0.5
    with (workplace / "m" / "log.csv").open("w") as log:
        assert partsight.qualify("m", **options).stored
        log.write("a later row")
    assert (workplace / "m" / "log.csv").read_text() == "a later row"


@pytest.mark.parametrize(
    ("fatal", "stored"), [("photographs.next.json", False), ("model.json", False), ("photographs.json", True)]
)
def test_a_crash_while_storing_leaves_the_old_model_or_the_new_one(workplace, monkeypatch, fatal, stored):
    (workplace / "rules.toml").write_text(NO_BOLTS)
    with_bolts(workplace / "bad", [FAINT])
    with_bolts(workplace / "new", [SURE], 5)
    rename = Path.replace

    def crashing(path, target):
        if target.name == fatal:
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", crashing)
        with pytest.raises(KeyboardInterrupt):
            partsight.qualify("m", rules="rules.toml", bad="bad", max_miss_rate=0.02, store=True)
    result = partsight.qualify("m", rules="rules.toml", bad=["bad", "new"])
    assert (result.thresholds["bolt"] < 0.5, result.known_images) == (stored, int(stored))
