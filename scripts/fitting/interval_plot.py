"""Draws means and their intervals as a small SVG, one row each."""

import math
from html import escape
from typing import NamedTuple

WIDTH, LEFT, RIGHT, TOP, ROW = 620, 100, 600, 44, 20
INK, FAINT, MARK = "#24292f", "#d8dee4", "#0b62c4"
MOST_TICKS = 8


class Row(NamedTuple):
    """A labelled mean with its interval."""

    label: str
    mean: float
    low: float
    high: float


def plot(caption: str, rows: list[Row]) -> str:
    """The SVG text of the chart."""
    lowest, highest = min(0, *(row.low for row in rows)), max(0, *(row.high for row in rows))
    step = _round_step((highest - lowest) / MOST_TICKS or 1)
    ticks = range(math.floor(lowest / step), math.floor(highest / step) + 2)
    bottom = TOP + ROW * len(rows)

    def x(value: float) -> str:
        return f"{LEFT + (RIGHT - LEFT) * (value / step - ticks[0]) / (len(ticks) - 1):.1f}"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}" role="img"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        f"<title>{escape(caption)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="20" font-weight="bold">{escape(caption)}</text>',
    ]
    for tick in ticks:
        parts.append(f'<path d="M{x(tick * step)} {TOP - 12}V{bottom - 4}" stroke="{FAINT if tick else INK}"/>')
        parts.append(f'<text x="{x(tick * step)}" y="{bottom + 12}" text-anchor="middle">{tick * step:g}</text>')
    for y, row in zip(range(TOP, bottom, ROW), rows, strict=True):
        parts.append(f'<text x="{LEFT - 12}" y="{y + 4}" text-anchor="end">{escape(row.label)}</text>')
        parts.append(f'<path d="M{x(row.low)} {y}H{x(row.high)}" stroke="{MARK}" stroke-width="2"/>')
        parts.append(f'<circle cx="{x(row.mean)}" cy="{y}" r="3.5" fill="{MARK}"/>')
    return "\n".join([*parts, "</svg>", ""])


def _round_step(least: float) -> float:
    power = 10 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
