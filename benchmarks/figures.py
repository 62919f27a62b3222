"""Prints each measured figure beside its target, and remembers the misses."""

import operator
import statistics
from collections.abc import Callable, Mapping

missed: list[str] = []


def figure(
    name: str, value: float, unit: str = "", at_least: float | None = None, at_most: float | None = None
) -> None:
    verdict = ""
    for words, holds, limit in (("at least", operator.ge, at_least), ("at most", operator.le, at_most)):
        if limit is not None:
            verdict = f"{words} {limit:g}: {'met' if holds(value, limit) else 'MISSED'}"
            missed.extend([] if holds(value, limit) else [name])
    shown = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    print(f"{name:72}{shown:>12} {unit:8}{verdict}", flush=True)


def medians(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(repeats)]
    return {name: statistics.median(results[name] for results in rounds) for name in contenders}
