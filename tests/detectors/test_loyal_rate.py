import numpy as np
import pytest

from streamapp.detectors import loyal_rate
from streamapp.detectors.loyal_rate import fit_loyal_rate


def mixture(random, rate, median_gap, duration):
    times, now, gap = list(random.uniform(0, duration, random.poisson(rate * duration))), 0, median_gap
    while (now := now + (gap := random.exponential(median_gap / np.e + gap))) < duration:
        times.append(now)
    return np.array(times)


@pytest.mark.parametrize(
    ("rate", "median_gap", "duration"), [(1, 1, 1000), (3, 0.05, 300), (0.01, 10, 50_000)]
)
def test_within_15_per_cent_on_average(rate, median_gap, duration):
    random = np.random.default_rng(0)
    fits = np.array([fit_loyal_rate(mixture(random, rate, median_gap, duration)) for _ in range(8)])
    assert np.mean(np.abs(fits / rate - 1)) < 0.15


def test_whole_second_times_are_no_burst():
    assert fit_loyal_rate(np.floor(np.random.default_rng(0).uniform(0, 50, 10_000))) == pytest.approx(
        200, rel=0.1
    )


def test_order_origin_and_unit_do_not_matter():
    times = mixture(np.random.default_rng(1), 1, 0.2, 1000)
    assert fit_loyal_rate(1.7e12 + 1000 * times[::-1]) * 1000 == pytest.approx(
        fit_loyal_rate(times), rel=0.05
    )


def test_a_long_log_is_thinned(monkeypatch):
    monkeypatch.setattr(loyal_rate, "_MOST_VISITS", 3000)
    assert fit_loyal_rate(mixture(np.random.default_rng(2), 1, 0.1, 10_000)) == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("times", [[], [1], [5, 5, 5], [1, 2, np.nan], [1, np.inf]])
def test_times_with_no_rate_are_refused(times):
    with pytest.raises(ValueError, match="loyal rate"):
        fit_loyal_rate(times)
