"""From particles to maps."""

import dataclasses
import os
from typing import Any, Literal, Unpack, overload

from numpy.typing import ArrayLike

from . import _engines, _flags, _groups, _progress, _records
from ._checks import StrPath
from ._engines import Device
from ._flags import Flags
from ._kinds import Array
from ._native import Error
from ._notices import announce
from ._particles import Particles, read_particles
from ._progress import Progress
from ._result import ResLog, Result, Results
from ._run import Run

Labels = str | os.PathLike[str] | ArrayLike


class _Wishes(Flags, total=False):
    ind: Array | StrPath
    mask: Array | StrPath
    subtract: Array | StrPath
    postprocess: bool
    device: Device
    j: int | None
    memory: float | None
    progress: Progress


@overload
def reconstruct(
    particles: Particles | StrPath,
    *,
    class_: int | None = None,
    by: None = None,
    reslog: bool = False,
    **flags: Unpack[_Wishes],
) -> Result: ...
@overload
def reconstruct(
    particles: Particles | StrPath, *, class_: Literal["all"], **flags: Unpack[_Wishes]
) -> Results: ...
@overload
def reconstruct(
    particles: Particles | StrPath,
    *,
    class_: int | None = None,
    by: Labels,
    **flags: Unpack[_Wishes],
) -> Results: ...
def reconstruct(
    particles: Particles | StrPath,
    *,
    class_: int | Literal["all"] | None = None,
    by: Labels | None = None,
    ind: Array | StrPath = None,
    mask: Array | StrPath = None,
    subtract: Array | StrPath = None,
    postprocess: bool = False,
    reslog: bool = False,
    device: Device = "auto",
    j: int | None = None,
    memory: float | None = None,
    progress: Progress = None,
    **flags: Any,
) -> Result | Results:
    """Makes the map that `cumirror-reconstruct` and `relion_reconstruct` make.

    The keywords are the program's flags, such as `ctf=True`, `sym="D2"`, `halves=True`,
    `angpix=2.0` or `maxres=8`: `cumirror-reconstruct --help` describes them all. Those below take
    more than the flag does.

    Args:
        particles: Or the path of their table.
        class_: Use only this class of the table, or make a map of each with `"all"`.
        by: Make a map for each label, reading each image once. It is an array with a label for
            each particle, the name of a column, or a file with a label for each row.
        ind: Use only these rows, counted from 0: an array or a file.
        mask: For the FSC of the half maps: an array or a file. The maps are not masked.
        subtract: A map, or its file, whose projections are taken out of the images.
        postprocess: Make half maps and a sharpened map, and a mask if none is given.
        reslog: Make half maps, and find the resolution of nested random subsets too.
        device: `"auto"`, `"cpu"`, or GPU numbers such as `0` or `[0, 1]`. Images on a GPU are
            worked on there.
        j: CPU threads. By default one for each core.
        memory: The most GiB to take on the device.
        progress: `True` for a line on standard error, or a function of the particles done and
            their total. By default the line is shown in a terminal or a notebook.

    Returns:
        A `Result`, or with `by` or `class_="all"` a dictionary of them by label.
    """
    class_ = flags.pop("class", class_)
    if isinstance(particles, str | os.PathLike):
        reading = {name: flags.pop(name) for name in _flags.READING if name in flags}
        _flags.check_names(flags, Flags)
        size = _flags.parse(flags).pixel_size
        reading |= {"pixel_size": size, "skip_bad": flags.get("skip_bad", False)}
        particles = read_particles(particles, **reading)
    _flags.check_names(flags, Flags)
    particles = Particles._given(particles)
    if ind is not None:
        particles = _groups.of_rows(particles, ind)
    if postprocess or reslog:
        flags["halves"] = True
    column = _column(class_, by, reslog)
    keywords = {**flags, "class": None if column == _groups.CLASS else class_}

    engine = _engines.engine(_engines.gpus_for(device, particles._source.kind.gpu), j, memory)
    with _flags.in_keywords():
        feed, labels = _groups.feed(particles, keywords, column, by)
        run = Run(engine, particles._source.kind, feed, keywords, len(labels or [0]), subtract)
    announce(run.notices)
    fsc_mask = run.mask(mask, postprocess)
    words = _records.words(feed.records)
    with _progress.shown(progress, len(feed.records)) as advance:
        if reslog:
            outcome, made, growth = run.job.run_subsets(feed.lend(engine), words, advance, fsc_mask)
        else:
            outcome, made = run.job.run(feed.lend(engine), words, advance)
    run.note(outcome)
    counts = feed.counts(outcome["skipped"], len(made))
    if not any(made):
        raise Error("every image has a NaN or infinite pixel")

    if labels is None:
        result, comparison = run.result(made[0], counts[0], fsc_mask, postprocess)
        if reslog and comparison is not None:
            points, b_factor = growth.reslog(comparison.native, mask is not None)
            sizes, resolutions = map(list, zip(*points, strict=True))
            result = dataclasses.replace(result, reslog=ResLog(sizes, resolutions, b_factor))
        announce(result.notices[len(run.notices) :])
        return result
    results = Results()
    for label, maps, count in zip(labels, made, counts, strict=True):
        notices = ["every image is bad, so there is no map"]
        if maps:
            results[label], _ = run.result(maps, count, fsc_mask, postprocess)
            notices = results[label].notices[len(run.notices) :]
        announce(f"label {label!r}: {notice}" for notice in notices)
    return results


def _column(class_: object, by: object, reslog: bool) -> str | None:
    """The column of the table that has the labels, if one has."""
    each_class = isinstance(class_, str) and class_.lower() == "all"
    if each_class and by is not None:
        raise Error('give either `class_="all"` or `by`')
    if reslog and (each_class or by is not None):
        raise Error('`reslog` is for one map, and `by` or `class_="all"` makes several')
    if each_class:
        return _groups.CLASS
    is_column = isinstance(by, str) and by and "." not in by and not os.path.isfile(by)
    return str(by) if is_column else None
