"""Python's side of lib.rs: an image that speaks the DLPack protocol."""

import ctypes
from ctypes import c_bool, c_char_p, c_double, c_float, c_int32, c_size_t, c_void_p, py_object
from typing import Any

# A capsule keeps a pointer to its name, so the names must live as long as the module.
LEGACY, VERSIONED, USED = b"dltensor", b"dltensor_versioned", b"used_dltensor_versioned"


def declare(function: Any, result: Any, *parameters: Any) -> Any:
    function.restype, function.argtypes = result, parameters
    return function


new_capsule = declare(ctypes.pythonapi.PyCapsule_New, py_object, c_void_p, c_char_p, c_void_p)
open_capsule = declare(ctypes.pythonapi.PyCapsule_GetPointer, c_void_p, py_object, c_char_p)
rename_capsule = declare(ctypes.pythonapi.PyCapsule_SetName, c_int32, py_object, c_char_p)


class Frame:
    def __init__(self, library: str, on_gpu: bool, width: int, height: int) -> None:
        self.rust = rust = ctypes.CDLL(library)
        declare(rust.frame_new, c_void_p, c_bool, c_size_t, c_size_t)
        declare(rust.frame_release, None, c_void_p)
        declare(rust.frame_error, c_char_p, c_void_p)
        declare(rust.frame_device, None, c_void_p, c_void_p)
        declare(rust.frame_fill, None, c_void_p, c_float)
        declare(rust.frame_sum, c_double, c_void_p)
        declare(rust.frame_lend, c_void_p, c_void_p, c_void_p, c_bool)
        declare(rust.frame_copy_from, None, c_void_p, c_void_p, c_void_p)
        self.handle = rust.frame_new(on_gpu, width, height)
        if not self.handle:
            raise RuntimeError("cannot make a frame")

    def __del__(self) -> None:
        if getattr(self, "handle", None):
            self.rust.frame_release(self.handle)

    def call(self, function: Any, *arguments: Any) -> Any:
        result = function(self.handle, *arguments)
        if error := self.rust.frame_error(self.handle):
            raise BufferError(error.decode())
        return result

    def fill(self, value: float) -> None:
        self.call(self.rust.frame_fill, value)

    def sum(self) -> float:
        return float(self.call(self.rust.frame_sum))

    def copy_from(self, tensor: Any, stream: int | None) -> None:
        capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
        managed = open_capsule(capsule, VERSIONED)
        rename_capsule(capsule, USED)
        self.call(self.rust.frame_copy_from, managed, stream)

    def __dlpack_device__(self) -> tuple[int, int]:
        device = (c_int32 * 2)()
        self.rust.frame_device(self.handle, device)
        return device[0], device[1]

    def __dlpack__(
        self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, **_: object
    ) -> object:
        """The capsule has no destructor, so one that nobody consumes leaves the image lent."""
        if stream == -1:
            raise BufferError("a frame is lent only in the order of a stream")
        versioned = max_version is not None and max_version[0] >= 1
        managed = self.call(self.rust.frame_lend, stream, versioned)
        return new_capsule(managed, VERSIONED if versioned else LEGACY, None)
