"""What follows a reconstruction: the FSC, masks and sharpening. All of it runs on the CPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _checks, _display, _engines, _files, _native
from ._arrays import Floats
from ._checks import StrPath
from ._kinds import Array, Kind, kind_of
from ._native import Error
from ._notices import announce

Curve = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Fsc:
    """The Fourier shell correlation of two maps, for shells 0 to half the box.

    As an array it is `curve`.
    """

    resolution: float | None
    """In Å, where `curve` falls below 0.143; `None` if the maps do not correlate."""
    frequencies: Curve = field(repr=False)
    """Of each shell, in 1/Å."""
    unmasked: Curve = field(repr=False)
    masked: Curve | None = field(repr=False)
    randomised: Curve | None = field(repr=False)
    """Of the masked maps with random phases: what the mask correlates by itself."""
    corrected: Curve | None = field(repr=False)
    """The masked curve without that. `None` with no mask, or with no noise to randomise."""
    notices: list[str]
    """Reasons not to take the resolution at its word."""
    _star: bytes = field(repr=False)

    @property
    def curve(self) -> Curve:
        """The corrected curve, or else the unmasked one."""
        return self.unmasked if self.corrected is None else self.corrected

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.curve, dtype)

    def __len__(self) -> int:
        return len(self.curve)

    def __iter__(self) -> Iterator[float]:
        return iter(self.curve)

    def __getitem__(self, shells: Any) -> Any:
        return self.curve[shells]

    def _repr_html_(self) -> str:
        return _display.page(_display.resolution(self.resolution), [self._plot()], self.notices)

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
    """In Å, as RELION gives it: that of the last shell above 0.143."""
    notices: list[str]
    _xml: bytes = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Writes the sharpened map, and beside it `_fsc.star` and, for EMDB, `_fsc.xml`."""
        texts = {"_fsc.star": self.curves._star, "_fsc.xml": self._xml}
        _files.write_beside(path, {"": self.map}, texts, self.pixel_size)

    def _repr_html_(self) -> str:
        title = f"{_display.resolution(self.resolution)}, B factor {self.b_factor:.0f} Å²"
        return _display.page(title, [_display.slices(self.map), self.curves._plot()], self.notices)


def given_mask(
    value: Array | StrPath, side: int, sharpens: bool, notify: Callable[[list[str]], None]
) -> Floats | None:
    if value is None:
        return None
    mask = _files.given_map(value, "mask", side)
    if not mask.any():
        raise Error("`mask` is zero everywhere")
    if mask.min() < -0.01 or mask.max() > 1.01:
        if sharpens:
            raise Error("`mask` has values outside 0 to 1; `make_mask` makes one from a map")
        notify(["`mask` has values outside 0 to 1"])
    return mask


def _optional(value: float | None, name: str) -> float | None:
    return None if value is None else _checks.positive(value, name)


