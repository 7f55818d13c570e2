"""Progress through the particles."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from ._native import Error

Progress = bool | Callable[[int, int], object] | None
"""A line on standard error, nothing, or a function of the particles done and their total. By
default, the line in a terminal or a notebook."""

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES, _BAR = 0.5, 0.2, 24


class _Line:
    def __init__(self, quiet_seconds: float) -> None:
        self.started = time.monotonic()
        self.due, self.width = self.started + quiet_seconds, 0

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if now < self.due:
            return
        self.due, rate = now + _SECONDS_BETWEEN_LINES, done / max(now - self.started, 1e-6)
        bar = ("#" * (_BAR * done // max(total, 1))).ljust(_BAR, "-")
        left = f", {(total - done) / rate:.0f} s left" if done else ""
        self.show(f"{bar} {done:,}/{total:,} particles, {rate:,.0f}/s{left}")

    def show(self, text: str) -> None:
        print(f"\r{text:{self.width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.width = len(text)


@contextlib.contextmanager
def shown(progress: Progress, total: int) -> Iterator[Callable[[int], object]]:
    """Gives the function to call with the number of particles done."""
    if callable(progress):
        yield lambda done: progress(done, total)
        progress(total, total)
        return
    if progress not in (None, False, True):
        raise Error("`progress` must be True, False, None or a function of two numbers")
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (is_watched if progress is None else progress):
        yield lambda done: None
        return
    line = _Line(0 if progress else _QUIET_SECONDS)
    try:
        yield lambda done: line(done, total)
    finally:
        if line.width:
            line.show("")
