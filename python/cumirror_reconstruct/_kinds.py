"""The kinds of array: which library an array is of, and where it lies.

A kind converts arrays to what the native part takes, and makes results that are like them.
"""

import contextlib
import functools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._native import Error

Array = Any
"""Anything that speaks DLPack or the buffer protocol, or that NumPy makes an array of."""

_DLPACK_CUDA = 2


@dataclass(frozen=True)
class Kind:
    """NumPy's arrays, and whatever else on the host has no library to return results to."""

    @property
    def gpu(self) -> int | None:
        """The GPU that holds such arrays."""
        return None

    def to_numpy(self, value: Array) -> NDArray[Any]:
        if np.ma.is_masked(value):
            raise ValueError("it has masked values")
        only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        return np.from_dlpack(value) if only_dlpack else np.asarray(value)

    def from_numpy(self, array: NDArray[np.float32]) -> Array:
        return array

    def packed(self, value: Array, name: str, *, keep_half: bool = False) -> Array:
        """`value` as packed float32, copied only if need be. On the host it is a NumPy array."""
        array = real_numbers(value, name)
        dtype = np.float16 if keep_half and array.dtype == np.float16 else np.float32
        with np.errstate(over="ignore"):
            return np.require(array, dtype, ["C", "A", "E"])

    def empty(self, shape: tuple[int, ...]) -> Array:
        """Room for a result, as `packed` would give it."""
        try:
            return np.empty(shape, np.float32)
        except MemoryError as error:
            raise Error(f"the result does not fit in memory: {error}") from error

    def result(self, array: Array) -> Array:
        """What the user gets for an array that `empty` made."""
        return self.from_numpy(array) if isinstance(array, np.ndarray) else array

    def to_native(self, array: Array, engine: _native.Engine) -> Any:
        """A packed array, as the native part takes it."""
        return array

    def take(self, array: Array, rows: NDArray[np.int64]) -> Array:
        return array[rows]

    def copy(self, array: Array) -> Array:
        return array.copy()

    def equal(self, first: Array, second: Array) -> bool:
        return bool(np.array_equal(first, second))

    def is_finite(self, array: Array) -> bool:
        return array.size == 0 or bool(np.isfinite([array.min(), array.max()]).all())


@dataclass(frozen=True)
class _Torch(Kind):
    """Tensors that the host takes a view or a copy of."""

    device: Any

    def to_numpy(self, value: Array) -> NDArray[Any]:
        is_narrow = value.is_floating_point() and value.dtype.itemsize < 4
        if is_narrow and value.dtype != sys.modules["torch"].float16:
            value = value.float()
        array: NDArray[Any] = value.numpy(force=True)
        return array

    def from_numpy(self, array: NDArray[np.float32]) -> Array:
        return sys.modules["torch"].from_numpy(array).to(self.device)


@dataclass(frozen=True)
class _TorchCuda(_Torch):
    """Tensors that are used in place, in the order of the current stream."""

    @property
    def gpu(self) -> int:
        return int(self.device.index)

    def packed(self, value: Array, name: str, *, keep_half: bool = False) -> Array:
        torch = sys.modules["torch"]
        if value.is_complex() or value.layout != torch.strided:
            raise Error(f"`{name}` must be a dense tensor of real numbers")
        dtype = torch.float16 if keep_half and value.dtype == torch.float16 else torch.float32
        tensor = value.detach().resolve_neg().to(dtype).contiguous()
        # cuFFT reads pairs of numbers.
        return tensor.clone() if tensor.data_ptr() % 8 else tensor

    def empty(self, shape: tuple[int, ...]) -> Array:
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=torch.float32, device=self.device)

    def to_native(self, array: Array, engine: _native.Engine) -> Any:
        current = sys.modules["torch"].cuda.current_stream(self.device)
        ours = _torch_stream(engine.stream, self.device)
        ours.wait_stream(current)
        return _Ordered(array), functools.partial(current.wait_stream, ours)

    def copy(self, array: Array) -> Array:
        return array.clone()

    def equal(self, first: Array, second: Array) -> bool:
        return bool(first.equal(second))

    def is_finite(self, array: Array) -> bool:
        return math.isfinite(array.sum().item()) or bool(array.isfinite().all())


@functools.lru_cache(maxsize=16)
def _torch_stream(handle: int, device: Any) -> Any:
    return sys.modules["torch"].cuda.ExternalStream(handle, device)


