"""Times the package on a GPU, beside its baselines, and checks every result that it times.

    python speed.py [step] [resident] [table] [epoch] [cryodrgn]

`step` needs torch-projectors with its CUDA kernels, and `cryodrgn` needs cryoDRGN. `epoch` runs
without a GPU too.
"""

import contextlib
import importlib
import logging
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import cumirror_reconstruct as cr


def timed(work: Callable[[], object], runs: int) -> float:
    """The median, in seconds, after two runs that do not count."""
    seconds = []
    for _ in range(runs + 2):
        torch.cuda.synchronize()
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[2:])


def check(name: str, ours: Any, reference: Any, limit: float) -> None:
    ours, reference = (torch.as_tensor(one).detach().cpu() for one in (ours, reference))
    error = float((ours - reference).norm() / reference.norm())
    if not error < limit:
        sys.exit(f"{name} is off by {error:.2g}")


def random_rotations(count: int) -> Tensor:
    matrices = np.linalg.qr(np.random.default_rng(0).normal(size=(count, 3, 3)))[0]
    return torch.tensor(matrices * np.linalg.det(matrices)[:, None, None]).float().cuda()


def blobs(side: int) -> Tensor:
    places = torch.arange(side, device="cuda") - side / 2 - side / 10 * torch.randn(3, 40, 1).cuda()
    return torch.einsum("az,ay,ax->zyx", *torch.exp(-(places**2) / 18)).contiguous()


