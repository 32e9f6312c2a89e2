"""A kill, a full disk, a read-only state folder or a newer format costs no seal, and raises no false alarm."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.seals.manifest import MANIFEST, accepted_file
from support.guarding import Guarded
from support.read_only import without_write_access
from support.trees import write

KILLER = Path(__file__).parents[1] / "support" / "killed_seal.py"
# Each request, with what is sealed and what is broken before it.
STEPS = [
    ({"verb": "restore", "paths": ["a.md"]}, (["a.md", "b.md"], ["a.md", "b.md"])),
    ({"paths": ["b.md", "c.md"], "terminal": True}, (["a.md", "b.md"], ["b.md"])),
    ({"verb": "remove", "paths": ["."], "terminal": True}, (["a.md", "b.md", "c.md"], [])),
    ({"paths": ["c.md"]}, ([], [])),
    ({"verb": "check"}, (["c.md"], [])),
]


@pytest.fixture
def drifted(tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGELINE_HOME", str(tmp_path / "scene" / "state"))
    project = Guarded(Service(), write(tmp_path / "scene" / "project", {"a.md": "a", "b.md": "b", "c.md": "c"}))
    project.seal("a.md", "b.md")
    write(project.root, {"a.md": "drift" * 20, "b.md": "meant"})
    yield project
    project.service.close()


def state_of(project):
    reply = project.seal(verb="check")
    return reply["sealed"], [each["path"] for each in reply["broken"]]


def test_a_kill_at_any_write_leaves_the_old_seals_or_the_new(drifted, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    scene, requests, states = drifted.root.parent, *zip(*STEPS, strict=True)
    subprocess.run([sys.executable, KILLER, scene, tmp_path / "kept", json.dumps(requests)], check=True, timeout=120)
    remains = sorted((tmp_path / "kept").iterdir())
    assert len(remains) > 12
    for remain in remains:
        shutil.rmtree(scene)
        shutil.copytree(remain, scene)
        done = int((scene / "acknowledged").read_text())
        state = state_of(drifted)
        assert state in states[done : done + 2], remain.name
        assert "drift" * 20 in [file.read_text() for file in scene.rglob("a.md")]
        for request in requests[states.index(state) :]:
            assert not drifted.ask(action="seal", **request)["error"]
        assert (state_of(drifted), list(drifted.root.rglob("*.tmp"))) == (states[-1], [])


@pytest.mark.parametrize("room", [0, 50], ids=["for nothing", "for a copy but no manifest"])
def test_a_full_disk_is_one_line_and_changes_no_seal(drifted, room):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        replies = [drifted.ask(action="seal", **request) for request, _ in STEPS[:2]]
        state = state_of(drifted)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [(reply["code"], "free space" in reply["error"]) for reply in replies] == [(1, True)] * 2
    assert (state, (drifted.root / "a.md").read_text()) == (STEPS[0][1], "drift" * 20)
    assert list(drifted.root.parent.rglob("*.tmp")) == []


def test_a_read_only_state_folder_still_checks_and_refuses_to_seal(drifted):
    state = [drifted.home, *drifted.home.rglob("*")]
    for path in state:
        path.chmod(0o500)
    checked, refused = (without_write_access("seal", word, "--root", drifted.root) for word in ("--check", "c.md"))
    for path in state:
        path.chmod(0o700)
    assert (checked.returncode, checked.stdout.count("has changed")) == (1, 2)
    assert (refused.returncode, refused.stderr.count("\n"), "permissions" in refused.stderr) == (1, 1, True)
    assert state_of(drifted) == STEPS[0][1]


@pytest.mark.parametrize("in_project", [True, False])
def test_a_newer_manifest_fails_the_check_and_is_never_overwritten(drifted, in_project):
    file = drifted.root / MANIFEST if in_project else accepted_file(drifted.home, drifted.root)
    file.write_text('{"format": 2}')
    assert drifted.seal(verb="check")["broken"][0]["remedy"] == "upgrade Ridgeline"
    for request in [{"verb": "accept", "terminal": True}, *(request for request, _ in STEPS[:4])]:
        assert "has format 2" in drifted.ask(action="seal", **request)["error"]
    assert file.read_text() == '{"format": 2}'
