"""Refines perturbed poses by gradient descent, until the map sharpens.

    python refine_poses.py

It simulates its own particles. In each round it reconstructs a map, and then turns and moves each
particle so that the map's projection fits its image better.
"""

import argparse
import warnings

import torch
from torch import Tensor

import cumirror_reconstruct as cr

SIDE, PIXEL_SIZE, COUNT = 32, 2.0, 500

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
device = parser.parse_args().device
torch.manual_seed(0)
warnings.filterwarnings("ignore", "the FSC never falls", cr.Notice)


def rotation(vectors: Tensor) -> Tensor:
    """About each vector, by its length in radians."""
    axes = torch.eye(3, device=device)[None]
    return torch.matrix_exp(torch.linalg.cross(axes, vectors[:, None]))


def noise(*shape: int) -> Tensor:
    return torch.randn(shape).to(device)


grid = torch.cartesian_prod(*[torch.arange(SIDE, device=device) - SIDE / 2] * 3)
atoms = (4 * noise(60, 3)).clip(-8, 8)
truth = torch.exp(-(torch.cdist(grid, atoms) ** 2) / 1.2).sum(1).reshape(SIDE, SIDE, SIDE)
true_rotations = rotation(3 * noise(COUNT, 3))
ctf = cr.Ctf(torch.linspace(2000, 6000, COUNT), amplitude_contrast=0.2)
images = cr.project(truth, true_rotations, PIXEL_SIZE, ctf=ctf, device=device)
images += images.std() * noise(*images.shape)

turns = (0.12 * noise(COUNT, 3)).requires_grad_()
shifts = (2 * noise(COUNT, 2)).requires_grad_()
optimiser = torch.optim.Adam([{"params": turns, "lr": 0.015}, {"params": shifts, "lr": 0.3}])

for done in range(6):
    particles = cr.Particles(images, rotation(turns) @ true_rotations, PIXEL_SIZE, shifts, ctf)
    volume = cr.reconstruct(particles, ctf=True, device=device).map
    degrees = turns.norm(dim=1).median().rad2deg()
    curve = cr.fsc(volume, truth, PIXEL_SIZE)
    resolution = 1 / curve.frequencies[(curve.curve > 0.5).cumprod().sum() - 1]
    print(f"Round {done}: poses {degrees:.1f}° off, {resolution:.1f} Å against the true map")

    # The volume stays the same, so it is prepared once for all these steps.
    for _ in range(8):
        rotations = rotation(turns) @ true_rotations
        projections = cr.torch.project(volume, rotations, PIXEL_SIZE, shifts, ctf)
        optimiser.zero_grad()
        torch.autograd.backward((projections - images).square().sum())
        optimiser.step()
