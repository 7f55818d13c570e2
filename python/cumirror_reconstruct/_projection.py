"""Projection and its adjoint."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from . import _arrays, _checks, _ctf, _engines, _native, _records
from ._arrays import Floats
from ._ctf import Ctf
from ._engines import Device, Gpus
from ._interruptible import run_interruptibly
from ._kinds import Array, Kind, kind_of
from ._native import Error
from ._notices import warn_of
from ._particles import Particles
from ._records import Records
from ._sources import ArraySource

Poses = tuple[Array | Particles, float | None, Array, Ctf | None]
"""The rotations or the particles, the pixel size, the shifts and the CTF, as they were given."""

# On the host, work is cancelled after every so many pixels.
_PIXELS_PER_CALL = 1 << 27
# Work on fewer values than this ends before Ctrl-C could be missed.
_QUICK_VALUES = 1 << 24
_Value = TypeVar("_Value")


class CachedProjector:
    """A native projector, and a copy of the volume that it holds."""

    def __init__(self, gpus: Gpus, side: int, pixel_size: float, pad: float, ctf: bool) -> None:
        self.engine = _engines.engine(gpus)
        self.native = _native.Projector(self.engine, side, pixel_size, pad, ctf)
        self.lock = threading.Lock()
        self.held: tuple[Kind, Array] | None = None
        self.loads = 0
        warn_of(self.native.notices)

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
        self.native.load(kind.to_native(own, self.engine))
        self.held = (kind, own) if is_finite else None


_prepared = _engines.ForkSafeCache(CachedProjector, 2)


def release() -> None:
    """Frees the prepared volumes that projection keeps between calls."""
    _prepared.clear()


@dataclass
class Views:
    """The checked views of one call. Its arrays are packed, and of one kind."""

    kind: Kind
    side: int
    """The side of the volume."""
    image_side: int
    records: Records
    optics: _native.OpticsGroups
    prepared: CachedProjector
    loads: int = -1
    """What the projector had counted when it held the volume of `project`."""

    @classmethod
    def of(
        cls,
        kind: Kind,
        shape: tuple[int | None, int],
        poses: Poses,
        pad: float,
        device: Device,
        trust_table: bool,
    ) -> "Views":
        """`shape` is the number of images, if they are given, and the side of the given array."""
        (count, side), (rotations, pixel_size, shifts_angstrom, ctf) = shape, poses
        if isinstance(rotations, Particles):
            if shifts_angstrom is not None or ctf is not None:
                raise Error("particles have their own shifts and CTF; `replace` gives them others")
            records, optics, image_side, size = _of_particles(rotations, shape, pixel_size)
            has_ctf = rotations._source.has_ctf
            trust_table |= bool(rotations._source.keywords.get("trust_table"))
        else:
            size, has_ctf = (
                _records.pixel_size_for(pixel_size, shifts_angstrom, ctf),
                ctf is not None,
            )
            records, image_side = (
                _records.of_poses(rotations, size, shifts_angstrom, ctf, count),
                side,
            )
            optics = _native.OpticsGroups(ctf.optics if ctf else (), (side, size))
        if has_ctf and not trust_table:
            _native.check_ctfs(_records.words(records))
        gpus, pad = _engines.gpus_for(device, kind.gpu), _checks.number(pad, "pad")
        return cls(
            kind, side, image_side, records, optics, _prepared(gpus, side, size, pad, has_ctf)
        )

    def native(self, part: slice = slice(None)) -> tuple[object, _native.OpticsGroups]:
        return _records.words(self.records[part]), self.optics

    def for_another_call(self) -> "Views":
        """These views, for a call that has a volume of its own."""
        return replace(self, loads=-1)

    def with_phase(self, radians: float) -> "Views":
        """These views, with `radians` added to the phase of each CTF."""
        records = _records.copy(self.records)
        records["ctf"][:, _ctf.NAMES.index("phase_shift_degrees")] += radians
        return replace(self, records=records)

    def _to_native(self, array: Array) -> object:
        return self.kind.to_native(array, self.prepared.engine)

    def _in_parts(self, work: Callable[[Iterator[slice]], _Value]) -> _Value:
        """Gives `work` the views a part at a time. Long work on the host hears Ctrl-C."""
        count, pixels = len(self.records), self.image_side**2
        if self.kind.gpu is not None or count * pixels + 8 * self.side**3 < _QUICK_VALUES:
            return work(iter([slice(0, count)]))
        step = max(_PIXELS_PER_CALL // pixels, 1)

        def parts(handle: _native.JobHandle) -> Iterator[slice]:
            for first in range(0, max(count, 1), step):
                if not handle.is_cancelled:
                    yield slice(first, first + step)

        return run_interruptibly(lambda handle: work(parts(handle)), self.prepared.engine)

    def project(self, volume: Array, *, check: bool) -> Array:
        images = self.kind.empty((len(self.records), self.image_side, self.image_side))

        def project(parts: Iterator[slice]) -> None:
            with self.prepared.lock:
                self.prepared.hold(self.kind, volume, check=check)
                self.loads = self.prepared.loads
                for part in parts:
                    self.prepared.native.project(
                        self.native(part), self._to_native(_part_of(images, part))
                    )

        self._in_parts(project)
        return images

    def adjoint(self, images: Array) -> Array:
        def spread(parts: Iterator[slice]) -> Array:
            total = None
            for part in parts:
                volume, pixels = (
                    self.kind.empty((self.side,) * 3),
                    self._to_native(_part_of(images, part)),
                )
                self.prepared.native.adjoint(self.native(part), pixels, self._to_native(volume))
                total = volume if total is None else total + volume
            return total

        return self._in_parts(spread)

    def pose_gradients(self, volume: Array, images: Array) -> Floats:
        """Gradients of the images' product with the projections: 9 a rotation, and 2 a shift.

        If `project` has been called, that was with this volume.
        """
        gradients = np.empty((len(self.records), 11), np.float32)

        def differentiate(parts: Iterator[slice]) -> None:
            with self.prepared.lock:
                if self.loads != self.prepared.loads:
                    self.prepared.hold(self.kind, volume, check=False)
                for part in parts:
                    pixels = self._to_native(_part_of(images, part))
                    self.prepared.native.pose_gradients(self.native(part), pixels, gradients[part])

        self._in_parts(differentiate)
        return gradients


def _of_particles(
    particles: Particles, shape: tuple[int | None, int], pixel_size: float | None
) -> tuple[Records, _native.OpticsGroups, int, float]:
    """Their records and optics, the side of their images, and the pixel size of the volume."""
    (count, side), source = shape, particles._source.checked()
    records = source.records
    if count not in (None, len(records)):
        raise Error(f"there are {count} images, but {len(records)} particles")
    sizes = {source.sizes[group] for group in np.unique(records["optics"])} or {source.sizes[0]}
    # A table without its stacks may not say how wide its images are.
    sides, pixel_sizes = {own or side for own, _ in sizes}, {size for _, size in sizes}
    if len(sides) > 1:
        raise Error(f"the images have different sizes, {sorted(sides)}; select those of one")
    (image_side,) = sides
    if count is not None and image_side != side:
        raise Error(f"`images` are {side} pixels wide, but the particles' are {image_side}")
    if pixel_size is None and (image_side != side or len(pixel_sizes) > 1):
        raise Error(
            "the volume is not on the grid of the particles' images, so give its `pixel_size`"
        )
    size = min(pixel_sizes) if pixel_size is None else _checks.positive(pixel_size, "pixel_size")
    if isinstance(source, ArraySource):
        return records, source.native_optics(), image_side, size
    groups = [group | {"side": group["side"] or side} for group in source.optics]
    return records, _native.OpticsGroups(groups, None), image_side, size


def _part_of(images: Array, part: slice) -> Array:
    """Some libraries copy even a slice that covers everything."""
    return images if part.start == 0 and part.stop >= images.shape[0] else images[part]


def project(
    volume: Array,
    rotations: Array | Particles,
    pixel_size: float | None = None,
    shifts_angstrom: Array = None,
    ctf: Ctf | None = None,
    *,
    pad: float = 2,
    device: Device = "auto",
    trust_table: bool = False,
) -> Array:
    """Projects a volume along each view. It is what `reconstruct` undoes.

    The volume's transform is kept, and serves the next call too if its values are the same.

    Args:
        volume: `(N, N, N)`, as z, y and x, with its centre at `N // 2`.
        rotations: `(n, 3, 3)`. Each takes the volume's coordinates to the image's. Or else
            `Particles`, which bring their poses, their CTF and all their optics.
        pixel_size: In Å. Only shifts and the CTF need it, and particles whose images are on
            another grid than the volume.
        shifts_angstrom: `(n, 2)`, as x and y. The particle lands at the centre minus its shift.
        ctf: Applied to the images.
        pad: How much finer than the volume's the interpolated Fourier grid is, from 1 to 8.
        device: `"auto"`, `"cpu"` or a GPU's number. An array on a GPU is worked on there.
        trust_table: Take a defocus as it stands, however unlikely.

    Returns:
        `(n, N, N)` of float32, the same kind of array as `volume`. A pixel is a sum of voxels.
    """
    kind = kind_of(volume)
    voxels = _arrays.cube(kind, volume, "volume")
    poses = rotations, pixel_size, shifts_angstrom, ctf
    views = Views.of(kind, (None, voxels.shape[0]), poses, pad, device, trust_table)
    return kind.result(views.project(voxels, check=True))


def backproject(
    images: Array,
    rotations: Array | Particles,
    pixel_size: float | None = None,
    shifts_angstrom: Array = None,
    ctf: Ctf | None = None,
    *,
    pad: float = 2,
    device: Device = "auto",
    trust_table: bool = False,
) -> Array:
    """The exact adjoint of `project`, with the same arguments.

    It divides by no weights: for a map, use `reconstruct`.

    Returns:
        `(N, N, N)` of float32, the same kind of array as `images`.
    """
    kind, pixels = _arrays.images(images)
    poses = rotations, pixel_size, shifts_angstrom, ctf
    views = Views.of(kind, pixels.shape[:2], poses, pad, device, trust_table)
    _arrays.require_finite(kind, pixels, "images")
    return kind.result(views.adjoint(pixels))
