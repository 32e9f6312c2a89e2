"""What the fits share: question sets with their indexed corpora, logistic regression, and writing weights back.

A set is a JSON Lines file of `{"id", "corpus", "query", "gold": [{"path", "start", "end"}]}`. A gold place without
lines is hit anywhere in its file. One that is a whole function may give the changed lines as `"edit": [start, end]`.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from verdicts import Place, Verdict, judge_answer, telling_lines

from ridgeline.daemon.project import Project
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.layers.answers.query import CodeQuery, find_code
from ridgeline.layers.answers.spend_bytes import Frame, compose
from ridgeline.layers.answers.windows import LINE_WEIGHTS, Window, windows
from ridgeline.layers.retrieval.corpus import Corpus, Scope
from ridgeline.layers.retrieval.question import Question, read_question
from ridgeline.layers.retrieval.ranking import Ranking, Searcher
from ridgeline.layers.retrieval.weights import WEIGHTS
from ridgeline.vaults.limits import MAX_POINTERS, MAX_READ_LINES, MAX_REPLY_BYTES

USUAL_QUESTIONS = 50
"""A project with more questions in a set counts for only a little more than one with so many."""
TOWARDS_ZERO, NEWTON_STEPS = 0.1, 12

Weights = Mapping[str, Sequence[float]]


class Case(NamedTuple):
    """One question, its known answers, and the index to put it to."""

    id: str
    set: str
    project: str
    """The corpus without its version: releases of one project are too alike to check each other."""
    root: Path
    question: Question
    gold: list[Place]
    changed: list[Place]
    """The gold places, narrowed to the changed lines where the set gives them."""
    telling: set[str]
    """The text of those changed lines that can be known by it."""
    searcher: Searcher
    fold: int = 0
    """The number of its project, which is judged by a fit to the others."""
    share: float = 1.0
    """How much it counts in a fit."""

    def rank(self, weights: Weights = WEIGHTS) -> Ranking:
        """Ranks the whole corpus for the question under these weights."""
        self.searcher.weights = weights
        return self.searcher.rank(self.question, Scope().chunks(self.searcher.corpus))

    def pointers(self, ranking: Ranking) -> list[Window]:
        """The places that an answer would point at."""
        return list(islice(windows(self.searcher.corpus, ranking), MAX_POINTERS))

    def is_hit(self, path: str, start: int, end: int) -> bool:
        """Whether some lines overlap a known answer."""
        return any(place.overlaps(path, start, end) for place in self.gold)

    def verdict(self, weights: Weights = WEIGHTS, line_weights: Mapping[str, float] = LINE_WEIGHTS) -> Verdict:
        """Judges the reply that an agent would get under these weights."""
        self.searcher.weights = weights
        found = find_code(self.searcher, CodeQuery(self.question, Scope(), line_weights=line_weights))
        reply = compose(found, [], [], Frame(1, MAX_REPLY_BYTES, "text"))
        return judge_answer(reply, self._read, self.gold, self.telling)

    def _read(self, target: str) -> str:
        """What `read` would give, taken from the index, which is much faster than parsing each file."""
        path, is_symbol, symbol = target.partition("#")
        if is_symbol:
            path, start, end = _symbol_place(self.searcher.corpus, path, symbol)
        else:
            path, _, lines = target.rpartition(":")
            start, end = map(int, lines.split("-"))
        return "\n".join(_lines_of(self.root / path)[start - 1 : end][:MAX_READ_LINES])


def _symbol_place(corpus: Corpus, path: str, symbol: str) -> Place:
    file = corpus.sources[0].files[path] if path else corpus.defining(symbol.rpartition(".")[2])[0]
    names = dict(zip(file.positions, file.symbols, strict=True))
    exact = [position for position, name in names.items() if name == symbol]
    shapes = list(map(corpus.shape, exact or [at for at, name in names.items() if name.endswith(f".{symbol}")]))
    return Place(file.path, shapes[0].whole_start, shapes[-1].whole_end)


@lru_cache(maxsize=1000)
def _lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8", "replace").split("\n")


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
        searchers: dict[Path, Searcher] = {}
        cases = []
        for path in arguments.sets:
            for row in map(json.loads, filter(None, path.read_text("utf-8").split("\n"))):
                root = (arguments.corpora / row["corpus"]).resolve()
                if root not in searchers:
                    project = Project(root, pool)
                    project.refresh(sweep=True, progress=None)
                    searchers[root] = stack.enter_context(project.searching())
                cases.append(_case(row, path.stem, root, searchers[root]))
        yield _with_folds_and_shares(cases)


def _case(row: dict[str, Any], set_name: str, root: Path, searcher: Searcher) -> Case:
    gold = [Place(each["path"], each["start"], each["end"]) for each in row["gold"]]
    changed = [Place(each["path"], *(each.get("edit") or (each["start"], each["end"]))) for each in row["gold"]]
    project = re.sub(r"-v?\d[\w.]*$", "", row["corpus"])
    question, telling = read_question(row["query"]), telling_lines(root, changed)
    return Case(row["id"], set_name, project, root, question, gold, changed, telling, searcher)


def _with_folds_and_shares(cases: list[Case]) -> list[Case]:
    by_size = Counter(case.project for case in cases).most_common()
    folds = {project: at for at, (project, _) in enumerate(by_size)}
    sizes = Counter((case.project, case.set) for case in cases)
    shares = {key: min(1.0, (USUAL_QUESTIONS / size) ** 0.75) for key, size in sizes.items()}
    return [case._replace(fold=folds[case.project], share=shares[case.project, case.set]) for case in cases]


def by_set(cases: list[Case], values: np.ndarray) -> dict[str, np.ndarray]:
    """Splits a row of values for each question by the question's set."""
    names = np.array([case.set for case in cases])
    return {name: values[names == name] for name in dict.fromkeys(names.tolist())}


def logistic(table: np.ndarray, outcomes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The weights that best give the log odds of `outcomes` from the rows of `table`, by Newton's method."""
    weights = np.zeros(table.shape[1])
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-table @ weights))
        gradient = (shares * (chances - outcomes)) @ table + TOWARDS_ZERO * weights
        curvature = (table.T * (shares * chances * (1 - chances))) @ table + TOWARDS_ZERO * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, gradient)
    return weights


def write_weights(module: ModuleType, rows: Mapping[str, Sequence[float]], form: str) -> None:
    """Puts each row's numbers into the line of the module's table that has its name."""
    path = Path(module.__file__)
    text = path.read_text("utf-8")
    for name, row in rows.items():
        numbers = ", ".join(f"{weight + 0.0:{form}}" for weight in row)
        old_numbers = rf"[-\d. ]{{{len(format(0, form))}}}(?:,[-\d. ]+\d)*"
        text = re.sub(rf'^( +"{name}": *\(?){old_numbers}(?=\)?,)', rf"\g<1>{numbers}", text, flags=re.MULTILINE)
    path.write_text(text, "utf-8")
