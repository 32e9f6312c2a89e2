"""What the ranking scripts share: question sets, their indexed corpora, and the verdict on a ranking.

A set is a JSON Lines file of `{"id", "corpus", "query", "gold": [{"path", "start", "end"}]}`. A gold place without
lines is hit anywhere in its file.
"""

import argparse
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ridgeline.daemon.project import Project
from ridgeline.daemon.shelf import Shelf
from ridgeline.layers.answers.windows import Window, windows
from ridgeline.layers.retrieval.question import Question, read_question
from ridgeline.layers.retrieval.ranking import Ranking, Searcher
from ridgeline.layers.retrieval.scope import Scope
from ridgeline.layers.retrieval.weights import WEIGHTS
from ridgeline.vaults.limits import MAX_POINTERS

RESAMPLES = 2000


class Case(NamedTuple):
    """One question, ranked once. Other weights only reorder its candidates."""

    id: str
    set: str
    project: str
    """The corpus without its version: releases of one project are too alike to check each other."""
    text: str
    question: Question
    gold: list[dict[str, Any]]
    searcher: Searcher
    ranking: Ranking

    def table(self) -> np.ndarray:
        """A row for each candidate, a column for each signal."""
        return np.array([self.ranking.signals.get(name, ()) for name in WEIGHTS]).T

    def pointers(self, scores: np.ndarray, same_file_penalty: float) -> list[Window]:
        order = np.argsort(-scores, kind="stable")
        positions = np.array(self.ranking.positions, np.intp)[order].tolist()
        ranking = self.ranking._replace(positions=positions, scores=scores[order].tolist())
        return list(islice(windows(self.searcher.corpus, ranking, same_file_penalty), MAX_POINTERS))

    def is_hit(self, window: Window) -> bool:
        places = (gold for gold in self.gold if gold["path"] == window.file.path)
        return any(g["start"] is None or (window.start <= g["end"] and g["start"] <= window.end) for g in places)

    def labels(self) -> np.ndarray:
        """Whether each candidate would be a hit if it came first."""
        corpus, paths = self.searcher.corpus, {gold["path"] for gold in self.gold}
        return np.array(
            [
                corpus.file(position).path in paths
                and any(map(self.is_hit, windows(corpus, self.ranking._replace(positions=[position], scores=[0]), 0)))
                for position in self.ranking.positions
            ]
        )


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder that holds one folder for each corpus")
    parser.add_argument("sets", type=Path, nargs="+", help="JSON Lines files of questions")
    parser.add_argument("--state", type=Path, required=True, help="keeps the indexes; empty it when indexing changes")
    return parser


@contextmanager
def ranked_cases(arguments: argparse.Namespace) -> Iterator[list[Case]]:
    with ExitStack() as stack:
        shelf = stack.enter_context(closing(Shelf(arguments.state.resolve())))
        searchers: dict[str, Searcher] = {}
        cases = []
        for path in arguments.sets:
            for row in map(json.loads, filter(None, path.read_text("utf-8").split("\n"))):
                name = row["corpus"]
                if name not in searchers:
                    project = Project((arguments.corpora / name).resolve(), shelf)
                    project.bring_up_to_date(sweep=True, progress=None)
                    searchers[name] = stack.enter_context(project.searching())
                searcher, question = searchers[name], read_question(row["query"])
                ranking = searcher.rank(question, Scope().chunks(searcher.corpus))
                family = re.sub(r"-[\d.]+$", "", name)
                cases.append(Case(row["id"], path.stem, family, row["query"], question, row["gold"], searcher, ranking))
        yield cases


def interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)
