"""Puts what is learnt into the journal of the repository that it is about, and brings it back spelt for the asker.

Experiences and records of work are stored with paths from the top of their repository, wherever the agent started.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...vaults.roots import checkout_of
from ..git.repositories import is_outside, owner_of, respell
from ..indexing.visible_files import VisibleFiles
from ..retrieval.question import Question
from ..shell.jobs import EVERYDAY_PROGRAMS
from ..transcripts.taint import PrivateFiles
from .lesson_store import LessonStore
from .past_work import Resembling, merged, paths_of, work_within
from .past_work_store import Rarities, WorkStore
from .records import ANY, Experience, Recipe, Revision, Work

_STEP = re.compile(r"(\(?)(?:cd ('[^']*'|\S+) && )?(.*)", re.DOTALL)

Locate = Callable[[str], tuple[str, str] | None]
"""Finds the one file that has a name, or the one definition of it: its path, and the symbol's name there."""


class Stores(NamedTuple):
    """What one repository has learnt, and its files as they are seen from its top."""

    lessons: LessonStore
    work: WorkStore
    visible: VisibleFiles


class Repositories(NamedTuple):
    """A project's own repository and those inside it, as places to store what one request learns."""

    private: PrivateFiles
    stores_at: Callable[[Path], Stores]
    takes: Callable[[Path], bool]
    """Whether an inner repository may be written to."""
    locate: Locate

    @property
    def visible(self) -> VisibleFiles:
        """The project's files."""
        return self.private.visible

    @property
    def root(self) -> Path:
        """The project's."""
        return self.visible.root

    def top_of(self, path: str) -> Path:
        """The top of the repository that keeps what is learnt of a file."""
        owner = owner_of(self.root, "" if is_outside(path) else path)
        return owner.folder if owner.prefix and self.takes(owner.folder) else checkout_of(self.root)

    def sort(self, experiences: Iterable[Experience]) -> dict[Path, list[Experience]]:
        """Experiences by their repository's top. That a command belongs in another folder is news where it did not."""
        by_top = defaultdict(list)
        for each in experiences:
            recipes = filter(None, (each.recipe, each.instead_of))
            tops = {self.top_of(f"{each.ran_in if _is_general(one) else one.folder}/") for one in recipes}
            top = tops.pop() if len(tops) == 1 else checkout_of(self.root)
            by_top[top].append(each if top == self.root else _respelt_experience(each, self.root, top))
        return by_top

    def add_experiences(self, experiences: Iterable[Experience]) -> list[Revision]:
        """Stores those that are news, and revises the lessons."""
        placed = [(self.stores_at(top), own) for top, own in self.sort(experiences).items()]
        return [revision for stores, own in placed for revision in stores.lessons.add(own, stores.visible)]

    def add_work(self, works: Iterable[Work]) -> None:
        """Stores each record in every repository that it worked on, with the part that lies there."""
        by_top = defaultdict(list)
        for work in works:
            tops = set(map(self.top_of, paths_of(work))) or {checkout_of(self.root)}
            for top in tops:
                part = work_within(work, self.root, top, lambda path, top=top: self.top_of(path) == top)
                by_top[top].append(part if len(tops) == 1 else part.model_copy(update={"commit": ""}))
        for top, parts in by_top.items():
            self.stores_at(top).work.add(parts)


def work_on(root: Path, around: Iterable[Stores]) -> list[Work]:
    """The past work on the files below `root`, whichever of the repositories keeps it, the newest first."""
    found: dict[str, Work] = {}
    for _, store, seen in around:
        for work in filter(None, (_as_seen_from(root, seen.root, each) for each in store.records())):
            found[work.id] = merged(found[work.id], work) if work.id in found else work
    return sorted(found.values(), key=lambda work: (-work.ended, work.id))


def work_resembling(
    root: Path, around: Iterable[Stores], question: Question, code: Sequence[tuple[str, str]], rarities: Rarities
) -> list[Resembling]:
    """Of that work, what is like a question that points at these paths and symbols, the most alike first."""
    best: dict[str, Resembling] = {}
    for _, store, seen in around:
        targets = [f"{respell(path, root, seen.root)}#{symbol}".rstrip("#") for path, symbol in code]
        for each in store.resembling(question, targets, rarities):
            if work := _as_seen_from(root, seen.root, each.work):
                other = best.get(work.id)
                best[work.id] = other._replace(work=merged(other.work, work)) if other else each._replace(work=work)
    return sorted(best.values(), key=lambda each: -each.score)


def respelt_recipe(recipe: Recipe, written_in: Path, read_in: Path) -> Recipe:
    """The recipe with its folder spelt from another."""
    folder = "." if _is_general(recipe) else respell(recipe.folder, written_in, read_in)
    return recipe.model_copy(update={"folder": folder})


def _as_seen_from(root: Path, top: Path, work: Work) -> Work | None:
    """The part of a repository's record that lies in the project. None if it is of other files alone."""
    if top == root:
        return work
    part = work_within(work, top, root, lambda path: not is_outside(respell(path, top, root)))
    return part if paths_of(part) or top.is_relative_to(root) else None


def _is_general(recipe: Recipe) -> bool:
    """Whether it holds in any folder, as `python3 …` does."""
    return recipe.folder == "." and recipe.runner.endswith(ANY)


def _respelt_experience(experience: Experience, root: Path, top: Path) -> Experience:
    def respelt_step(step: str) -> str:
        bracket, folder, command = _STEP.findall(step)[0]
        if not folder and command.partition(" ")[0] in EVERYDAY_PROGRAMS:  # a chore is noted without its folder
            return step
        folder = respell(folder.strip("'"), root, top)
        return bracket + (command if folder == "." else f"cd {shlex.quote(folder)} && {command}")

    needs = (respell(path, root, top) for path in experience.needs)
    return experience.model_copy(
        update={
            "recipe": respelt_recipe(experience.recipe, root, top),
            "instead_of": experience.instead_of and respelt_recipe(experience.instead_of, root, top),
            "first": tuple(map(respelt_step, experience.first)),
            "needs": tuple(path for path in needs if path != "."),
        }
    )
