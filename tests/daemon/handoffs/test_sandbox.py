"""An agent that can write only its working tree still records runs and hands over."""

import json
import os
import shutil
import subprocess

import pytest

from ridgeline.layers.handoff.records import Claim
from ridgeline.layers.receipts.runs import Run
from support.cli import RIDGELINE
from support.handoffs import Work
from support.trees import git, write

CLAIM = ["--constraint", "None", "--next", "Review", "--trap", "A trap", "--claim", "It passes", "--for", "run:true"]


@pytest.fixture
def work(service, tmp_path):
    return Work.started(service, tmp_path / "repo")


def sandboxed(work, state, *args):
    """Runs a command with the state folder and `.git` read-only. Root first gives up writing anywhere."""
    prefix = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root ignores permissions")
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    state.mkdir(exist_ok=True)
    closed = [path for top in (state, work.root / ".git") for path in (top, *top.rglob("*"))]
    for path in closed:
        path.chmod(0o500)
    done = subprocess.run([*prefix, RIDGELINE, *args], cwd=work.root, capture_output=True, text=True, timeout=60)
    for path in closed:
        path.chmod(0o700)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("has_journal", [False, True])
def test_claims_verify_in_the_sandbox_and_its_records_reach_the_journal(work, scratch_home, has_journal):
    state = scratch_home / "state"
    if has_journal:
        work.ran("true", code=1)
    assert sandboxed(work, state, "run", "--actor", "codex", "--", "true").stderr == ""
    assert "[verified] It passes" in sandboxed(work, state, "handoff", "write", *CLAIM).stdout
    resumed = json.loads(sandboxed(work, state, "handoff", "resume", "--json").stdout)
    assert "the files are as they were" in resumed["text"] and "[verified] It passes" in resumed["text"]
    assert ".ridgeline" not in git(work.root, "status", "--porcelain")

    checked = work.ask("check")
    assert (checked["claims"][0]["verdict"], checked["notes"]) == ("verified", [])
    assert "- A trap" in work.ask("show", id=checked["id"])["text"]
    assert work.journal.read(Run)[-1].actor == "codex"
    assert (work.journal.count(Run), work.journal.count(Claim), work.journal.verify()) == (1 + has_journal, 1, "")
    assert git(work.root, "status", "--porcelain") == "" and not (work.root / ".ridgeline").exists()


def test_a_copy_of_the_tree_brings_no_runs(work, scratch_home):
    sandboxed(work, scratch_home / "state", "run", "--", "true")
    copy = Work(work.service, shutil.copytree(work.root, work.root.parent / "copy"))
    assert (copy.state("run:true"), work.state("run:true")) == ("unknown", "holds")


def test_safe_directory_counts_from_the_environment_and_its_lack_is_named(work, monkeypatch):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    monkeypatch.delenv("SUDO_UID", raising=False)
    write(work.root, {"new.py": "x = 1\n"})
    os.chown(work.root, 4321, 4321)
    assert "safe.directory" in work.ran("true")["problem"]
    assert "safe.directory" in " ".join(work.ask("write", auto=True)["notes"])
    for name, value in {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": str(work.root)}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert "problem" not in work.ran("true")
    work.ask("write", auto=True)
    assert "new.py new +1" in work.text
