"""The job's options as keywords. Their defaults, ranges and rules are the job's own."""

import difflib
import os
from collections.abc import Collection, Mapping
from typing import Literal, TypedDict

import numpy as np

from . import _arrays, _native
from ._checks import StrPath
from ._native import Error


class AccumulatorKeywords(TypedDict, total=False):
    """For type checkers: the keywords that an `Accumulator` takes too. `None` is the default."""

    sym: StrPath | None
    dn_axis: Literal["x", "y"] | None
    maxres: float | None
    angpix: float | None
    newbox: int | None
    pad: float | None
    fsc: StrPath | None
    halves: bool
    subset: int | None
    fom_weighting: bool
    skip_bad: bool
    trust_table: bool
    invert: bool
    flip_hand: bool
    ctf: bool | None
    no_ctf: bool
    ctf_phase_flipped: bool
    ctf_intact_first_peak: bool
    only_flip_phases: bool
    cs_tilt: Literal["plus", "minus"] | None
    nr_helical_asu: int | None
    helical_rise: float | None
    helical_twist: float | None
    ewald: bool
    mask_diameter: float | None
    width_mask_edge: int | None
    reverse_curvature: bool
    sectors: int | None
    skip_mask: bool
    skip_weighting: bool
    method: Literal["trilinear", "blob", "fast"] | None
    skip_gridding: bool
    dont_skip_gridding: bool
    iter: int | None
    blob_r: float | None
    blob_m: int | None
    blob_a: float | None


class LocresKeywords(TypedDict, total=False):
    """For type checkers: the keywords of local resolution. `None` is the default."""

    locres: bool
    locres_sampling: float | None
    locres_maskrad: float | None
    locres_edgwidth: float | None
    locres_randomize_at: float | None
    locres_minres: float | None


HELP = dict(_native.option_specs())
"""The help of every option of a reconstruction, by name."""

READ_PARTICLES_ONLY = frozenset(
    {"datadir", "passthrough", "t", "max_tilts", "max_dose", "b", "bin"}
)
"""The keywords that `read_particles` alone takes."""

RECONSTRUCT_ONLY = frozenset(
    {
        "class",
        "by",
        "ind",
        "first",
        "mask",
        "postprocess",
        "reslog",
        *LocresKeywords.__annotations__,
    }
)
"""The keywords that an `Accumulator` does not take."""

PROGRAM_ONLY = frozenset({"crop", "no_circle_crop", "p", "mot"})
"""The options that only the command `tomo` takes."""

_MAPS = ("mask", "subtract")
_INSTEAD = {"o": "the result's `save`", "verb": "`progress`", "dry_run": "the program"}


def check_names(given: Collection[str], without: Collection[str] = ()) -> None:
    known = HELP.keys() - READ_PARTICLES_ONLY - PROGRAM_ONLY - {*without}
    for name in (name for name in given if name not in known):
        if name in _INSTEAD:
            raise Error(f"there is no keyword `{name}`; use {_INSTEAD[name]}")
        if name in READ_PARTICLES_ONLY:
            raise Error(f"`{name}` is a keyword of `read_particles`")
        near = difflib.get_close_matches(name, known, 1)
        raise Error(f"there is no keyword `{name}`" + "".join(f"; try `{one}`" for one in near))


def converted(keywords: Mapping[str, object]) -> dict[str, object]:
    """Converts keywords for the native part. `None` and `False` drop one, but for `ctf=False`."""
    options: dict[str, object] = {}
    for name, value in keywords.items():
        if getattr(value, "shape", None) == () and hasattr(value, "item"):
            value = value.item()
        if name == "ctf" and value is False:
            options["no_ctf"] = True
        elif value is None or value is False:
            continue
        elif isinstance(value, str | os.PathLike):
            options[name] = os.fsdecode(value)
        elif name in _MAPS:
            options[name] = _arrays.host_map(value, name)
        elif isinstance(value, bool):
            options[name] = value
        elif isinstance(value, int | float | np.number):
            options[name] = float(min(max(value, -1e308), 1e308))
        else:
            raise Error(f"`{name}` cannot be a {type(value).__name__}")
    return options
