"""Notices, which tell the user something and stop nothing."""

import sys
import traceback
import warnings
from collections.abc import Iterable
from itertools import takewhile


class Notice(UserWarning):
    """Something that may make a result other than expected."""

    __module__ = "cumirror_reconstruct"


def warn_of(notices: Iterable[str]) -> None:
    """Warns of each, at the line that called this package."""
    for notice in notices:
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        own = takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames)
        warnings.warn(notice, Notice, stacklevel=1 + len(list(own)))
