"""What the commands that read a log share."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from streamapp.errors import InvalidInput

LogFile = Annotated[
    Path, typer.Argument(help="CSV, TSV, JSON Lines or Parquet, perhaps gzipped; - for stdin.")
]
Top = Annotated[int, typer.Option(min=1, max=1000, help="The arms are this many of the most visited items.")]
Policies = Annotated[
    list[str] | None,
    typer.Option(help="A policy, like bmab or bmab:window=15, or all. Repeat to compare with the first."),
]
Runs = Annotated[
    int | None,
    typer.Option(min=1, max=10_000, help="Seeded runs of each policy: 20, or fewer on a long log."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same results.")]
Threads = Annotated[int | None, typer.Option(min=1, max=1024, help="Cores to use; all that memory allows.")]
Report = Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report here.")]


def policy_specs(asked: Sequence[str]) -> list[str]:
    from streamapp import policies

    usable = [name for name in policies.names() if name != "bmab-oracle"]
    usable.sort(key=lambda name: name != "auto")
    specs = list(dict.fromkeys(spec for given in asked for spec in (usable if given == "all" else [given])))
    if any(policies.parse(spec)[0] not in usable for spec in specs):
        raise InvalidInput("bmab-oracle must be told the true bursts, so it runs only in `simulate`")
    return specs


def usual_runs(events: int) -> int:
    return max(3, min(20, 10_000_000 // events))


def check_report(report: Path | None, log: Path) -> None:
    """Fails before the work is done, not after."""
    if report and not report.parent.is_dir():
        raise InvalidInput(f"the folder of --report does not exist: {report.parent}")
    if report and report.resolve() == log.resolve():
        raise InvalidInput("--report would overwrite the log")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
