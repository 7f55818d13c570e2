"""Projection and its adjoint."""

import threading
from dataclasses import dataclass

import numpy as np

from . import _arrays, _checks, _engines, _native, _records
from ._arrays import Floats
from ._ctf import Ctf
from ._engines import Device, Gpus
from ._kinds import Array, Kind, kind_of
from ._notices import announce
from ._records import Records

# On the host, Ctrl-C is heard after every so many pixels.
_PIXELS_PER_CALL = 1 << 27


class Prepared:
    """A native projector, and a copy of the volume that it holds."""

    def __init__(self, gpus: Gpus, side: int, pixel_size: float, pad: float, ctf: bool) -> None:
        self.engine = _engines.engine(gpus)
        self.native = _native.Projector(self.engine, side, pixel_size, pad, ctf)
        self.lock = threading.Lock()
        self.held: tuple[Kind, Array] | None = None
        self.loads = 0
        announce(self.native.notices)

    def hold(self, kind: Kind, volume: Array, *, check: bool) -> None:
        """Loads a packed volume unless it is the one held.

        The values are compared, which is cheap beside their transform: no library reports every
        change to an array.
        """
        if self.held is not None and self.held[0] == kind and kind.equal(self.held[1], volume):
            return
        self.held, self.loads = None, self.loads + 1
        own = kind.copy(volume)
        is_finite = kind.is_finite(own)
        if check and not is_finite:
            _arrays.require_finite(kind, own, "volume")
        self.native.load(kind.lend(own, self.engine))
        self.held = (kind, own) if is_finite else None


_prepared = _engines.Kept(Prepared, 2)


def release() -> None:
    """Frees the prepared volumes that projection keeps between calls."""
    _prepared.clear()


@dataclass
class Views:
    """The checked views of one call. Its arrays are packed, and of one kind."""

    kind: Kind
    side: int
    records: Records
    prepared: Prepared
    loads: int = -1
    """What the projector had counted when it held the volume of `project`."""

    @classmethod
    def of(
        cls,
        kind: Kind,
        shape: tuple[int | None, int],
        poses: tuple[Array, float | None, Array, Ctf | None],
        pad: float,
        device: Device,
    ) -> "Views":
        (count, side), (rotations, pixel_size, shifts_angstrom, ctf) = shape, poses
        pixel_size = _records.pixel_size_for(pixel_size, shifts_angstrom, ctf)
        records = _records.of_poses(rotations, pixel_size, shifts_angstrom, ctf, count)
        gpus, pad = _engines.gpus_for(device, kind.gpu), _checks.number(pad, "pad")
        return cls(kind, side, records, _prepared(gpus, side, pixel_size, pad, ctf is not None))

    def _parts(self) -> list[slice]:
        count = max(len(self.records), 1)
        step = count if self.kind.gpu is not None else max(_PIXELS_PER_CALL // self.side**2, 1)
        return [slice(first, first + step) for first in range(0, count, step)]

    def _lend(self, array: Array) -> object:
        return self.kind.lend(array, self.prepared.engine)

    def project(self, volume: Array, *, check: bool) -> Array:
        images = self.kind.empty((len(self.records), self.side, self.side))
        with self.prepared.lock:
            self.prepared.hold(self.kind, volume, check=check)
            self.loads = self.prepared.loads
            for part in self._parts():
                words = _records.words(self.records[part])
                self.prepared.native.project(words, self._lend(_part_of(images, part)))
        return images

    def adjoint(self, images: Array) -> Array:
        total = None
        for part in self._parts():
            volume, words = self.kind.empty((self.side,) * 3), _records.words(self.records[part])
            pixels = self._lend(_part_of(images, part))
            self.prepared.native.adjoint(words, pixels, self._lend(volume))
            total = volume if total is None else total + volume
        return total

    def pose_gradients(self, volume: Array, images: Array) -> Floats:
        """Of the images' product with those of `volume`: 9 numbers a rotation, and 2 a shift.

        If `project` has been called, that was with this volume.
        """
        gradients = np.empty((len(self.records), 11), np.float32)
        with self.prepared.lock:
            if self.loads != self.prepared.loads:
                self.prepared.hold(self.kind, volume, check=False)
            words = _records.words(self.records)
            self.prepared.native.pose_gradients(words, self._lend(images), gradients)
        return gradients


def _part_of(images: Array, part: slice) -> Array:
    """Some libraries copy even a slice that covers everything."""
    return images if part.start == 0 and part.stop >= images.shape[0] else images[part]


def project(
    volume: Array,
    rotations: Array,
    pixel_size: float | None = None,
    shifts_angstrom: Array = None,
    ctf: Ctf | None = None,
    *,
    pad: float = 2,
    device: Device = "auto",
) -> Array:
    """Projects a volume along each view. It is what `reconstruct` undoes.

    The volume's transform is kept, and serves the next call too if its values are the same.

    Args:
        volume: `(N, N, N)`, as z, y and x, with its centre at `N // 2`.
        rotations: `(n, 3, 3)`. Each takes the volume's coordinates to the image's.
        pixel_size: In Å. Only shifts and the CTF need it.
        shifts_angstrom: `(n, 2)`, as x and y. The particle lands at the centre minus its shift.
        ctf: Applied to the images.
        pad: How much finer than the volume's the interpolated Fourier grid is, from 1 to 8.
        device: `"auto"`, `"cpu"` or a GPU's number. An array on a GPU is worked on there.

    Returns:
        `(n, N, N)` of float32, the same kind of array as `volume`. A pixel is a sum of voxels.
    """
    kind = kind_of(volume)
    voxels = _arrays.cube(kind, volume, "volume")
    poses = rotations, pixel_size, shifts_angstrom, ctf
    views = Views.of(kind, (None, voxels.shape[0]), poses, pad, device)
    return kind.result(views.project(voxels, check=True))


def backproject(
    images: Array,
    rotations: Array,
    pixel_size: float | None = None,
    shifts_angstrom: Array = None,
    ctf: Ctf | None = None,
    *,
    pad: float = 2,
    device: Device = "auto",
) -> Array:
    """The exact adjoint of `project`, with the same arguments.

    It divides by no weights: for a map, use `reconstruct`.

    Returns:
        `(N, N, N)` of float32, the same kind of array as `images`.
    """
    kind, pixels = _arrays.images(images)
    poses = rotations, pixel_size, shifts_angstrom, ctf
    views = Views.of(kind, pixels.shape[:2], poses, pad, device)
    _arrays.require_finite(kind, pixels, "images")
    return kind.result(views.adjoint(pixels))
