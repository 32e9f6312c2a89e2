"""Measures how often an answer is `weak` or `none`: for a question put to its own project, and put to another.

The other project is drawn with a fixed seed from those of the given sets, whatever its subject.
"""

import random

import numpy as np
from question_sets import Case, argument_parser, by_set, opened_cases, with_interval

from ridgeline.layers.answers.query import is_weak


def is_doubted(case: Case) -> bool:
    """Whether the question's answer would be `weak` or `none`."""
    ranking = case.rank()
    return is_weak(case.question, ranking, case.pointers(ranking))


def rates(cases: list[Case]) -> np.ndarray:
    """For each question, whether it is doubted in its own project, and in another."""
    searchers = {case.project: case.searcher for case in cases}
    draw = random.Random(0)
    rows = []
    for case in cases:
        other = draw.choice(sorted(searchers.keys() - {case.project}))
        rows.append((is_doubted(case), is_doubted(case._replace(searcher=searchers[other]))))
    return np.array(rows, float)


def main() -> None:
    """Prints the rates for each set."""
    parser = argument_parser(__doc__)
    with opened_cases(parser.parse_args()) as cases:
        if len({case.project for case in cases}) < 2:
            parser.error("the sets must cover at least two projects")
        rows = rates(cases)
    print("| Weak or none | n | Own project | Another project |\n|---|---|---|---|")
    for name, own in (by_set(cases, rows) | {"all": rows}).items():
        print(f"| {name} | {len(own)} | {with_interval(own[:, 0])} | {with_interval(own[:, 1])} |")


if __name__ == "__main__":
    main()
