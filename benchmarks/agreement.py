"""Do our policies agree with SMPyBandits' on the same games? Exits with 1 if any does not.

    pip install SMPyBandits==0.9.7
    python benchmarks/agreement.py [--runs 30] [--visits 5000]

Two policies agree when the 99.9% interval of their paired difference in regret holds zero.
Left out, because version 0.9.7 has them wrong: DiscountedUCB keeps its discounted counts as integers,
DiscountedThompson discounts the shown arm in place of the others, CUSUM and PHT never explore the last arm,
and Exp3R is marked incorrect.
"""

import argparse
import contextlib
import io
import random
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from scipy import stats

from streamapp import policies
from streamapp.evaluation.game import Game, play
from streamapp.evaluation.report import Table
from streamapp.evaluation.worlds import WORLDS


def peers() -> dict[str, Callable[[int], Any]]:
    """Our policy's spelling, and the peer with the same parameters for a number of arms."""
    scipy.special.btdtri = scipy.special.betaincinv  # its old name
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        from SMPyBandits import Policies

    class Monitored(Policies.Monitored_IndexPolicy):
        def detect_change(self, arm: int) -> bool:
            verdict = super().detect_change(arm)  # its caller takes the pair (False, None) for an alarm
            return verdict and verdict[0]

    return {
        "uniform": Policies.Uniform,
        "thompson": Policies.Thompson,
        "ucb": Policies.UCB,
        "sw-ucb:window=500": lambda arms: Policies.SWUCB(arms, tau=500, alpha=0.5),
        "exp3:exploration=0.05": lambda arms: Policies.Exp3(arms, gamma=0.05),
        "m-ucb:window=100,threshold=20,exploration=0": lambda arms: Monitored(arms, w=100, b=20, gamma=1e-9),
        "glr-klucb:stride=1e9,exploration=0": Policies.klUCB,  # with its detector off
    }


def peer_choices(peer: Any, game: Game, seed: int) -> np.ndarray:
    random.seed(seed)
    np.random.seed(seed)
    luck = np.random.default_rng([seed, 1]).random(len(game.times))  # as in `play`
    arms = np.empty(len(luck), int)
    peer.startGame()
    for visit, segment in enumerate(game.segments):
        arms[visit] = arm = peer.choice()
        peer.getReward(arm, float(luck[visit] < game.rates[segment, arm]))
    return arms


def regret(game: Game, arms: np.ndarray) -> float:
    return float((game.rates.max(axis=1)[game.segments] - game.rates[game.segments, arms]).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--visits", type=int, default=5000)
    options = parser.parse_args()
    worlds = {
        "paper": {},
        "flipping": {"visits": options.visits},
        "switching": {"visits": options.visits, "switches": 2},
    }
    rows = []
    for spec, make_peer in peers().items():
        for world, given in worlds.items():
            ours, theirs = np.empty((2, options.runs))
            for run in range(options.runs):
                seed = 5 * run  # spread over the combinations of `paper`
                game = WORLDS[world].game(seed, **given)
                ours[run] = regret(game, play(game, *policies.parse(spec), seed=seed).arms)
                theirs[run] = regret(game, peer_choices(make_peer(game.rates.shape[1]), game, seed))
            difference = np.mean(ours - theirs)
            margin = stats.sem(ours - theirs) * stats.t.ppf(0.9995, options.runs - 1)
            figures = f"{ours.mean():.1f}", f"{theirs.mean():.1f}", f"{difference:+.1f} ± {margin:.1f}"
            rows.append([spec, world, *figures, "yes" if abs(difference) <= margin else "NO"])
        print(f"Played {spec}", file=sys.stderr)
    print(Table("", ["Policy", "World", "Ours", "SMPyBandits", "Difference", "Agree"], rows, text_columns=2))
    sys.exit(any(row[-1] == "NO" for row in rows))


if __name__ == "__main__":
    main()
