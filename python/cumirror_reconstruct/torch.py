"""Projection and back-projection for PyTorch's autograd.

The work is done on the device of the first argument, in the order of the current stream. Poses may
be on any device. Results are float32, and can be differentiated once.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import _arrays, _ctf
from ._ctf import Ctf
from ._kinds import Array, kind_of
from ._native import Error
from ._projection import Views

__all__ = ["backproject", "project"]

_Gradients = tuple[Tensor | None, ...]


def project(
    volume: Tensor,
    rotations: Array,
    pixel_size: float | None = None,
    shifts_angstrom: Array = None,
    ctf: Ctf | None = None,
    *,
    pad: float = 2,
) -> Tensor:
    """`cumirror_reconstruct.project`, with gradients for the volume, rotations and shifts.

    The rotation nearest to each matrix is used, so the gradient of a matrix only ever turns it.
    """
    _check("volume", volume, ctf)
    kind = kind_of(volume)
    voxels = _arrays.cube(kind, volume, "volume")
    poses = rotations, pixel_size, shifts_angstrom, ctf
    views = Views.of(kind, (None, voxels.shape[0]), poses, pad, _device(volume))
    images: Tensor = _Project.apply(volume, rotations, shifts_angstrom, views, voxels)  # type: ignore[no-untyped-call]
    return images


def backproject(
    images: Tensor,
    rotations: Array,
    pixel_size: float | None = None,
    shifts_angstrom: Array = None,
    ctf: Ctf | None = None,
    *,
    pad: float = 2,
) -> Tensor:
    """`cumirror_reconstruct.backproject`, with gradients for the images, rotations and shifts."""
    _check("images", images, ctf)
    kind, pixels = _arrays.images(images)
    poses = rotations, pixel_size, shifts_angstrom, ctf
    views = Views.of(kind, pixels.shape[:2], poses, pad, _device(images))
    _arrays.require_finite(kind, pixels, "images")
    volume: Tensor = _Backproject.apply(images, rotations, shifts_angstrom, views, pixels)  # type: ignore[no-untyped-call]
    return volume


def _check(name: str, tensor: object, ctf: Ctf | None) -> None:
    if not isinstance(tensor, Tensor):
        raise Error(f"`{name}` must be a tensor, not a {type(tensor).__name__}")
    for field in _ctf.NAMES if torch.is_grad_enabled() and isinstance(ctf, Ctf) else ():
        if getattr(getattr(ctf, field), "requires_grad", False):
            raise Error(f"`ctf.{field}` requires a gradient, and the CTF has none; detach it")


def _device(tensor: Tensor) -> str:
    return "auto" if tensor.is_cuda else "cpu"


def _remember(ctx: Any, first: Tensor, poses: tuple[Array, Array], views: Views) -> None:
    """The first argument is needed again only for the gradients of the poses."""
    ctx.views = views
    ctx.devices = [getattr(pose, "device", None) for pose in poses]
    if any(ctx.needs_input_grad[1:3]):
        ctx.save_for_backward(first)


def _pose_gradients(ctx: Any, volume: Array, images: Array) -> _Gradients:
    gradients = torch.from_numpy(ctx.views.pose_gradients(volume, images))
    parts = gradients[:, :9].reshape(-1, 3, 3), gradients[:, 9:]
    wanted = zip(parts, ctx.devices, ctx.needs_input_grad[1:3], strict=True)
    return tuple(part.contiguous().to(device) if needs else None for part, device, needs in wanted)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, volume: Tensor, rotations: Array, shifts: Array, views: Views, packed: Array
    ) -> Any:
        _remember(ctx, volume, (rotations, shifts), views)
        return views.kind.result(views.project(packed, check=True))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> _Gradients:
        views: Views = ctx.views
        images = views.kind.packed(gradient, "images")
        # The host waits for these, so they go first.
        poses: _Gradients = None, None
        if any(ctx.needs_input_grad[1:3]):
            poses = _pose_gradients(ctx, views.kind.packed(ctx.saved_tensors[0], "volume"), images)
        volume = views.kind.result(views.adjoint(images)) if ctx.needs_input_grad[0] else None
        return volume, *poses, None, None


class _Backproject(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, images: Tensor, rotations: Array, shifts: Array, views: Views, packed: Array
    ) -> Any:
        _remember(ctx, images, (rotations, shifts), views)
        return views.kind.result(views.adjoint(packed))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> _Gradients:
        views: Views = ctx.views
        volume, images = views.kind.packed(gradient, "volume"), None
        if ctx.needs_input_grad[0]:
            images = views.kind.result(views.project(volume, check=False))
        poses: _Gradients = None, None
        if any(ctx.needs_input_grad[1:3]):
            poses = _pose_gradients(ctx, volume, views.kind.packed(ctx.saved_tensors[0], "images"))
        return images, *poses, None, None
