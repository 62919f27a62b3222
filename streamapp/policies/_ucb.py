"""What the UCB policies share: the index X̄ + √(ξ·ln n / N), uniform exploration, and restarts.

This is CD-UCB (Liu, Lee and Shroff, 2018, Algorithm 1) less its detector. To add one, write a `learn`
that calls `settle`, feeds the detector, and calls `restart` or `restart_all` on an alarm.

The papers see each reward at once. Here a decision still waiting for its outcome counts in N, and an arm
with more outcomes waiting than known is held to an even share of the waiting ones. Neither rule acts when
rewards are immediate.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from streamapp import draws
from streamapp.compiled import Record, compiled, inlined, record
from streamapp.policies._interface import Bandit, Param, Policy

_EPOCHS = 2**31


@inlined
def totals(bandit: Bandit) -> tuple[float, float]:
    """The eligible arms' decisions (n), and how many of those are waiting."""
    pulls = waiting = 0.0
    for arm in bandit.eligible:
        pulls += bandit.arms[arm].pulls
        waiting += bandit.arms[arm].waiting
    return pulls + waiting, waiting


@inlined
def sits_out(bandit: Bandit, counts: Record, all_waiting: float) -> bool:
    return counts.waiting > counts.pulls and counts.waiting * len(bandit.eligible) > all_waiting


@inlined
def highest_index(bandit: Bandit) -> int:
    decisions, waiting = totals(bandit)
    width = bandit.params.optimism * math.log(max(decisions, 1.0))
    best, highest = bandit.eligible[0], -math.inf
    for arm in bandit.eligible:
        counts = bandit.arms[arm]
        if sits_out(bandit, counts, waiting):
            continue
        if counts.pulls == 0.0:
            return arm
        index = counts.total / counts.pulls + math.sqrt(width / (counts.pulls + counts.waiting))
        if index > highest:
            best, highest = arm, index
    return best


@inlined
def show_or_explore(bandit: Bandit, leader: int, exploration: float) -> int:
    bandit.state.leader, bandit.state.exploration = leader, exploration
    return draws.pick(bandit.now, bandit.eligible) if draws.uniform(bandit.now) < exploration else leader


@compiled
def choose(bandit: Bandit) -> int:
    return show_or_explore(bandit, highest_index(bandit), bandit.params.exploration)


@compiled
def chance(bandit: Bandit, arm: int) -> float:
    exploration = bandit.state.exploration
    return exploration / len(bandit.eligible) + (1.0 - exploration) * (arm == bandit.state.leader)


@compiled
def track(bandit: Bandit, arm: int) -> int:
    bandit.arms[arm].waiting += 1.0
    return bandit.arms[arm].epoch


@compiled
def withdraw(bandit: Bandit, arm: int) -> None:
    counts = bandit.arms[arm]
    if bandit.now.ticket == counts.epoch:
        counts.waiting = max(0.0, counts.waiting - 1.0)


@inlined
def settle(bandit: Bandit, arm: int, reward: float) -> bool:
    """Counts an outcome and returns true, unless the arm has restarted since the decision."""
    counts = bandit.arms[arm]
    if bandit.now.ticket != counts.epoch:
        return False
    withdraw(bandit, arm)
    counts.pulls += 1.0
    counts.total += reward
    return True


@inlined
def restart(counts: Record) -> None:
    counts.pulls = counts.total = counts.waiting = 0.0
    counts.epoch = (counts.epoch + 1) % _EPOCHS


@inlined
def restart_all(bandit: Bandit) -> None:
    for counts in bandit.arms:
        restart(counts)


@compiled
def estimate(bandit: Bandit, arm: int) -> tuple[float, float]:
    counts = bandit.arms[arm]
    return 1.0 + counts.total, 1.0 + counts.pulls - counts.total


def policy(
    name: str,
    summary: str,
    learn: Callable[[Bandit, int, float], None],
    *,
    optimism: float | None,
    exploration: float | None = 0.0,
    params: Mapping[str, Param] | None = None,
    arm: Mapping[str, Any] | None = None,
    state: Mapping[str, Any] | None = None,
    **rest: Any,
) -> Policy:
    """A UCB policy with these defaults for ξ and α. `params`, `arm` and `state` add to the shared ones.

    A policy with its own `choose` passes None for the parameter that it does not read.
    """
    params = dict(params or {})
    if exploration is not None:
        params["exploration"] = Param(exploration, "α: the share of visits served uniformly", high=1)
    if optimism is not None:
        params["optimism"] = Param(optimism, "ξ: the weight of the confidence bound", high=1e6)
    return Policy(
        name,
        summary,
        **{"choose": choose, "chance": chance, "track": track, "withdraw": withdraw, **rest},
        learn=learn,
        estimate=estimate,
        params=params,
        arm=record(pulls="f8", total="f8", waiting="f8", epoch="i8", **(arm or {})),
        state=record(leader="i8", exploration="f8", **(state or {})),
    )
