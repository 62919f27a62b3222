"""Decisions a CPU-second of every policy in `simulate`, world and statistics included.

python benchmarks/policy_speed.py [POLICY ...]
"""

import statistics
import sys
import time

from streamapp import policies
from streamapp.evaluation.report import Table
from streamapp.evaluation.simulate import simulate
from streamapp.evaluation.worlds import WORLDS

ARMS = (3, 10, 100)


def speed(spec: str, arms: int, days: float) -> float:
    start = time.process_time()
    result = simulate(WORLDS["newsroom"], [spec], given={"arms": arms, "days": days}, runs=1, threads=1)
    return result.scores["visits"].sum() / (time.process_time() - start)


def main() -> None:
    rows = []
    for spec in sys.argv[1:] or policies.names():
        speed(spec, 3, days=0.01)  # compiles
        medians = [statistics.median(speed(spec, arms, days=3) for _ in range(3)) for arms in ARMS]
        rows.append([spec, *(f"{median / 1e6:.2f}M" for median in medians)])
    print(Table("", ["Policy", *(f"{arms} arms" for arms in ARMS)], rows))


if __name__ == "__main__":
    main()
