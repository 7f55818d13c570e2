"""Which particles are used, and the map that each goes to."""

import contextlib
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _native
from ._checks import StrPath
from ._kinds import Array, on_host
from ._native import Error
from ._particles import Particles


def is_column(by: object) -> bool:
    """Whether `by` names a column and not a file. No column has a dot in its name."""
    return isinstance(by, str) and "." not in by and not os.path.isfile(by)


def plain(label: str) -> int | str:
    """The label as an `int` if it spells a whole number, and otherwise as it is."""
    with contextlib.suppress(ValueError):
        if str(int(label)) == label:
            return int(label)
    return label


def rows_of(ind: Array | StrPath, count: int) -> NDArray[np.intp]:
    """The rows that `ind` names among `count`, in its order."""
    if isinstance(ind, str | os.PathLike):
        ind = _native.read_rows(ind, count)
    return _arrays.positions(ind, "`ind`", count)


def labels_of(particles: Particles, by: object, ind: NDArray[np.intp] | None) -> NDArray[Any]:
    """Each particle's label. `by` has one for each of `ind`, for each particle or for each row."""
    rows = particles._source.rows
    if isinstance(by, str | os.PathLike):
        texts = _native.read_labels(by, rows, None if ind is None else ind.astype(np.uint32))
        values = [plain(texts[row]) for row in particles.rows.tolist()]
        return np.array(values if all(type(one) is int for one in values) else [*map(str, values)])
    labels = on_host(by, "by")
    if labels.dtype == object and all(isinstance(label, str) for label in labels.flat):
        labels = labels.astype(str)
    if labels.dtype.kind not in "biufUS":
        raise Error(f"`by` must hold numbers or text, not {labels.dtype}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise Error("`by` has a NaN or infinite value")
    if ind is not None and labels.shape == ind.shape != (rows,):
        by_row = np.zeros(rows, labels.dtype)
        by_row[ind] = labels
        return by_row[particles.rows]
    if labels.shape == (len(particles),) and (ind is None or len(labels) != rows):
        return labels
    if labels.shape == (rows,):
        return labels[particles.rows]
    raise Error(f"`by` has the shape {labels.shape}, but there are {len(particles)} particles")


def grouping(labels: NDArray[Any]) -> tuple[NDArray[np.uint32], dict[str, Any]]:
    """The group of each label, and the different labels by their text."""
    values, groups = np.unique(labels, return_inverse=True)
    if len(values) > _native.MAX_LABELS:
        raise Error(f"`by` has {len(values)} labels; the limit is {_native.MAX_LABELS}")
    return groups.astype(np.uint32), {text(value): value for value in values.tolist()}


def text(label: object) -> str:
    """A label as a file's name has it: a whole number has no point, however it was stored."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    is_whole = isinstance(label, float) and label.is_integer()
    return (f"{label:.0f}" if is_whole else str(label)).encode(errors="backslashreplace").decode()
