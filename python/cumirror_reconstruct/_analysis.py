"""The FSC, masks and sharpening. Of these, only local resolution uses a GPU."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _display, _engines, _keywords, _native, _release_0_1
from ._checks import StrPath
from ._engines import Device
from ._interruptible import run_interruptibly
from ._keywords import LocresKeywords
from ._kinds import Array, kind_of
from ._provenance import Provenance
from ._resolution import ByDirection, LocalResolution

Curve = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Fsc:
    """The Fourier shell correlation of two maps, for shells 0 to half the box.

    As an array it is `curve`.
    """

    resolution: float | None
    """In Å: the last shell above 0.143, as in RELION. `None` if the maps do not correlate, or have
    no pixel size."""
    frequencies: Curve = field(repr=False)
    """Each shell's frequency in 1/Å or, without a pixel size, in cycles per pixel."""
    unmasked: Curve = field(repr=False)
    masked: Curve | None = field(repr=False)
    randomised: Curve | None = field(repr=False)
    """The curve of the masked maps with random phases, which is the mask's own correlation."""
    corrected: Curve | None = field(repr=False)
    """The masked curve less the mask's own part. `None` with no mask, or no noise to randomise."""
    notices: list[str]
    """Reasons why the resolution may be wrong."""
    gold_standard: bool = True
    """`False` if the half sets are known not to have been kept apart while the poses were found."""
    by_direction: ByDirection | None = field(default=None, repr=False)
    """The same as `curve`, within cones. `None` if the maps agree no more than noise would."""
    _is_corrected: bool = field(default=True, repr=False)

    @classmethod
    def _of(cls, assessment: _native.Assessment, side: int, pixel_size: float) -> "Fsc":
        curves = {name: np.array(values) for name, values in assessment.curves.items()}
        return cls(
            resolution=assessment.resolution,
            frequencies=np.arange(side // 2 + 1) / (side * pixel_size),
            unmasked=curves["unmasked"],
            masked=curves.get("masked"),
            randomised=curves.get("randomised"),
            corrected=curves.get("corrected"),
            notices=assessment.notices,
            gold_standard=assessment.is_gold_standard,
            by_direction=ByDirection._of(assessment),
            _is_corrected=assessment.is_corrected,
        )

    @property
    def curve(self) -> Curve:
        """The curve that gave the resolution: the corrected one, unless the mask only does harm."""
        return self.unmasked if self.corrected is None or not self._is_corrected else self.corrected

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.curve, dtype)

    def __len__(self) -> int:
        return len(self.curve)

    def __iter__(self) -> Iterator[float]:
        return iter(self.curve)

    def __getitem__(self, shells: Any) -> Any:
        return self.curve[shells]

    def _repr_html_(self) -> str:
        return _display.page(self._title(), [self._plot()], self.notices)

    def _title(self) -> str:
        return _display.resolution(self.resolution) + ", not gold-standard" * (
            not self.gold_standard
        )

    def _plot(self) -> str:
        names = "corrected", "unmasked", "masked", "randomised"
        return _display.curves(self.frequencies, {name: getattr(self, name) for name in names})


