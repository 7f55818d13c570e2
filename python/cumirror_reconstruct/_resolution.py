"""The resolution by direction and by place."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._kinds import Array, Kind


@dataclass(frozen=True, eq=False)
class ByDirection:
    """The FSC within 20° of each of about 300 axes. An axis is a unit vector, `(x, y, z)`."""

    best: float
    """In Å: the finest of `resolutions`."""
    worst: float
    best_axis: NDArray[np.float64]
    worst_axis: NDArray[np.float64]
    anisotropic: bool
    """The worst is at least 1.4 times as coarse as the best, and noise does not explain that."""
    axes: NDArray[np.float64] = field(repr=False)
    """`(n, 3)`. The first three are x, y and z."""
    resolutions: NDArray[np.float64] = field(repr=False)
    """In Å, for each axis."""
    curves: NDArray[np.float64] = field(repr=False)
    """`(n, shells)`."""

    @classmethod
    def _of(cls, assessment: _native.Assessment) -> "ByDirection | None":
        if (parts := assessment.by_direction) is None:
            return None
        parts.update({name: np.array(one) for name, one in parts.items() if isinstance(one, list)})
        return cls(**parts)


@dataclass(frozen=True, eq=False)
class LocalResolution:
    """The resolution in each place, by the rules of `relion_postprocess --locres`."""

    map: Array = field(repr=False)
    """In Å. It is `locres_minres` where there is none, and 0 where no window reaches."""
    filtered: Array = field(repr=False)
    """The mean of the half maps, with the B factor if there is one, filtered to that resolution."""
    median: float | None
    """In Å, inside the mask or the particle. `None` if no place has a resolution."""
    range: tuple[float, float] | None
    """The finest and the coarsest resolution in the middle 95% of those voxels, in Å."""

    @classmethod
    def _of(cls, assessment: _native.Assessment, kind: Kind) -> "LocalResolution | None":
        if (parts := assessment.locres()) is None:
            return None
        maps = {name: kind.from_numpy(np.asarray(parts[name])) for name in ("map", "filtered")}
        return cls(**(parts | maps))
