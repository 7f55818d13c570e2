"""What a result keeps of how it was made, so that it can be saved as the program would save it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _arrays, _native
from ._kinds import Array

Record = dict[str, Any]
"""The settings, notices and inputs of a job, for its report."""


@dataclass(eq=False)
class Provenance:
    """All that the curves of two maps were computed from.

    The native assessment is not pickled. It is computed again if such a result is saved.
    """

    halves: tuple[Array, Array]
    pixel_size: float
    mask: Array
    mask_file: Path | None
    keywords: dict[str, object]
    """The keywords of `postprocess`, but for the mask."""
    record: Record
    facts: dict[str, object] = field(init=False)
    assessment: _native.Assessment | None = None

    def __post_init__(self) -> None:
        assert self.assessment is not None
        subsets, _ = self.assessment.reslog or (None, None)
        names = "has_pixel_size", "is_gold_standard", "last_shell"
        self.facts = {name: getattr(self.assessment, name) for name in names}
        self.facts |= {"pixel_size": self.pixel_size, "subsets": subsets}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "assessment": None}

    def host_mask(self) -> Array:
        return None if self.mask is None else _arrays.host_map(self.mask, "mask")

    def assessed(self, sharpens: bool) -> Callable[[_native.JobHandle], _native.Assessment]:
        """Fetches the arrays now, and returns a function that gives their assessment."""
        if (known := self.assessment) is not None:
            return lambda _: known
        halves = {**self.facts, "maps": tuple(_arrays.host_map(one, "map") for one in self.halves)}
        mask = {} if self.mask is None else {"mask": self.host_mask()}

        def assess(handle: _native.JobHandle) -> _native.Assessment:
            (assessment, _), _, _ = _native.assess(handle, halves, self.keywords | mask, sharpens)
            handle.take_notices()
            return assessment

        return assess
