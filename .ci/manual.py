"""Runs the manual's command lines and Python examples on a simulated project, and checks its links.

It needs the installed package, with the program, and PyTorch. `.ci/python` calls it.
"""

import gzip
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir
from pathlib import Path

import numpy as np
import torch

import cumirror_reconstruct as cr

REPOSITORY = Path(__file__).resolve().parents[1]
PROGRAM = "cumirror-reconstruct"
STACK = "extracted.mrcs"

OTHER_TOOLS = {
    *("cargo", "rustup", "cumirror-build", "cd", "cp", "echo", "sudo"),
    *("pip", "maturin", "pytest", "python"),
}
"""These install, build, test or benchmark. The other scripts of CI do what can be done of that."""

VARIABLES = re.compile(r"^(export )?(\w+=(\(.*\)|\S*) ?)+")
"""The shell variables that a line sets, before its tool if it has one."""

STAND_INS = {
    r"^cargo run --release --": PROGRAM,
    rf"^(mpirun|srun) .*?(?={PROGRAM})": "",
}
"""The installed program stands in for a fresh build, and one process for a cluster's."""


def pages() -> list[Path]:
    listed = subprocess.check_output(["git", "ls-files", "*.md"], cwd=REPOSITORY, text=True)
    return [REPOSITORY / name for name in listed.split()]