def peer_projector(side: int) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """The same images from torch-projectors, as its manual makes them."""
    from torch_projectors import project_3d_to_2d_forw

    squares = ((torch.arange(side, device="cuda") - side // 2) / (2 * side)) ** 2
    gain = torch.sinc((squares + squares[:, None] + squares[:, None, None]).sqrt()) ** -2

    def project(volume: Tensor, rotations: Tensor, shifts: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(gain * volume, [side // 2] * 6)
        spectrum = torch.fft.rfftn(torch.fft.fftshift(padded))
        # A shift by half the box centres the images, which spares them a pass.
        poses = rotations.mT.contiguous()[None], (side / 2 - shifts.flip(1))[None]
        slices = project_3d_to_2d_forw(spectrum[None], *poses, (side, side), oversampling=2.0)
        images: Tensor = torch.fft.irfft2(slices[0])
        return images

    return project


def step_case(side: int, count: int, with_poses: bool) -> None:
    volume, target = blobs(side).requires_grad_(), torch.zeros(count, side, side, device="cuda")
    poses = random_rotations(count), torch.randn(count, 2, device="cuda")
    target += cr.project(blobs(side), poses[0])
    wanted = [volume, *(pose.requires_grad_() for pose in poses if with_poses)]

    def ours(volume: Tensor, rotations: Tensor, shifts: Tensor) -> Tensor:
        return cr.torch.project(volume, rotations, 1.0, shifts)

    def passes(project: Callable[..., Tensor]) -> list[Tensor]:
        images = project(volume, *poses)
        return [images, *torch.autograd.grad(torch.nn.functional.mse_loss(images, target), wanted)]

    def step(project: Callable[..., Tensor]) -> None:
        # The volume changes, so neither can keep its transform.
        volume.data.add_(passes(project)[1], alpha=-1e-2)

    theirs = peer_projector(side)
    names = "the images", "the volume's gradient", None, "the shifts' gradient"
    for name, one, other in zip(names, passes(ours), passes(theirs), strict=False):
        if name:
            check(name, one, other, 1e-2)
    here, there = timed(lambda: step(ours), 15), timed(lambda: step(theirs), 7)
    print(
        f"box {side}, batch {count}, gradients of {'all' if with_poses else 'the volume'}: "
        f"{1e3 * here:.2f} ms, torch-projectors {1e3 * there:.2f} ms, {there / here:.2f} times"
    )


def step() -> None:
    for with_poses in False, True:
        for side, count in (128, 64), (128, 1024), (256, 64), (256, 1024):
            step_case(side, count, with_poses)


def resident() -> None:
    """The baseline is the time that the insertion and FFT kernels take within the same call."""
    count, distinct, side = 100_000, 500, 128
    rows = torch.arange(count) % distinct
    images, shifts = torch.randn(distinct, side, side), torch.randn(distinct, 2)
    rotations = random_rotations(distinct).cpu()
    ctf = cr.Ctf(torch.linspace(5e3, 2e4, distinct), voltage_kv=300)
    few = cr.Particles(images, rotations, 1.5, shifts, ctf)
    particles = cr.Particles(images.cuda()[rows], rotations[rows], 1.5, shifts[rows], ctf[rows])
    results = []
    whole = timed(lambda: results.append(cr.reconstruct(particles, ctf=True)), 7)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        results.append(cr.reconstruct(particles, ctf=True))
    reference = cr.reconstruct(few, ctf=True, device="cpu").map
    for result in results:
        check("the map", result.map, reference, 1e-3)
    kernels = {one.key: one.device_time_total / 1e6 for one in profile.key_averages()}
    alone = sum(seconds for name, seconds in kernels.items() if re.search("scatter|fft", name))
    streaming = statistics.median(result.seconds for result in results[2:-1])
    print(f"insertion and FFT kernels alone: {1e3 * alone:.1f} ms")
    for name, seconds in ("first image to last", streaming), ("the whole call", whole):
        print(f"{name}: {1e3 * seconds:.1f} ms, {alone / seconds:.0%}, {count / seconds:,.0f}/s")


def run(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr


@contextlib.contextmanager
def project_of(count: int, side: int = 256) -> Iterator[Path]:
    """The table of simulated particles, in one stack in the page cache."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"simulate --box {side} --count {count} --ctf --shift 3 --snr 1 --o".split()
        run("-m", "cumirror_reconstruct", *flags, folder)
        yield Path(folder, "particles.star")


def table() -> None:
    """100,000 rows: those of one stack, for each of 100 hard links to it."""
    with project_of(1000) as path:
        reference = cr.reconstruct(path, ctf=True, device="cpu").map
        lines, (stack,) = path.read_text().splitlines(), path.parent.glob("*.mrcs")
        rows = [line for line in lines if "@" in line]
        lines = lines[: lines.index(rows[0])]
        for copy in range(100):
            stack.with_name(f"{copy}.mrcs").hardlink_to(stack)
            lines += [re.sub(r"@\S+", f"@{copy}.mrcs", row) for row in rows]
        path.write_text("\n".join(lines) + "\n")
        output, here, there = path.with_name("map.mrc"), [], []
        for _ in range(3):
            said = run(
                "-m", "cumirror_reconstruct", "--i", path, "--o", output, "--ctf", "--device", 0
            )
            there.append(float(re.findall(r"streamed at ([\d,]+)", said)[0].replace(",", "")))
            result = cr.reconstruct(path, ctf=True, device=0)
            here.append(result.particles / result.seconds)
            check("the map", result.map, reference, 1e-3)
            check("the program's map", cr.read_map(output)[0], reference, 1e-3)
    ours, program = statistics.median(here), statistics.median(there)
    print(f"{ours:,.0f} particles a second, the program {program:,.0f}: {ours / program:.0%}")


def epoch() -> None:
    """A million rows of box 16, so that the cost of a batch is not hidden by that of its images."""
    with project_of(1000, side=16) as path:
        text = path.read_text()
        path.write_text(text + "".join(re.findall(r".*@.*\n", text)) * 999)
        particles = cr.read_particles(path)
        order = np.random.default_rng(0).permutation(len(particles))
        started = time.perf_counter()
        whole = cr.reconstruct(particles).map
        middle, sums = time.perf_counter(), cr.Accumulator()
        for first in range(0, len(order), 64):
            sums.insert(particles[order[first : first + 64]])
        batched = sums.result().map
        there, here = middle - started, time.perf_counter() - middle
    check("the map", batched, whole, 1e-4)
    print(f"in batches of 64: {here:.1f} s, `reconstruct` {there:.1f} s, {here / there:.1f} times")
    if here > 3 * there:
        sys.exit("the target is 3 times")


def cryodrgn() -> None:
    """Both from a table to a written map, at padding 1, in this process and after a first run."""

    def command(name: str, *arguments: object) -> None:
        module, parser = importlib.import_module(f"cryodrgn.commands.{name}"), ArgumentParser()
        module.add_args(parser)
        with contextlib.redirect_stdout(None):
            module.main(parser.parse_args(list(map(str, arguments))))

    with project_of(2000) as path:
        poses, ctf, ours = map(path.with_name, ("poses.pkl", "ctf.pkl", "ours.mrc"))
        command("parse_pose_star", path, "-o", poses)
        # Without a column of phase shifts, cryoDRGN takes them as NaN.
        command("parse_ctf_star", path, "--ps", 0, "-o", ctf)
        logging.disable()
        files = path, "--poses", poses, "--ctf", ctf, "--datadir", path.parent, "-o", path.parent
        flags = *files, "--lazy", "--no-half-maps"
        command("backproject_voxel", *flags, "--first", 20)
        started = time.perf_counter()
        command("backproject_voxel", *flags)
        there = time.perf_counter() - started
        here = timed(lambda: cr.reconstruct(path, ctf=True, pad=1, device=0).save(ours), 3)
        truth, _ = cr.read_map(path.with_name("truth.mrc"))
        for made in ours, path.with_name("backproject.mrc"):
            if cr.fsc(cr.read_map(made)[0], truth).curve[1:10].mean() < 0.9:
                sys.exit(f"{made.name} is not the true map")
    print(f"2,000 particles: {here:.2f} s, cryoDRGN {there:.2f} s, {there / here:.0f} times")


SECTIONS = {section.__name__: section for section in (step, resident, table, epoch, cryodrgn)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", cr.Notice)
    torch.manual_seed(0)
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU")
    for name in sys.argv[1:] or SECTIONS:
        print(f"== {name}", flush=True)
        SECTIONS[name]()
