"""Fits the estimate of how likely each line around a hit is to be wanted, on the lines that real fixes changed."""

import numpy as np
from question_sets import Case, argument_parser, logistic, opened_cases, write_weights

from ridgeline.layers.answers import windows
from ridgeline.layers.answers.windows import LINE_WEIGHTS, line_signals, load_stretch, reach

MOST_CHANGED_LINES = 25
"""A longer answer is a whole function or file, and says nothing of single lines."""


class LineFit:
    """The lines around each question's pointers, with their signals and whether the fix changed them."""

    def __init__(self, cases: list[Case]) -> None:
        self._folds = {case.fold for case in cases}
        parts = [(case, *_lines_of(case)) for case in cases if _has_single_lines(case)]
        parts = [part for part in parts if len(part[2])]
        counts = [len(changed) for _, _, changed in parts]
        self._signals = np.concatenate([signals for _, signals, _ in parts])
        self._changed = np.concatenate([changed for _, _, changed in parts])
        self._fold_of = np.repeat([case.fold for case, _, _ in parts], counts)
        # One changed line is enough to show, so a fix of many does not count for many.
        self._shares = np.concatenate(
            [case.share * np.where(rows, 1 / max(rows.sum(), 1) ** 0.5, 1) for case, _, rows in parts]
        )

    def weights(self, left_out: int = -1) -> dict[str, float]:
        """The weights that are fitted without a fold."""
        used = self._fold_of != left_out
        fitted = logistic(self._signals[used], self._changed[used], self._shares[used])
        return dict(zip(LINE_WEIGHTS, fitted.round(2).tolist(), strict=True))

    def by_fold(self) -> dict[int, dict[str, float]]:
        """For each fold, the weights that are fitted without it."""
        return {fold: self.weights(fold) for fold in self._folds}


def _has_single_lines(case: Case) -> bool:
    if any(place.start is None for place in case.changed):
        return False
    return sum(place.end - place.start + 1 for place in case.changed) <= MOST_CHANGED_LINES


def _lines_of(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """A row of signals for each line that a pointer could cover, and whether the line was changed."""
    corpus, ranking = case.searcher.corpus, case.rank()
    chances = ranking.chances
    rows, changed = [], []
    for window in case.pointers(ranking):
        stretch = load_stretch(corpus, reach(corpus, window.position, ranking), ranking.matches)
        signals = line_signals(corpus, stretch, ranking.matches, chances)
        table = np.array([signals[name] for name in LINE_WEIGHTS]).T
        for line, (text, row) in enumerate(zip(stretch.texts, table, strict=True), stretch.first_line):
            if text.strip():
                rows.append(row)
                changed.append(any(place.overlaps(window.file.path, line, line) for place in case.changed))
    return np.array(rows), np.array(changed, bool)


def main() -> None:
    """Prints the fitted weights."""
    parser = argument_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="put the fitted weights in answers/windows.py")
    arguments = parser.parse_args()
    with opened_cases(arguments) as cases:
        fitted = LineFit(cases).weights()
    for name, weight in fitted.items():
        print(f"{name:14}{weight:6.2f}")
    if arguments.write:
        write_weights(windows, {name: [weight] for name, weight in fitted.items()}, "5.2f")


if __name__ == "__main__":
    main()
