"""It behaves like a Python package."""

import base64
import importlib.metadata
import inspect
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import subprocess
import sysconfig
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import error, noise, python, rotations

import cumirror_reconstruct as cr

EXAMPLES = Path(__file__).parents[1] / "examples"
STORED = Path(__file__).parent / "stored"


def long_job():
    """Minutes of work on one thread."""
    return cr.Particles(noise(1, 96, 96), rotations(1))[np.zeros(1_000_000, int)]


def test_it_needs_numpy_alone():
    needs = importlib.metadata.requires("cumirror-reconstruct")
    assert [need for need in needs if "extra" not in need] == ["numpy>=1.26"]
    script = "import sys, cumirror_reconstruct; print('torch' in sys.modules)"
    assert python("-c", script) == "False\n"


def test_the_program_is_installed(tmp_path):
    script = Path(sysconfig.get_path("scripts"), "cumirror-reconstruct")
    for arguments, status, words in [
        (["--version"], 0, f"cumirror-reconstruct {cr.__version__}"),
        (["--i", b"missing\xff.star"], 1, "error: "),
        (["--nonsense"], 2, "--nonsense"),
    ]:
        done = subprocess.run([script, *arguments], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == status and words in done.stdout + done.stderr


def test_every_public_name_has_a_docstring():
    assert [name for name in cr.__all__ if not inspect.getdoc(getattr(cr, name))] == []


def test_every_flag_of_the_program_is_a_keyword():
    flags = re.findall(
        r"^ +--([\w-]+)", python("-m", "cumirror_reconstruct", "--help"), re.MULTILINE
    )
    keywords = {*inspect.signature(cr.reconstruct).parameters, *cr._keywords.HELP}
    others = {flag.replace("-", "_") for flag in flags} - keywords
    assert len(flags) > 40 and others <= {"i", "o", "verb", "pipeline_control", "dry_run"}


def test_type_checkers_know_every_keyword():
    keywords = cr._keywords
    known = {*cr._reconstruct.Keywords.__annotations__, "class", "by", "reslog"}
    assert keywords.HELP.keys() - known == keywords.READ_PARTICLES_ONLY | keywords.PROGRAM_ONLY
    assert known - keywords.HELP.keys() == {"device", "j", "memory", "progress"}


@pytest.mark.parametrize("stage", ["inversion", "mask", "postprocess", "projection"])
def test_ctrl_c_is_heard_while_a_long_step_is_at_work(stage):
    script = """
import os, signal, sys, threading, numpy as np, cumirror_reconstruct as cr
signal.signal(signal.SIGINT, signal.default_int_handler)
cube, poses = np.random.default_rng(0).random((256,) * 3, np.float32), np.eye(3)[None]
call = {
    "inversion": lambda: cr.reconstruct(cr.Particles(cube[:1], poses), method="blob", device="cpu"),
    "mask": lambda: cr.make_mask(cube, 1, ini_threshold=0.5),
    "postprocess": lambda: cr.postprocess(cube, cube.T, 1, cube, adhoc_bfac=0),
    "projection": lambda: cr.project(cube, poses.repeat(2000, 0), device="cpu"),
}[sys.argv[1]]
def interrupt():
    while threading.active_count() < 3:
        pass
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt, daemon=True).start()
try:
    call()
except KeyboardInterrupt:
    print("heard")
"""
    assert python("-c", script, stage) == "heard\n"


def test_a_result_that_the_first_release_pickled_opens_and_saves(tmp_path):
    result = pickle.loads((STORED / "result-0.1.pickle").read_bytes())
    assert result.particles == 200 and result.fsc[1] > 0.9 and result.resolution > 6
    assert result.reslog.particles[-1] == 200 and "<svg" in result._repr_html_()
    assert "<svg" in result.postprocessed._repr_html_()
    result.save(tmp_path / "map.mrc")
    result.postprocessed.save(tmp_path / "sharp.mrc")
    assert error(result.half2, tmp_path / "map_half2.mrc") == 0
    assert error(result.postprocessed.map, tmp_path / "sharp.mrc") == 0
    assert "_rlnResolution" in (tmp_path / "map_fsc.star").read_text()


def test_particles_that_the_first_release_pickled_open(tmp_path, monkeypatch):
    """Each comes with the values that it showed in that release."""
    shutil.copy(STORED / "particles-0.1.star", tmp_path / "particles.star")
    monkeypatch.chdir(tmp_path)
    stored = (STORED / "particles-0.1.pickle").read_bytes()
    cases = pickle.loads(stored)
    for particles, shown in cases.values():
        for name in "rows", "rotations", "shifts_angstrom", "halves", "pixel_size":
            np.testing.assert_allclose(getattr(particles, name), shown[name], atol=1e-5)
        for name, values in vars(shown["ctf"]).items():
            np.testing.assert_allclose(getattr(particles.ctf, name), values, rtol=1e-6)
        assert (particles.weights == 0.5).all()
    particles, shown = cases["arrays"]
    assert error(cr.reconstruct(particles, device="cpu").map, shown["map"]) < 1e-4

    Path("particles.star").write_text(
        Path("particles.star").read_text().replace("_rlnOriginXAngst", "_rlnOther")
    )
    with pytest.raises(cr.Error, match="has changed since"):
        pickle.loads(stored)


def test_ctrl_c_stops_a_run_while_other_threads_go_on():
    seen, begun = [], threading.Event()

    def interrupt():
        begun.wait()
        os.kill(os.getpid(), signal.SIGINT)

    def progress(done, total):
        seen.append(done)
        if done:
            begun.set()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        cr.reconstruct(long_job(), device="cpu", j=1, progress=progress)
    signal.signal(signal.SIGINT, before)
    assert 0 < seen[-1] < 500_000 and seen == sorted(seen)


def test_projection_releases_the_lock():
    call = threading.Thread(target=cr.project, args=(noise(96, 96, 96), rotations(2000)))
    times = [time.monotonic()]
    call.start()
    while call.is_alive():
        time.sleep(0.001)
        times.append(time.monotonic())
    assert len(times) > 20


def test_progress_is_shown_only_where_it_is_wanted(particles, capfd):
    calls = []
    cr.reconstruct(particles, progress=lambda *numbers: calls.append(numbers))
    cr.reconstruct(particles)
    assert calls[-1] == (400, 400) and capfd.readouterr() == ("", "")
    cr.reconstruct(long_job()[:2000], device="cpu", j=1, progress=True)
    assert "/2,000 particles" in capfd.readouterr().err


def test_notices_are_warnings_at_the_callers_line(particles):
    with pytest.warns(cr.Notice, match="`sectors` has no effect") as caught:
        result = cr.reconstruct(particles, sectors=4, device="cpu")
    assert [str(one.message) for one in caught] == result.notices
    assert caught[0].filename == __file__


def test_a_notebook_shows_sections_and_curves(reference):
    page = ElementTree.fromstring(
        reference._repr_html_().replace('"><figcaption', '"/><figcaption')
    )
    pictures = [base64.b64decode(one.get("src").split(",")[1]) for one in page.iter("img")]
    assert [picture[1:4] for picture in pictures] == [b"PNG"] * 3
    assert len(page.find(".//polyline").get("points").split()) == 13
    assert f"{reference.resolution:.2f} Å" in "".join(page.itertext())


def map_of(particles):
    return cr.reconstruct(particles, ctf=True, halves=True, device="cpu")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_particles_and_results_travel_to_and_from_a_forked_worker(particles, reference):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(map_of, (particles,)).get(timeout=120)
    assert error(result.map, reference.map) < 1e-5


def test_the_example_of_clusters(table, particles, tmp_path):
    labels = np.arange(400) // 250
    (tmp_path / "labels.pkl").write_bytes(pickle.dumps(labels))
    python(EXAMPLES / "cluster_maps.py", table, "labels.pkl", cwd=tmp_path)
    assert error(map_of(particles[250:]).map, tmp_path / "cluster_1.mrc") < 1e-4


def test_the_example_of_refinement(device, tmp_path):
    said = python(EXAMPLES / "refine_poses.py", tmp_path, "--device", device)
    rounds = re.findall(r"([\d.]+)° and defoci ([\d.]+) Å off, ([\d.]+) Å", said)
    degrees, defoci, resolutions = np.array(rounds, float).T
    assert degrees[-1] < degrees[0] / 2 and resolutions[-1] < 0.8 * resolutions[0]
    assert defoci[-1] < defoci[0] / 2
    start, refined = (cr.reconstruct(tmp_path / f"{name}.star") for name in ("start", "refined"))
    assert error(refined.map, tmp_path / "truth.mrc") < 0.8 * error(
        start.map, tmp_path / "truth.mrc"
    )
