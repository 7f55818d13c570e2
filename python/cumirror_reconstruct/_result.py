"""What a reconstruction gives."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Any

from . import _display, _files
from ._analysis import Curve, Fsc, Postprocessed
from ._checks import StrPath
from ._kinds import Array
from ._native import Error

_MOST_SHOWN = 30


@dataclass(frozen=True)
class ResLog:
    """How the resolution improves with the number of particles, in nested random subsets."""

    particles: list[int]
    resolutions: list[float | None]
    """In Å, for each subset."""
    b_factor: float | None
    """Rosenthal and Henderson's, in Å². `None` unless the resolution improves."""


@dataclass(frozen=True, eq=False)
class Result:
    """A map and what is known of it. A notebook shows its sections and its FSC.

    Maps are `(z, y, x)` of float32: the same kind of array as the images, or NumPy's for a table.
    """

    map: Array = field(repr=False)
    half1: Array = field(repr=False)
    """`None` without `halves`, as is all that is made from them."""
    half2: Array = field(repr=False)
    pixel_size: float
    """In Å."""
    particles: int
    """How many went into the map."""
    curves: Fsc | None
    """All the FSC curves of the half maps."""
    postprocessed: Postprocessed | None = field(repr=False)
    reslog: ResLog | None = field(repr=False)
    notices: list[str] = field(repr=False)
    device: str
    """What the particles were inserted on."""
    seconds: float = field(repr=False)
    """From the first image until the last was in the sums."""

    @property
    def fsc(self) -> Curve | None:
        """For shells 0 to half the box: corrected for the mask, or else unmasked."""
        return None if self.curves is None else self.curves.curve

    @property
    def resolution(self) -> float | None:
        """In Å, where `fsc` falls below 0.143."""
        return None if self.curves is None else self.curves.resolution

    def save(self, path: StrPath) -> None:
        """Writes the map, and beside it all that was made with it, under the program's names.

        Those end in `_half1`, `_half2`, `_fsc.star`, `_mask`, `_postprocess` and
        `_postprocess_fsc.xml`. A failure leaves earlier files as they were.
        """
        _files.write_beside(path, *self._outputs(""), self.pixel_size)

    def _outputs(self, infix: str) -> tuple[dict[str, Array], dict[str, bytes]]:
        maps = {"": self.map, "_half1": self.half1, "_half2": self.half2}
        texts = {} if self.curves is None else {"_fsc.star": self.curves._star}
        if self.postprocessed is not None:
            maps |= {"_postprocess": self.postprocessed.map, "_mask": self.postprocessed.mask}
            texts["_postprocess_fsc.xml"] = self.postprocessed._xml
        return (
            {infix + name: volume for name, volume in maps.items()},
            {infix + name: text for name, text in texts.items()},
        )

    def _repr_html_(self) -> str:
        title = (
            f"{self.particles:,} particles, {self.map.shape[0]}³ voxels of {self.pixel_size:g} Å"
        )
        figures = [_display.slices((self.postprocessed or self).map)]
        if self.curves is not None:
            title += f", {_display.resolution(self.resolution)}"
            figures.append(self.curves._plot())
        return _display.page(title, figures, self.notices)


class Results(dict[Any, Result]):
    """A result for each label, in ascending order. A notebook shows them one below another."""

    def save(self, path: StrPath) -> None:
        """Writes each as `Result.save` does, with `_LABEL` added to the name: all, or none.

        A character of a label that does not belong in a file's name becomes `_`.
        """
        maps: dict[str, Array] = {}
        texts: dict[str, bytes] = {}
        for label, result in self.items():
            own_maps, own_texts = result._outputs("_" + re.sub(r"[^\w.+-]", "_", str(label))[-100:])
            if maps.keys() & own_maps.keys():
                raise Error(f"the label {label!r} gives another's file name; save each by itself")
            maps, texts = maps | own_maps, texts | own_texts
        if self:
            _files.write_beside(path, maps, texts, next(iter(self.values())).pixel_size)

    def _repr_html_(self) -> str:
        shown = itertools.islice(self.items(), _MOST_SHOWN)
        pages = [_display.heading(f"Label {label}") + one._repr_html_() for label, one in shown]
        more = len(self) - len(pages)
        return "".join(pages) + (_display.heading(f"And {more} more") if more else "")
