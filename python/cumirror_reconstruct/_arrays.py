"""Checks of the arrays that users give. Each error names its argument."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._kinds import NUMPY, Array, Kind, kind_of, on_host
from ._native import Error

Floats = NDArray[np.float32]


def _refuse_shape(name: str, array: Array, wanted: str) -> Error:
    return Error(f"`{name}` has the shape {tuple(array.shape)}, but must be {wanted}")


def require_finite(kind: Kind, array: Array, name: str) -> None:
    if not kind.is_finite(array):
        values = np.atleast_1d(on_host(array, name))
        first = int(np.argmin(np.isfinite(values).reshape(len(values), -1).all(axis=1)))
        raise Error(
            f"`{name}` has a NaN or infinite value" + f" at index {first}" * (array.ndim > 0)
        )


def images(value: Array, *, keep_half: bool = False) -> tuple[Kind, Array]:
    """Packed square images, where they were."""
    kind = kind_of(value)
    array = kind.packed(value, "images", keep_half=keep_half)
    if array.ndim != 3 or not 2 <= array.shape[1] == array.shape[2] <= _native.MAX_SIDE:
        raise _refuse_shape("images", array, f"(n, N, N), with N from 2 to {_native.MAX_SIDE}")
    return kind, array


def cube(kind: Kind, value: Array, name: str) -> Array:
    """A packed cube of this kind."""
    array = kind.packed(value, name)
    if array.ndim != 3 or len(set(array.shape)) != 1 or array.shape[0] < 2:
        raise _refuse_shape(name, array, "a cube, (N, N, N)")
    return array


def host_map(value: Array, name: str, side: int | None = None) -> Floats:
    """A finite cube on the host."""
    array: Floats = cube(NUMPY, value, name)
    if side not in (None, len(array)):
        raise _refuse_shape(name, array, f"{(side,) * 3} like the map")
    require_finite(NUMPY, array, name)
    return array


def column(value: Array, name: str, count: int, row: tuple[int, ...] = ()) -> Floats:
    """Finite values for each of `count` particles. A single number may stand for all."""
    array: Floats = NUMPY.packed(value, name)
    if array.shape != (count, *row) and (row or array.ndim):
        raise _refuse_shape(name, array, f"{(count, *row)}, a row for each particle")
    require_finite(NUMPY, array, name)
    return array


def rotations(value: Array, count: int | None = None) -> Floats:
    array: Floats = NUMPY.packed(value, "rotations")
    if array.shape[1:] != (3, 3) or count not in (None, len(array)):
        raise _refuse_shape("rotations", array, f"({'n' if count is None else count}, 3, 3)")
    if (found := _native.first_non_rotation(array)) is not None:
        require_finite(NUMPY, array, "rotations")
        index, reflects = found
        flaw = "its determinant is -1" if reflects else "its rows are not orthonormal"
        raise Error(f"`rotations[{index}]` is no rotation: {flaw}")
    return array


def positions(value: Any, name: str, count: int) -> NDArray[np.intp]:
    """The positions among `count` that a slice, a boolean mask or indices pick."""
    if isinstance(value, slice):
        try:
            return np.arange(*value.indices(count))
        except (TypeError, ValueError) as error:
            raise Error(f"{name} is no usable slice: {error}") from error
    array = on_host(value, name.strip("`"))
    if array.dtype == bool:
        if array.shape != (count,):
            raise Error(f"{name} is a mask of shape {array.shape}, but there are {count} particles")
        return np.flatnonzero(array)
    if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
        raise Error(f"{name} must be a slice, a boolean mask or a list of whole numbers")
    array = np.atleast_1d(array)
    if array.size and not -count <= int(array.min()) <= int(array.max()) < count:
        worst = array.max() if int(array.max()) >= count else array.min()
        raise Error(f"{name} has the index {worst}, but there are {count} particles")
    return array.astype(np.intp) % max(count, 1)
