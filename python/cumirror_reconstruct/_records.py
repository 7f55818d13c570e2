"""A record for each particle: its pose and CTF, and which image and sums are its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _ctf
from ._ctf import Ctf
from ._kinds import Array
from ._native import Error

# The layout of `Record` in `records.rs`.
RECORD = np.dtype(
    [
        *((name, np.uint32) for name in ("index", "row", "optics", "half")),
        ("rotation", np.float32, (3, 3)),
        ("shift", np.float32, 2),
        ("ctf", np.float32, len(_ctf.NAMES)),
        ("weight", np.float32),
    ]
)
Records = NDArray[Any]


def words(records: Records) -> NDArray[np.uint32]:
    """The records as 32-bit words, which is how the native part takes them."""
    return records.view(np.uint32)


def copy(records: Records) -> Records:
    """Copies whole words, which is faster than NumPy's copy field by field."""
    return words(records).copy().view(RECORD)


def pixel_size_for(value: float | None, shifts_angstrom: Array, ctf: Ctf | None) -> float:
    """The pixel size, which only lengths in Å need."""
    if value is not None:
        return _checks.positive(value, "pixel_size")
    if shifts_angstrom is not None or ctf is not None:
        raise Error("`pixel_size`, in Å, is needed with `shifts_angstrom` or `ctf`")
    return 1.0


def of_poses(
    rotations: Array,
    pixel_size: float,
    shifts_angstrom: Array,
    ctf: Ctf | None,
    count: int | None = None,
) -> Records:
    """The records of an array's images, of which there are `count` if that is known."""
    matrices = _arrays.rotations(rotations, count)
    count = len(matrices)
    records = np.zeros(count, RECORD)
    records["index"] = records["row"] = np.arange(count, dtype=np.uint32)
    records["rotation"], records["weight"] = matrices, 1
    if shifts_angstrom is not None:
        shifts = _arrays.column(shifts_angstrom, "shifts_angstrom", count, (2,))
        records["shift"] = shifts / pixel_size
    if ctf is not None:
        _ctf.fill(records["ctf"], _ctf.given(ctf))
        records["optics"] = _ctf.groups(ctf, count)
    return records
