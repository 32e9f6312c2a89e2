"""`status` says first whether Ridgeline works, and what to do if not."""

import json

import apsw
import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.upkeep.vitals import Readings, Vitals
from ridgeline.vaults.contacts import SERVER, note_contact
from ridgeline.vaults.journal.location import find_folder
from ridgeline.vaults.switches import clear_halt, set_halt, switch_hooks
from support.trees import commit, repository, write

CLAUDE = {"name": "claude", "heard_as": "claude", "scopes": ["user"], "hooks": None}
AGENTS = [CLAUDE | {"server": {"first_step": "Start `claude` here."}}]


class Asker:
    """Asks as commands without the daemon do: each time a new service."""

    def __init__(self, root, home):
        self.root, self.home, self.readings = root, home, Readings(30, 10**11)

    def __call__(self, channel, **fields):
        service = Service()
        service.pool.vitals = Vitals(lambda: self.readings)
        outcome = service.call(channel, {"root": str(self.root), **fields})
        service.close()
        assert not outcome.error, outcome.error
        return outcome.output

    def status(self, agents=AGENTS, **fields):
        return self("status", format="text", agents=agents, **fields).splitlines()

    def remember(self, text):
        return json.loads(self("memory", action="remember", text=text))["id"]


@pytest.fixture
def ask(tmp_path, scratch_home):
    root = repository(tmp_path, {"a.py": "def a(): pass\n", "logo.png": b"\0"})
    return Asker(root, scratch_home / "state")


def connect(ask):
    ask("index")
    note_contact(str(ask.home), str(ask.root), "claude", SERVER)


def test_when_all_is_well_it_says_so_in_a_few_plain_lines(ask):
    connect(ask)
    ask.remember("Tokens are rotated hourly.")
    lines = ask.status()
    assert lines[:3] == ["Ridgeline works.", "  index     1 file, up to date; 1 skipped", "  memories  1"]
    assert "  agent     claude: connected" in lines and len(lines) == 7
    verbose = "\n".join(ask.status(verbose=True))
    for word in ("NOMINAL", "30% of RAM in use", "no parser is failing", "logo.png"):
        assert word in verbose and word not in "\n".join(lines)
    assert not [word for word in ("latch", "watchdog", "pressure", "chunk", "swept") if word in verbose]
    assert "logo.png" in "\n".join(ask.status(skipped=True))
    assert json.loads(ask("status"))["vitals"]["latch"] == "open"


def test_the_first_line_has_the_worst_thing_and_its_remedy(ask, scratch_home):
    assert ask.status([])[0] == "Ridgeline works, but no agent has it yet: run `ridgeline install`"
    assert ask.status()[0] == "Ridgeline works, but claude is not connected. Start `claude` here."
    connect(ask)
    switch_hooks(ask.home, ask.root, off=True)
    assert "`ridgeline hooks on`" in ask.status()[0]
    ask.readings = Readings(95, 10**11)
    assert "close some programs" in ask.status()[0]
    set_halt(ask.home, "by hand")
    assert "halted (by hand); `ridgeline halt --clear`" in ask.status()[0]
    ask.root = scratch_home
    assert ask.status()[0].startswith(f"Ridgeline does not work here: {scratch_home} is your home folder")


def test_a_broken_seal_is_told_first_until_it_is_mended(ask):
    connect(ask)
    ask("guard", action="seal", verb="add", paths=["a.py"])
    assert ask.status()[0] == "Ridgeline works."
    (ask.root / "a.py").write_text("changed = True\n")
    assert ask.status()[0].endswith("`ridgeline seal --check` says how to mend 1 broken seal")
    ask("guard", action="seal", verb="restore")
    assert ask.status()[0] == "Ridgeline works."


def test_a_state_folder_that_cannot_be_made_gets_its_remedy_though_the_journal_is_out_of_reach_too(ask, monkeypatch):
    ask.remember("Tokens are rotated hourly.")
    monkeypatch.setenv("RIDGELINE_HOME", str(ask.root / "a.py" / "state"))
    assert ask.status()[0].endswith("stores nothing: set RIDGELINE_HOME to a folder that you can write")


def test_a_night_that_a_halt_stopped_is_told_as_past_once_the_halt_is_cleared(ask):
    ask.remember("Tokens are rotated hourly.")
    set_halt(ask.home, "by hand")
    service = Service()
    assert "halted" in service.call("night", {"root": str(ask.root)}).error
    service.close()
    clear_halt(ask.home)
    night = json.loads(ask("status"))["night"]
    assert "`ridgeline night` tries again. The cause at that time: G3: automatic work is halted" in night


def test_a_new_process_finds_damage_in_the_middle_of_the_journal_and_what_follows_it_is_kept(ask):
    ids = [ask.remember(f"The {name} queue is drained nightly.") for name in ("mail", "print")]
    db = apsw.Connection(str(find_folder(ask.home, ask.root) / "journal.db"))
    db.execute("UPDATE payloads SET body = zeroblob(length(body)) WHERE seq = 1")
    db.close()
    ids.append(ask.remember("Invoices are numbered without gaps."))
    assert "entry 1 was altered; `ridgeline journal recover`" in ask.status()[0]
    assert json.loads(ask("receipt", action="recover"))["lost"] == [1]
    assert {each["id"] for each in json.loads(ask("memory", action="listing"))["memories"]} == set(ids[1:])
    assert ask.status()[0].startswith("Ridgeline works")


def test_a_deleted_file_that_git_still_lists_is_not_skipped(ask):
    shared = ask.remember("Tokens are rotated hourly.")
    ask("memory", action="share", id=shared)
    commit(ask.root)
    ask("memory", action="forget", id=shared)
    (ask.root / "logo.png").unlink()
    assert json.loads(ask("status", skipped=True))["vaults"][0]["skipped"] == []
    assert json.loads(ask("status", action="explain", path="."))["reason"] == "1 file in"


@pytest.mark.parametrize("asked", [{}, {"skipped": True}])
def test_a_skipped_file_in_a_private_folder_is_counted_and_never_named(ask, asked):
    write(ask.root, {"ridgeline.toml": '[tiers]\nprivate_sensitive = ["hr/"]\n', "hr/layoffs.png": b"\0"})
    (ask.root / "hr/latest").symlink_to("layoffs.png")
    reply = ask("status", **asked)
    assert "layoffs" not in reply and "hr/" not in reply
    assert sum(group["count"] for group in json.loads(reply)["vaults"][0]["skipped"]) == 3