@dataclass(frozen=True, eq=False)
class Postprocessed:
    """A map that is ready to deposit."""

    map: Array = field(repr=False)
    """The mean of the half maps, weighted and sharpened. It is not masked."""
    mask: Array = field(repr=False)
    """The mask of the FSC, or `None`."""
    pixel_size: float
    b_factor: float
    """In Å², as it was applied. A negative one sharpens."""
    curves: Fsc
    guinier: dict[str, Curve] = field(repr=False)
    """`squared_frequencies` in 1/Å², and the logarithm of the mean amplitude after each step."""
    resolution: float | None
    """The resolution of `curves`, in Å."""
    notices: list[str]
    locres: LocalResolution | None = None
    """The local resolution, if the keyword `locres` asked for it."""
    _provenance: Provenance | None = field(default=None, repr=False)

    @classmethod
    def _of(
        cls, volume: Array, curves: Fsc, locres: LocalResolution | None, provenance: Provenance
    ) -> "Postprocessed":
        assert provenance.assessment is not None and provenance.assessment.sharpening is not None
        b_factor, guinier = provenance.assessment.sharpening
        return cls(
            map=volume,
            mask=provenance.mask,
            pixel_size=provenance.pixel_size,
            b_factor=b_factor,
            curves=curves,
            guinier={name: np.array(values) for name, values in guinier.items()},
            resolution=curves.resolution,
            notices=curves.notices,
            locres=locres,
            _provenance=provenance,
        )

    def save(self, path: StrPath) -> None:
        """Writes the sharpened map, and beside it what the command `postprocess` writes.

        Those names end in `_masked`, `.star`, `_fsc.xml`, `_directions.star` and `_report.html`.
        `_fsc.star` and any `_locres` files come with them. It writes all or none, and replaces none
        of the job's inputs.
        """
        if (provenance := self._provenance) is None:
            return _release_0_1.save_sharpened(path, self)
        file, voxels = _checks.path(path, "path"), _arrays.host_map(self.map, "map")
        mask = None if provenance.mask is None else (provenance.host_mask(), provenance.mask_file)
        assess = provenance.assessed(sharpens=True)

        def save(handle: _native.JobHandle) -> None:
            _native.save_sharpened(handle, file, (assess(handle), voxels), mask, provenance.record)

        run_interruptibly(save)

    def _repr_html_(self) -> str:
        title = f"{self.curves._title()}, B factor {self.b_factor:.0f} Å²"
        return _display.page(title, [_display.slices(self.map), self.curves._plot()], self.notices)


def _assess(
    maps: dict[str, Array],
    pixel_size: float | None,
    keywords: dict[str, object],
    sharpens: bool,
    engine: _native.Engine | None = None,
) -> tuple[Fsc, Postprocessed | None]:
    """Compares, and perhaps sharpens, two maps. Each is given under the name of its argument."""
    (first_name, first), (second_name, second) = maps.items()
    kind, one = kind_of(first), _arrays.host_map(first, first_name)
    size = 1.0 if pixel_size is None else _checks.positive(pixel_size, "pixel_size")
    both, options = (
        (one, _arrays.host_map(second, second_name, len(one))),
        _keywords.converted(keywords),
    )
    known = {"has_pixel_size": pixel_size is not None, "is_gold_standard": True}
    halves = {"maps": both, "pixel_size": size, "last_shell": None, "subsets": None, **known}
    made = run_interruptibly(
        lambda handle: _native.assess(handle, halves, options, sharpens), engine
    )
    (assessment, sharpened), voxels, record = made
    curves = Fsc._of(assessment, len(one), size)
    if sharpened is None:
        return curves, None
    given = options.pop("mask", None)
    mask = None if voxels is None else kind.from_numpy(np.asarray(voxels))
    if isinstance(options.get("mtf"), str):
        options["mtf"] = os.path.abspath(str(options["mtf"]))
    file = Path(given) if isinstance(given, str) else None
    provenance = Provenance(both, size, mask, file, options, record, assessment)
    locres = LocalResolution._of(assessment, kind)
    return curves, Postprocessed._of(
        kind.from_numpy(np.asarray(sharpened)), curves, locres, provenance
    )


def fsc(
    first: Array,
    second: Array,
    pixel_size: float | None = None,
    mask: Array | StrPath = None,
    *,
    random_seed: int | None = None,
) -> Fsc:
    """Correlates two maps, shell by shell. Without a pixel size, in Å, there is no resolution.

    With a mask, which is an array or a file, the curve is corrected by phase randomisation.
    """
    keywords = {"mask": mask, "random_seed": random_seed}
    return _assess({"first": first, "second": second}, pixel_size, keywords, sharpens=False)[0]


