"""Fits the probabilities behind `weak`, and shows how well they are calibrated on projects left out of the fit.

Each question is put to its own project and to another, drawn with a fixed seed, whatever its subject. One question in
four is taken to be off the subject, so those put to another project count for a third as much.
"""

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from question_sets import Case, Weights, argument_parser, logistic, opened_cases, write_weights

from ridgeline.layers.answers import query
from ridgeline.layers.answers.query import DOUBT_WEIGHTS, Doubt, doubt_of, doubt_signals, estimate

FOREIGN_SHARE = 1 / 3
BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.001)


class Trial(NamedTuple):
    """One question put to one project."""

    case: Case
    is_own: bool
    is_hit: bool
    signals: dict[str, float]
    """Empty where no estimate is made: for one name, or with no pointer."""
    shipped: Doubt

    @property
    def share(self) -> float:
        """How much it counts."""
        return self.case.share * (1 if self.is_own else FOREIGN_SHARE)


def trials_of(cases: list[Case]) -> list[Trial]:
    """Puts each question to its own project and to another."""
    searchers = {case.project: case.searcher for case in cases}
    draw = random.Random(0)
    trials = []
    for case in cases:
        other = draw.choice(sorted(searchers.keys() - {case.project}))
        trials += _trial(case, is_own=True), _trial(case._replace(searcher=searchers[other]), is_own=False)
    return trials


def _trial(case: Case, is_own: bool) -> Trial:
    ranking = case.rank()
    pointers = case.pointers(ranking)
    is_hit = is_own and any(case.is_hit(window.file.path, window.start, window.end) for window in pointers)
    is_estimated = pointers and case.question.kind != "symbol"
    signals = doubt_signals(case.question, ranking, pointers) if is_estimated else {}
    return Trial(case, is_own, is_hit, signals, doubt_of(case.question, ranking, pointers))


def fit(trials: list[Trial], left_out: int = -1) -> Weights:
    """Fits both columns of weights without a fold."""
    used = [trial for trial in trials if trial.signals and trial.case.fold != left_out]
    table = np.array([[trial.signals[name] for name in DOUBT_WEIGHTS] for trial in used])
    is_own, is_hit, shares = np.array([(trial.is_own, trial.is_hit, trial.share) for trial in used]).T
    columns = logistic(table, is_own, shares), logistic(table, is_hit, shares * is_own)
    return dict(zip(DOUBT_WEIGHTS, np.transpose(columns).round(2).tolist(), strict=True))


def left_out_doubts(trials: list[Trial]) -> list[Doubt]:
    """Each trial's doubt, under weights that were fitted without its question's project."""
    by_fold = {fold: fit(trials, fold) for fold in {trial.case.fold for trial in trials}}
    return [estimate(each.signals, by_fold[each.case.fold]) if each.signals else each.shipped for each in trials]


def print_tables(trials: list[Trial], doubts: list[Doubt]) -> None:
    """Prints the calibration, and how often each set's answers are doubted."""
    is_own, is_hit, is_estimated = np.array([(each.is_own, each.is_hit, bool(each.signals)) for each in trials]).T
    is_weak, is_off_subject = np.array([(each.is_weak, each.is_off_subject) for each in doubts]).T
    estimated, shares = np.array([each.hit for each in doubts]), np.array([each.share for each in trials])
    print("| Estimated chance of a hit | n | Mean estimate | Hit |\n|---|---|---|---|")
    for low, high in pairwise(BANDS):
        if (band := is_estimated & (low <= estimated) & (estimated < high)).any():
            means = (f"{np.average(values[band], weights=shares[band]):.2f}" for values in (estimated, is_hit))
            print(f"| {low} to {high:.1f} | {band.sum():,} | {' | '.join(means)} |")
    print(
        '\n| Set | `weak` | "Not in here" | hit@3 if `ok` | hit@3 if `weak` | "Not in here", put to another project |'
    )
    print("|---|---|---|---|---|---|")
    sets = np.array([each.case.set for each in trials])
    for name in dict.fromkeys(sets.tolist()):
        own, foreign = is_own & (sets == name), ~is_own & (sets == name)
        columns = (
            is_weak[own],
            is_off_subject[own],
            is_hit[own & ~is_weak],
            is_hit[own & is_weak],
            is_off_subject[foreign],
        )
        print(f"| `{name}` | {' | '.join(f'{values.mean():.2f}' if len(values) else '' for values in columns)} |")


def main() -> None:
    """Prints the tables."""
    parser = argument_parser(__doc__)
    parser.add_argument("--write", action="store_true", help="put the fitted weights in answers/query.py")
    arguments = parser.parse_args()
    with opened_cases(arguments) as cases:
        if len({case.project for case in cases}) < 2:
            parser.error("the sets must cover at least two projects")
        trials = trials_of(cases)
    print_tables(trials, left_out_doubts(trials))
    if arguments.write:
        write_weights(query, fit(trials), "5.2f")


if __name__ == "__main__":
    main()
