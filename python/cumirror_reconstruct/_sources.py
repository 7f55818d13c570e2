"""Where particles come from: arrays, or the rows of a table. Both answer the same questions."""

import dataclasses
import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _native, _records
from ._ctf import OpticsGroup
from ._interruptible import run_interruptibly
from ._kinds import NUMPY, Array, Kind
from ._native import Error
from ._notices import warn_of
from ._records import RECORD, Records

_PIXELS_PER_READ = 1 << 24


@dataclass(frozen=True, eq=False)
class Stack:
    """An array of images, which the selections of some particles share."""

    kind: Kind
    pixels: Array
    rows: int
    """How many images there were before any selection."""


@dataclass(frozen=True, eq=False)
class ArraySource:
    stack: Stack
    records: Records
    pixel_size: float
    optics: tuple[OpticsGroup, ...]
    """The optics groups of the CTF, if it has any."""
    has_ctf: bool
    has_halves: bool
    has_pixel_size: bool
    has_tilts = False

    def __len__(self) -> int:
        return len(self.records)

    def __getstate__(self) -> dict[str, Any]:
        """Pickles only the images that are selected."""
        used, index = np.unique(self.records["index"], return_inverse=True)
        if len(used) == len(self.stack.pixels):
            return vars(self)
        records, pixels = (
            _records.copy(self.records),
            self.kind.take(self.stack.pixels, used.astype(np.int64)),
        )
        records["index"] = index
        stack = dataclasses.replace(self.stack, pixels=pixels)
        return {**vars(self), "records": records, "stack": stack}

    @property
    def kind(self) -> Kind:
        return self.stack.kind

    @property
    def rows(self) -> int:
        return self.stack.rows

    @property
    def keywords(self) -> dict[str, object]:
        return {}

    @property
    def sizes(self) -> list[tuple[int, float]]:
        """The width of the images and their pixel size, for each optics group."""
        return [(self.stack.pixels.shape[1], self.pixel_size)] * max(len(self.optics), 1)

    def native_optics(self) -> _native.OpticsGroups:
        return _native.OpticsGroups(self.optics, self.sizes[0])

    def checked(self, **keywords: object) -> Self:
        return self

    def select(self, positions: NDArray[np.intp]) -> Self:
        return dataclasses.replace(self, records=self.records.take(positions))

    def replaced(self, records: Records, fields: Collection[str]) -> Self:
        has_ctf, has_halves = self.has_ctf or "ctf" in fields, self.has_halves or "half" in fields
        return dataclasses.replace(self, records=records, has_ctf=has_ctf, has_halves=has_halves)

    def images(self) -> Array:
        picked = self.kind.take(self.stack.pixels, self.records["index"].astype(np.int64))
        return self.kind.result(picked)

    def to_native(self, engine: _native.Engine) -> object:
        pixels, is_on_gpu = self.stack.pixels, self.kind.gpu is not None
        if is_on_gpu:
            pixels = self.kind.to_native(pixels, engine)[0]
        elif pixels.dtype == np.float16:
            pixels = pixels.view(np.uint16)
        return {
            "images": _native.Images(pixels, self.sizes[0][0], engine if is_on_gpu else None),
            "words": _records.words(self.records),
            "optics": self.native_optics(),
            "has_ctf": self.has_ctf,
            "has_halves": self.has_halves,
            "has_pixel_size": self.has_pixel_size,
        }


@dataclass(frozen=True, eq=False)
class TableSource:
    """Some rows of a table. The file is read again only for its other columns."""

    table: _native.Table
    path: Path
    keywords: dict[str, object]
    """The keywords that the table was read with, which hold for each use of it."""
    kind = NUMPY

    @classmethod
    def open(cls, path: Path, keywords: dict[str, object], pixel_size: float | None) -> Self:
        """Reads all rows, and warns of the table's notices."""
        table, notices = run_interruptibly(
            lambda handle: _native.Table.open(handle, path, keywords, pixel_size)
        )
        warn_of(notices)
        return cls(table, path, keywords)

    def __len__(self) -> int:
        return len(self.table)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def records(self) -> Records:
        return np.frombuffer(self.table.records(), RECORD)

    @property
    def rows(self) -> int:
        return self.table.rows

    @property
    def has_ctf(self) -> bool:
        return self.table.has_ctf

    @property
    def has_pixel_size(self) -> bool:
        return self.table.has_pixel_size

    @property
    def has_tilts(self) -> bool:
        return self.table.has_tilts

    @functools.cached_property
    def optics(self) -> tuple[OpticsGroup, ...]:
        return tuple(self.table.optics)

    @property
    def sizes(self) -> list[tuple[int, float]]:
        """The width of the images, or 0 if nothing gives it, and their pixel size."""
        return [(group["side"], group["pixel_size"]) for group in self.optics]

    def checked(self, **keywords: object) -> Self:
        """These rows, if the table has all that the keywords need and none of that is suspect."""
        return dataclasses.replace(self, table=self.table.checked(self.keywords | keywords))

    def select(self, positions: NDArray[np.intp]) -> Self:
        return dataclasses.replace(self, table=self.table.select(positions.astype(np.uint32)))

    def replaced(self, records: Records, fields: Collection[str]) -> Self:
        table = self.table.replaced(_records.words(records), [*fields])
        return dataclasses.replace(self, table=table)

    def images(self) -> Array:
        found = dataclasses.replace(self, table=self.table.with_images())
        sides = sorted({found.sizes[group][0] for group in np.unique(found.records["optics"])})
        if len(sides) > 1:
            raise Error(f"the images have different sizes, {sides}; select those of one")
        side = sides[0] if sides else found.sizes[0][0]
        images = NUMPY.empty((len(self), side, side))
        step = max(_PIXELS_PER_READ // max(side, 1) ** 2, 1)
        for first in range(0, len(self), step):
            found.table.read_images(first, images[first : first + step])
        return images

    def column(self, name: str) -> NDArray[Any]:
        values = run_interruptibly(lambda _: self.table.column(name))
        if isinstance(values, list):
            return np.array(values, str)
        numbers = np.frombuffer(*values).copy()
        return numbers if len(numbers) == len(self) else numbers.reshape(len(self), -1)

    def to_native(self, engine: _native.Engine) -> object:
        return self.table


class InArray:
    """What release 0.1 pickled in place of an `ArraySource`. `_release_0_1` converts it."""


class InTable:
    """What release 0.1 pickled in place of a `TableSource`. `_release_0_1` converts it."""