class Comparison:
    """Two checked maps on the host, compared."""

    def __init__(
        self,
        engine: _native.Engine,
        maps: tuple[Floats, Floats],
        mask: Floats | None,
        pixel_size: float,
        last_shell: int | None = None,
        randomize_at_fsc: float = 0.8,
        randomize_at_A: float | None = None,
        random_seed: int = 0,
    ) -> None:
        self.engine, self.mask, self.pixel_size = engine, mask, pixel_size
        how = {
            "last_shell": last_shell,
            "randomize_at_fsc": _checks.positive(randomize_at_fsc, "randomize_at_fsc"),
            "randomize_at_a": _optional(randomize_at_A, "randomize_at_A"),
            "random_seed": _checks.whole(random_seed, "random_seed"),
        }
        self.native = _native.compare(engine, maps, mask, pixel_size, how)
        found, side = self.native.curves, len(maps[0])
        curves = {name: np.array(values) for name, (values, _) in found.items()}
        self.fsc = Fsc(
            resolution=found.get("corrected", found["unmasked"])[1],
            frequencies=np.arange(side // 2 + 1) / (side * pixel_size),
            unmasked=curves["unmasked"],
            masked=curves.get("masked"),
            randomised=curves.get("randomised"),
            corrected=curves.get("corrected"),
            notices=self.native.doubts,
            _star=self.native.star,
        )

    def sharpen(self, kind: Kind, filters: dict[str, object] | None = None) -> Postprocessed:
        done = _native.sharpen(self.engine, self.native, filters)
        return Postprocessed(
            map=kind.from_numpy(np.asarray(done["map"])),
            mask=None if self.mask is None else kind.from_numpy(self.mask.copy()),
            pixel_size=self.pixel_size,
            b_factor=done["b_factor"],
            curves=self.fsc,
            guinier={name: np.array(values) for name, values in done["guinier"].items()},
            resolution=done["resolution"],
            notices=self.fsc.notices + done["remarks"],
            _xml=done["xml"],
        )


def fsc(
    first: Array,
    second: Array,
    pixel_size: float = 1.0,
    mask: Array | StrPath = None,
    *,
    random_seed: int = 0,
) -> Fsc:
    """Correlates two maps, shell by shell.

    With a mask, which is an array or a file, the curve is corrected by phase randomisation.
    """
    one = _arrays.host_map(first, "first")
    comparison = Comparison(
        _engines.engine(()),
        (one, _arrays.host_map(second, "second", len(one))),
        given_mask(mask, len(one), False, announce),
        _checks.positive(pixel_size, "pixel_size"),
        random_seed=random_seed,
    )
    announce(comparison.fsc.notices)
    return comparison.fsc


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
    how = {
        "lowpass": _optional(lowpass, "lowpass"),
        "ini_threshold": ini_threshold,
        "extend_inimask": _checks.number(extend_inimask, "extend_inimask"),
        "width_soft_edge": _checks.number(width_soft_edge, "width_soft_edge"),
    }
    if ini_threshold is not None:
        how["ini_threshold"] = _checks.number(ini_threshold, "ini_threshold")
    voxels, size = _arrays.host_map(volume, "volume"), _checks.positive(pixel_size, "pixel_size")
    mask = _native.make_mask(_engines.engine(()), voxels, size, how)
    return kind_of(volume).from_numpy(np.asarray(mask))


def postprocess(
    half1: Array,
    half2: Array,
    pixel_size: float,
    mask: Array | StrPath = None,
    *,
    adhoc_bfac: float | None = None,
    autob_lowres: float = 10,
    autob_highres: float | None = None,
    mtf: StrPath | None = None,
    mtf_angpix: float | None = None,
    skip_fsc_weighting: bool = False,
    low_pass: float | None = None,
    force_mask: bool = False,
    randomize_at_fsc: float = 0.8,
    randomize_at_A: float | None = None,
    random_seed: int = 0,
) -> Postprocessed:
    """Corrects the FSC and sharpens, by the rules of `relion_postprocess`.

    Args:
        half1: An unfiltered half map, from any program. The result is the same kind of array.
        half2: The other.
        pixel_size: In Å.
        mask: An array or a file.
        adhoc_bfac: The B factor, in Å². By default it is fitted.
        autob_lowres: Where the fit starts, in Å.
        autob_highres: Where it ends. By default at the resolution.
        mtf: The STAR file of the detector's MTF, which is divided out.
        mtf_angpix: The detector's pixel size in Å, if it is not the map's.
        skip_fsc_weighting: Do not weight the shells by their signal.
        low_pass: Filter the map to this many Å or, if it is negative, to the resolution.
        force_mask: Weight by the corrected curve even where the unmasked one is better.
        randomize_at_fsc: Randomise the phases from where the unmasked curve is below this.
        randomize_at_A: Or else from this resolution.
        random_seed: Of those phases.
    """
    one = _arrays.host_map(half1, "half1")
    size = _checks.positive(pixel_size, "pixel_size")
    filters: dict[str, object] = {
        "adhoc_bfac": None if adhoc_bfac is None else _checks.number(adhoc_bfac, "adhoc_bfac"),
        "autob_lowres": _checks.positive(autob_lowres, "autob_lowres"),
        "autob_highres": _optional(autob_highres, "autob_highres"),
        "mtf": None if mtf is None else _checks.path(mtf, "mtf"),
        "mtf_angpix": _optional(mtf_angpix, "mtf_angpix") or size,
        "skip_fsc_weighting": bool(skip_fsc_weighting),
        "low_pass": None if low_pass is None else _checks.number(low_pass, "low_pass") or None,
        "force_mask": bool(force_mask),
    }
    maps = one, _arrays.host_map(half2, "half2", len(one))
    randomising = randomize_at_fsc, randomize_at_A, random_seed
    voxels = given_mask(mask, len(one), True, announce)
    comparison = Comparison(_engines.engine(()), maps, voxels, size, None, *randomising)
    result = comparison.sharpen(kind_of(half1), filters)
    announce(result.notices)
    return result
