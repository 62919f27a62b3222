import numpy as np
import pytest
from scipy.special import rel_entr

from streamapp.detectors import cusum, glr, half_windows, page_hinkley

RISING = [0, 1, 0, 1] + [1] * 20


def first_alarm(alarms):
    return next((seen for seen, alarm in enumerate(alarms, start=1) if alarm), None)


def cusum_alarm(rewards, sums):
    return first_alarm(cusum.alarms(sums, float(reward), 4.0, 0.125, 3.0) for reward in rewards)


@pytest.fixture
def sums():
    return np.zeros(1, cusum.CUSUM)[0]


def test_cusum_worked_example_rises_and_after_a_reset_falls(sums):
    assert cusum_alarm(RISING, sums) == 12
    cusum.reset(sums)
    assert cusum_alarm([1 - reward for reward in RISING], sums) == 12


def test_cusum_ignores_a_shift_within_its_drift(sums):
    assert cusum_alarm([0.5] * 4 + [0.6] * 1000, sums) is None


@pytest.mark.parametrize(("before", "after"), [(0.2, 0.7), (0.7, 0.2)])
def test_page_hinkley_alarms_soon_after_a_shift(sums, before, after):
    rewards = np.random.default_rng(0).random(2000) < np.repeat([before, after], 1000)
    assert (
        1000 < first_alarm(page_hinkley.alarms(sums, float(reward), 0.1, 20.0) for reward in rewards) < 1100
    )


def test_half_windows_match_their_definition_despite_an_old_ring():
    rewards, ring = np.random.default_rng(0).random(50), np.full(8, 99.0)
    for seen, total in enumerate(rewards.cumsum(), start=1):
        window = rewards[seen - 8 : seen]
        expected = abs(window[4:].sum() - window[:4].sum()) if seen >= 8 else 0
        assert half_windows.difference(ring, seen, total) == pytest.approx(expected)


def glr_by_definition(rewards):
    def divergence(part):
        return len(part) * (
            rel_entr(part.mean(), rewards.mean()) + rel_entr(1 - part.mean(), 1 - rewards.mean())
        )

    return max(divergence(rewards[:split]) + divergence(rewards[split:]) for split in range(1, len(rewards)))


@pytest.mark.parametrize("seed", range(6))
def test_glr_on_the_hull_equals_the_search_of_every_split(seed):
    random, splits = np.random.default_rng(seed), np.zeros(1, glr.SPLITS)[0]
    rewards = random.binomial(1 + seed % 2 * 3, np.repeat(random.random(2), 150)) / (1 + seed % 2 * 3)
    for seen, total in enumerate(rewards.cumsum(), start=1):
        glr.extend(splits, float(seen), total)
        if seen % 50 == 0:
            assert glr.statistic(splits, float(seen), total) == pytest.approx(
                glr_by_definition(rewards[:seen])
            )


def test_glr_stays_bounded_when_every_point_is_a_corner():
    splits, totals = np.zeros(1, glr.SPLITS)[0], np.linspace(0, 1, 500).cumsum()
    for seen, total in enumerate(totals, start=1):
        glr.extend(splits, float(seen), total)
    assert splits["corners"].max() == splits["seen"].shape[1]
    assert glr.statistic(splits, 500.0, totals[-1]) > 10
