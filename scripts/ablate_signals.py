"""Measures what each ranking signal adds: the weights are fitted again without it, and with each project left out.

Every figure is the paired change over all the questions, with its 95% interval. A signal is supported if one of its
intervals lies wholly below zero.
"""

from pathlib import Path

import numpy as np
from fit_weights import Fit
from interval_plot import Row, plot
from question_sets import argument_parser, interval, opened_cases, with_interval

from ridgeline.layers.retrieval.weights import BY_HAND, FITTED

HIT_1, HIT_3, CHANCE = range(3)
ROLES = [name for name, weights in BY_HAND.items() if max(weights) < 0]


def main() -> None:
    """Prints the table of what each signal adds, and draws it if asked."""
    parser = argument_parser(__doc__)
    parser.add_argument("--only", action="append", choices=list(FITTED), help="a signal to measure; default: all")
    parser.add_argument("--apart", nargs="+", default=[], metavar="SET", help="also give PageRank's gain on these sets")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the last column as SVG")
    arguments = parser.parse_args()
    groups = {name: [name] for name in arguments.only or FITTED}
    if not arguments.only:
        groups["file roles"] = ROLES
    with opened_cases(arguments) as cases:
        fit = Fit(cases)
        full = fit.left_out()
        changes = {}
        print("| Without | hit@1, points | hit@3, points | Log chance | Supported |\n|---|---|---|---|---|")
        for title, names in groups.items():
            changes[title] = fit.left_out(without=names) - full
            print(_table_row(title, changes[title]), flush=True)
        apart = np.isin([case.set for case in cases], arguments.apart)
    if apart.any() and "pagerank" in changes:
        first, any_of_three = (with_interval(-100 * changes["pagerank"][apart, at], "+.1f") for at in (HIT_1, HIT_3))
        print(f"\nPageRank on {' and '.join(arguments.apart)}, n={apart.sum()}: hit@1 {first}, hit@3 {any_of_three}")
    if arguments.plot:
        rows = [Row(title, each[:, CHANCE].mean(), *interval(each[:, CHANCE])) for title, each in changes.items()]
        caption = "Change in the log chance of a hit without each signal, with 95% intervals"
        arguments.plot.write_text(plot(caption, sorted(rows, key=lambda row: row.mean)), "utf-8")


def _table_row(title: str, change: np.ndarray) -> str:
    hits = [with_interval(100 * change[:, column], "+.1f") for column in (HIT_1, HIT_3)]
    supported = any(interval(column)[1] < 0 for column in change.T)
    cells = [f"`{title}`" if title in FITTED else title, *hits, with_interval(change[:, CHANCE], "+.3f")]
    return f"| {' | '.join(cells)} | {'yes' if supported else 'no'} |"


if __name__ == "__main__":
    main()
