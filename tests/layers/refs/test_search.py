"""Counting the references that cannot be shown gives the same reply as building them all."""

from contextlib import closing

import pytest

from ridgeline.daemon.project import Project
from ridgeline.daemon.vault_pool import VaultPool
from ridgeline.layers.refs.patterns import Sought
from ridgeline.layers.refs.reply import within_budget
from ridgeline.layers.refs.search import find_references
from ridgeline.layers.retrieval.corpus import Scope
from support.trees import write

BUDGET = 600


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_budget_spares_work_and_changes_no_reply(tmp_path, scratch_home, form):
    files = {f"use_{number}.py": "rotate()\nrotated = prerotate\n" * (20 + number % 5) for number in range(12)}
    root = write(tmp_path / "project", files | {"zone.py": "def rotate():\n    pass\n"})
    with closing(VaultPool(scratch_home)) as pool, closing(Project(root, pool)) as project:
        project.refresh(sweep=True, progress=None)
        with project.searching() as searcher:
            whole, capped = (
                find_references(searcher.corpus, searcher.graph, Scope(), Sought("rotate"), budget)
                for budget in (None, BUDGET)
            )
    assert len(capped.refs) < len(whole.refs) == capped.total == 262
    shown = within_budget(capped, BUDGET, form)
    assert shown == within_budget(whole, BUDGET, form)
    assert (shown.refs[0].path, shown.omitted) == ("zone.py", 262 - len(shown.refs))
