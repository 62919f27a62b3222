"""Turns visits' timestamps, which may be coarse, disordered or wrong, into time that only moves on."""

from streamapp.compiled import Record, inlined, record

PLAUSIBLE_GAP = 12.0  # in mean gaps; a longer one is believed once the next visit confirms it
MOST_DISORDER = 60.0  # seconds; visits later than this are strays
FEW_VISITS = 100.0  # unless the topic is so quiet that they are fewer visits behind than this
STRAYS_TO_START_OVER = 8
MEMORY = 50  # visits
FADING = 0.1  # seconds of disorder forgotten each second

PACE = record(
    latest="f8",  # the latest time believed
    previous="f8",  # the last two timestamps, as given
    before_previous="f8",
    lateness="f8",  # how far behind `latest` the last visits were on average, in seconds
    disorder="f8",  # its peak of late
    seen="i4",  # counts up to MEMORY
    strays="i4",  # in a row
)


@inlined
def restart(pace: Record) -> None:
    pace.seen = pace.strays = 0


@inlined
def advance(pace: Record, ts: float, rate: float) -> float:
    """Takes a visit, and returns the seconds by which it moves time on, or -1 if it cannot be placed."""
    low, high = min(pace.previous, pace.before_previous), max(pace.previous, pace.before_previous)
    pace.before_previous, pace.previous = pace.previous, ts
    median = min(max(ts, low), high)  # no single timestamp can move it far
    pace.seen = min(pace.seen + 1, MEMORY)
    if pace.seen <= 3:
        pace.latest = median
        return -1.0
    gap = ts - pace.latest
    if not 0.0 < gap * rate < PLAUSIBLE_GAP:
        ts, gap = median, median - pace.latest
    if gap < -MOST_DISORDER and not 0.0 < -gap * rate < FEW_VISITS:
        pace.strays += 1
        if pace.strays >= STRAYS_TO_START_OVER:
            restart(pace)
        return 0.0
    pace.strays = 0
    pace.lateness += (max(0.0, -gap) - pace.lateness) / (pace.seen - 3)
    if pace.lateness < 1e-12:  # or it would fade into denormal numbers, which are slow
        pace.lateness = 0.0
    pace.disorder = max(pace.lateness, pace.disorder - FADING * max(0.0, gap))
    pace.latest = max(pace.latest, ts)
    return max(0.0, gap)