def blocks(text: str, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def command_lines(text: str) -> Iterator[str]:
    """The program's lines in a page's shell blocks."""
    for line in "".join(blocks(text, "sh")).replace("\\\n", " ").splitlines():
        for pattern, stand_in in STAND_INS.items():
            line = re.sub(pattern, stand_in, line)
        tool = VARIABLES.sub("", line).partition(" ")[0]
        if tool == PROGRAM:
            yield line
        elif tool and not tool.startswith(("#", "tools/")) and tool not in OTHER_TOOLS:
            sys.exit(f"nothing checks this line of the manual: {line}")


def table_lines(text: str) -> list[str]:
    """The program's lines in a table whose last column is what follows its name."""
    table = text.partition(f"| After `{PROGRAM}` |")[2].partition("\n\n")[0]
    return [f"{PROGRAM} {rest}" for rest in re.findall(r"\| `([^`]+)` \|$", table, re.MULTILINE)]


def run(line: str) -> None:
    """A line that names GPUs must get as far as opening them, on a machine that has none."""
    environment = os.environ | {"SLURM_CPUS_PER_TASK": "2", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
    if not ("cannot use GPU" in done.stderr if "--device 0" in line else done.returncode == 0):
        sys.exit(f"{line}\nended with status {done.returncode}:\n{done.stderr}")


def write_relion_table(simulated: Path) -> None:
    """The simulated table, with a stack of another name and the columns that a refinement adds."""
    Path("particles_0001.mrcs").rename(STACK)
    lines = simulated.read_text().replace("particles_0001.mrcs", STACK).splitlines()
    rows = [index for index, line in enumerate(lines) if "@" in line]
    for number, index in enumerate(rows):
        lines[index] += f" {1 + number // 2 % 2} {number % 9 / 9}"
    lines.insert(rows[0], "_rlnClassNumber\n_rlnMaxValueProbDistribution")
    simulated.unlink()
    for name in "run_data.star", "Refine3D/job042/run_data.star":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("\n".join(lines) + "\n")


def write_xmipp_table(particles: cr.Particles) -> None:
    labels = ["image", "angleRot", "angleTilt", "anglePsi"]
    columns = [
        particles[f"rln{name}"] for name in ("ImageName", "AngleRot", "AngleTilt", "AnglePsi")
    ]
    rows = [" ".join(map(str, row)) for row in zip(*columns, strict=True)]
    header = ["# XMIPP_STAR_1 *", "data_noname", "loop_", *(f"_{label}" for label in labels)]
    Path("images.xmd").write_text("\n".join(header + rows) + "\n")


def write_cryosparc_job(particles: cr.Particles) -> None:
    """The same images and defoci, in random poses."""
    count, ctf = len(particles), particles.ctf
    assert ctf is not None
    Path("CS-project/J11").mkdir(parents=True)
    shutil.copy(STACK, "CS-project/J11/extract.mrc")
    alignments = {
        "alignments3D/pose": np.random.default_rng(0).normal(size=(count, 3)),
        "alignments3D/shift": np.zeros((count, 2)),
        "alignments3D/psize_A": np.full(count, particles.pixel_size),
    }
    passthrough = {
        "blob/path": np.full(count, b"J11/extract.mrc"),
        "blob/idx": np.arange(count, dtype=np.uint32),
        "blob/psize_A": np.full(count, particles.pixel_size),
        "ctf/df1_A": ctf.defocus_u,
        "ctf/accel_kv": ctf.voltage_kv,
        "ctf/cs_mm": ctf.cs_mm,
        "ctf/amp_contrast": ctf.amplitude_contrast,
    }
    group = "group:\n  type: particle\nresults:\n"
    for name, own in ("J12_particles.cs", alignments), ("J12_passthrough.cs", passthrough):
        fields = {"uid": np.arange(1, count + 1, dtype=np.uint64), **own}
        records = np.zeros(count, [(key, one.dtype, one.shape[1:]) for key, one in fields.items()])
        for key, values in fields.items():
            records[key] = values
        with open(name, "wb") as file:
            np.save(file, records)
        for slot in sorted({key.partition("/")[0] for key in own}):
            group += f"  {slot}:\n    metafile: '>{name}'\n"
    Path("J12_particles.csg").write_text(group)


def write_project() -> None:
    """Every file that an example expects its reader to have, in the working directory."""
    run(f"{PROGRAM} simulate --o . --box 32 --angpix 3 --count 400 --ctf --shift 1 --snr 0.5")
    write_relion_table(Path("particles.star"))
    particles = cr.read_particles("run_data.star")
    write_xmipp_table(particles)
    write_cryosparc_job(particles)
    labels = np.arange(len(particles)) // 200
    np.save("kmeans_labels.npy", labels)
    Path("labels.pkl").write_bytes(pickle.dumps(labels))
    np.savetxt("rows.txt", np.arange(0, len(particles), 3), "%d")
    Path("emd_1234.map.gz").write_bytes(gzip.compress(Path("truth.mrc").read_bytes()))
    for arguments in [
        "--i run_data.star --o map.mrc --ctf --halves",
        "mask --i map.mrc --o mask.mrc --lowpass 15 --extend_inimask 3 --width_soft_edge 3",
        "mask --denovo --box_size 32 --angpix 3 --outer_radius 6 --center_z 4 --o domain.mrc",
        "subtract --i run_data.star --map map.mrc --mask domain.mrc --o earlier --recenter_on_mask",
        "simulate --tomo --o tilts --box 64 --count 8 --tilts 5 --stacks 1 --snr 1",
    ]:
        run(f"{PROGRAM} {arguments}")
    shutil.copy("earlier/particles.star", "chosen.star")
    Path("optimisation_set.star").write_text(
        "data_\n_rlnTomoParticlesFile tilts/particles.star\n"
        "_rlnTomoTomogramsFile tilts/tomograms.star\n"
    )


def variables_for(example: str) -> dict[str, object]:
    """The arrays that the Python examples expect their reader to have."""
    particles = cr.read_particles("run_data.star")
    ctf = particles.ctf
    assert ctf is not None
    table = "optimisation_set.star" if "optimisation_set" in example else "run_data.star"
    return {
        "cr": cr,
        "images": torch.from_numpy(particles.images()),
        "volume": cr.read_map("map.mrc")[0],
        "rotations": torch.tensor(particles.rotations, requires_grad=True),
        "shifts": particles.shifts_angstrom,
        "u": ctf.defocus_u,
        "v": ctf.defocus_v,
        "a": ctf.angle_degrees,
        "labels": np.unique(cr.read_particles(table).rows) // 2 % 2,
    }


def fresh_project() -> AbstractContextManager[None]:
    return chdir(shutil.copytree(Path("project"), Path(tempfile.mkdtemp(dir="."), "project")))


def run_examples(page: Path) -> int:
    """A page's shell blocks run one after another, and each other example by itself."""
    text = page.read_text()
    lines, rows, examples = list(command_lines(text)), table_lines(text), blocks(text, "python")
    for script in filter(None, [lines, *([row] for row in rows)]):
        with fresh_project():
            for line in script:
                run(line)
    for example in examples:
        with fresh_project():
            exec(compile(example, page, "exec"), variables_for(example))
    return len(lines) + len(rows) + len(examples)


def broken_links(page: Path) -> Iterator[str]:
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r"\]: (\S+\.md\S*)", text):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        if "://" not in target and not (file.exists() and (not anchor or anchor in anchors(file))):
            yield f"{page.relative_to(REPOSITORY)}: {target} leads nowhere"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def main() -> None:
    if broken := [link for page in pages() for link in broken_links(page)]:
        sys.exit("\n".join(broken))
    warnings.simplefilter("ignore", cr.Notice)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("project").mkdir()
        with chdir("project"):
            write_project()
        for page in pages():
            started = time.monotonic()
            if count := run_examples(page):
                name, seconds = page.relative_to(REPOSITORY), time.monotonic() - started
                print(f"{name}: {count} examples ran in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