@dataclass
class _Ordered:
    """A tensor for which the engine's stream waits already, whichever GPU is PyTorch's current."""

    tensor: Any

    def __dlpack__(self, stream: int) -> object:
        return sys.modules["torch"].utils.dlpack.to_dlpack(self.tensor)


@dataclass(frozen=True)
class _Standard(Kind):
    """Arrays on the host, of a library that follows the array API standard."""

    library: Any
    device: Any

    def from_numpy(self, array: NDArray[np.float32]) -> Array:
        return self.library.asarray(array, device=self.device)


@dataclass(frozen=True)
class _StandardCuda(_Standard):
    """Such a library's arrays on a GPU. They are read in place, and each call waits.

    They may be immutable, as JAX's are, so results are made on the host and then handed over.
    """

    index: int

    @property
    def gpu(self) -> int:
        return self.index

    def packed(self, value: Array, name: str, *, keep_half: bool = False) -> Array:
        _require_real(value, name)
        return self.library.asarray(value, dtype=self.library.float32)

    def to_native(self, array: Array, engine: _native.Engine) -> Any:
        return array if isinstance(array, np.ndarray) else (array, None)

    def copy(self, array: Array) -> Array:
        return self.library.asarray(array, copy=True)

    def equal(self, first: Array, second: Array) -> bool:
        return bool(self.library.all(first == second))

    def is_finite(self, array: Array) -> bool:
        return bool(self.library.all(self.library.isfinite(array)))


@dataclass(frozen=True)
class _CuPy(Kind):
    """They are used in place, and each call waits. CuPy works on whichever GPU is current."""

    index: int

    @property
    def gpu(self) -> int:
        return self.index

    @contextlib.contextmanager
    def _current(self) -> Iterator[Any]:
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(self.index):
            yield cupy

    def to_numpy(self, value: Array) -> NDArray[Any]:
        return np.asarray(value.get())

    def from_numpy(self, array: NDArray[np.float32]) -> Array:
        with self._current() as cupy:
            return cupy.asarray(array)

    def packed(self, value: Array, name: str, *, keep_half: bool = False) -> Array:
        _require_real(value, name)
        with self._current() as cupy:
            return cupy.ascontiguousarray(value, dtype=cupy.float32)

    def empty(self, shape: tuple[int, ...]) -> Array:
        with self._current() as cupy:
            return cupy.empty(shape, dtype=cupy.float32)

    def to_native(self, array: Array, engine: _native.Engine) -> Any:
        return _Exported(array, self), None

    def take(self, array: Array, rows: NDArray[np.int64]) -> Array:
        with self._current():
            return array[rows]

    def copy(self, array: Array) -> Array:
        with self._current():
            return array.copy()

    def equal(self, first: Array, second: Array) -> bool:
        with self._current():
            return bool((first == second).all())

    def is_finite(self, array: Array) -> bool:
        with self._current() as cupy:
            return bool(cupy.isfinite(array).all())


@dataclass
class _Exported:
    """An array of CuPy's, which is ordered by the current stream of its own GPU."""

    array: Any
    kind: _CuPy

    def __dlpack__(self, stream: int) -> object:
        with self.kind._current():
            return self.array.__dlpack__(stream=stream)


def _require_real(value: Array, name: str) -> None:
    if "complex" in str(value.dtype):
        raise Error(f"`{name}` must hold real numbers, not {value.dtype}")


NUMPY = Kind()


def kind_of(value: Array) -> Kind:
    if isinstance(value, np.ndarray | np.generic | int | float):
        return NUMPY
    # A tensor shows that PyTorch has been imported.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _TorchCuda(value.device) if value.is_cuda else _Torch(value.device)
    if not hasattr(value, "__dlpack_device__"):
        return NUMPY
    place, index = value.__dlpack_device__()
    cupy = sys.modules.get("cupy")
    if cupy is not None and isinstance(value, cupy.ndarray):
        return _CuPy(index)
    if not hasattr(value, "__array_namespace__"):
        return NUMPY
    library = value.__array_namespace__()
    if place == _DLPACK_CUDA:
        return _StandardCuda(library, value.device, index)
    return _Standard(library, value.device)


def on_host(value: Array, name: str) -> NDArray[Any]:
    """Any array as NumPy's, of its own type."""
    try:
        return kind_of(value).to_numpy(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"`{name}` cannot be taken as an array: {error}") from error


def real_numbers(value: Array, name: str) -> NDArray[Any]:
    array = on_host(value, name)
    if array.dtype.kind not in "biuf":
        held = array.dtype if array.ndim else type(value).__name__
        raise Error(f"`{name}` must hold real numbers, not {held}")
    return array
