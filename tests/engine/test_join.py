import random

import numpy as np
import pytest

from streamapp import Engine

T = 1_700_000_000.0


def thompson(**options):
    return Engine(arms=["a", "b"], policy="thompson", **options)


def estimate(engine, arm, topic="t"):
    return engine.describe(topic)["arms"][arm]["estimate"]


def test_a_decision_takes_its_first_reward_only():
    engine = thompson()
    arm = engine.visit("t", "v", T).arm
    assert [engine.reward("t", "v", value, T + 1) for value in (1, 0, 1)] == [True, False, False]
    assert engine.describe("t")["rewards"] == 1
    assert estimate(engine, arm) == pytest.approx(2 / 3)


def test_rewards_join_by_topic_and_id():
    engine = thompson()
    engine.visit("t", 7, T)
    engine.visit("other", "8", T)
    assert not engine.reward("t", "8")
    assert not engine.reward("t", "007")
    assert not engine.reward("nowhere", 7)
    assert engine.reward("t", "7")
    assert engine.reward_many("other", np.array([8])).all()
    assert engine.topics() == ["t", "other"]


def test_no_reward_inside_the_window_counts_as_zero():
    engine = Engine(arms=["a"], policy="thompson", reward_window=10)
    engine.visit("t", "first", T)
    engine.visit("t", "second", T + 9)
    assert not engine.reward("t", "first", 1, T + 10.5)
    assert estimate(engine, "a") == 0.5
    engine.visit("t", "third", T + 11)
    assert estimate(engine, "a") == pytest.approx(1 / 3)
    assert not engine.reward("t", "first", 1, T + 1)
    assert (engine.describe("t")["expired"], engine.describe("t")["rewards"]) == (1, 0)


def test_the_papers_policies_learn_in_decision_order():
    engine = Engine(arms=["a"], policy="thompson")
    engine.visit("t", 1, T)
    engine.visit("t", 2, T)
    engine.reward("t", 2, 1, T)
    assert estimate(engine, "a") == 0.5
    engine.reward("t", 1, 1, T)
    assert estimate(engine, "a") == 0.75


def test_a_repeated_visit_gets_the_same_decision_until_the_window_closes():
    engine = Engine(arms=list("abcdefgh"), reward_window=10)
    first = engine.visit("t", "v", T)
    engine.reward("t", "v", 1, T + 1)
    assert engine.visit("t", "v", T + 5, arms=["x"]) == first
    assert engine.describe("t")["visits"] == 1
    assert engine.visit("t", "v", T + 11).ts == T + 11
    assert engine.describe("t")["visits"] == 2


def test_a_void_decision_is_not_learned():
    engine = Engine(arms=["a"], policy="thompson", reward_window=10)
    engine.visit("t", "v", T)
    assert engine.reward("t", "v", void=True)
    engine.advance(T + 100)
    state = engine.describe("t")
    assert (state["voided"], state["rewards"], state["expired"], estimate(engine, "a")) == (1, 0, 0, 0.5)


def test_a_reward_trains_the_arm_that_was_shown():
    engine = Engine(arms=["a"], policy="thompson")
    decision = engine.visit("t", "v", T, shown="legacy")
    engine.reward("t", "v", 1, T)
    assert (decision.arm, decision.shown) == ("a", "legacy")
    assert (estimate(engine, "a"), estimate(engine, "legacy")) == (0.5, pytest.approx(2 / 3))


@pytest.mark.parametrize("wrong", [0.0, 4_070_908_800.0])
@pytest.mark.parametrize("position", [0, 1, 30])
def test_one_wrong_timestamp_expires_nothing_and_blocks_nothing(wrong, position):
    engine = thompson()
    times = [T + second for second in range(60)]
    times[position] = wrong
    for number, ts in enumerate(times):
        engine.visit("t", number, ts)
    others = [number for number in range(60) if number != position]
    assert all(engine.reward("t", number, 1, T + 60) for number in others)
    for second in range(100, 1500, 100):
        engine.visit("t", f"later-{second}", T + second)
    assert engine.describe("t")["open_decisions"] == 7


def test_a_sparse_topic_still_expires_its_decisions():
    engine = thompson()
    for day in range(10):
        engine.visit("t", day, T + day * 86_400)
    assert engine.describe("t")["expired"] >= 8


@pytest.mark.parametrize("seed", range(5))
def test_the_join_agrees_with_a_dictionary(seed):
    """Traffic swings by a hundredfold, so the ring grows, wraps and shrinks."""
    rng, window, now = random.Random(seed), 20.0, T
    engine = Engine(arms=["a", "b", "c"], policy="uniform", reward_window=window)
    opened, answered, visits, rewards = {}, set(), 0, 0
    for step in range(12_000):
        now += rng.expovariate(100 if step // 3000 % 2 else 1)
        key = max(0, step // 2 - int(rng.expovariate(1 / 30)))
        is_open = key in opened and now <= opened[key].ts + window
        if rng.random() < 0.6:
            decision = engine.visit("t", key, now)
            assert decision == opened[key] if is_open else decision.ts == now
            if not is_open:
                opened[key], visits = decision, visits + 1
                answered.discard(key)
        else:
            counts = is_open and key not in answered
            assert engine.reward("t", key, 1, now) == counts
            if counts:
                answered.add(key)
                rewards += 1
    assert (engine.describe("t")["visits"], engine.describe("t")["rewards"]) == (visits, rewards)
