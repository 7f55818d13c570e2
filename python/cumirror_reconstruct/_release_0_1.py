"""Converts the particles that release 0.1 pickled, and saves its results."""

import dataclasses
import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from . import _files, _keywords, _records
from ._checks import StrPath
from ._kinds import Array
from ._native import Error
from ._records import RECORD, Records
from ._sources import ArraySource, InArray, Stack, TableSource


def source_of(particles: Mapping[str, Any]) -> ArraySource | TableSource:
    """Today's source for the attributes of pickled `Particles`."""
    source, records = particles["_source"], particles["_records"]
    if isinstance(source, InArray):
        return _array_source(vars(source), records)
    return _table_source(vars(source), records, particles.get("_replaced", ()))


def _array_source(old: Mapping[str, Any], stored: Records) -> ArraySource:
    records = np.zeros(len(stored), RECORD)
    for name in "index", "row", "rotation", "shift", "weight":
        records[name] = stored[name]
    # The dose, which is the last number of a CTF, was not stored.
    records["ctf"][:, :-1] = stored["ctf"]
    records["half"] = stored["half"] if old["has_halves"] else stored["index"] & 1
    return ArraySource(
        Stack(old["kind"], old["pixels"], len(old["pixels"])),
        records,
        old["pixel_size"],
        optics=(),
        has_ctf=old["has_ctf"],
        has_halves=old["has_halves"],
        # A pixel size that was left out was stored as 1.
        has_pixel_size=old["pixel_size"] != 1 or old["has_ctf"] or bool(stored["shift"].any()),
    )


def _table_source(
    old: Mapping[str, Any], stored: Records, replaced: Collection[str]
) -> TableSource:
    """Reads the table again, as that release did, and puts the replaced values back."""
    b, binning = old["_cutting"] or (None, None)
    # That release looked in the working directory first, where today two matches are an error.
    reading = {"datadir": os.getcwd(), **old["_reading"]}
    keywords = _keywords.converted({**reading, "b": b, "bin": binning})
    # Unlikely values must not lose the particles. They still stop each use that needs them.
    whole = TableSource.open(old["path"], keywords | {"trust_table": True}, old["_pixel_size"])
    whole = dataclasses.replace(whole, keywords=keywords)

    changed = Error(f"{old['path']} has changed since these particles were pickled")
    views = zip(whole.records["row"].tolist(), whole.table.tilt_indices(), strict=True)
    position_of = {view: position for position, view in enumerate(views)}
    wanted = zip(stored["row"].tolist(), stored["tilt"].tolist(), strict=True)
    positions = np.array([position_of.get(view, -1) for view in wanted], np.intp)
    if whole.rows != old["rows"] or (positions < 0).any():
        raise changed
    source = whole.select(positions)
    records = _records.copy(source.records)
    for name in "rotation", "shift", "weight":
        if name in replaced:
            records[name] = stored[name]
        elif not np.allclose(records[name], stored[name], atol=1e-4):
            raise changed
    return source.replaced(records, replaced) if replaced else source


def save_results(path: StrPath, results: Mapping[str, Any]) -> None:
    """These results hold their tables as text. Each key is added to the path's stem."""
    maps: dict[str, Array] = {}
    texts: dict[str, bytes] = {}
    for infix, result in results.items():
        maps |= {infix: result.map, f"{infix}_half1": result.half1, f"{infix}_half2": result.half2}
        if result.curves is not None:
            texts[f"{infix}_fsc.star"] = result.curves._star
        if (sharpened := result.postprocessed) is not None:
            maps |= {f"{infix}_postprocess": sharpened.map, f"{infix}_mask": sharpened.mask}
            texts[f"{infix}_postprocess_fsc.xml"] = sharpened._xml
    _files.write_beside(path, maps, texts, next(iter(results.values())).pixel_size)


def save_sharpened(path: StrPath, sharpened: Any) -> None:
    texts = {"_fsc.star": sharpened.curves._star, "_fsc.xml": sharpened._xml}
    _files.write_beside(path, {"": sharpened.map}, texts, sharpened.pixel_size)
