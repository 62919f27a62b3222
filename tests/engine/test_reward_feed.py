import numpy as np
import pytest

from streamapp import Engine

T = 1_700_000_000.0


def shifts(click_rate_at):
    """Two hours of a site that sends clicks only, at 10 visits a second."""
    engine, rng = Engine(["a", "b"], "uniform"), np.random.default_rng(5)
    for second in range(7200):
        ids = second * 10 + np.arange(10)
        arms = engine.visit_many("t", ids, T + second + np.arange(10) / 10).arms
        engine.reward_many("t", ids[rng.random(10) < click_rate_at(second, arms)], 1, T + second + 1)
    return [change for change in engine.take_changes() if change.kind == "reward_shift"]


@pytest.mark.parametrize("minutes", [2, 5, 20])
def test_a_paused_feed_raises_no_shift(minutes):
    assert shifts(lambda second, arms: 0.0 if 3000 <= second < 3000 + 60 * minutes else 0.2) == []


def test_one_arm_falling_silent_is_a_shift():
    [shift] = shifts(lambda second, arms: np.where((arms == "a") & (second >= 3000), 0.0, 0.2))
    assert (shift.arm, shift.before) == ("a", pytest.approx(0.2, abs=0.05))
    assert shift.after < 0.1
    assert T + 3000 < shift.ts < T + 3120
