import numpy as np
import pytest
from numba import njit

from streamapp.detectors import shifts

LEVELS = [0.005, 0.05, 0.3, 0.6, 0.9]


@njit
def _alarms(state, rewards):
    return [
        (index, state[0].before, state[0].after)
        for index in range(len(rewards))
        if shifts.alarms(state[0], rewards[index])
    ]


def alarms(rates, seed=0):
    rewards = np.random.default_rng(seed).random(len(rates)) < rates
    return _alarms(np.zeros(1, shifts.SHIFTS), rewards.astype(float))


@pytest.mark.parametrize("level", LEVELS)
def test_a_steady_click_rate_rarely_raises_an_alarm(level):
    assert sum(len(alarms(np.full(500_000, level), seed)) for seed in range(10)) <= 3


@pytest.mark.parametrize("odds_factor", [1 / 3, 3])
@pytest.mark.parametrize("level", LEVELS)
def test_a_shift_is_reported_soon_with_the_rates_before_and_after(level, odds_factor):
    after = level * odds_factor / (1 - level + level * odds_factor)
    stretch = int(500 / (level * (1 - level)))
    found = [alarms(np.repeat([level, after], stretch), seed) for seed in range(20)]
    assert [len(run) for run in found].count(1) >= 19
    when, *evidence = np.median([run[0] for run in found], axis=0)
    assert stretch < when < 1.2 * stretch
    assert evidence == pytest.approx([level, after], rel=0.2)


def test_fractional_rewards_shift_too():
    ((_, before, after),) = _alarms(np.zeros(1, shifts.SHIFTS), np.repeat([0.4, 0.1], 2000))
    assert (before, after) == pytest.approx((0.4, 0.1), abs=0.001)


def test_an_arm_that_never_had_a_click_can_wake():
    assert len(alarms(np.repeat([0.0, 0.05], 5000))) == 1
