"""A simulated project, the public data, and the devices to test on."""

import os
from pathlib import Path

import pytest
from support import program

import cumirror_reconstruct as cr


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run the tests that need a GPU too")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not item.config.getoption("--gpu"):
        pytest.skip("needs a GPU, and --gpu")


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """400 noisy particles, box 24 at 3 Å, in 3 stacks, with shifts, CTFs, halves and classes."""
    folder = tmp_path_factory.mktemp("project")
    flags = "--box 24 --angpix 3 --count 400 --ctf --shift 2 --snr 0.1 --stacks 3 --shuffle"
    program("simulate", "--o", folder, *flags.split())
    path = folder / "particles.star"
    lines = path.read_text().splitlines()
    rows = [index for index, line in enumerate(lines) if "@" in line]
    for number, index in enumerate(rows):
        lines[index] += f" {1 + number % 3}"
    lines.insert(rows[0], "_rlnClassNumber")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def particles(table):
    return cr.read_particles(table)


@pytest.fixture(scope="session")
def arrays(particles):
    """The same particles, as the arguments of `Particles`."""
    return {
        "images": particles.images(),
        "rotations": particles.rotations,
        "pixel_size": particles.pixel_size,
        "shifts_angstrom": particles.shifts_angstrom,
        "ctf": particles.ctf,
        "halves": particles.halves,
    }


@pytest.fixture(scope="session")
def reference(particles):
    return cr.reconstruct(particles, ctf=True, halves=True, device="cpu")


@pytest.fixture(scope="session")
def shared_data():
    beside = Path(__file__).parents[2] / "../shared/data"
    folder = Path(os.environ.get("CUMIRROR_SHARED_DATA", beside)).resolve()
    if not folder.is_dir():
        pytest.skip("the public test data are not here")
    return folder
