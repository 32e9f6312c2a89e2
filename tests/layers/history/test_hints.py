"""Past commits as a hint for ranking: the index is kept in step off the query's path, and says when it is not."""

import subprocess
import threading

import pytest

from ridgeline.layers.history import commit_index, hints
from support.daemons import eventually
from support.remembering import Checkout
from support.trees import commit, git, write

ASKED = "Fix the page margin where toner smudges"


def change(app, message, *names):
    margin = len(git(app.root, "rev-list", "HEAD"))
    write(app.root, {name: f"def render(page):\n    return page.margin + {margin + len(name)}\n" for name in names})
    commit(app.root, message)


def first_and_notes(app):
    answer = app.ask("query", text=ASKED)
    return answer["pointers"][0]["path"], [note for note in answer["notes"] if "weak" not in note]


@pytest.fixture
def printers(app):
    change(app, "Add the printers", "ink.py", "laser.py")
    return app


def test_the_daemon_follows_head_and_no_query_starts_git(printers, resident, monkeypatch):
    monkeypatch.setattr(hints, "_LOOK_SECONDS", 0.02)
    app, starters, start = Checkout(resident, printers.root, printers.clock), [], subprocess.Popen.__init__

    def noting_who_starts(*arguments, **options):
        starters.append(threading.current_thread().name)
        start(*arguments, **options)

    def ask():
        with monkeypatch.context() as patch:
            patch.setattr(subprocess.Popen, "__init__", noting_who_starts)
            return first_and_notes(app)

    eventually(lambda: ask() == ("ink.py", []))
    change(app, "Stop the toner from smudging", "laser.py")
    eventually(lambda: ask() == ("laser.py", []))
    assert starters and threading.current_thread().name not in starters


def test_the_daemon_indexes_a_new_commit_unasked(printers, resident, monkeypatch, scratch_home):
    monkeypatch.setattr(hints, "_LOOK_SECONDS", 0.02)
    app = Checkout(resident, printers.root, printers.clock)
    first_and_notes(app)
    change(app, "Feed the walrus", "laser.py")
    eventually(lambda: any(b"walrus" in file.read_bytes() for file in scratch_home.rglob("history-v*.db")))


def test_without_the_daemon_it_sees_each_commit_new_tiers_and_damage(printers, scratch_home):
    assert first_and_notes(printers) == ("ink.py", [])
    change(printers, "Stop the toner from smudging", "laser.py", "costs/toner.py")
    write(printers.root, {"costs/toner.py": ""})
    assert first_and_notes(printers) == ("laser.py", [])
    next(scratch_home.rglob("history-v*.db")).write_bytes(b"rubbish" * 1000)
    assert first_and_notes(printers) == ("laser.py", [])
    write(printers.root, {"costs/ridgeline.toml": '[tiers]\nprivate_sensitive = ["*"]\n'})
    assert first_and_notes(printers) == ("ink.py", [])


def test_a_ranking_from_part_of_the_history_says_so(printers, monkeypatch):
    change(printers, "Stop the toner from smudging", "laser.py")
    change(printers, "Tidy", "other.txt")
    monkeypatch.setattr(commit_index, "_FIRST_BATCH", 1)
    monkeypatch.setattr(hints, "HISTORY_WAIT_SECONDS", 1e-9)
    first, (note,) = first_and_notes(printers)
    assert first == "ink.py" and note.startswith("partial: 4 older commits")
    monkeypatch.setattr(hints, "HISTORY_WAIT_SECONDS", 60)
    assert first_and_notes(printers) == ("laser.py", [])
