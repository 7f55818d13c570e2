"""What the maps of one reconstruction share, and how each becomes a result."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _files, _flags, _native, _records
from ._analysis import Comparison, given_mask
from ._arrays import Floats
from ._checks import StrPath
from ._kinds import Array, Kind
from ._native import Error
from ._notices import announce
from ._result import Result
from ._sources import Feed


class Run:
    """Settings that the first particles have completed, and what has happened since."""

    def __init__(
        self,
        engine: _native.Engine,
        kind: Kind,
        feed: Feed,
        keywords: Mapping[str, object],
        groups: int = 1,
        subtract: Array | StrPath = None,
    ) -> None:
        self.engine, self.kind, self.has_halves = engine, kind, bool(keywords.get("halves"))
        taken = None if subtract is None else _files.given_map(subtract, "subtract")
        grid = {name: value for name, value in feed.grid.items() if keywords.get(name) is None}
        first, flags = _records.words(feed.records[:1]), _flags.parse({**keywords, **grid})
        self.job = _native.Job(engine, flags, feed.lend(engine), first, groups, taken)
        self.notices = [*map(_flags.reworded, self.job.notices), *feed.notices]
        if taken is not None:
            self.notices.append(
                "as in RELION, the result of `subtract` is not a CTF-corrected difference map"
            )
        self.device, self.seconds = "", 0.0

    def notice(self, notices: Iterable[str]) -> None:
        """Announces and keeps those that are new."""
        new = [notice for notice in dict.fromkeys(notices) if notice not in self.notices]
        self.notices += new
        announce(new)

    def note(self, outcome: Mapping[str, Any]) -> None:
        """Takes in what an insertion did."""
        self.device, self.seconds = outcome["device"], self.seconds + outcome["seconds"]
        self.notice(outcome["notices"])
        if count := len(outcome["skipped"]):
            self.notice([f"{count} images have a NaN or infinite pixel, and are left out"])

    def mask(self, value: Array | StrPath, sharpens: bool) -> Floats | None:
        if (value is not None or sharpens) and not self.has_halves:
            raise Error(f"`{'postprocess' if sharpens else 'mask'}` needs `halves=True`")
        return given_mask(value, self.job.side, sharpens, self.notice)

    def result(
        self, maps: list[_native.Floats], particles: int, mask: Floats | None, postprocess: bool
    ) -> tuple[Result, Comparison | None]:
        """`maps` are the full map and any half maps."""
        (full, *halves), size = map(np.asarray, maps), self.job.pixel_size
        notices, comparison, postprocessed = list(self.notices), None, None
        if postprocess and mask is None:
            made, found = _native.automatic_mask(self.engine, full, size)
            mask = np.asarray(made)
            if not found:
                notices.append("no particle stands out from the solvent, so the mask is a ball")
        if halves:
            pair = halves[0], halves[1]
            comparison = Comparison(self.engine, pair, mask, size, self.job.last_shell)
            postprocessed = comparison.sharpen(self.kind) if postprocess else None
            notices += (postprocessed or comparison.fsc).notices
        half1, half2 = map(self.kind.from_numpy, halves) if halves else (None, None)
        result = Result(
            map=self.kind.from_numpy(full),
            half1=half1,
            half2=half2,
            pixel_size=size,
            particles=particles,
            curves=None if comparison is None else comparison.fsc,
            postprocessed=postprocessed,
            reslog=None,
            notices=notices,
            device=self.device,
            seconds=self.seconds,
        )
        return result, comparison
