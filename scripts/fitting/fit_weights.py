"""Fits the ranking's weights, and reports what agents get from projects that were left out of the fit.

The model is a softmax over each question's candidates. Each style of query has its own weights, which are pulled
towards their mean, so a style with few questions borrows from the others. The walk over the graph starts from the best
hits under the present weights: after a large change, run this twice, and then fit_lines.py and fit_doubt.py.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from fit_lines import LineFit
from question_sets import Case, Weights, argument_parser, by_set, opened_cases, write_weights
from verdicts import with_interval

from ridgeline.layers.retrieval import weights
from ridgeline.layers.retrieval.corpus import Scope
from ridgeline.layers.retrieval.matches import Matches, find_named
from ridgeline.layers.retrieval.ranking import NO_HINTS
from ridgeline.layers.retrieval.weights import FITTED, STYLES, WEIGHTS

TOWARDS_ZERO = 1.0
TOWARDS_MEAN = 2.0
MOST_STEPS = 30
SIGNALS = list(WEIGHTS)
EITHER_WAY = ("code_size", "trivial", "comments", "function", "class_size", "imports", "name_length")
"""Any other signal is evidence of a match, so its weight cannot be negative."""
ONLY_IN_CODE = (
    *EITHER_WAY,
    *("branches", "in_code", "in_header", "named_function", "named_class", "class_name", "file_name"),
    *("class", "folder", "matched_code"),
)
"""These weigh nothing in prose, which has too few projects to tell what they would mean there."""


class Table(NamedTuple):
    """One question's candidates: a row of signals for each, and whether it overlaps a known answer."""

    case: Case
    style: int
    signals: np.ndarray
    hits: np.ndarray

    def scores(self, fitted: Weights) -> np.ndarray:
        """Each candidate's score under these weights."""
        return self.signals @ [fitted[name][self.style] for name in SIGNALS]


def table_of(case: Case) -> Table | None:
    """Ranks a question once. None if nothing matches it."""
    searcher, corpus, question = case.searcher, case.searcher.corpus, case.question
    searcher.weights = WEIGHTS
    matches, named = Matches(corpus, question), find_named(corpus, question)
    matching, _ = searcher.matching(question, matches, named, Scope().chunks(corpus))
    if not len(matching):
        return None
    found = searcher.scored(question, matches, named, matching, NO_HINTS)
    paths = [corpus.file(position).path for position in found.positions]
    hits = map(case.is_hit, paths, corpus.start[found.positions].tolist(), corpus.end[found.positions].tolist())
    signals = np.array([found.signals[name] for name in SIGNALS], np.float32).T
    return Table(case, STYLES.index(found.style), signals, np.fromiter(hits, bool))


class Fit:
    """Fits weights to questions. Each is ranked once, and the fits then work on its table of signals."""

    def __init__(self, cases: list[Case]) -> None:
        self.tables = [table for table in map(table_of, cases) if table is not None]

    def weights(self, start: Weights = WEIGHTS, left_out: int = -1, without: Collection[str] = ()) -> Weights:
        """Fits the weights by Newton's method, without a fold or some signals. `start` only makes it faster."""
        low, high = np.array([_limits(name, without) for name in SIGNALS]).transpose(1, 2, 0).reshape(2, -1)
        used = [table for table in self.tables if table.case.fold != left_out and table.hits.any()]
        batches = [_batch([table for table in used if table.style == style]) for style in range(len(STYLES))]
        mean = np.full((len(STYLES), len(STYLES)), 1 / len(STYLES))
        prior = np.kron(TOWARDS_ZERO * mean + TOWARDS_MEAN * (np.eye(len(STYLES)) - mean), np.eye(len(SIGNALS)))
        estimate = np.array([start[name] for name in SIGNALS]).T.ravel().clip(low, high)
        for _ in range(MOST_STEPS):
            gradient, curvature = prior @ estimate, prior.copy()
            for style, batch in enumerate(batches):
                own = slice(style * len(SIGNALS), (style + 1) * len(SIGNALS))
                if batch:
                    style_gradient, style_curvature = _derivatives(estimate[own], *batch)
                    gradient[own] += style_gradient
                    curvature[own, own] += style_curvature
            free = ~(((estimate <= low) & (gradient >= 0)) | ((estimate >= high) & (gradient <= 0)))
            step = np.linalg.solve(curvature[free][:, free], gradient[free])
            moved = (estimate[free] - step / max(np.abs(step).max(), 1)).clip(low[free], high[free])
            change, estimate[free] = np.abs(moved - estimate[free]).max(), moved
            if change < 0.03:
                break
        return dict(zip(SIGNALS, (estimate.reshape(len(STYLES), -1).T.round(1) + 0.0).tolist(), strict=True))

    def by_fold(self, without: Collection[str] = ()) -> dict[int, Weights]:
        """For each fold, the weights that are fitted without it."""
        start = self.weights(without=without)
        return {fold: self.weights(start, fold, without) for fold in {table.case.fold for table in self.tables}}


