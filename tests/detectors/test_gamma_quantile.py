import numpy as np
import pytest

from streamapp.detectors.gamma_quantile import is_curious, unit_threshold


def verdicts(times, rate, window=10, confidence=0.95):
    ring, threshold = np.zeros(window), unit_threshold(window, confidence)
    return [is_curious(ring, seen, float(ts), float(rate), threshold) for seen, ts in enumerate(times)]


@pytest.mark.parametrize(
    ("rate", "window", "confidence", "span"),
    [(1, 10, 0.95, 4.695228), (3, 10, 0.95, 1.565076), (3, 5, 0.95, 0.455439), (200, 15, 0.99, 0.033912)],
)
def test_worked_thresholds(rate, window, confidence, span):
    assert unit_threshold(window, confidence) / rate == pytest.approx(span, abs=5e-7)
    assert verdicts(np.linspace(0, span * 0.9999, window), rate, window, confidence)[-1]
    assert not verdicts(np.linspace(0, span * 1.0001, window), rate, window, confidence)[-1]


@pytest.mark.parametrize("start", [0, 1.7e9])
def test_loyal_until_the_window_is_full(start):
    assert verdicts(start + np.arange(11) * 1e-3, rate=1) == [False] * 9 + [True] * 2


def test_loyal_while_the_rate_is_unknown():
    assert not any(verdicts(np.zeros(20), rate=0))


def test_steady_traffic_is_curious_as_often_as_designed():
    times = np.random.default_rng(0).exponential(1 / 3, 40_000).cumsum()
    assert np.mean(verdicts(times, rate=3)) == pytest.approx(0.05, abs=0.008)


def test_a_late_visit_is_not_a_burst():
    assert not any(verdicts([*range(20), 5, *range(20, 40)], rate=1))
