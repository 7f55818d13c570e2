"""Particles, from arrays or from a table."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _ctf, _records
from ._arrays import Floats
from ._checks import StrPath
from ._ctf import Ctf
from ._kinds import Array, real_numbers
from ._native import Error
from ._notices import announce
from ._records import Records
from ._sources import Feed, InArray, InTable


class Particles:
    """Images with their poses.

    `particles[rows]` selects by a slice, a boolean mask or indices, and copies no image. Of a
    tilt series, each tilt in use is one entry here, and `rows` says which belong together.

    Args:
        images: `(n, N, N)`. Packed float32 or float16, on the host or a GPU, is used where it lies,
            so later changes to it count. Anything else is converted once.
        rotations: `(n, 3, 3)`. Each takes the map's coordinates to the image's.
        pixel_size: In Å. It may be left out if there are no shifts and no CTF, and is then 1.
        shifts_angstrom: `(n, 2)`, as x and y. Moving an image by its shift centres the particle.
        ctf: What `reconstruct(ctf=True)` corrects.
        weights: `(n,)`, not negative.
        halves: `(n,)`: 1 and 2, or 0 and 1, or False and True. By default they are dealt in turn.
    """

    _source: InArray | InTable
    _records: Records
    _replaced: frozenset[str] = frozenset()

    def __init__(
        self,
        images: Array,
        rotations: Array,
        pixel_size: float | None = None,
        shifts_angstrom: Array = None,
        ctf: Ctf | None = None,
        weights: Array = None,
        halves: Array = None,
    ) -> None:
        kind, pixels = _arrays.images(images, keep_half=True)
        count = pixels.shape[0]
        pixel_size = _records.pixel_size_for(pixel_size, shifts_angstrom, ctf)
        self._source = InArray(kind, pixels, pixel_size, ctf is not None, halves is not None)
        self._records = _records.of_poses(rotations, pixel_size, shifts_angstrom, ctf, count)
        if halves is not None:
            self._records["half"] = _halves(halves, count)
        if weights is not None:
            self._records["weight"] = _weights(weights, count)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, rows: Any) -> "Particles":
        picked = copy.copy(self)
        picked._records = self._records.take(_arrays.positions(rows, "the selection", len(self)))
        return picked

    # Python would iterate by `__getitem__`, and end on its `Error`.
    __iter__ = None

    def __repr__(self) -> str:
        optics = dict.fromkeys(f"{side} pixels of {size:g} Å" for side, size in self._source.optics)
        table = f" from {self._source.path}" if isinstance(self._source, InTable) else ""
        tilts = isinstance(self._source, InTable) and self._source.table.has_tilts
        count = f"{len(self):,}" + (f" tilts of {len(np.unique(self.rows)):,}" if tilts else "")
        return f"<{count} particles{table}, {' or '.join(optics)}>"

    @property
    def rows(self) -> NDArray[np.intp]:
        """`(n,)`: each one's row in its table or array, from 0. A particle's tilts share one."""
        rows: NDArray[np.intp] = self._records["row"].astype(np.intp)
        return rows

    @property
    def rotations(self) -> Floats:
        """`(n, 3, 3)`, a copy."""
        rotations: Floats = self._records["rotation"].copy()
        return rotations

    @property
    def shifts_angstrom(self) -> Floats:
        """`(n, 2)`, a copy."""
        shifts: Floats = (self._records["shift"] * self._pixel_sizes()[:, None]).astype(np.float32)
        return shifts

    @property
    def pixel_size(self) -> float:
        """In Å. It is an error if the particles have several."""
        sizes = np.unique(self._pixel_sizes()).tolist() or [self._source.optics[0][1]]
        if len(sizes) > 1:
            raise Error(f"the particles have different pixel sizes, {sizes}; select those of one")
        return float(sizes[0])

    @property
    def ctf(self) -> Ctf | None:
        """Without the aberrations of optics groups or the dose of tilts. It may be `None`."""
        return _ctf.of(self._completed({"ctf": True})["ctf"]) if self._source.has_ctf else None

    @property
    def halves(self) -> NDArray[np.uint8]:
        """1 or 2 for each particle: the half set that `reconstruct(halves=True)` puts it in."""
        halves: NDArray[np.uint8] = self._completed({"halves": True})["half"].astype(np.uint8) + 1
        return halves

    def images(self) -> Array:
        """`(n, N, N)`, a copy: of the kind of array that was given, or read from the stacks."""
        return self._source.images(self._records)

    def replace(
        self, *, rotations: Array = None, shifts_angstrom: Array = None, weights: Array = None
    ) -> "Particles":
        """The same images, CTFs and optics, with other poses or weights."""
        count, values = len(self), {}
        if rotations is not None:
            values["rotation"] = _arrays.rotations(rotations, count)
        if shifts_angstrom is not None:
            shifts = _arrays.column(shifts_angstrom, "shifts_angstrom", count, (2,))
            values["shift"] = (shifts / self._pixel_sizes()[:, None]).astype(np.float32)
        if weights is not None:
            values["weight"] = _weights(weights, count)
        changed = copy.copy(self)
        changed._records, changed._replaced = (
            _records.copy(self._records),
            self._replaced | {*values},
        )
        for name, value in values.items():
            changed._records[name] = value
        return changed

    def _pixel_sizes(self) -> NDArray[np.float64]:
        sizes = np.array([size for _, size in self._source.optics])
        return sizes.take(self._records["optics"])

    @staticmethod
    def _given(value: object) -> "Particles":
        if not isinstance(value, Particles):
            raise Error(f"`particles` must be Particles, not a {type(value).__name__}")
        return value

    def _completed(self, keywords: Mapping[str, object]) -> Records:
        if not len(self):
            return self._records
        feed = self._feed(keywords)
        feed.deal()
        records = feed.records
        if len(records) != len(self):
            lost = len(self) - len(records)
            raise Error(f"{lost} of the particles have a NaN or infinite value in these columns")
        return records

    def _feed(self, keywords: Mapping[str, object], by: str | None = None) -> Feed:
        if not len(self):
            raise Error("there are no particles")
        feed = self._source.feed(self._records, keywords, by)
        if self._replaced and isinstance(self._source, InTable):
            feed.records = _records.copy(feed.records)
            for name in self._replaced:
                feed.records[name] = self._records[name][feed.positions]
        return feed


def _weights(value: Array, count: int) -> Floats:
    weights = _arrays.column(value, "weights", count)
    if (weights < 0).any():
        raise Error("`weights` has a negative value")
    return weights


def _halves(value: Array, count: int) -> NDArray[np.bool_]:
    """Whether each particle is in the second half set."""
    halves = _arrays.column(value, "halves", count)
    found = set(np.unique(halves).tolist())
    if found == {1} and real_numbers(value, "halves").dtype != bool:
        raise Error("`halves` is 1 throughout, which may mean either set: give False or True")
    if not (found <= {0, 1} or found <= {1, 2}):
        raise Error("`halves` must be 1 and 2, or 0 and 1, or False and True")
    second: NDArray[np.bool_] = halves == (2 if 2 in found else 1)
    return second


def read_particles(
    path: StrPath,
    datadir: StrPath | None = None,
    passthrough: StrPath | None = None,
    *,
    pixel_size: float | None = None,
    skip_bad: bool = False,
    t: StrPath | None = None,
    max_tilts: int | None = None,
    max_dose: float | None = None,
    b: int | None = None,
    bin: float = 1,
) -> Particles:
    """Reads a table of RELION, cryoSPARC or Xmipp. The images stay in their stacks until needed.

    Args:
        path: A `.star`, `.cs`, `.csg`, `.xmd` or `.sel` file, or `BLOCK@FILE`. For tilt
            series, an optimisation set or the particles' table.
        datadir: Where to look for the stacks first.
        passthrough: A second cryoSPARC file, with the fields that the first lacks.
        pixel_size: In Å, for a table that gives none.
        skip_bad: Leave out rows, and later images, with a NaN or infinite value.
        t: The table of tomograms, for tilt series without an optimisation set.
        max_tilts: Keep only so many tilts of each series, the least exposed.
        max_dose: Keep only the tilts taken after at most so many electrons per Å².
        b: Cut the particles out of whole tilt series, as the command `tomo` does, with this box.
        bin: The tilt images' pixels along one voxel of that box.
    """
    files = {"datadir": datadir, "passthrough": passthrough, "t": t}
    paths = {name: _checks.path(file, name) for name, file in files.items() if file is not None}
    size = None if pixel_size is None else _checks.positive(pixel_size, "pixel_size")
    reading = {**paths, "max_tilts": max_tilts, "max_dose": max_dose, "skip_bad": skip_bad or None}
    given = {name: value for name, value in reading.items() if value is not None}
    binning = _checks.positive(bin, "bin")
    if b is None and binning != 1:
        raise Error("`bin` has no effect without `b`")
    cutting = None if b is None else (_checks.whole(b, "b", 2), binning)
    source = InTable(_checks.path(path, "path"), given, size, cutting)
    particles = Particles.__new__(Particles)
    particles._source, particles._records = source, source.records()
    announce(source.table.notices(is_for_map=False))
    return particles
