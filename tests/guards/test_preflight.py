"""Each guard, with its fault really made."""

import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from ridgeline.daemon import health, vault_pool
from ridgeline.guards import human_lock, verdict
from ridgeline.guards.tool_calls import denial
from ridgeline.layers.seals.update import anchor_ref, anchored_head
from ridgeline.layers.upkeep import vitals
from ridgeline.layers.upkeep.vitals import Readings
from ridgeline.vaults.errors import RefusedError
from ridgeline.vaults.journal.store import Journal, Tombstone
from ridgeline.vaults.switches import set_halt
from support.guarding import Guarded
from support.trees import git, write

FILES = {"conftest.py": "strict = True\n", "tests/test_a.py": "", "pyproject.toml": "[project]\n", "tox.ini": "[tox]\n"}


@pytest.fixture
def project(guarded, service):
    """On a machine that counts as healthy, however full it is."""
    write(service.pool.home, {"ridgeline.toml": "[guards]\nmax_ram_percent = 100\nmin_disk_gb = 0\n"})
    service.pool.vitals = vitals.Vitals(lambda: Readings(50, 10**11))
    return guarded(FILES)


def blocker(project):
    return health.night_blocker(project.service.project(project.root), project.service.pool)


def anchor(project):
    return health.anchor(project.service.project(project.root), project.service.pool)


def test_a_project_with_nothing_configured_passes_or_skips(project):
    reply = project.ask()
    results = [(guard["id"], guard["result"]) for guard in reply["guards"]]
    assert results == list(
        zip(("G1", "G2", "G3", "G4", "G5", "G6"), ("skip", "skip", "pass", "pass", "skip", "pass"), strict=True)
    )
    assert (reply["code"], git(project.root, "status", "--porcelain", "--ignored")) == (0, "")


def test_a_guard_that_cannot_run_fails(project):
    write(project.root, {"ridgeline.toml": "[guards\n"})
    result, reason = project.guard("G4")
    assert result == "fail"
    assert "ridgeline.toml" in reason


def test_g1_restores_the_sealed_bytes_and_keeps_the_drift(project):
    project.seal("conftest.py", "tests/test_a.py")
    assert project.guard("G1")[0] == "pass"
    write(project.root, {"conftest.py": "strict = False\n", "tests/test_a.py": "other"})
    assert project.guard("G1")[0] == "fail"
    result, reason = project.guard("G1", restore=True)
    assert (result, (project.root / "conftest.py").read_text()) == ("pass", FILES["conftest.py"])
    assert Path(reason.partition(" is in ")[2].partition(" | ")[0]).read_text() == "strict = False\n"
    assert list(project.broken()) == ["tests/test_a.py"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tests/conftest.py", ""),
        ("pytest.ini", ""),
        ("web/jest.config.js", ""),
        ("pyproject.toml", "[tool.pytest.ini_options]"),
    ],
)
def test_g1_sees_new_configuration_that_git_ignores_and_only_a_person_may_seal_it(project, path, text):
    project.seal("conftest.py")
    write(project.root, {path: text, ".gitignore": path})
    result, reason = project.guard("G1")
    assert (result, reason.split()[0]) == ("fail", path)
    assert "HUMAN_INTENT_LOCK" in project.seal(path)["error"]
    project.seal(path, terminal=True)
    assert project.guard("G1")[0] == "pass"


def test_a_reason_names_five_and_counts_the_rest(project):
    project.seal("conftest.py")
    write(project.root, {f"part{number}/conftest.py": "" for number in range(7)})
    reason = project.guard("G1")[1]
    assert (reason.count("conftest.py"), reason.endswith(" | and 2 more")) == (5, True)


def test_g1_leaves_installed_packages_and_older_configuration_alone(project):
    assert "tox.ini" in project.seal("conftest.py")["notes"][0]
    write(project.root, {"env/pyvenv.cfg": "", "env/conftest.py": "", "node_modules/a/jest.config.js": ""})
    assert project.guard("G1")[0] == "pass"
    assert project.seal(tests=True)["done"] == ["sealed tox.ini"]


def test_g3_stops_the_night_under_a_halt(project):
    assert blocker(project) == ""
    set_halt(project.home, "testing")
    assert "halt --clear" in blocker(project)


def test_g3_stops_the_night_on_a_broken_seal(project):
    project.seal("tox.ini")
    (project.root / "tox.ini").unlink()
    assert "tox.ini is sealed but missing" in blocker(project)


def test_g3_stops_the_night_on_an_altered_journal(project):
    journal = Journal(project.home, project.root)
    for _ in range(3):
        journal.append(Tombstone(erased=[]), "a")
    with closing(apsw.Connection(f"{journal.folder}/journal.db")) as db:
        db.execute("UPDATE entries SET actor = 'b' WHERE seq = 1")
    assert blocker(project).count("entry 1") == 1


