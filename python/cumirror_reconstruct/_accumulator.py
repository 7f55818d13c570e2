"""A reconstruction that takes its particles in batches."""

import dataclasses
import os
import threading
from typing import Unpack
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from . import _engines, _keywords, _native, _records
from ._checks import StrPath
from ._engines import Device
from ._interruptible import Progress, run_interruptibly
from ._keywords import AccumulatorKeywords
from ._kinds import Array, Kind
from ._native import Error
from ._notices import warn_of
from ._particles import Particles
from ._result import Result, results_of
from ._sources import ArraySource, Stack, TableSource

_MAX_INLINE_BATCH = 4096
"""A batch of more particles than this is never tried on the caller's own thread."""


@dataclasses.dataclass(frozen=True)
class _Started:
    sums: _native.Accumulation
    engine: _native.Engine
    kind: Kind
    process: int


class Accumulator:
    """Sums in Fourier space that stay on the device, and give their map at any time.

        sums = cr.Accumulator(sym="D2")
        for images, rotations, ctf in loader:
            sums.insert(cr.Particles(images, rotations, 1.1, ctf=ctf))
        result = sums.result()

    The result is that of `reconstruct`, whose keywords these are, however the particles are
    batched. The first batch decides what they leave open: the box, the pixel size, the device, and
    the kind of array that maps are. Threads may share one; a forked process may not.
    """

    def __init__(
        self,
        *,
        device: Device = "auto",
        j: int | None = None,
        memory: float | None = None,
        **keywords: Unpack[AccumulatorKeywords],
    ) -> None:
        _keywords.check_names(keywords, without=_keywords.RECONSTRUCT_ONLY)
        self._options = _keywords.converted(keywords)
        _native.check_values(self._options)
        _engines.gpus_for(device)
        self._device, self._limits = device, (j, memory)
        self._started: _Started | None = None
        self._lock, self._latest_batch = threading.Lock(), 0
        # For arrays without half sets: how many images had come before each, and have come in all.
        self._images_before: WeakKeyDictionary[Stack, int] = WeakKeyDictionary()
        self._images = 0

    def __repr__(self) -> str:
        return f"<Accumulator of {self.particles:,} particles>"

    @property
    def particles(self) -> int:
        """How many particles are in the sums."""
        return 0 if (started := self._own()) is None else started.sums.particles

    @property
    def missed(self) -> NDArray[np.intp]:
        """Which of the latest batch are not in the sums, by position.

        After an error or Ctrl-C the others are, so `insert(batch[sums.missed])` goes on from there.
        """
        started = self._own()
        missed = started.sums.missed if started and self._latest_batch else None
        return np.arange(self._latest_batch) if missed is None else np.array(missed, np.intp)

    def insert(self, particles: Particles, *, progress: Progress = False) -> None:
        """Adds a batch. Its images are not used after the call."""
        source = Particles._given(particles)._source
        self._own()
        with self._lock:
            self._latest_batch = len(source)
            if not len(source):
                return
            started = self._started or self._start(source)
            sums, engine = started.sums, started.engine
            sums.forget_missed()
            _engines.require_same_gpu(engine, source.kind.gpu)
            batch = self._with_running_halves(source).to_native(engine)
            if len(source) <= _MAX_INLINE_BATCH and progress is False:
                handle = _native.JobHandle(engine)
                is_done = sums.insert(handle, batch, must_be_quick=True)
                warn_of(handle.take_notices())
                if is_done:
                    return
            run_interruptibly(lambda handle: sums.insert(handle, batch, False), engine, progress)

    def result(self, *, mask: Array | StrPath = None, postprocess: bool = False) -> Result:
        """The maps of all batches so far. More may follow. The keywords are `reconstruct`'s."""
        if (started := self._own()) is None:
            raise Error("no particle has been inserted")
        options = _keywords.converted({"mask": mask, "postprocess": postprocess})
        made = run_interruptibly(
            lambda handle: started.sums.result(handle, options), started.engine
        )
        return results_of(made, started.kind)[None]

    def _own(self) -> _Started | None:
        if self._started is not None and self._started.process != os.getpid():
            raise Error("a forked process cannot use its parent's Accumulator; make one there")
        return self._started

    def _start(self, first: ArraySource | TableSource) -> _Started:
        engine = _engines.engine(_engines.gpus_for(self._device, first.kind.gpu), *self._limits)
        sums = _native.Accumulation(first.keywords | self._options)
        self._started = _Started(sums, engine, first.kind, os.getpid())
        return self._started

    def _with_running_halves(self, source: ArraySource | TableSource) -> ArraySource | TableSource:
        """The batch, with the half sets that it would have if all arrays so far were one."""
        if isinstance(source, TableSource) or source.has_halves:
            return source
        if source.stack not in self._images_before:
            self._images_before[source.stack] = self._images
            self._images += source.rows
        if self._images_before[source.stack] % 2 == 0:
            return source
        records = _records.copy(source.records)
        records["half"] ^= 1
        return dataclasses.replace(source, records=records)
