"""Maps in files."""

import os

import numpy as np

from . import _arrays, _checks, _native
from ._arrays import Floats
from ._checks import StrPath
from ._interruptible import run_interruptibly
from ._kinds import Array


def read_map(path: StrPath) -> tuple[Floats, float | None]:
    """Reads a cubic MRC or Spider map, which may be gzipped: its voxels and its pixel size in Å.

    That is `None` if the header has none.
    """
    file = _checks.path(path, "path")
    voxels, pixel_size = run_interruptibly(lambda _: _native.read_map(file))
    return np.asarray(voxels), pixel_size


def write_map(path: StrPath, volume: Array, pixel_size: float) -> None:
    """Writes a map: MRC for `.mrc` or `.map`, and Spider for `.vol` or `.spi`."""
    write_beside(path, {"": volume}, {}, _checks.positive(pixel_size, "pixel_size"))


def write_beside(
    path: StrPath, maps: dict[str, Array], texts: dict[str, bytes], pixel_size: float
) -> None:
    """Writes all, or none. A map's key is added to the path's stem, and a text's ends its name."""
    root, extension = os.path.splitext(_checks.path(path, "path"))
    present = {suffix: volume for suffix, volume in maps.items() if volume is not None}
    files = [(root + key + extension, _arrays.host_map(present[key], "volume")) for key in present]
    others = [(root + key, text) for key, text in texts.items()]
    run_interruptibly(lambda handle: _native.write_files(handle, files, pixel_size, others))
