"""Checks of single values. Each error names its argument."""

import math
import numbers
import os
from pathlib import Path

from ._native import Error

StrPath = str | os.PathLike[str]


def number(value: object, name: str) -> float:
    """A finite number, which may be an array of no dimensions."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise Error(f"`{name}` must be a finite number, not {value!r:.60}")
    return float(value)


def positive(value: object, name: str) -> float:
    checked = number(value, name)
    if checked <= 0:
        raise Error(f"`{name}` must be positive, not {checked}")
    return checked


def whole(value: object, name: str, least: int = 0, most: int = 2**32 - 1) -> int:
    checked = number(value, name)
    if not checked.is_integer() or not least <= checked <= most:
        raise Error(f"`{name}` must be a whole number from {least} to {most}, not {value}")
    return int(checked)


def path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"`{name}` must be a path, not a {type(value).__name__}")
    if "\0" in os.fspath(value):
        raise Error(f"`{name}` has a null character")
    return Path(value)
