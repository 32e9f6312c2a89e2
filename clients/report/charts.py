"""Bar charts in plain HTML, so that their labels keep their size on any screen and no script is needed."""

import math
from collections.abc import Callable
from datetime import date
from html import escape

from ...daemon.report.figures import Serving, Tokens
from ...daemon.report.sections import brief, ratio, size

_Parts = dict[str, float]


def time_charts(unit: str, spans: dict[date, Tokens]) -> str:
    read: dict[date, _Parts] = {start: {"uncached": t.uncached, "cached": t.cached} for start, t in spans.items()}
    tax = {
        s: {"uncached": t.uncached_tax or 0, "cached": (t.tax or 0) - (t.uncached_tax or 0)} for s, t in spans.items()
    }
    legend = (
        '<p class="legend"><span><i class="cached"></i>cached</span><span><i class="uncached"></i>uncached</span></p>'
    )
    charts = [
        _columns(f"Tokens read for each one written, by {unit}", tax, ratio, unit),
        _columns(f"Tokens read, by {unit}", read, brief, unit),
    ]
    return f'{legend}<div class="charts">{"".join(charts)}</div>'


def served_chart(serving: Serving) -> str:
    bars = [("Files pointed into", serving.file_bytes, "cached"), ("Served", serving.served_bytes, "uncached")]
    top = max(serving.file_bytes, serving.served_bytes, 1)
    rows = (
        f'<span>{label}</span><div><i class="{kind}" style="width:{count / top:.2%}"></i></div><b>{size(count)}</b>'
        for label, count, kind in bars
    )
    return f'<div class="bars">{"".join(rows)}</div>'


def _columns(title: str, values: dict[date, _Parts], spell: Callable[[float], str], unit: str) -> str:
    top = _round_up(max(sum(parts.values()) for parts in values.values()))
    columns = []
    for start, parts in values.items():
        total = sum(parts.values())
        tip = f"{_label(start, unit)}: " + (f"{spell(total)}, uncached {spell(parts['uncached'])}" if total else "none")
        pieces = "".join(f'<i class="{kind}" style="height:{value / top:.2%}"></i>' for kind, value in parts.items())
        columns.append(f'<div title="{escape(tip)}">{pieces}</div>')
    ends = dict.fromkeys(_label(start, unit) for start in (min(values), max(values)))
    return (
        f'<figure role="img" aria-label="{escape(title)}. The table below has the figures.">'
        f"<figcaption>{escape(title)}</figcaption>"
        f'<div class="scale"><span>{spell(top)}</span><span>{spell(top / 2)}</span><span>0</span></div>'
        f'<div class="columns">{"".join(columns)}</div>'
        f'<div class="dates">{"".join(f"<span>{label}</span>" for label in ends)}</div></figure>'
    )


def _label(start: date, unit: str) -> str:
    return f"{start:%b %Y}" if unit == "month" else f"{start.day} {start:%b %Y}"


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return next(step * power for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * power >= value)
