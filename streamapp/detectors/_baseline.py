"""The rate of calm traffic, and how much more ragged than a Poisson process it is."""

import math

from streamapp.compiled import Record, compiled, inlined, record

CELL = 32.0  # visits learned at a time
LEAST_MEMORY = 150.0  # visits
MEMORY_SHARE = 0.02  # of the topic's past; being a share, it holds when time is rescaled
MOST_MEMORY = 600.0  # seconds
SLOW = 10.0  # how much longer the slow average remembers
RAGGED_MEMORY = 300.0  # cells
POISSON_DISPERSION = 1.4  # the most that chance and a daily cycle explain

TALLY = record(visits="f8", seconds="f8")
BASELINE = record(
    cell=TALLY,
    recent=TALLY,
    slow=TALLY,
    past=TALLY,  # everything learned
    cell_size="f8",  # lately; over CELL where many visits share a timestamp
    dispersion="f8",  # the variance of a cell's count over its mean: 1 for a Poisson process
)


@inlined
def rate(tally: Record) -> float:
    return tally.visits / tally.seconds if tally.seconds > 0.0 else 0.0


@inlined
def add(tally: Record, visits: float, seconds: float, keep: float) -> None:
    tally.visits = tally.visits * keep + visits
    tally.seconds = tally.seconds * keep + seconds


@inlined
def clear(tally: Record) -> None:
    tally.visits = tally.seconds = 0.0


@inlined
def has_full_cell(baseline: Record, disorder: float) -> bool:
    cell = baseline.cell
    return cell.visits >= min(CELL, 4.0 + 0.2 * baseline.past.visits) and cell.seconds > disorder


@compiled
def learn_cell(baseline: Record, disorder: float) -> None:
    visits, seconds = baseline.cell.visits, baseline.cell.seconds
    clear(baseline.cell)
    add(baseline.past, visits, seconds, 1.0)
    baseline.cell_size += (visits - baseline.cell_size) * 0.1
    if visits >= CELL and baseline.recent.visits >= CELL:
        expected = rate(baseline.recent) * seconds
        unexplained = max(0.0, abs(visits - expected) - rate(baseline.recent) * disorder)
        surprise = unexplained**2 / (0.5 * (visits + expected))
        surprise = min(surprise, 8.0 * max(1.0, baseline.dispersion))  # one odd cell is not raggedness
        cells = min(RAGGED_MEMORY, 4.0 + baseline.past.visits / visits)
        baseline.dispersion += (surprise - baseline.dispersion) / cells
    memory = max(min(MOST_MEMORY, MEMORY_SHARE * baseline.past.seconds), 10.0 * disorder)
    turnover = min(visits / LEAST_MEMORY, seconds / memory)
    add(baseline.recent, visits, seconds, 1.0 / (1.0 + turnover))
    add(baseline.slow, visits, seconds, 1.0 / (1.0 + turnover / SLOW))


@inlined
def raggedness(baseline: Record) -> float:
    """How far a cell's rate tends to stray beyond chance, as a share of the baseline."""
    return math.sqrt(max(0.0, baseline.dispersion - POISSON_DISPERSION) / baseline.cell_size)


@compiled
def adopt(baseline: Record, level: float) -> None:
    """Takes `level` for the calm rate from now on."""
    clear(baseline.cell)
    add(baseline.recent, LEAST_MEMORY, LEAST_MEMORY / level, 0.0)
    add(baseline.slow, LEAST_MEMORY, LEAST_MEMORY / level, 0.0)
