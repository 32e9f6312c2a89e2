"""A file that keeps changing is indexed for the questions about it, and for no others."""

import json
import threading
import time
from contextlib import closing

import pytest

from ridgeline.daemon.freshness import refresher
from ridgeline.layers.indexing.reindex import Reindexer
from support.daemons import eventually
from support.trees import repository, write

FILES = {"src/auth.py": "def rotate_token():\n    pass\n", "server.out": "started listening quietly\n"}


class Watched:
    """A watched project whose log has just grown often enough to count as busy."""

    def __init__(self, service, root):
        self.service, self.root = service, root
        self.parsed = []
        """The paths that went to a parser, in order."""

    def ask(self, channel="query", **fields):
        outcome = self.service.call(channel, {"root": str(self.root), **fields})
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    def paths(self, text):
        return [each["path"] for each in self.ask(text=text)["pointers"]]

    def grow(self, line="handled a request", path="server.out"):
        with (self.root / path).open("a") as log:
            log.write(f"{line}\n")

    def stored_log(self):
        with closing(self.service.pool.vault(self.root).reader()) as reader:
            return reader.known(["server.out"]).get("server.out")


@pytest.fixture
def untimed(monkeypatch):
    """The log counts as large, and never as at rest, however slow the machine."""
    monkeypatch.setattr(refresher, "_LEAST_QUIET_SECONDS", 600)
    monkeypatch.setattr(refresher, "_SMALL_CHANGES_IN_A_ROW", 3)


@pytest.fixture(params=["watched"])
def busy(request, untimed, resident, tmp_path, monkeypatch):
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", str(request.param == "polled"))
    project = Watched(resident, repository(tmp_path / "project", FILES))
    for _ in range(4):
        project.grow()
        project.paths("rotate_token")
    real = Reindexer._parse

    def parse(self, jobs, *rest):
        project.parsed += [job.admitted.path for job in jobs]
        return real(self, jobs, *rest)

    monkeypatch.setattr(Reindexer, "_parse", parse)
    return project


@pytest.mark.parametrize("busy", ["watched", "polled"], indirect=True)
def test_other_questions_do_not_index_it_and_still_see_every_save(busy):
    for name in ("renew_token", "revoke_token", "reissue_token", "refuse_token"):
        busy.grow()
        write(busy.root, {"src/auth.py": f"def {name}():\n    pass\n"})
        assert busy.ask(text=name)["pointers"][0]["symbol"] == name
        assert busy.ask("refs", name=name)["total"] == 1
    assert busy.paths("started listening quietly") == ["server.out"]  # those lines are still true
    assert "server.out (its latest changes)" in busy.ask(text="unheard of")["notes"][-1]
    assert "server.out keeps changing" in busy.ask("status")["notes"][0]
    assert set(busy.parsed) == {"src/auth.py"}


def test_a_question_about_its_latest_lines_is_answered(busy):
    busy.grow("ZebraCrossingError")
    assert busy.paths("ZebraCrossingError") == ["server.out"]
    for fields in ({"name": "OKAPI_7", "ignore_case": True}, {"name": r"okapi_\d$", "regex": True}):
        before = busy.ask("refs", **fields)["total"]
        busy.grow("okapi_7")
        assert busy.ask("refs", **fields)["total"] == before + 1


def test_lines_that_it_has_lost_are_never_shown(busy):
    write(busy.root, {"server.out": "rotated\n"})
    assert busy.ask("refs", name="quietly")["total"] == 0
    assert busy.paths("started listening quietly") == []


@pytest.mark.parametrize("change", [{".gitignore": "*.out\n"}, {"ridgeline.toml": '[index]\nexclude = "*.out"\n'}])
def test_a_new_rule_holds_for_it_at_once(untimed, resident, tmp_path, change):
    project = Watched(resident, write(tmp_path / "plain", FILES))
    for _ in range(4):
        project.grow()
        project.paths("rotate_token")
    assert resident.pool.refresher(project.root).busy.held() == {"server.out"}
    write(project.root, change)
    project.paths("rotate_token")
    assert project.stored_log() is None


def test_it_is_indexed_unasked_once_it_rests(busy, monkeypatch):
    before = busy.stored_log()
    busy.grow()
    monkeypatch.setattr(refresher.BusyFiles, "_seconds_at_rest", lambda self, path: 601.0)
    eventually(lambda: busy.stored_log() != before)
    assert busy.ask("status")["notes"] == []


def test_its_turn_comes_in_the_background_where_no_question_waits_for_it(busy, monkeypatch):
    before, began, go_on, real = busy.stored_log(), threading.Event(), threading.Event(), Reindexer._parse

    def slow(self, jobs, *rest):
        if any(job.admitted.path == "server.out" for job in jobs):
            began.set()
            go_on.wait(30)
        return real(self, jobs, *rest)

    monkeypatch.setattr(Reindexer, "_parse", slow)
    busy.grow()
    monkeypatch.setattr(refresher._Streak, "turns", 1)
    try:
        assert began.wait(20)
        write(busy.root, {"src/cart.py": "def add_item():\n    pass\n"})
        assert busy.paths("add_item") == ["src/cart.py"]
        assert busy.stored_log() == before
    finally:
        go_on.set()
    eventually(lambda: busy.stored_log() != before)


def test_an_ignored_or_oversized_log_costs_one_call_of_git_at_most(resident, tmp_path, monkeypatch):
    monkeypatch.setattr("ridgeline.daemon.freshness.refresher._CHECK_SECONDS", {"NOMINAL": 60})
    project = Watched(resident, repository(tmp_path / "project", FILES | {".gitignore": "*.log\n"}))
    for _ in range(3):
        project.paths("rotate_token")
    write(project.root, {"new.log": "noise\n", "huge.out": "noise\n" * 400_000})
    project.paths("rotate_token")
    calls = []
    monkeypatch.setattr("ridgeline.vaults.git.Git._run", lambda _, words, stdin: calls.append(words))
    for path in ("new.log", "huge.out"):
        project.grow(path=path)
        project.paths("rotate_token")
    assert calls == []


@pytest.mark.parametrize(
    ("path", "size", "changes"),
    [("server.out", 1_000_000, 3), ("bundle.js", 1_000_000, 3), ("state.json", 500, 20), ("app.py", 50_000, None)],
)
def test_the_dearer_a_file_is_to_index_the_sooner_it_is_held(tmp_path, monkeypatch, path, size, changes):
    monkeypatch.setattr(refresher, "_LEAST_QUIET_SECONDS", 600)
    files, held_after = refresher.BusyFiles(write(tmp_path, {path: ""})), []
    for count in range(1, 40):
        files.note_indexed({path: size}, time.time_ns())
        if files.held():
            held_after.append(count)
    assert min(held_after, default=None) == changes
