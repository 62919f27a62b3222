"""Progress on standard error: a bar in a terminal, and now and then a line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

_SECONDS_A_LINE = 5.0


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives `advance(steps)`."""
    console = Console(stderr=True)
    last_line = time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total)

        def advance(steps: int) -> None:
            nonlocal last_line
            bar.advance(task, steps)
            if bar.disable and time.monotonic() - last_line > _SECONDS_A_LINE:
                last_line = time.monotonic()
                print(f"{label}: {bar.tasks[0].completed:,} of {total:,}", file=sys.stderr)

        yield advance
