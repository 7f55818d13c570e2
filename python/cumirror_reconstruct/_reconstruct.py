"""From particles to maps."""

import os
import textwrap
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _checks, _engines, _groups, _keywords, _native
from ._checks import StrPath
from ._engines import Device
from ._interruptible import Progress, run_interruptibly
from ._keywords import AccumulatorKeywords, LocresKeywords
from ._kinds import NUMPY, Array
from ._native import Error
from ._particles import Particles, read_particles
from ._result import Result, Results, results_of

Labels = str | os.PathLike[str] | ArrayLike


class Keywords(AccumulatorKeywords, LocresKeywords, total=False):
    """For type checkers: the keywords that every form of the call takes."""

    first: int | None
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
    **keywords: Unpack[Keywords],
) -> Result: ...
@overload
def reconstruct(
    particles: Particles | StrPath, *, class_: Literal["all"], **keywords: Unpack[Keywords]
) -> Results: ...
@overload
def reconstruct(
    particles: Particles | StrPath,
    *,
    class_: int | None = None,
    by: Labels,
    **keywords: Unpack[Keywords],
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
    **keywords: Any,
) -> Result | Results:
    """Makes the map that `cumirror-reconstruct` makes, by the method of `relion_reconstruct`.

    The keywords are the program's flags, such as `sym="D2"`, `halves=True` or `maxres=8`; all are
    listed at the end. The particles' CTF is corrected, if they have one, unless `ctf=False`.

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
    is_file = isinstance(particles, str | os.PathLike)
    reading = {
        name: keywords.pop(name)
        for name in _keywords.READ_PARTICLES_ONLY & keywords.keys()
        if is_file
    }
    _keywords.check_names(keywords)
    maps = {"mask": mask, "subtract": subtract, "postprocess": postprocess, "reslog": reslog}
    options = _keywords.converted({"class": class_, **maps, **keywords})
    _native.check_values(options)

    source: object
    grouping, labels = None, dict[str, Any]()
    if is_file and all(isinstance(one, str | os.PathLike | None) for one in (by, ind)):
        kind, engine = NUMPY, _engines.engine(_engines.gpus_for(device), j, memory)
        source = _checks.path(particles, "particles")
        options |= _keywords.converted({"by": by, "ind": ind, **reading})
    else:
        if isinstance(particles, str | os.PathLike):
            shared = {name: keywords.get(name, False) for name in ("skip_bad", "trust_table")}
            size = options.get("angpix")
            size = size if isinstance(size, float) and size > 0 else None
            particles = read_particles(particles, pixel_size=size, **shared, **reading)
        particles = Particles._given(particles)
        rows = None if ind is None else _groups.rows_of(ind, particles._source.rows)
        if rows is not None:
            particles = particles[np.isin(particles.rows, rows)]
        if _groups.is_column(by):
            options["by"] = by
        elif by is not None:
            if str(options.get("class")).lower() == "all":
                raise Error('give either `class_="all"` or `by`')
            groups, labels = _groups.grouping(_groups.labels_of(particles, by, rows))
            grouping = groups, [*labels]
        kind = particles._source.kind
        engine = _engines.engine(_engines.gpus_for(device, kind.gpu), j, memory)
        source, options = particles._source.to_native(engine), particles._source.keywords | options

    def run(handle: _native.JobHandle) -> dict[str, Any]:
        return _native.reconstruct(handle, source, options, grouping)

    windows = {name: options[name] for name in options.keys() & LocresKeywords.__annotations__}
    results = results_of(run_interruptibly(run, engine, progress), kind, windows)
    if None in results:
        return results[None]
    named = ((str(text), result) for text, result in results.items())
    return Results({labels.get(text, _groups.plain(text)): result for text, result in named})


if reconstruct.__doc__:
    reconstruct.__doc__ += "\n    Other keywords:\n" + "\n".join(
        textwrap.fill(f"{name}: {text}", 100, initial_indent=" " * 8, subsequent_indent=" " * 12)
        for name, text in _keywords.HELP.items()
        if name not in {"class", *reconstruct.__annotations__, *_keywords.PROGRAM_ONLY}
    )
