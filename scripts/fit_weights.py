"""Fits the ranking weights, and reports hit rates in sample and with each project left out of the fit.

The model is a softmax over each question's candidates. Each style of query has its own weights, which are pulled
towards their mean, so a style with few questions borrows from the others. The walk over the graph starts from the best
hits under the present weights: after a large change, run this twice.
"""

import re
import sys
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
from question_sets import Case, Weights, argument_parser, by_set, opened_cases, with_interval

from ridgeline.layers.retrieval import weights
from ridgeline.layers.retrieval.weights import FITTED, STYLES, WEIGHTS

TOWARDS_ZERO = 0.04
TOWARDS_MEAN = 0.4
MOST_STEPS = 40
SIGNALS = list(WEIGHTS)
EITHER_WAY = ("size",)
"""Any other signal is evidence of a match, so its weight cannot be negative."""


class Fit:
    """Fits weights to questions. Each is ranked once, and the fits then work on its table of signals."""

    def __init__(self, cases: list[Case]) -> None:
        self.cases = cases
        rankings = [case.rank(finalists=sys.maxsize) for case in cases]
        signals = (ranking.signals() for ranking in rankings)
        self.tables = [np.array([each.get(name, ()) for name in SIGNALS], np.float32).T for each in signals]
        self.labels = [case.labels(ranking) for case, ranking in zip(cases, rankings, strict=True)]
        self.styles = [STYLES.index(ranking.style) for ranking in rankings]
        sizes = Counter(case.set for case in cases)
        self.shares = [min(len(cases) / len(sizes) / sizes[case.set], 1.5) for case in cases]
        """How much each question counts, so that a large set does not decide alone."""

    def weights(self, start: Weights = WEIGHTS, left_out: str = "", without: Collection[str] = ()) -> Weights:
        """Fits the weights by Newton's method, without a project or some signals. `start` only makes it faster."""
        limits = [self._limits(name, without) for name in SIGNALS]
        low, high = np.array(limits).transpose(1, 2, 0).reshape(2, -1)
        used = [at for at, case in enumerate(self.cases) if case.project != left_out and self.labels[at].any()]
        batches = [self._batch([at for at in used if self.styles[at] == style]) for style in range(len(STYLES))]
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
            estimate[free] = (estimate[free] - step / max(np.abs(step).max(), 1)).clip(low[free], high[free])
            if np.abs(step).max() < 0.02:
                break
        return dict(zip(SIGNALS, (estimate.reshape(len(STYLES), -1).T.round(1) + 0.0).tolist(), strict=True))

    def left_out(self, without: Collection[str] = ()) -> np.ndarray:
        """For each question, under weights fitted without its project: hit@1, hit@3, and the log of its chance."""
        start = self.weights(without=without)
        fitted = {project: self.weights(start, project, without) for project in {case.project for case in self.cases}}
        rows = [
            (*case.verdict(fitted[case.project]), self._chance(at, fitted[case.project]))
            for at, case in enumerate(self.cases)
        ]
        return np.array(rows, float)

    def _chance(self, at: int, fitted: Weights) -> float:
        """What the softmax gives to hits. It moves with every candidate, so it is far less noisy than a hit rate."""
        odds = np.exp(self.tables[at] @ [fitted[name][self.styles[at]] for name in SIGNALS])
        return float(np.log(0.01 + odds[self.labels[at]].sum() / (odds.sum() or 1)))

    @staticmethod
    def _limits(name: str, without: Collection[str]) -> np.ndarray:
        """The lowest and the highest weight that a signal may get, for each style."""
        if name in without:
            return np.zeros((2, len(STYLES)))
        if name not in FITTED:
            return np.array([WEIGHTS[name], WEIGHTS[name]])
        return np.repeat([[-20.0 if name in EITHER_WAY else 0.0], [20.0]], len(STYLES), axis=1)

    def _batch(self, chosen: list[int]) -> tuple[np.ndarray, ...]:
        if not chosen:
            return ()
        counts = np.array([len(self.labels[at]) for at in chosen])
        table = np.concatenate([self.tables[at] for at in chosen])
        return table, np.concatenate([self.labels[at] for at in chosen]), counts, np.take(self.shares, chosen)


def _derivatives(
    estimate: np.ndarray, table: np.ndarray, labels: np.ndarray, counts: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and curvature of minus the log probability of hits. The curvature is a bound, so it is convex."""
    starts = counts.cumsum() - counts
    odds = np.exp(table @ estimate.astype(np.float32), dtype=float)
    everywhere, on_hits = (
        each / np.add.reduceat(each, starts).repeat(counts) for each in (odds, np.where(labels, odds, 0.0))
    )
    by_row = shares.repeat(counts)
    weighted = table * everywhere.astype(np.float32)[:, None]
    means = np.add.reduceat(weighted, starts)
    curvature = (weighted.T * by_row.astype(np.float32)) @ table - (means.T * shares) @ means
    return (by_row * (everywhere - on_hits)).astype(np.float32) @ table, curvature


def write(fitted: Weights) -> None:
    """Puts the fitted weights into the table in weights.py."""
    path = Path(weights.__file__)
    text = path.read_text("utf-8")
    for name in FITTED:
        numbers = ", ".join(f"{weight:5.1f}" for weight in fitted[name])
        text = re.sub(rf'^( +"{name}": +\()[-\d., ]+', rf"\g<1>{numbers}", text, flags=re.MULTILINE)
    path.write_text(text, "utf-8")


def main() -> None:
    """Prints the fitted weights and their hit rates."""
    parser = argument_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="put the fitted weights in weights.py")
    arguments = parser.parse_args()
    with opened_cases(arguments) as cases:
        fit = Fit(cases)
        fitted = fit.weights()
        print(f"{'':14}{''.join(f'{style:>8}' for style in STYLES)}")
        for name in FITTED:
            print(f"{name:14}{''.join(f'{weight:8.1f}' for weight in fitted[name])}")
        in_sample = np.array([case.verdict(fitted) for case in cases], float)
        for title, rows in (("in sample", in_sample), ("each project left out of the fit", fit.left_out())):
            print(title)
            for name, own in by_set(cases, rows).items():
                first, any_of_three = (with_interval(own[:, column], ".3f") for column in (0, 1))
                print(f"  {name:10} n={len(own):<4} hit@1 {first}  hit@3 {any_of_three}")
    if arguments.write:
        write(fitted)


if __name__ == "__main__":
    main()
