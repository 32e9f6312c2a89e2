"""What the first release stored must open in every later one. Never write these fixtures again."""

import shutil
from pathlib import Path

import pytest

from ridgeline.layers.handoff.claims import statement_histories
from ridgeline.layers.handoff.store import load_draft
from ridgeline.vaults.journal.store import Journal
from support.handoffs import Work
from support.trees import repository, write

FIXTURES = Path(__file__).parents[2] / "fixtures"
NAME = "0" * 32


@pytest.fixture
def work(service, tmp_path):
    root = repository(tmp_path / "project", {"retry.py": "def cap(tries):\n    return min(tries, 5)\n"})
    shutil.copy(FIXTURES / "handoff-v1/handoff.md", root / "THINKING_HANDOFF.md")
    return Work(service, root)


def test_the_first_file_format_opens_alone(work):
    checked = work.ask("check")
    assert (checked["intact"], checked["exit"]) == (True, 0)
    assert [each["state"] for each in checked["claims"][0]["receipts"]] == ["unknown", "holds", "fails"]
    assert "## Constraints\n- No new dependency\n## Next\n1. Add jitter" in work.ask("resume")["text"]


def test_the_first_journal_format_opens_and_its_runs_still_hold(work):
    home = work.service.pool.home
    shutil.copytree(FIXTURES / "journal-v1", home / "journals" / NAME)
    write(work.root, {".git/ridgeline-journal": NAME})
    journal = Journal(home, work.root)
    assert (journal.verify(), journal.head().seq) == ("", 9)
    assert work.verdicts() == ["verified"]
    assert [(each.entry.record.text, each.entry.actor, each.first) for each in statement_histories(journal)] == [
        ("Retries are capped", "codex", "verified"),
        ("The list is shared", "codex", None),
    ]
    assert "> Error: no" in work.ask("show", id=8)["text"]
    draft = load_draft(journal.folder, ":.", "c1")
    assert draft
    assert draft.brief.reasoning == "The cap is off by one."
    work.ran("true")
    assert journal.verify() == ""
