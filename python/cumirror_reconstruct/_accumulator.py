"""A reconstruction that takes its particles in batches."""

import threading
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from . import _engines, _flags, _native, _progress, _records
from ._checks import StrPath
from ._engines import Device
from ._flags import SumFlags
from ._kinds import Array
from ._native import Error
from ._notices import announce
from ._particles import Particles
from ._progress import Progress
from ._result import Result
from ._run import Run
from ._sources import Feed


class Accumulator:
    """Sums in Fourier space that stay on the device, and give their map at any time.

        sums = cr.Accumulator(ctf=True, sym="D2")
        for images, rotations, ctf in loader:
            sums.insert(cr.Particles(images, rotations, 1.1, ctf=ctf))
        result = sums.result()

    The keywords are those of `reconstruct`. The first batch decides what they leave open: the box,
    the pixel size, the device, and the kind of array that maps are. Threads may share one.
    """

    missed: NDArray[np.intp]
    """Which of the latest batch are not in the sums, by position. After an error or Ctrl-C the
    others are, so `insert(batch[sums.missed])` goes on from there."""

    def __init__(
        self,
        *,
        device: Device = "auto",
        j: int | None = None,
        memory: float | None = None,
        **flags: Unpack[SumFlags],
    ) -> None:
        _flags.check_names(flags, SumFlags)
        _flags.parse(flags)
        _engines.gpus_for(device)
        self._flags, self._device, self._limits = flags, device, (j, memory)
        self._started: tuple[Run, _native.Sums] | None = None
        self._lock, self._count = threading.Lock(), 0
        self.missed = np.zeros(0, np.intp)

    def __repr__(self) -> str:
        return f"<Accumulator of {self._count:,} particles>"

    @property
    def particles(self) -> int:
        """How many are in the sums."""
        return self._count

    def insert(self, particles: Particles, *, progress: Progress = False) -> None:
        """Adds a batch. Its images are not used after the call."""
        particles = Particles._given(particles)
        with self._lock:
            self.missed = np.arange(len(particles))
            if not len(particles):
                return
            with _flags.in_keywords():
                feed = particles._feed(self._flags)
                if self._flags.get("halves"):
                    feed.deal(self._count)
                run, sums = self._started or self._start(particles, feed)
            _engines.require_holder(run.engine, particles._source.kind.gpu)
            run.notice(feed.notices)
            positions = self.missed[feed.positions]

            def note_missed(views: list[int]) -> None:
                self.missed, self._count = positions[views], self._count + feed.counts(views)[0]

            source, words = feed.lend(run.engine), _records.words(feed.records)
            with _progress.shown(progress, len(feed.records)) as advance:
                run.note(sums.insert(source, words, advance, note_missed))

    def _start(self, particles: Particles, feed: Feed) -> tuple[Run, _native.Sums]:
        kind = particles._source.kind
        engine = _engines.engine(_engines.gpus_for(self._device, kind.gpu), *self._limits)
        run = Run(engine, kind, feed, self._flags)
        self._started = run, _native.Sums(run.job)
        announce(run.notices)
        return self._started

    def result(self, *, mask: Array | StrPath = None, postprocess: bool = False) -> Result:
        """The maps of all batches so far. More may follow. The keywords are `reconstruct`'s."""
        with self._lock:
            if self._started is None or not self._count:
                raise Error("no particle has been inserted")
            run, sums = self._started
            fsc_mask = run.mask(mask, postprocess)
            maps = [sums.map(half) for half in ((None, 0, 1) if run.has_halves else (None,))]
            result, _ = run.result(maps, self._count, fsc_mask, postprocess)
            announce(result.notices[len(run.notices) :])
            return result
