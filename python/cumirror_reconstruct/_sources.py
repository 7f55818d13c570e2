"""Where the images of some particles are: in an array, or in the stacks that a table names."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _flags, _native, _records
from ._kinds import NUMPY, Array, Kind
from ._native import Error
from ._records import RECORD, Records

_IMAGES_PER_READ = 1024


@dataclass
class Feed:
    """Particles as a reconstruction takes them."""

    records: Records
    source: "InArray | _native.Table"
    positions: NDArray[np.intp] | slice
    """Which of the given particles they are."""
    notices: list[str] = field(default_factory=list)
    labels: list[str] | None = None
    """The values of the column that was asked for. A record's group is an index into them."""
    grid: dict[str, object] = field(default_factory=dict)
    """The default box and pixel size, as keywords, where they are not the images'."""

    def lend(self, engine: _native.Engine) -> object:
        """What the native part reads the images from."""
        if not isinstance(self.source, InArray):
            return self.source
        kind, pixels = self.source.kind, self.source.pixels
        if kind.gpu is not None:
            pixels = kind.lend(pixels, engine)[0]
        elif pixels.dtype == np.float16:
            pixels = pixels.view(np.uint16)
        return pixels, *self.source.optics[0]

    def deal(self, earlier: int = 0) -> None:
        """Gives each group's images to the half sets in turn, unless they have their sets."""
        if isinstance(self.source, InArray) and not self.source.has_halves:
            keys = _records.keys(self.records, "group", "index")
            self.records = _records.copy(self.records)
            distinct, turns = np.unique(keys, return_inverse=True)
            turns -= np.searchsorted(distinct, keys >> np.uint64(32) << np.uint64(32))
            self.records["half"] = (turns + earlier) & 1

    def counts(self, without: list[int], groups: int = 1) -> list[int]:
        """The particles in each group, without those at some positions. Tilts count as one."""
        keys = np.delete(_records.keys(self.records, "group", "row"), without)
        if not isinstance(self.source, InArray) and self.source.has_tilts:
            keys = np.unique(keys)
        counts: list[int] = np.bincount(keys.view(np.int64) >> 32, minlength=groups).tolist()
        return counts


