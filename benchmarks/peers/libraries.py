"""Thompson sampling in river and SMPyBandits, and Vowpal Wabbit's --cb_explore, as one step a visit."""

import contextlib
import io
from collections.abc import Callable

import scipy.special

# Takes a uniform draw, chooses an arm, and learns that it was clicked if the draw is below its rate.
Step = Callable[[float], None]


def river(rates: list[float]) -> Step:
    from river import bandit, proba

    policy, arms = bandit.ThompsonSampling(reward_obj=proba.Beta(), seed=0), list(range(len(rates)))

    def step(luck: float) -> None:
        arm = policy.pull(arms)
        policy.update(arm, luck < rates[arm])

    return step


def smpybandits(rates: list[float]) -> Step:
    scipy.special.btdtri = scipy.special.betaincinv  # its former name
    with contextlib.redirect_stdout(io.StringIO()):
        from SMPyBandits.Policies import Thompson
    policy = Thompson(len(rates))
    policy.startGame()

    def step(luck: float) -> None:
        arm = policy.choice()
        policy.getReward(arm, int(luck < rates[arm]))

    return step


def vowpal_wabbit(rates: list[float]) -> Step:
    import random

    from vowpalwabbit import Workspace

    workspace, arms = Workspace(f"--cb_explore {len(rates)} --quiet"), range(len(rates))

    def step(luck: float) -> None:
        chances = workspace.predict("| x")
        [arm] = random.choices(arms, chances)
        workspace.learn(f"{arm + 1}:{-int(luck < rates[arm])}:{chances[arm]} | x")

    return step


LIBRARIES = {"river": river, "SMPyBandits": smpybandits, "Vowpal Wabbit": vowpal_wabbit}
