"""Which particles are used, and the map and the half set that each goes to."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _native, _records
from ._checks import StrPath
from ._kinds import Array, on_host
from ._native import Error
from ._particles import Particles
from ._sources import Feed

CLASS = ""
"""What the native part calls the column of classes, whichever program wrote the table."""

_MOST_IMBALANCE = 2


def of_rows(particles: Particles, ind: Array | StrPath) -> Particles:
    count = particles._source.rows
    if isinstance(ind, str | os.PathLike):
        texts = _native.read_list(ind)
        for text in (text for text in texts if not (text.isascii() and text.isdigit())):
            raise Error(f"{ind}: `ind` takes row numbers from 0, and {text!r:.40} is none")
        ind = [int(text) for text in texts]
    is_wanted = np.zeros(count, bool)
    is_wanted[_arrays.positions(ind, "`ind`", count)] = True
    return particles[is_wanted[particles.rows]]


def feed(
    particles: Particles, keywords: Mapping[str, object], column: str | None, by: object
) -> tuple[Feed, list[Any] | None]:
    """The particles in their groups and half sets, and each group's label if there are several."""
    given = None if by is None or column is not None else _labels(particles, by)
    fed = particles._feed(keywords, column)
    labels = None if fed.labels is None else [_plain(label) for label in fed.labels]
    if given is not None:
        values, groups = np.unique(given[fed.positions], return_inverse=True)
        if len(values) > _native.MOST_LABELS:
            raise Error(f"`by` has {len(values)} labels; the limit is {_native.MOST_LABELS}")
        fed.records, labels = _records.copy(fed.records), values.tolist()
        fed.records["group"] = groups
    if keywords.get("halves"):
        fed.deal()
        fed.notices += _imbalances(fed.records, labels)
    return fed, labels


def _plain(label: str) -> int | str:
    with contextlib.suppress(ValueError):
        if str(int(label)) == label:
            return int(label)
    return label


def _labels(particles: Particles, by: object) -> NDArray[Any]:
    """One for each particle."""
    rows = particles._source.rows
    if isinstance(by, str | os.PathLike):
        values = [_plain(text) for text in _native.read_list(by)]
        if len(values) != rows:
            raise Error(f"{by} has {len(values)} labels, but there are {rows} rows")
        return np.array(values)[particles.rows]
    labels = on_host(by, "by")
    if labels.dtype == object and all(isinstance(label, str) for label in labels.flat):
        labels = labels.astype(str)
    if labels.dtype.kind not in "biufUS":
        raise Error(f"`by` must hold numbers or text, not {labels.dtype}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise Error("`by` has a NaN or infinite value")
    if labels.shape == (len(particles),):
        return labels
    if labels.shape == (rows,):
        return labels[particles.rows]
    raise Error(f"`by` has the shape {labels.shape}, but there are {len(particles)} particles")


def _imbalances(records: _records.Records, labels: list[Any] | None) -> list[str]:
    prefixes = [""] if labels is None else [f"label {label!r}: " for label in labels]
    sizes = np.bincount(2 * records["group"] + records["half"], minlength=2 * len(prefixes))
    if labels is None and sizes.sum() and not sizes.all():
        raise Error(f"`halves` needs both half sets, but set {sizes.argmin() + 1} has no particle")
    return [
        f"{prefix}the half sets hold {first} and {second} images, so their FSC understates "
        "the resolution"
        for prefix, (first, second) in zip(prefixes, sizes.reshape(-1, 2).tolist(), strict=True)
        if max(first, second) > _MOST_IMBALANCE * min(first, second)
    ]
