"""Progress with the time left: bars on a terminal, and a line now and then in a log."""

import time
from collections.abc import Generator
from contextlib import contextmanager
from datetime import timedelta

import rich.progress
from rich.console import Console

from ..base import Progress

LOG_EVERY_S = 20


@contextmanager
def meter() -> Generator[Progress]:
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        "left",
    )
    with rich.progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task("Starting", total=None)
        logged = 0.0

        def progress(work: str, done: int, total: int) -> None:
            nonlocal logged
            if work != bars.tasks[0].description or done < bars.tasks[0].completed:
                bars.reset(bar, description=work, total=total, completed=done)
                logged = 0.0
            bars.update(bar, completed=done)
            if not console.is_terminal and time.monotonic() - logged > LOG_EVERY_S:
                logged, left_s = time.monotonic(), bars.tasks[0].time_remaining
                console.print(f"{work}: {done}/{total}" + (f", {timedelta(seconds=left_s)} left" if left_s else ""))

        yield progress
