"""Judges a reply against the lines that a real fix changed: what it points at, what it shows, and what it names."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ridgeline.layers.answers.pointers import Answer

SHORTEST_TELLING_LINE = 20
RESAMPLES = 2000


class Place(NamedTuple):
    """Some lines of a file, or with no lines the whole of it."""

    path: str
    start: int | None = None
    end: int | None = None

    def overlaps(self, path: str, start: int, end: int) -> bool:
        """Whether it shares a line with these."""
        return path == self.path and (self.start is None or (start <= self.end and self.start <= end))


class Verdict(NamedTuple):
    """How well one question was answered. The last two are NaN where no changed line could be told apart."""

    hit_1: float
    hit_3: float
    first: float
    """The reply itself shows a changed line."""
    one_read: float
    """It does, or reading one place that it names does."""


def telling_lines(root: Path, changed: Iterable[Place]) -> set[str]:
    """The changed lines that are long enough, and alone enough in their file, to be known by their text."""
    found = set()
    for place in changed:
        if place.start is not None:
            lines = [line.strip() for line in (root / place.path).read_text("utf-8", "replace").split("\n")]
            for line in lines[place.start - 1 : place.end]:
                if len(line) >= SHORTEST_TELLING_LINE and lines.count(line) == 1:
                    found.add(line)
    return found


def judge(
    pointers: Sequence[Place], shown: str, reads: Iterable[str], gold: Sequence[Place], telling: set[str]
) -> Verdict:
    """The verdict on any tool's reply. `reads` yields the text of each place that the reply names."""
    hits = [any(place.overlaps(*pointer) for place in gold) for pointer in pointers]
    if not telling:
        return Verdict(any(hits[:1]), any(hits), float("nan"), float("nan"))

    def tells(text: str) -> bool:
        return any(line in text for line in telling)

    return Verdict(any(hits[:1]), any(hits), tells(shown), tells(shown) or any(map(tells, reads)))


def judge_answer(reply: Answer, read: Callable[[str], str], gold: Sequence[Place], telling: set[str]) -> Verdict:
    """The verdict on one of Ridgeline's answers. `read` gives the text of a target."""
    pointers = [Place(pointer.path, pointer.start, pointer.end) for pointer in reply.pointers]
    return judge(pointers, reply.as_text(), map(read, _named_targets(reply)), gold, telling)


def _named_targets(reply: Answer) -> list[str]:
    targets = []
    for pointer in reply.pointers:
        targets.append(f"{pointer.path}:{pointer.start}-{pointer.end}")
        if pointer.whole:
            targets.append(f"{pointer.path}:{pointer.whole[0]}-{pointer.whole[1]}")
        for link in (*(pointer.calls or ()), *(pointer.called_by or ()), *(pointer.twins or ())):
            targets.append(pointer.path + link if link.startswith("#") else link)
    return targets + (reply.near or [])


def interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def with_interval(values: np.ndarray, form: str = ".2f") -> str:
    """The mean and its interval as text, without the values that are NaN."""
    values = values[~np.isnan(values)]
    if not len(values):
        return ""
    low, high = interval(values)
    return f"{values.mean():{form}} [{low:{form}}, {high:{form}}]"