def _limits(name: str, without: Collection[str]) -> np.ndarray:
    """The lowest and the highest weight that a signal may get, for each style."""
    if name in without:
        return np.zeros((2, len(STYLES)))
    if name not in FITTED:
        return np.array([WEIGHTS[name], WEIGHTS[name]])
    limits = np.repeat([[-20.0 if name in EITHER_WAY else 0.0], [20.0]], len(STYLES), axis=1)
    if name in ONLY_IN_CODE:
        limits[:, STYLES.index("prose")] = 0
    return limits


def _batch(tables: list[Table]) -> tuple[np.ndarray, ...]:
    if not tables:
        return ()
    return (
        np.concatenate([table.signals for table in tables]),
        np.concatenate([table.hits for table in tables]),
        np.array([len(table.hits) for table in tables]),
        np.array([table.case.share for table in tables], np.float32),
    )


def _derivatives(
    estimate: np.ndarray, signals: np.ndarray, hits: np.ndarray, counts: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and curvature of minus the log probability of hits. The curvature is a bound, so it is convex."""
    starts = counts.cumsum() - counts
    odds = np.exp(signals @ estimate.astype(np.float32))
    everywhere, on_hits = (each / np.add.reduceat(each, starts).repeat(counts) for each in (odds, odds * hits))
    by_row = shares.repeat(counts)
    means = np.array([chances @ rows for chances, rows in zip(*_split(starts, everywhere, signals), strict=True)])
    curvature = (signals.T * (by_row * everywhere)) @ signals - (means.T * shares) @ means
    return (by_row * (everywhere - on_hits)) @ signals, curvature


def _split(starts: np.ndarray, *arrays: np.ndarray) -> list[list[np.ndarray]]:
    return [np.split(array, starts[1:]) for array in arrays]


def left_out_verdicts(cases: list[Case], fit: Fit) -> np.ndarray:
    """Each question's verdict, under weights of the ranking and of the lines that were fitted without its project."""
    ranking, lines = fit.by_fold(), LineFit(cases).by_fold()
    return np.array([case.verdict(ranking[case.fold], lines[case.fold]) for case in cases], float)


def main() -> None:
    """Prints the fitted weights, and what they give on projects that were left out."""
    parser = argument_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="put the fitted weights in weights.py")
    arguments = parser.parse_args()
    with opened_cases(arguments) as cases:
        fit = Fit(cases)
        fitted = fit.weights()
        print(f"{'':16}{''.join(f'{style:>8}' for style in STYLES)}")
        for name in FITTED:
            print(f"{name:16}{''.join(f'{weight:8.1f}' for weight in fitted[name])}")
        print("\n| Left out | n | hit@1 | hit@3 | first | one read |\n|---|---|---|---|---|---|")
        for name, own in by_set(cases, left_out_verdicts(cases, fit)).items():
            print(f"| `{name}` | {len(own)} | {' | '.join(with_interval(column, '.3f') for column in own.T)} |")
    if arguments.write:
        write_weights(weights, {name: fitted[name] for name in FITTED}, "5.1f")


if __name__ == "__main__":
    main()
