"""Results as a notebook shows them: HTML with its pictures inside."""

import base64
import html
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kinds import Array, on_host

_COLOURS = "#0072b2", "#009e73", "#e69f00", "#cc79a7"
_LEFT, _TOP, _WIDTH, _HEIGHT = 36, 10, 330, 160
_LOWEST = -0.2


def page(title: str, figures: list[str], notices: list[str]) -> str:
    items = "".join(f"<li>{html.escape(notice)}</li>" for notice in notices)
    row = "display:flex;flex-wrap:wrap;gap:12px;align-items:flex-start"
    return (
        f"<div><p><b>{html.escape(title)}</b></p>"
        f'<div style="{row}">{"".join(figures)}</div><ul>{items}</ul></div>'
    )


def heading(title: str) -> str:
    return f"<h4>{html.escape(title)}</h4>"


def resolution(angstrom: float | None) -> str:
    return "no resolution" if angstrom is None else f"{angstrom:.2f} Å at FSC 0.143"


def _png(grey: NDArray[np.uint8]) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", grey.shape[1], grey.shape[0], 8, 0, 0, 0, 0)
    # Each row starts with its filter, which is none.
    rows = b"IDAT" + zlib.compress(np.pad(grey, ((0, 0), (1, 0))).tobytes())
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(rows) + chunk(b"IEND")


def slices(volume: Array) -> str:
    """The three central sections, on one grey scale."""
    middle = volume.shape[0] // 2
    cuts = volume[middle], volume[:, middle], volume[:, :, middle]
    sections = np.stack([on_host(cut, "map")[::-1] for cut in cuts])
    low, high = np.percentile(sections, [0.5, 99.9])
    greys = (255 * ((sections - low) / ((high - low) or 1)).clip(0, 1)).astype(np.uint8)
    return "".join(
        f'<figure style="margin:0;text-align:center"><img width="180" alt="the central {name} '
        f'section" src="data:image/png;base64,{base64.b64encode(_png(grey)).decode()}">'
        f"<figcaption>{name}</figcaption></figure>"
        for name, grey in zip(("xy", "xz", "yz"), greys, strict=True)
    )


def curves(frequencies: NDArray[Any], named: Mapping[str, NDArray[Any] | None]) -> str:
    """FSC curves against resolution. Those that are `None` are left out."""

    def height(value: Any) -> Any:
        return _TOP + _HEIGHT * (1 - np.clip(value, _LOWEST, 1)) / (1 - _LOWEST)

    def text(x: float, y: float, anchor: str, words: str, colour: str = "currentColor") -> str:
        return (
            f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
        )

    right, bottom, parts = _LEFT + _WIDTH, _TOP + _HEIGHT, []
    for level in 0, 0.143, 0.5, 1:
        parts.append(f'<path d="M{_LEFT} {height(level):.1f}H{right}" stroke="#8886"/>')
        parts.append(text(_LEFT - 4, height(level) + 4, "end", str(level)))
    for share in 0.25, 0.5, 0.75, 1:
        label = f"{1 / (share * frequencies[-1]):.1f} Å"
        parts.append(text(_LEFT + share * _WIDTH, bottom + 14, "middle", label))
    across = _LEFT + _WIDTH * frequencies / frequencies[-1]
    present = [(name, values) for name, values in named.items() if values is not None]
    for index, ((name, values), colour) in enumerate(zip(present, _COLOURS, strict=False)):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, height(values), strict=True))
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(text(_LEFT + 84 * index, bottom + 32, "start", name, colour))
    size = f'width="{right + 24}" height="{bottom + 38}"'
    return f'<svg {size} font-size="11" role="img" aria-label="FSC">{"".join(parts)}</svg>'
