"""Every eligible arm equally often: the baseline, and a source of unbiased logs."""

from streamapp import draws
from streamapp.compiled import compiled
from streamapp.policies._interface import Bandit, Policy


@compiled
def choose(bandit: Bandit) -> int:
    return draws.pick(bandit.now, bandit.eligible)


@compiled
def chance(bandit: Bandit, arm: int) -> float:
    return 1.0 / len(bandit.eligible)


POLICY = Policy("uniform", "Every eligible arm equally often", choose, chance=chance)
