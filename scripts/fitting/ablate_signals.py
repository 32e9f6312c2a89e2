"""Measures what each ranking signal adds: the weights are fitted again without it, and with projects left out.

Every figure is the paired change over all the questions, each counted as it is in the fit, with its 95% interval. A
signal is supported if one of its intervals lies wholly below zero.
"""

import math
from collections.abc import Collection
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fit_weights import Fit
from question_sets import argument_parser, opened_cases
from verdicts import interval, with_interval

from ridgeline.layers.retrieval.weights import BY_HAND, FITTED
from ridgeline.vaults.limits import MAX_POINTERS

FOLDS = 8
"""Projects are left out in so many groups, since each signal takes a fit for each."""
AMONG_THREE, CHANCE = range(2)
ROLES = [name for name, weights in BY_HAND.items() if max(weights) < 0]
WIDTH, LEFT, RIGHT, TOP, ROW = 620, 100, 600, 44, 20
INK, FAINT, MARK = "#24292f", "#d8dee4", "#0b62c4"
MOST_TICKS = 8


def left_out(fit: Fit, without: Collection[str] = ()) -> np.ndarray:
    """For each question: whether a hit is among the best three chunks, and the log of the chance of a hit.

    The chance moves with every candidate, so it is far less noisy than a hit rate.
    """
    by_fold = fit.by_fold(without)
    rows = []
    for table in fit.tables:
        odds = np.exp(table.scores(by_fold[table.case.fold]))
        among_three = table.hits[np.argsort(-odds, kind="stable")[:MAX_POINTERS]].any()
        rows.append((among_three, np.log(0.01 + odds[table.hits].sum() / odds.sum())))
    shares = np.array([table.case.share for table in fit.tables])
    return np.array(rows, float) * (shares / shares.mean())[:, None]


def main() -> None:
    """Prints the table of what each signal adds, and draws it if asked."""
    parser = argument_parser(__doc__)
    parser.add_argument("--only", action="append", choices=list(FITTED), help="a signal to measure; default: all")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the log chances as SVG")
    arguments = parser.parse_args()
    groups = {name: [name] for name in arguments.only or FITTED}
    if not arguments.only:
        groups["file roles"] = ROLES
    with opened_cases(arguments) as cases:
        fit = Fit([case._replace(fold=case.fold % FOLDS) for case in cases])
    full = left_out(fit)
    changes = {}
    print("| Without | Among the best three, points | Log chance | Supported |\n|---|---|---|---|")
    for title, names in groups.items():
        changes[title] = left_out(fit, names) - full
        print(_table_row(title, changes[title]), flush=True)
    if arguments.plot:
        rows = [Row(title, each[:, CHANCE].mean(), *interval(each[:, CHANCE])) for title, each in changes.items()]
        caption = "Change in the log chance of a hit without each signal, with 95% intervals"
        arguments.plot.write_text(plot(caption, sorted(rows, key=lambda row: row.mean)), "utf-8")


def _table_row(title: str, change: np.ndarray) -> str:
    supported = any(interval(column)[1] < 0 for column in change.T)
    figures = with_interval(100 * change[:, AMONG_THREE], "+.1f"), with_interval(change[:, CHANCE], "+.4f")
    return f"| {f'`{title}`' if title in FITTED else title} | {' | '.join(figures)} | {'yes' if supported else 'no'} |"


class Row(NamedTuple):
    """A labelled mean with its interval."""

    label: str
    mean: float
    low: float
    high: float


def plot(caption: str, rows: list[Row]) -> str:
    """Draws means and their intervals as a small SVG, one row each."""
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


if __name__ == "__main__":
    main()
