from contextlib import contextmanager

import pytest

from ridgeline.daemon.project import Project
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.layers.answers.query import CodeQuery, find_code
from ridgeline.layers.answers.spend_bytes import Frame, compose
from ridgeline.layers.retrieval.corpus import Scope
from ridgeline.layers.retrieval.question import read_question
from ridgeline.layers.retrieval.ranking import Hints
from support.trees import write


class Indexed:
    """A folder whose index follows it, with the searcher in reach."""

    def __init__(self, root, pool):
        self.root = root
        self._project = Project(root, pool)

    @contextmanager
    def searcher(self):
        self._project.refresh(sweep=True, progress=None)
        with self._project.searching() as searcher:
            yield searcher

    def ask(self, text, in_play=()):
        with self.searcher() as searcher:
            found = find_code(searcher, CodeQuery(read_question(text), Scope(), hints=Hints(in_play)))
        return compose(found, [], [], Frame(1, 2048, "json"))

    def places(self, text, in_play=()):
        return [f"{pointer.path}#{pointer.symbol}" for pointer in self.ask(text, in_play).pointers]

    def close(self):
        self._project.unload()


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    """Indexes `{path: content}`. A module's tests share the parser processes."""
    pool = VaultPool(tmp_path_factory.mktemp("state"))
    opened = []

    def index(files):
        opened.append(Indexed(write(tmp_path_factory.mktemp("project"), files), pool))
        return opened[-1]

    yield index
    for each in opened:
        each.close()
    pool.close()
