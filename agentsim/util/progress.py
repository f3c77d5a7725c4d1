"""Progress on standard error: a bar in a terminal or a notebook, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

_SECONDS_BETWEEN_LINES = 10


class Progress(Protocol):
    def __call__(self, description: str, total: int) -> Callable[[int], None]:
        """Begin a stage, and return what to call with each number of units settled."""


# A terminal has room for one display, so work within other work adds its bar to that one.
_open_bars: ContextVar[Progress | None] = ContextVar("open_bars", default=None)


@contextmanager
def progress_display(wanted: bool | None) -> Iterator[Progress]:
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not is_watched or wanted is False:
        yield _lines if wanted else _silence
        return
    if outer := _open_bars.get():
        yield outer
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bars:

        def begin(description: str, total: int) -> Callable[[int], None]:
            bar = bars.add_task(description, total=total)
            return lambda units: bars.advance(bar, units)

        token = _open_bars.set(begin)
        try:
            yield begin
        finally:
            _open_bars.reset(token)


def _silence(description: str, total: int) -> Callable[[int], None]:
    return lambda units: None


def _lines(description: str, total: int) -> Callable[[int], None]:
    done, shown, shown_at = 0, 0, 0.0

    def show() -> None:
        nonlocal shown, shown_at
        shown, shown_at = done, time.monotonic()
        print(f"{description}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    def advance(units: int) -> None:
        nonlocal done
        done += units
        if done != shown and (done == total or time.monotonic() - shown_at > _SECONDS_BETWEEN_LINES):
            show()

    show()  # a model's first reply can take minutes
    return advance
