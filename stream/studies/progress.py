"""A progress bar on standard error, for a terminal only."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], label: str, total: int, done: int = 0) -> Iterator[Item]:
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # No refreshing thread: workers may be forked while the bar is up.
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task, drawn = bar.add_task(label, total=total, completed=done), 0.0
    with bar:
        for item in items:
            bar.advance(task)
            if time.monotonic() - drawn > 0.1:
                bar.refresh()
                drawn = time.monotonic()
            yield item
