import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.evaluation import tradeoff

SEEDS = st.integers(0, 10**6)


def scores(seed):
    rng = np.random.default_rng(seed)
    return (rng.lognormal(mean, 1, rng.integers(1, 40)).round(1) for mean in (-1, 1))


@given(SEEDS)
def test_each_point_counts_what_a_plain_loop_counts(seed):
    good, faulty = scores(seed)
    points = tradeoff.from_scores(good, faulty)
    for point in points:
        assert point.escapes.count == sum(score < point.limit for score in faulty)
        assert point.false_rejects.count == sum(score >= point.limit for score in good)
    assert [point.limit for point in points].count(1) == 1
    pairs = [(bad > fine) + (bad == fine) / 2 for bad in faulty for fine in good]
    assert tradeoff.auroc(good, faulty) == pytest.approx(100 * np.mean(pairs))


@given(SEEDS)
def test_a_table_runs_from_fewest_escapes_to_fewest_rejects_and_holds_the_model_as_it_stands(seed):
    points = tradeoff.from_scores(*scores(seed))
    rows = tradeoff.highlights(points)
    assert len(rows) <= tradeoff.SHOWN
    assert tradeoff.as_it_stands(points) in rows
    assert rows[0].escapes == points[0].escapes
    assert rows[-1].false_rejects == points[-1].false_rejects


def test_a_better_limit_lies_midway_between_the_good_and_the_faulty():
    best = tradeoff.best_within(tradeoff.from_scores(np.array([0.1, 0.2]), np.array([0.8, 3])), 0)
    assert best.limit == pytest.approx(0.4, rel=0.02)
    assert tradeoff.at_limit({"nut": 0.5, "bolt": 0.2}, 4) == {"nut": 0.8, "bolt": 0.5}
