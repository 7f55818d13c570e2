"""What several tests use."""

import subprocess
import sys

import numpy as np

import cumirror_reconstruct as cr


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def program(*arguments):
    return python("-m", "cumirror_reconstruct", *arguments)


def error(ours, reference):
    """The norm of the difference, as a share of the reference's. The second may be a map's file."""
    if hasattr(reference, "is_file"):
        reference, _ = cr.read_map(reference)
    ours, reference = (
        np.asarray(one.detach().cpu() if hasattr(one, "cpu") else one, float)
        for one in (ours, reference)
    )
    assert ours.shape == reference.shape
    return np.linalg.norm(ours - reference) / np.linalg.norm(reference)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def rotations(count, seed=0):
    matrices, _ = np.linalg.qr(noise(count, 3, 3, seed=seed).astype(float))
    return (matrices * np.linalg.det(matrices)[:, None, None]).astype(np.float32)


def blob(side, centre, width=1.6):
    """A Gaussian at `centre`, which is x, y and perhaps z from the middle of the box."""
    axes = np.indices((side,) * len(centre))[::-1] - side // 2
    squares = sum((axis - at) ** 2 for axis, at in zip(axes, centre, strict=True))
    return np.exp(-squares / (2 * width**2)).astype(np.float32)