def make_mask(
    volume: Array,
    pixel_size: float,
    *,
    lowpass: float | None = 15,
    ini_threshold: float | None = None,
    extend_inimask: float = 3,
    width_soft_edge: float = 6,
) -> Array:
    """Makes a soft mask, by the rules of `relion_mask_create`. The defaults suit the FSC.

    Args:
        volume: An unsharpened map. The mask is the same kind of array.
        pixel_size: In Å.
        lowpass: Filter the map to this many Å first.
        ini_threshold: Take the voxels that reach this. By default it is found from the map.
        extend_inimask: Grow them by this many voxels, or shrink them if it is negative.
        width_soft_edge: In voxels.
    """
    outline = {"lowpass": lowpass, "ini_threshold": ini_threshold}
    growth = {"extend_inimask": extend_inimask, "width_soft_edge": width_soft_edge}
    options = _keywords.converted({**outline, **growth})
    voxels, size = _arrays.host_map(volume, "volume"), _checks.positive(pixel_size, "pixel_size")
    mask = run_interruptibly(lambda handle: _native.make_mask(handle, voxels, size, options))
    return kind_of(volume).from_numpy(np.asarray(mask))


def postprocess(
    half1: Array,
    half2: Array,
    pixel_size: float,
    mask: Array | StrPath = None,
    *,
    adhoc_bfac: float | None = None,
    autob_lowres: float | None = None,
    autob_highres: float | None = None,
    mtf: StrPath | None = None,
    mtf_angpix: float | None = None,
    skip_fsc_weighting: bool = False,
    low_pass: float | None = None,
    force_mask: bool = False,
    randomize_at_fsc: float | None = None,
    randomize_at_A: float | None = None,
    random_seed: int | None = None,
    device: Device = "auto",
    **windows: Unpack[LocresKeywords],
) -> Postprocessed:
    """Corrects the FSC and sharpens, by the rules of `relion_postprocess`.

    A keyword that is left out has the default of the command `postprocess`.

    Args:
        half1: An unfiltered half map, from any program. The result is the same kind of array.
        half2: The other half map.
        pixel_size: In Å.
        mask: An array or a file.
        adhoc_bfac: The B factor, in Å². By default it is fitted.
        autob_lowres: Where the fit starts, in Å.
        autob_highres: Where the fit ends, in Å. By default at the resolution.
        mtf: The STAR file of the detector's MTF, which is divided out.
        mtf_angpix: The detector's pixel size in Å, if it is not the map's.
        skip_fsc_weighting: Do not weight the shells by their signal.
        low_pass: Filter the map to this many Å or, if it is negative, to the resolution.
        force_mask: Weight by the corrected curve even where the unmasked one is better.
        randomize_at_fsc: Randomise the phases from where the unmasked curve is below this.
        randomize_at_A: Randomise the phases from this resolution instead, in Å.
        random_seed: The seed of the random phases.
        device: Where local resolution is found: `"auto"`, `"cpu"`, or a GPU's number.
        **windows: `locres=True` finds the resolution in each place too. `locres_sampling`,
            `locres_maskrad`, `locres_edgwidth`, `locres_randomize_at` and `locres_minres`, all in
            Å, are RELION's.
    """
    for name in windows.keys() - LocresKeywords.__annotations__:
        raise TypeError(f"postprocess() got an unexpected keyword argument {name!r}")
    keywords = {
        "mask": mask,
        "auto_bfac": adhoc_bfac is None,
        "adhoc_bfac": adhoc_bfac,
        "autob_lowres": autob_lowres,
        "autob_highres": autob_highres,
        "mtf": mtf,
        "mtf_angpix": mtf_angpix,
        "skip_fsc_weighting": skip_fsc_weighting,
        "low_pass": low_pass,
        "force_mask": force_mask,
        "randomize_at_fsc": randomize_at_fsc,
        "randomize_at_A": randomize_at_A,
        "random_seed": random_seed,
        **windows,
    }
    engine = _engines.engine(_engines.gpus_for(device)) if windows.get("locres") else None
    size = _checks.positive(pixel_size, "pixel_size")
    _, result = _assess({"half1": half1, "half2": half2}, size, keywords, True, engine)
    assert result is not None
    return result
