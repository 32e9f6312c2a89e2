"""Fits the ranking weights, and reports hit rates in sample and with each project left out of the fit.

The model is a softmax over each question's candidates. Each kind of query has its own weights, which are pulled
towards their mean, so a kind with few questions borrows from the others.
"""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
from question_sets import Case, argument_parser, interval, ranked_cases

from ridgeline.layers.retrieval import weights
from ridgeline.layers.retrieval.question import KINDS
from ridgeline.layers.retrieval.weights import SAME_FILE_PENALTY, WEIGHTS

TOWARDS_ZERO = 0.1
TOWARDS_MEAN = 1.0
MOST_STEPS = 40
SIGNALS = list(WEIGHTS)

LIMITS = {
    # The sets have their answers in source files, so a free fit would bury every other kind of file.
    "prose": (-2.5, 0.0),
    "test": (-4.0, 0.0),
    "example": (-3.0, -1.5),
    "data": (-3.0, -1.5),
    "history": (-4.0, -3.0),
    "derived": (-5.0, -4.0),
    "function": (-2.0, 2.0),
    "class": (-2.0, 2.0),
    "opening": (-2.0, 2.0),
    "size": (-2.0, 2.0),
    "file_size": (-3.0, 3.0),
}
"""Any other signal is evidence of a match, so its weight cannot be negative."""
BY_HAND = ("asked_for", "in_play")


class Fit:
    def __init__(self, cases: list[Case]) -> None:
        self.cases = cases
        self.tables = [case.table() for case in cases]
        self.labels = [case.labels() for case in cases]
        self.kinds = [KINDS.index(case.question.kind) for case in cases]
        sizes = Counter(case.set for case in cases)
        self.shares = [min(len(cases) / len(sizes) / sizes[case.set], 1.5) for case in cases]
        self.current = np.array(list(WEIGHTS.values())).T

    def weights(self, start: np.ndarray, left_out: str = "", without: Collection[str] = ()) -> np.ndarray:
        """A row for each kind, by Newton's method within the limits."""
        low, high = (np.tile(side, (len(KINDS), 1)) for side in np.array([LIMITS.get(s, (0, 20)) for s in SIGNALS]).T)
        for at, name in enumerate(SIGNALS):
            if name in without or name in BY_HAND:
                low[:, at] = high[:, at] = 0 if name in without else self.current[:, at]
        used = [at for at, case in enumerate(self.cases) if case.project != left_out and self.labels[at].any()]
        batches = [self._batch([at for at in used if self.kinds[at] == kind]) for kind in range(len(KINDS))]
        mean = np.full((len(KINDS), len(KINDS)), 1 / len(KINDS))
        prior = np.kron(TOWARDS_ZERO * mean + TOWARDS_MEAN * (np.eye(len(KINDS)) - mean), np.eye(len(SIGNALS)))
        low, high = low.ravel(), high.ravel()
        found = start.ravel().clip(low, high)
        for _ in range(MOST_STEPS):
            slope, curve = prior @ found, prior.copy()
            for kind, batch in enumerate(batches):
                own = slice(kind * len(SIGNALS), (kind + 1) * len(SIGNALS))
                if batch:
                    more_slope, more_curve = _derivatives(found[own], *batch)
                    slope[own] += more_slope
                    curve[own, own] += more_curve
            free = ~(((found <= low) & (slope >= 0)) | ((found >= high) & (slope <= 0)))
            step = np.linalg.solve(curve[free][:, free], slope[free])
            found[free] = (found[free] - step / max(np.abs(step).max(), 1)).clip(low[free], high[free])
            if np.abs(step).max() < 0.03:
                break
        return found.reshape(len(KINDS), -1).round(1)

    def hits(self, by_project: dict[str, np.ndarray]) -> np.ndarray:
        """For each question: whether the first pointer is a hit, and whether any is."""
        found = []
        for case, table, kind in zip(self.cases, self.tables, self.kinds, strict=True):
            pointers = case.pointers(table @ by_project[case.project][kind], SAME_FILE_PENALTY[KINDS[kind]])
            hits = list(map(case.is_hit, pointers))
            found.append((any(hits[:1]), any(hits)))
        return np.array(found, float)

    def left_out(self, start: np.ndarray, without: Collection[str] = ()) -> dict[str, np.ndarray]:
        return {project: self.weights(start, project, without) for project in {case.project for case in self.cases}}

    def _batch(self, chosen: list[int]) -> tuple[np.ndarray, ...]:
        if not chosen:
            return ()
        counts = np.array([len(self.labels[at]) for at in chosen])
        table = np.concatenate([self.tables[at] for at in chosen], dtype=np.float32)
        return table, np.concatenate([self.labels[at] for at in chosen]), counts, np.take(self.shares, chosen)


def _derivatives(
    found: np.ndarray, table: np.ndarray, labels: np.ndarray, counts: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of minus the log of the probability that falls on hits. The curvature is an upper bound, which keeps it convex."""
    starts = counts.cumsum() - counts
    odds = np.exp(table @ found.astype(np.float32), dtype=float)
    everywhere, on_hits = (each / np.add.reduceat(each, starts).repeat(counts) for each in (odds, odds * labels))
    by_row = shares.repeat(counts)
    weighed = table * everywhere.astype(np.float32)[:, None]
    means = np.add.reduceat(weighed, starts)
    curve = (weighed.T * by_row.astype(np.float32)) @ table - (means.T * shares) @ means
    return (by_row * (everywhere - on_hits)).astype(np.float32) @ table, curve


def report(title: str, cases: list[Case], hits: np.ndarray) -> None:
    print(title)
    for name in dict.fromkeys(case.set for case in cases):
        first, any_of = hits[[case.set == name for case in cases]].T
        low, high = interval(any_of)
        print(
            f"  {name:10} n={len(first):<4} hit@1 {first.mean():.3f}  hit@3 {any_of.mean():.3f} [{low:.2f}, {high:.2f}]"
        )


def write(fitted: np.ndarray) -> None:
    path = Path(weights.__file__)
    text = path.read_text("utf-8")
    for name, row in zip(SIGNALS, fitted.T + 0.0, strict=True):
        numbers = ", ".join(f"{weight:5.1f}" for weight in row)
        text = re.sub(rf'^( +"{name}": +\()[-\d., ]+', rf"\g<1>{numbers}", text, flags=re.MULTILINE)
    path.write_text(text, "utf-8")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="put the fitted weights in weights.py")
    arguments = parser.parse_args()
    with ranked_cases(arguments) as cases:
        fit = Fit(cases)
        fitted = fit.weights(fit.current)
        print(f"{'':12}{''.join(f'{kind:>8}' for kind in KINDS)}")
        for name, row in zip(SIGNALS, fitted.T + 0.0, strict=True):
            print(f"{name:12}{''.join(f'{weight:8.1f}' for weight in row)}")
        report("in sample", cases, fit.hits({case.project: fitted for case in cases}))
        report("each project left out of the fit", cases, fit.hits(fit.left_out(fitted)))
    if arguments.write:
        write(fitted)


if __name__ == "__main__":
    main()