@dataclass(frozen=True)
class InArray:
    kind: Kind
    pixels: Array
    pixel_size: float
    has_ctf: bool
    has_halves: bool

    @property
    def rows(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def optics(self) -> list[tuple[int, float]]:
        return [(self.pixels.shape[1], self.pixel_size)]

    def images(self, records: Records) -> Array:
        return self.kind.result(self.kind.take(self.pixels, records["index"].astype(np.int64)))

    def feed(self, records: Records, keywords: Mapping[str, object], by: str | None) -> Feed:
        if by is not None:
            raise Error(
                "a column needs particles from a table: give `by` a label for each particle"
            )
        for name in ("class", "fom_weighting", "cs_tilt"):
            if keywords.get(name) is not None and keywords[name] is not False:
                raise Error(_flags.reworded(f"--{name} needs particles from a table"))
        flags, notices = _flags.parse(keywords), []
        if flags.ctf and not self.has_ctf:
            raise Error("correcting the CTF needs particles that were made with a `ctf`")
        if self.has_ctf and not flags.ctf and "ctf" not in keywords:
            notices.append("the particles have a CTF, which is not corrected without `ctf=True`")
        if flags.subset and not self.has_halves:
            raise Error("`subset` needs particles that were made with `halves`")
        if flags.halves and not self.has_halves:
            notices.append(
                "the particles have no `halves`, so they were dealt out in turn; their poses may "
                "not be independent, and the resolution may be too good"
            )
        positions: NDArray[np.intp] | slice = slice(flags.first)
        if flags.subset:
            positions = np.flatnonzero(records["half"] == flags.subset - 1)[positions]
        return Feed(records[positions], self, positions, notices)


class InTable:
    """The table is read again for each use, since the flags decide what it must hold."""

    kind = NUMPY

    def __init__(
        self,
        path: Path,
        reading: Mapping[str, object],
        pixel_size: float | None,
        cutting: tuple[int, float] | None,
    ) -> None:
        self.path, self._reading = path, reading
        self._pixel_size, self._cutting = pixel_size, cutting
        self._folder = os.getcwd()
        self.table = self._read({})
        self.optics, self.rows = self.table.optics, self.table.rows
        self._stamps = self._current_stamps()

    @functools.cached_property
    def has_ctf(self) -> bool:
        """It was read without the CTF, which gives a notice for maps if there is one."""
        return self.table.notices(is_for_map=True) != self.table.notices(is_for_map=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "table"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.table = self._read({})
        self._check_unchanged()

    def _read(
        self,
        keywords: Mapping[str, object],
        rows: NDArray[np.uint32] | None = None,
        by: str | None = None,
    ) -> _native.Table:
        with _flags.in_keywords():
            flags = _flags.parse({**keywords, **self._reading})
            return _native.Table(self.path, flags, self._pixel_size, self._cutting, rows, by)

    def _current_stamps(self) -> list[tuple[int, int]]:
        states = [os.stat(path) for path in self.table.files if os.path.exists(path)]
        return [(state.st_size, state.st_mtime_ns) for state in states]

    def _check_unchanged(self) -> None:
        if self._current_stamps() != self._stamps:
            raise Error(f"{self.path} has changed since it was read; read it again")

    def _check_folder(self, table: _native.Table) -> None:
        """A relative path would now name another file."""
        if os.getcwd() != self._folder and not all(map(os.path.isabs, table.files + table.stacks)):
            raise Error(
                f"{self.path} was read in {self._folder}, and the working folder has changed; "
                "change back, or give absolute paths for the table and `datadir`"
            )

    def records(self) -> Records:
        return np.frombuffer(self.table.records(), RECORD)

    def images(self, records: Records) -> Array:
        self._check_folder(self.table)
        sides = sorted({self.optics[group][0] for group in np.unique(records["optics"])})
        if len(sides) > 1:
            raise Error(f"the images have different sizes, {sides}; select those of one")
        side = sides[0] if sides else self.optics[0][0]
        images = NUMPY.empty((len(records), side, side))
        for first in range(0, len(records), _IMAGES_PER_READ):
            part = slice(first, first + _IMAGES_PER_READ)
            self.table.read_images(_records.words(records[part]), images[part])
        return images

    def feed(self, records: Records, keywords: Mapping[str, object], by: str | None) -> Feed:
        self._check_folder(self.table)
        self._check_unchanged()
        is_used = np.zeros(self.rows, bool)
        is_used[records["row"]] = True
        rows = None if is_used.all() else np.flatnonzero(is_used).astype(np.uint32)
        table = self._read(keywords, rows, by)
        self._check_folder(table)
        fresh = np.frombuffer(table.records(), RECORD)

        # The particles may be in any order or repeated, and the flags may have left some out.
        wanted, keys = (_records.keys(some, "row", "tilt") for some in (records, fresh))
        positions: NDArray[np.intp] | slice = slice(None)
        if not np.array_equal(wanted, keys):
            order = np.argsort(keys, kind="stable")
            found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
            positions = np.flatnonzero(keys[found] == wanted)
            fresh = fresh.take(found[positions])
        shared = zip(table.shared, ("images have rows", "filaments have segments"), strict=True)
        notices = [
            f"the half sets are not independent: {count} {what} in both, so their FSC overstates "
            "the resolution"
            for count, what in shared
            if count
        ]
        notices[:0] = table.notices(is_for_map=True)
        feed = Feed(fresh, table, positions, notices, table.labels)
        if self._cutting is not None:
            side, binning = self._cutting
            feed.grid = {"newbox": side, "angpix": binning * self.optics[0][1]}
        return feed
