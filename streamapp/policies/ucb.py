"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): show the arm with the highest X̄ + √(2·ln n / N)."""

from streamapp.compiled import compiled
from streamapp.policies import _ucb
from streamapp.policies._interface import Bandit


@compiled
def learn(bandit: Bandit, arm: int, reward: float) -> None:
    _ucb.settle(bandit.arms[arm], bandit.now.ticket, reward)


POLICY = _ucb.policy("ucb", "The highest upper confidence bound, which never forgets", learn, optimism=2.0)
