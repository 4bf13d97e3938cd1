import pytest

from partsight.training.engine.budget import Budget
from partsight.training.plans.optimisers import flat_then_linear


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.mark.parametrize(
    ("limits", "progress", "left"),
    [
        ({"seconds": 100, "steps": None}, 0.2, 80),
        ({"seconds": None, "steps": 20}, 0.5, 20),
        ({"seconds": 100, "steps": 20}, 0.5, 20),
        ({"seconds": 25, "steps": 20}, 0.8, 5),
        ({"seconds": 100, "steps": None, "spent": 0.5}, 0.7, 30),
        ({"seconds": -3, "steps": None}, 1, 0),
    ],
)
def test_progress_after_ten_steps_in_twenty_seconds(limits, progress, left):
    clock = Clock()
    budget = Budget(**limits, clock=clock)
    clock.now += 20
    assert (budget.progress(10), budget.seconds_left(10)) == pytest.approx((progress, left))


def test_the_rate_is_flat_and_then_falls_to_zero():
    assert [flat_then_linear(at) for at in (0, 0.4, 0.7, 1)] == pytest.approx([1, 1, 0.5, 0])
