from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partsight.evaluation.metrics.intervals import rate, samples_needed


def chance(counts, of, share):
    return sum(comb(of, count) * share**count * (1 - share) ** (of - count) for count in counts)


@given(st.integers(0, 40), st.integers(0, 200))
def test_each_bound_makes_the_count_as_unlikely_as_one_in_forty(count, others):
    of, found = count + others, rate(count, count + others)
    assert (
        chance(range(count + 1), of, found.high / 100) == pytest.approx(0.025)
        if others
        else found.high == 100
    )
    assert (
        chance(range(count, of + 1), of, found.low / 100) == pytest.approx(0.025) if count else found.low == 0
    )


@given(st.integers(0, 9), st.integers(0, 900), st.sampled_from([0.003, 0.01, 0.2]))
def test_the_samples_needed_are_just_enough(errors, others, target):
    of = errors + others
    more = samples_needed(errors, of, target)
    assert rate(errors, of + more).high <= 100 * target + 1e-9
    assert more == 0 or rate(errors, of + more - 1).high > 100 * target


def test_one_percent_takes_368_flawless_samples():
    assert (samples_needed(0, 0, 0.01), rate(0, 0).rate) == (368, None)
