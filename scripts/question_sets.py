"""What the ranking scripts share: question sets, their indexed corpora, and the verdict on a ranking.

A set is a JSON Lines file of `{"id", "corpus", "query", "gold": [{"path", "start", "end"}]}`. A gold place without
lines is hit anywhere in its file.
"""

import argparse
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ridgeline.daemon.project import Project
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.layers.answers.windows import Window, windows
from ridgeline.layers.retrieval.question import Question, read_question
from ridgeline.layers.retrieval.ranking import FINALISTS, Ranking, Searcher
from ridgeline.layers.retrieval.scope import Scope
from ridgeline.layers.retrieval.weights import WEIGHTS
from ridgeline.vaults.limits import MAX_POINTERS

RESAMPLES = 2000

Weights = Mapping[str, Sequence[float]]


class Case(NamedTuple):
    """One question, its known answers, and the index to put it to."""

    id: str
    set: str
    project: str
    """The corpus without its version: releases of one project are too alike to check each other."""
    text: str
    question: Question
    gold: list[dict[str, Any]]
    searcher: Searcher

    def rank(self, weights: Weights = WEIGHTS, finalists: int = FINALISTS) -> Ranking:
        """Ranks the whole corpus for the question under these weights."""
        searcher = self.searcher
        searcher.weights, searcher.finalists = weights, finalists
        return searcher.rank(self.question, Scope().chunks(searcher.corpus))

    def pointers(self, ranking: Ranking) -> list[Window]:
        """The places that an answer would point at."""
        return list(islice(windows(self.searcher.corpus, ranking), MAX_POINTERS))

    def is_hit(self, window: Window) -> bool:
        """Whether a place overlaps a known answer."""
        places = (gold for gold in self.gold if gold["path"] == window.file.path)
        return any(
            gold["start"] is None or (window.start <= gold["end"] and gold["start"] <= window.end) for gold in places
        )

    def labels(self, ranking: Ranking) -> np.ndarray:
        """Whether each candidate would be a hit if it were the only one."""
        corpus, paths = self.searcher.corpus, {gold["path"] for gold in self.gold}
        return np.array(
            [
                corpus.file(position).path in paths
                and any(map(self.is_hit, self.pointers(ranking._replace(positions=[position], scores=[0]))))
                for position in ranking.positions
            ],
            bool,
        )

    def verdict(self, weights: Weights = WEIGHTS) -> tuple[bool, bool]:
        """Whether the first pointer is a hit, and whether any is."""
        hits = list(map(self.is_hit, self.pointers(self.rank(weights))))
        return any(hits[:1]), any(hits)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the arguments that all ranking scripts take."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder that holds one folder for each corpus")
    parser.add_argument("sets", type=Path, nargs="+", help="JSON Lines files of questions")
    parser.add_argument("--state", type=Path, required=True, help="keeps the indexes; empty it when indexing changes")
    return parser


@contextmanager
def opened_cases(arguments: argparse.Namespace) -> Iterator[list[Case]]:
    """Loads the sets' questions, and keeps their corpora indexed and open for the block."""
    with ExitStack() as stack:
        pool = stack.enter_context(closing(VaultPool(arguments.state.resolve())))
        searchers: dict[str, Searcher] = {}
        cases = []
        for path in arguments.sets:
            for row in map(json.loads, filter(None, path.read_text("utf-8").split("\n"))):
                name, text = row["corpus"], row["query"]
                if name not in searchers:
                    project = Project((arguments.corpora / name).resolve(), pool)
                    project.refresh(sweep=True, progress=None)
                    searchers[name] = stack.enter_context(project.searching())
                family = re.sub(r"-[\d.]+$", "", name)
                cases.append(
                    Case(row["id"], path.stem, family, text, read_question(text), row["gold"], searchers[name])
                )
        yield cases


def by_set(cases: list[Case], values: np.ndarray) -> dict[str, np.ndarray]:
    """Splits a row of values for each question by the question's set."""
    names = np.array([case.set for case in cases])
    return {name: values[names == name] for name in dict.fromkeys(names.tolist())}


def interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def with_interval(values: np.ndarray, form: str = ".2f") -> str:
    """The mean and its interval as text."""
    low, high = interval(values)
    return f"{values.mean():{form}} [{low:{form}}, {high:{form}}]"
