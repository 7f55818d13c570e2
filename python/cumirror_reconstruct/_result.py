"""What a reconstruction gives."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _arrays, _checks, _display, _groups, _native, _release_0_1
from ._analysis import Curve, Fsc, Postprocessed
from ._checks import StrPath
from ._interruptible import run_interruptibly
from ._kinds import Array, Kind
from ._provenance import Provenance, Record
from ._resolution import LocalResolution

_MAX_SHOWN = 30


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
    """How many particles went into the map."""
    curves: Fsc | None
    """All the FSC curves of the half maps."""
    postprocessed: Postprocessed | None = field(repr=False)
    reslog: ResLog | None = field(repr=False)
    notices: list[str] = field(repr=False)
    device: str
    """The device that the particles were inserted on."""
    seconds: float = field(repr=False)
    """The time from the first image until the last was in the sums."""
    locres: LocalResolution | None = field(default=None, repr=False)
    """The local resolution, if the keyword `locres` asked for it."""
    _record: Record | None = field(default=None, repr=False)
    _provenance: Provenance | None = field(default=None, repr=False)
    _is_mask_made: bool = field(default=False, repr=False)

    @property
    def fsc(self) -> Curve | None:
        """For shells 0 to half the box: the curve that gave the resolution."""
        return None if self.curves is None else self.curves.curve

    @property
    def resolution(self) -> float | None:
        """In Å: the last shell above 0.143, as in RELION."""
        return None if self.curves is None else self.curves.resolution

    def save(self, path: StrPath) -> None:
        """Writes the map, and beside it all that the program writes, the report included.

        It writes all or none. It replaces none of the job's inputs, and no mask of the user's.
        """
        if self._record is None:
            return _release_0_1.save_results(path, {"": self})
        _save(path, [self], None)

    def _repr_html_(self) -> str:
        title = (
            f"{self.particles:,} particles, {self.map.shape[0]}³ voxels of {self.pixel_size:g} Å"
        )
        figures = [_display.slices((self.postprocessed or self).map)]
        if self.curves is not None:
            title += f", {self.curves._title()}"
            figures.append(self.curves._plot())
        return _display.page(title, figures, self.notices)


class Results(dict[Any, Result]):
    """A result for each label, in ascending order. A notebook shows them one below another."""

    def save(self, path: StrPath) -> None:
        """Writes each as `Result.save` does, with `_LABEL` added to the name: all, or none.

        A character of a label that does not belong in a file's name becomes `_`.
        """
        labels = [_groups.text(label) for label in self]
        if any(result._record is None for result in self.values()):
            infixes = ("_" + re.sub(r"[^\w.+-]", "_", label)[-100:] for label in labels)
            _release_0_1.save_results(path, dict(zip(infixes, self.values(), strict=True)))
        elif self:
            _save(path, [*self.values()], labels)

    def _repr_html_(self) -> str:
        shown = itertools.islice(self.items(), _MAX_SHOWN)
        pages = [_display.heading(f"Label {label}") + one._repr_html_() for label, one in shown]
        more = len(self) - len(pages)
        return "".join(pages) + (_display.heading(f"And {more} more") if more else "")


def results_of(
    made: dict[str, Any], kind: Kind, windows: Mapping[str, object] | None = None
) -> dict[str | None, Result]:
    """The outcome of a native job, by each label's text. `windows` are its `locres` keywords."""

    def array(voxels: _native.Floats | None) -> Array:
        return None if voxels is None else kind.from_numpy(np.asarray(voxels))

    size, record, results = made["pixel_size"], made["record"], {}
    voxels, mask_file = made["mask"] or (None, None)
    given_mask = array(voxels)
    for product in made["products"]:
        volume, made_mask = array(product["map"]), array(product["made_mask"])
        half1, half2 = map(array, product["halves"] or (None, None))
        curves = postprocessed = reslog = locres = provenance = None
        if product["assessed"] is not None:
            assessment, sharpened = product["assessed"]
            curves = Fsc._of(assessment, volume.shape[0], size)
            mask = given_mask if made_mask is None else made_mask
            keywords: dict[str, object] = {"auto_bfac": True, **(windows or {})}
            locres = LocalResolution._of(assessment, kind)
            provenance = Provenance(
                (half1, half2), size, mask, mask_file, keywords, record, assessment
            )
            if sharpened is not None:
                postprocessed = Postprocessed._of(array(sharpened), curves, locres, provenance)
            if assessment.reslog is not None:
                subsets, b_factor = assessment.reslog
                reslog = ResLog([one[0] for one in subsets], [one[1] for one in subsets], b_factor)
        results[product["label"]] = Result(
            map=volume,
            half1=half1,
            half2=half2,
            pixel_size=size,
            particles=product["particles"],
            curves=curves,
            postprocessed=postprocessed,
            reslog=reslog,
            notices=product["notices"],
            device=made["device"],
            seconds=made["seconds"],
            locres=locres,
            _record=record,
            _provenance=provenance,
            _is_mask_made=made_mask is not None,
        )
    return results


def _save(path: StrPath, results: Sequence[Result], labels: list[str] | None) -> None:
    file = _checks.path(path, "path")
    records = {id(one._record): one._record for one in results if one._record is not None}.values()
    record = {**next(iter(records)), "inputs": [one for own in records for one in own["inputs"]]}
    kept = [_arrays_of(result) for result in results]
    assessing = [
        one._provenance.assessed(sharpens=one.postprocessed is not None)
        if one._provenance
        else None
        for one in results
    ]

    def save(handle: _native.JobHandle) -> None:
        for arrays, assess in zip(kept, assessing, strict=True):
            arrays["assessment"] = assess and assess(handle)
        _native.save_maps(handle, file, kept, labels, record)

    run_interruptibly(save)


def _arrays_of(result: Result) -> dict[str, object]:
    """A result's arrays on the host, as the native part takes them."""
    provenance, sharpened = result._provenance, result.postprocessed
    volume = _arrays.host_map(result.map, "map")
    halves = (
        _arrays.host_map(one, "half map", len(volume)) for one in (result.half1, result.half2)
    )
    return {
        "particles": result.particles,
        "pixel_size": result.pixel_size,
        "map": volume,
        "halves": None if provenance is None else tuple(halves),
        "sharpened": sharpened and _arrays.host_map(sharpened.map, "sharpened map", len(volume)),
        "mask": provenance and provenance.host_mask(),
        "mask_file": provenance and provenance.mask_file,
        "is_mask_made": result._is_mask_made,
    }
