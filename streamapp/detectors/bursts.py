"""Each topic's burst detector: a learned baseline, and evidence that traffic has left it."""

import math

from streamapp.compiled import Record, compiled, record

# The engine reads `curious`, `baseline` and `rate` (visits a second, 0 until known). All start as zeros.
BURSTS = record(curious="?", baseline="f8", rate="f8", last="f8", seen="f8", gap="f8", score="f8", timed="?")


@compiled
def observe(bursts: Record, ts: float, loyal_rate: float) -> None:
    """Takes one visit. `loyal_rate` is the user's, or 0 to learn it."""
    gap, timed = max(0.0, ts - bursts.last), bursts.timed
    bursts.last, bursts.timed = ts, True
    if not timed:
        return
    bursts.rate = 1.0 / (0.9 / bursts.rate + 0.1 * gap) if bursts.rate else 1.0 / max(gap, 1e-9)
    if not bursts.curious:
        bursts.seen += 1.0
        bursts.gap += (gap - bursts.gap) / min(bursts.seen, 200.0)
    bursts.baseline = loyal_rate or (1.0 / bursts.gap if bursts.seen >= 20 and bursts.gap else 0.0)
    if bursts.baseline:
        evidence = math.log(4.0) - 3.0 * bursts.baseline * gap
        bursts.score = max(0.0, bursts.score + (-evidence if bursts.curious else evidence))
        if bursts.score > 10.0:
            bursts.curious, bursts.score = not bursts.curious, 0.0


@compiled
def interrupt(bursts: Record) -> None:
    """A visit was skipped as stale, so the gap before the next one says nothing about the rate."""
    bursts.timed = False
