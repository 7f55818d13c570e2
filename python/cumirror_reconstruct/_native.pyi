"""The native part. It takes checked and packed arrays only."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "MOST_LABELS",
    "MOST_SIDE",
    "VERSION",
    "Compared",
    "Engine",
    "Error",
    "Flags",
    "Floats",
    "Growth",
    "Job",
    "Projector",
    "Sums",
    "Table",
    "automatic_mask",
    "compare",
    "first_non_rotation",
    "make_mask",
    "read_list",
    "read_map",
    "run",
    "sharpen",
    "write_maps",
]

_Path = str | PathLike[str]
_Floats = NDArray[np.float32]
_Words = NDArray[np.uint32]
_Progress = Callable[[int], object]

VERSION: str
MOST_SIDE: int
MOST_LABELS: int

class Error(Exception):
    """A failure of this package. The message names the cause."""

@final
class Floats:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class Engine:
    def __new__(
        cls,
        gpus: Sequence[int] | None,
        threads: int | None,
        memory_bytes: int | None,
        cufft_folders: Sequence[_Path],
    ) -> Engine: ...
    @property
    def stream(self) -> int: ...
    @property
    def gpus(self) -> list[int]: ...

@final
class Flags:
    def __new__(cls, flags: Sequence[tuple[str, str | None]]) -> Flags: ...
    @property
    def ctf(self) -> bool: ...
    @property
    def halves(self) -> bool: ...
    @property
    def subset(self) -> int | None: ...
    @property
    def pixel_size(self) -> float | None: ...
    @property
    def first(self) -> int | None: ...

@final
class Table:
    def __new__(
        cls,
        path: _Path,
        flags: Flags,
        pixel_size: float | None,
        cutting: tuple[int, float] | None,
        rows: _Words | None,
        by: str | None,
    ) -> Table: ...
    def records(self) -> bytes: ...
    def read_images(self, words: _Words, images: _Floats) -> None: ...
    @property
    def optics(self) -> list[tuple[int, float]]: ...
    @property
    def rows(self) -> int: ...
    @property
    def labels(self) -> list[str] | None: ...
    def notices(self, is_for_map: bool) -> list[str]: ...
    @property
    def shared(self) -> tuple[int, int]: ...
    @property
    def has_tilts(self) -> bool: ...
    @property
    def files(self) -> list[Path]: ...
    @property
    def stacks(self) -> list[Path]: ...

@final
class Job:
    def __new__(
        cls,
        engine: Engine,
        flags: Flags,
        source: object,
        words: _Words,
        groups: int,
        subtract: _Floats | None,
    ) -> Job: ...
    def run(
        self, source: object, words: _Words, progress: _Progress
    ) -> tuple[dict[str, Any], list[list[Floats]]]: ...
    def run_subsets(
        self, source: object, words: _Words, progress: _Progress, mask: _Floats | None
    ) -> tuple[dict[str, Any], list[list[Floats]], Growth]: ...
    @property
    def side(self) -> int: ...
    @property
    def pixel_size(self) -> float: ...
    @property
    def last_shell(self) -> int | None: ...
    @property
    def notices(self) -> list[str]: ...

@final
class Sums:
    def __new__(cls, job: Job) -> Sums: ...
    def insert(
        self,
        source: object,
        words: _Words,
        progress: _Progress,
        missed: Callable[[list[int]], object],
    ) -> dict[str, Any]: ...
    def map(self, half: int | None) -> Floats: ...

@final
class Projector:
    def __new__(
        cls, engine: Engine, side: int, pixel_size: float, padding: float, ctf: bool
    ) -> Projector: ...
    def load(self, volume: object) -> None: ...
    def project(self, words: _Words, images: object) -> None: ...
    def adjoint(self, words: _Words, images: object, volume: object) -> None: ...
    def pose_gradients(self, words: _Words, images: object, out: _Floats) -> None: ...
    @property
    def notices(self) -> list[str]: ...

@final
class Compared:
    @property
    def curves(self) -> dict[str, tuple[list[float], float | None]]: ...
    @property
    def star(self) -> bytes: ...
    @property
    def doubts(self) -> list[str]: ...

@final
class Growth:
    def reslog(
        self, all: Compared, is_masked: bool
    ) -> tuple[list[tuple[int, float | None]], float | None]: ...

def compare(
    engine: Engine,
    maps: tuple[_Floats, _Floats],
    mask: _Floats | None,
    pixel_size: float,
    how: Mapping[str, object],
) -> Compared: ...
def sharpen(
    engine: Engine, halves: Compared, how: Mapping[str, object] | None
) -> dict[str, Any]: ...
def make_mask(
    engine: Engine, map: _Floats, pixel_size: float, how: Mapping[str, object]
) -> Floats: ...
def automatic_mask(engine: Engine, map: _Floats, pixel_size: float) -> tuple[Floats, bool]: ...
def first_non_rotation(matrices: _Floats) -> tuple[int, bool] | None: ...
def read_map(path: _Path) -> tuple[Floats, float]: ...
def read_list(path: _Path) -> list[str]: ...
def write_maps(
    maps: Sequence[tuple[_Path, _Floats]], pixel_size: float, texts: Sequence[tuple[_Path, bytes]]
) -> None: ...
def run(arguments: Sequence[str]) -> int: ...
