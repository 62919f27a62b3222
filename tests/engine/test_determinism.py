import copy
import subprocess
import sys

import numpy as np
import pytest

from streamapp import Engine
from streamapp.policies import SERVING

T = 1_700_000_000.0
ARMS = ["a", "b", "c", "d"]


def bursty_times(rng, visits=3000):
    return T + np.cumsum(rng.exponential(np.where(np.arange(visits) // 500 % 3 == 2, 0.1, 1.0)))


def run(engine, between=lambda engine, number: engine):
    rng, decisions = np.random.default_rng(3), []
    for number, ts in enumerate(bursty_times(rng)):
        engine = between(engine, number)
        decisions.append(engine.visit("t", number, ts, [*ARMS, f"new-{number // 400}"]))
        if number >= 5 and rng.random() < (0.6 if decisions[-6].arm == "b" else 0.2):
            engine.reward("t", number - 5, 1, ts)
    return decisions, engine.describe("t")


@pytest.mark.parametrize("policy", SERVING)
def test_restores_and_other_topics_change_nothing(policy):
    def disturb(engine, number):
        engine.visit(f"other-{number % 7}", number, T + number * 50.0, ["b", "z"])
        return Engine.restore(engine.snapshot()) if number % 211 == 0 else engine

    options = {"policy": policy, "seed": 7, "reward_window": 60}
    assert run(Engine(**options)) == run(Engine(**options), disturb)


def test_the_seed_matters():
    assert run(Engine(seed=1))[0] != run(Engine(seed=2))[0]


@pytest.mark.parametrize("policy", SERVING)
@pytest.mark.parametrize("size", [1, 17, 1000])
def test_a_batch_equals_its_events_one_by_one(policy, size):
    rng = np.random.default_rng(size)
    single, batched = (Engine(ARMS, policy, reward_window=30) for _ in range(2))
    times = bursty_times(rng, 2000)
    for start in range(0, len(times), size):
        ts = times[start : start + size]
        ids, values = start + rng.integers(0, size + 3, len(ts)), rng.random(len(ts))
        decisions = [single.visit("t", id, time) for id, time in zip(ids, ts, strict=True)]
        counted = [single.reward("t", id, value, ts[-1]) for id, value in zip(ids, values, strict=True)]
        assert list(batched.visit_many("t", ids, ts).arms) == [decision.arm for decision in decisions]
        assert list(batched.reward_many("t", ids.astype(str), values, ts[-1])) == counted
    assert single.snapshot() == batched.snapshot()


def test_a_copy_is_independent():
    engine = Engine(ARMS)
    engine.visit("t", 1, T)
    copy.deepcopy(engine).visit("t", 2, T)
    assert engine.describe("t")["visits"] == 1


def test_the_engine_does_not_import_faust():
    code = "import sys; from streamapp import Engine; print({'faust', 'kafka', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
