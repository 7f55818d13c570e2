"""The contrast transfer function's parameters."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Floats
from ._kinds import Array, on_host

_ANGLES = ("angle_degrees", "phase_shift_degrees")


@dataclass(frozen=True, eq=False)
class Ctf:
    """The CTF of each particle, in RELION's conventions. `ctf[rows]` selects as `Particles` does.

    Each value is an array with one number for each particle, or one number for all.
    """

    defocus_u: Array
    """In Å. Underfocus is positive."""
    defocus_v: Array = None
    """In Å, at right angles to `defocus_u`. By default the same."""
    angle_degrees: Array = 0.0
    """The direction of `defocus_u`, from +x towards +y."""
    voltage_kv: Array = 300.0
    cs_mm: Array = 2.7
    amplitude_contrast: Array = 0.1
    phase_shift_degrees: Array = 0.0
    b_factor: Array = 0.0
    """In Å². The envelope is exp(-B s² / 4)."""
    scale: Array = 1.0

    def __getitem__(self, rows: Any) -> "Ctf":
        picked = {}
        for name in NAMES:
            values = on_host(getattr(self, name), f"ctf.{name}")
            if values.ndim:
                picked[name] = values[_arrays.positions(rows, "the selection", len(values))]
        return replace(self, **picked)


NAMES = tuple(field.name for field in fields(Ctf))
"""In the order of a record's numbers."""


def fill(numbers: Floats, ctf: Ctf) -> None:
    """Writes a row of `numbers` for each particle."""
    for index, name in enumerate(NAMES):
        value = getattr(ctf, name)
        if name == "defocus_v" and value is None:
            numbers[:, index] = numbers[:, 0]
            continue
        # Checking one plain number as an array would take longer than projecting a small batch.
        if not (type(value) in (int, float) and abs(value) < 1e30):
            value = _arrays.column(value, f"ctf.{name}", len(numbers))
        numbers[:, index] = np.radians(value) if name in _ANGLES else value


def of(numbers: Floats) -> Ctf:
    columns = zip(NAMES, numbers.T, strict=True)
    return Ctf(*(np.degrees(row) if name in _ANGLES else row.copy() for name, row in columns))
