"""Engines by device. Each is opened at its first use, and kept."""

import functools
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from . import _checks, _native
from ._native import Error

Device = str | int | Sequence[int] | Any
"""`"auto"`, `"cpu"`, GPU numbers such as `0`, `[0, 1]`, `"0,1"` or `"cuda:0"`, or PyTorch's."""

Gpus = tuple[int, ...] | None
"""`None` for a GPU if there is one, and empty for the CPU."""

_MAX_THREADS = 4096
_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


def gpus_for(device: Device, array_gpu: int | None = None) -> Gpus:
    """What `device` asks for. Arrays that lie on `array_gpu` are worked on there."""
    text = ",".join(map(str, device)) if isinstance(device, list | tuple) else str(device)
    gpus: Gpus
    if text == "auto" or (text == "cuda" and array_gpu is not None):
        return None if array_gpu is None else (array_gpu,)
    if text in ("cpu", "cuda"):
        gpus = () if text == "cpu" else (_current_gpu(),)
    elif re.fullmatch(r"(cuda:)?[0-9]{1,4}(,[0-9]{1,4})*", text):
        gpus = tuple(map(int, text.removeprefix("cuda:").split(",")))
    else:
        raise Error(f'`device` must be "auto", "cpu" or GPU numbers such as 0, not {device!r:.60}')
    if array_gpu is not None and gpus != (array_gpu,):
        raise Error(f"`device` is {text}, but the arrays are on GPU {array_gpu}")
    return gpus


def _current_gpu() -> int:
    """PyTorch's current GPU if it has one, and otherwise 0."""
    torch = sys.modules.get("torch")
    return int(torch.cuda.current_device()) if torch and torch.cuda.is_initialized() else 0


def require_same_gpu(engine: _native.Engine, array_gpu: int | None) -> None:
    if array_gpu is not None and engine.gpus[:1] != [array_gpu]:
        raise Error(f"the images are on GPU {array_gpu}, but the sums are not")


def engine(gpus: Gpus, threads: int | None = None, gib: float | None = None) -> _native.Engine:
    threads = None if threads is None else _checks.whole(threads, "j", 1, _MAX_THREADS)
    limit = None if gib is None else int(min(_checks.positive(gib, "memory"), 2**30) * 2**30)
    return _open(gpus, threads, limit)


class ForkSafeCache(Generic[_Arguments, _Value]):
    """A function whose latest results are kept.

    A forked process, such as a data loader's worker, has none of their threads and cannot use the
    driver. So it makes its own, and never frees those that it inherited.
    """

    def __init__(self, function: Callable[_Arguments, _Value], count: int) -> None:
        self._make = functools.partial(functools.lru_cache(count), function)
        self._caches = [self._make()]
        os.register_at_fork(after_in_child=lambda: self._caches.append(self._make()))

    def __call__(self, *arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Value:
        return self._caches[-1](*arguments, **keywords)  # type: ignore[arg-type]

    def clear(self) -> None:
        self._caches[-1].cache_clear()


def _opened(gpus: Gpus, threads: int | None, memory_bytes: int | None) -> _native.Engine:
    return _native.Engine(gpus, threads, memory_bytes, sys.path)


_open = ForkSafeCache(_opened, 16)
