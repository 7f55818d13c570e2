"""Long calls, during which Python still shows progress and notices, and hears Ctrl-C."""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from . import _engines, _native
from ._native import Error
from ._notices import warn_of

Progress = bool | Callable[[int, int], object] | None
"""A line on standard error, nothing, or a function of the particles done and their total. By
default, the line in a terminal or a notebook."""

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES, _BAR = 0.5, 0.2, 24
_POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 0.4
_Value = TypeVar("_Value")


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


def _display(progress: Progress) -> Callable[[int, int], object] | None:
    if callable(progress):
        return progress
    if progress not in (None, False, True):
        raise Error("`progress` must be True, False, None or a function of two numbers")
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_wanted = is_watched if progress is None else progress
    return _Line(0 if progress else _QUIET_SECONDS) if is_wanted else None


def run_interruptibly(
    work: Callable[[_native.JobHandle], _Value],
    engine: _native.Engine | None = None,
    progress: Progress = False,
) -> _Value:
    """Does `work` on another thread, so that this one can go on taking signals.

    On any exception here the work is cancelled. A step that cannot be cut short, such as one large
    transform, ends in the background; nothing follows it, and no file is put in place.
    """
    handle, show = _native.JobHandle(engine or _engines.engine(())), _display(progress)
    outcome: Future[_Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(handle))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
        while wait([outcome], _POLL_SECONDS).not_done:
            warn_of(handle.take_notices())
            done, total = handle.progress
            if show is not None and total:
                show(done, total)
    except BaseException:
        handle.cancel()
        wait([outcome], _SECONDS_TO_STOP)
        raise
    finally:
        if isinstance(show, _Line) and show.width:
            show.show("")
    warn_of(handle.take_notices())
    result, (_, total) = outcome.result(), handle.progress
    if callable(progress) and total:
        progress(total, total)
    return result
