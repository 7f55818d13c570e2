"""Particles, from arrays or from a table."""

import dataclasses
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _ctf, _keywords, _records, _release_0_1
from ._arrays import Floats
from ._checks import StrPath
from ._ctf import Ctf
from ._interruptible import run_interruptibly
from ._kinds import Array, real_numbers
from ._native import Error
from ._sources import ArraySource, Stack, TableSource


class Particles:
    """Images with their poses.

    `particles[rows]` selects by a slice, a boolean mask or indices, and copies no image. Of a
    tilt series, each tilt in use is one entry here, and `rows` says which belong together.
    `particles[name]` is a column of their table.

    Args:
        images: `(n, N, N)`. Packed float32 or float16, on the host or a GPU, is used where it lies,
            so later changes to it count. Anything else is converted once.
        rotations: `(n, 3, 3)`. Each takes the map's coordinates to the image's.
        pixel_size: In Å. Without shifts and a CTF it may be left out; there is then no resolution.
        shifts_angstrom: `(n, 2)`, as x and y. Moving an image by its shift centres the particle.
        ctf: What `reconstruct` corrects.
        weights: `(n,)`, not negative.
        halves: `(n,)`: 1 and 2, or 0 and 1, or False and True. By default the two alternate.
    """

    _source: ArraySource | TableSource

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
        size = _records.pixel_size_for(pixel_size, shifts_angstrom, ctf)
        records = _records.of_poses(rotations, size, shifts_angstrom, ctf, count)
        records["half"] = records["index"] & 1 if halves is None else _halves(halves, count)
        if weights is not None:
            records["weight"] = _weights(weights, count)
        self._source = ArraySource(
            Stack(kind, pixels, count),
            records,
            size,
            optics=() if ctf is None else ctf.optics,
            has_ctf=ctf is not None,
            has_halves=halves is not None,
            has_pixel_size=pixel_size is not None,
        )

    @classmethod
    def _of(cls, source: ArraySource | TableSource) -> "Particles":
        particles = cls.__new__(cls)
        particles._source = source
        return particles

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._source = _release_0_1.source_of(state) if "_records" in state else state["_source"]

    def __len__(self) -> int:
        return len(self._source)

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: object) -> "Particles": ...
    def __getitem__(self, key: object) -> "NDArray[Any] | Particles":
        if isinstance(key, str):
            return self._table("a column").column(key)
        return self._of(self._source.select(_arrays.positions(key, "the selection", len(self))))

    # Python would iterate by `__getitem__`, and end on its `Error`.
    __iter__ = None

    def __repr__(self) -> str:
        source = self._source
        sizes = (f"{side or 'unknown'} pixels of {size:g} Å" for side, size in source.sizes)
        table = f" from {source.path}" if isinstance(source, TableSource) else ""
        tilts = f" tilts of {len(np.unique(self.rows)):,}" if source.has_tilts else ""
        return f"<{len(self):,}{tilts} particles{table}, {' or '.join(dict.fromkeys(sizes))}>"

    @property
    def columns(self) -> list[str]:
        """The names that `particles[name]` takes: of the rows and their optics groups."""
        return self._source.table.column_names() if isinstance(self._source, TableSource) else []

    @property
    def rows(self) -> NDArray[np.intp]:
        """`(n,)`: each one's row in its table or array, from 0. A particle's tilts share one."""
        rows: NDArray[np.intp] = self._source.records["row"].astype(np.intp)
        return rows

    @property
    def rotations(self) -> Floats:
        """`(n, 3, 3)`, a copy."""
        rotations: Floats = self._source.records["rotation"].copy()
        return rotations

    @property
    def shifts_angstrom(self) -> Floats:
        """`(n, 2)`, a copy."""
        records = self._source.records
        shifts: Floats = (records["shift"] * self._pixel_sizes(records)[:, None]).astype(np.float32)
        return shifts

    @property
    def weights(self) -> Floats:
        """`(n,)`, a copy. They are 1 unless they were given."""
        weights: Floats = self._source.records["weight"].copy()
        return weights

    @property
    def pixel_size(self) -> float:
        """In Å. It is an error if the particles have several."""
        sizes = np.unique(self._pixel_sizes(self._source.records)).tolist()
        if len(sizes) > 1:
            raise Error(f"the particles have different pixel sizes, {sizes}; select those of one")
        return float(sizes[0] if sizes else self._source.sizes[0][1])

    @property
    def ctf(self) -> Ctf | None:
        """With the table's optics and the dose of tilts, so all that forms an image; or `None`."""
        if not self._source.has_ctf:
            return None
        source = self._source.checked(ctf=True)
        records = source.records
        return _ctf.of(records["ctf"], source.optics, records["optics"])

    @property
    def halves(self) -> NDArray[np.uint8]:
        """1 or 2 for each particle: its half set, which a selection does not change."""
        records = self._source.checked(halves=True, no_ctf=True).records
        halves: NDArray[np.uint8] = records["half"].astype(np.uint8) + 1
        return halves

    def images(self) -> Array:
        """`(n, N, N)`, a copy: of the kind of array that was given, or read from the stacks."""
        return self._source.images()

    def replace(
        self,
        *,
        rotations: Array = None,
        shifts_angstrom: Array = None,
        ctf: Ctf | None = None,
        weights: Array = None,
        halves: Array = None,
    ) -> "Particles":
        """The same images, optics and other columns, with other poses, CTFs, weights or halves.

        The arguments are those of `Particles`. A value that `ctf` leaves out stays as it is.
        """
        source, count = self._source, len(self)
        records, values = _records.copy(source.records), dict[str, Array]()
        if rotations is not None:
            values["rotation"] = _arrays.rotations(rotations, count)
        if shifts_angstrom is not None:
            shifts = _arrays.column(shifts_angstrom, "shifts_angstrom", count, (2,))
            values["shift"] = shifts / self._pixel_sizes(records)[:, None]
        if ctf is not None:
            values["ctf"] = records["ctf"].copy()
            _ctf.fill(values["ctf"], _ctf.given(ctf), keeps_rest=source.has_ctf)
            if isinstance(source, ArraySource) and ctf.optics:
                source = dataclasses.replace(source, optics=ctf.optics)
                values["optics"] = _ctf.groups(ctf, count)
        if weights is not None:
            values["weight"] = _weights(weights, count)
        if halves is not None:
            values["half"] = _halves(halves, count)
        if not source.has_pixel_size and values.keys() & {"shift", "ctf"}:
            raise Error("`shifts_angstrom` and `ctf` need particles that have a `pixel_size`")
        for name, value in values.items():
            records[name] = value
        return self._of(source.replaced(records, values))

    def save(self, path: StrPath) -> None:
        """Writes a STAR table for RELION, with these rows and all that `replace` has changed.

        It names the same images as the table that was read, which it never replaces.
        """
        source, file = self._table("`save`"), _checks.path(path, "path")
        run_interruptibly(lambda handle: source.table.save(handle, file, source.keywords))

    def _table(self, use: str) -> TableSource:
        if not isinstance(self._source, TableSource):
            raise Error(f"{use} needs particles from a table")
        return self._source

    def _pixel_sizes(self, records: _records.Records) -> NDArray[np.float64]:
        return np.array([size for _, size in self._source.sizes]).take(records["optics"])

    @staticmethod
    def _given(value: object) -> "Particles":
        if not isinstance(value, Particles):
            raise Error(f"`particles` must be Particles, not a {type(value).__name__}")
        return value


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
    trust_table: bool = False,
    cs_tilt: Literal["plus", "minus"] | None = None,
    t: StrPath | None = None,
    max_tilts: int | None = None,
    max_dose: float | None = None,
    b: int | None = None,
    bin: float = 1,
) -> Particles:
    """Reads a table of RELION, cryoSPARC or Xmipp. Its stacks may be absent until they are used.

    Args:
        path: A `.star`, `.cs`, `.csg`, `.xmd` or `.sel` file, or `BLOCK@FILE`. For tilt
            series, an optimisation set or the particles' table.
        datadir: Where to look for the stacks first.
        passthrough: A second cryoSPARC file, with the fields that the first lacks.
        pixel_size: In Å, for a table that gives none.
        skip_bad: Leave out rows, and later images, with a NaN or infinite value.
        trust_table: Take its values as they stand, however unlikely.
        cs_tilt: Apply cryoSPARC's beam tilt, with RELION's sign or the opposite one.
        t: The table of tomograms, for tilt series without an optimisation set.
        max_tilts: Keep only so many tilts of each series, the least exposed.
        max_dose: Keep only the tilts taken after at most so many electrons per Å².
        b: Cut the particles out of whole tilt series, as the command `tomo` does, with this box.
        bin: The tilt images' pixels along one voxel of that box.
    """
    file = _checks.path(path, "path")
    files = {"datadir": datadir, "passthrough": passthrough, "t": t}
    paths = {name: _checks.path(one, name) for name, one in files.items() if one is not None}
    size = None if pixel_size is None else _checks.positive(pixel_size, "pixel_size")
    tilts = {"max_tilts": max_tilts, "max_dose": max_dose, "b": b, "bin": bin}
    rows = {"skip_bad": skip_bad, "trust_table": trust_table, "cs_tilt": cs_tilt}
    keywords = _keywords.converted({**paths, **tilts, **rows})
    return Particles._of(TableSource.open(file, keywords, size))