def test_g3_stops_the_night_when_a_gate_is_silent(project, monkeypatch):
    monkeypatch.setattr(verdict, "verdict_problem", lambda _: "")
    assert "self-test fails for verdict" in blocker(project)


@pytest.mark.parametrize(
    ("setting", "remedy"), [("min_disk_gb = 1e9", "free some"), ("max_ram_percent = 0.001", "close")]
)
def test_g4_reads_the_real_machine_and_stops_the_night_too(project, setting, remedy):
    write(project.root, {"ridgeline.toml": f"[guards]\n{setting}\n"})
    result, reason = project.guard("G4")
    assert result == "fail"
    assert remedy in reason
    assert "reduced speed" in blocker(project)


def test_g4_refuses_a_first_index_that_would_not_fit(project, monkeypatch):
    monkeypatch.setattr(vault_pool, "read_machine", lambda _: Readings(50, 10**6))
    assert "a first index needs" in project.ask("index")["error"]
    monkeypatch.setattr(vault_pool, "read_machine", lambda _: Readings(50, 10**8))
    assert project.ask("index")["code"] == 0


def test_g5_reports_an_agent_that_only_plans(project):
    for number in range(1, 12):
        denial(project.home, project.root, "c", "claude", "ExitPlanMode", {"plan": f"try {number}"})
        assert project.guard("G5")[0] == ("fail" if number == 11 else "pass")


def test_g6_names_a_channel_that_cannot_load(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "ridgeline.daemon.finding.file_views", None)
    result, reason = project.guard("G6")
    assert result == "fail"
    assert "read (this install of Ridgeline is incomplete" in reason


def test_g6_names_a_channel_that_loads_and_cannot_answer(project, monkeypatch):
    monkeypatch.setattr("ridgeline.daemon.finding.refs.merged", lambda *_: 1 / 0)
    result, reason = project.guard("G6")
    assert (result, reason.startswith("no answer from refs (a fault in Ridgeline")) == ("fail", True)


def test_g6_tries_the_lock_without_using_a_grant(project):
    human_lock.issue_grant(project.home, project.root, True, "agent")
    assert project.guard("G6") == ("pass", "all 12 parts of Ridgeline answer, and what needs a person is locked")
    assert human_lock.is_granted(project.home, project.root, "agent")


def test_g6_fails_if_the_lock_opens_for_anyone(project, monkeypatch):
    monkeypatch.setattr(human_lock, "use_grant", lambda *_: True)
    assert project.guard("G6")[0] == "fail"


def test_the_anchor_touches_only_its_own_ref(project):
    assert anchor(project) is None
    project.seal("tox.ini")
    journal = Journal(project.home, project.root)
    journal.append(Tombstone(erased=[]), "a")
    git(project.root, "config", "commit.gpgSign", "true")

    def users_own():
        return (
            git(project.root, "show-ref", "--heads"),
            (project.root / ".git/index").read_bytes(),
            sorted(project.root.iterdir()),
        )

    before, first = users_own(), anchor(project)
    assert (anchor(project), users_own(), anchored_head(project.root)) == (first, before, journal.head())
    assert git(project.root, "show", f"{first}:seals.json") == (project.root / ".ridgeline/seals.json").read_text()
    journal.append(Tombstone(erased=[]), "a")
    second = anchor(project)
    assert git(project.root, "rev-list", anchor_ref(project.root)).split() == [second, first]
    git(project.root, "fsck", "--strict")


def test_the_anchor_records_a_journal_that_was_replaced(project):
    journal = Journal(project.home, project.root)
    journal.append(Tombstone(erased=[]), "a")
    assert "no longer" not in git(project.root, "log", anchor(project))
    for file in journal.folder.iterdir():
        file.unlink()
    journal.append(Tombstone(erased=[]), "b")
    assert "no longer holds" in git(project.root, "log", anchor(project))


def test_each_worktree_has_an_anchor_and_a_plain_folder_none(project, tmp_path):
    git(project.root, "worktree", "add", "-q", tmp_path / "other")
    other, plain = (Guarded(project.service, write(tmp_path / name, FILES)) for name in ("other", "plain"))
    for each, path in ((project, "tox.ini"), (other, "conftest.py"), (plain, "tox.ini")):
        each.seal(path)
    first = [anchor(project), anchor(other), anchor(plain)]
    assert (len(set(first)), first[2]) == (3, None)
    assert [anchor(project), anchor(other)] == first[:2]
    write(project.root, {"tox.ini": "changed"})
    with pytest.raises(RefusedError, match="has changed"):
        anchor(project)
