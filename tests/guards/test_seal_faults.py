"""A kill, a full disk, a read-only state folder or a newer format costs no seal, and raises no false alarm."""

import itertools
import os
import shutil
from functools import partial

import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.seals.manifest import MANIFEST, accepted_file, announced_file
from support.disk_faults import KILLED, in_child, kill_at, obey_permissions, room_for
from support.guarding import Guarded
from support.trees import write

DRIFT = "drift" * 20
AT_FIRST = (["a.md", "b.md"], ["a.md", "b.md"])
# Each request, with what is sealed and what is broken after it.
STEPS = [
    ({"verb": "restore", "paths": ["a.md"]}, (["a.md", "b.md"], ["b.md"])),
    ({"paths": ["b.md", "c.md"], "terminal": True}, (["a.md", "b.md", "c.md"], [])),
    ({"verb": "remove", "paths": ["."], "terminal": True}, ([], [])),
    ({"paths": ["c.md"]}, (["c.md"], [])),
]
REQUESTS = [request for request, _ in STEPS]


@pytest.fixture
def drifted(tmp_path, monkeypatch):
    """Its project and its state are in one folder."""
    monkeypatch.setenv("RIDGELINE_HOME", str(tmp_path / "scene" / "state"))
    monkeypatch.setattr(os, "fsync", lambda _: None)
    project = Guarded(Service(), write(tmp_path / "scene" / "project", {"a.md": "a", "b.md": "b", "c.md": "c"}))
    project.seal("a.md", "b.md")
    write(project.root, {"a.md": DRIFT, "b.md": "meant"})
    yield project
    project.service.close()


def state_of(project):
    reply = project.seal(verb="check")
    return reply["sealed"], [each["path"] for each in reply["broken"]]


def errors_of(project, *requests):
    return [project.ask(action="seal", **request)["error"] for request in requests]


def test_a_kill_at_any_write_leaves_the_old_seals_or_the_new(drifted, tmp_path):
    scene, before, kills = drifted.root.parent, AT_FIRST, 0
    for number, (request, after) in enumerate(STEPS):
        saved = shutil.copytree(scene, tmp_path / str(number))
        for write_ in itertools.count():
            shutil.rmtree(scene)
            shutil.copytree(saved, scene)
            if in_child(kill_at(write_), partial(errors_of, drifted, request)) != KILLED:
                break
            kills += 1
            assert DRIFT in [file.read_text() for file in scene.rglob("a.md")]
            if state_of(drifted) == before:
                assert errors_of(drifted, request) == [""]
            assert (state_of(drifted), list(drifted.root.rglob("*.tmp"))) == (after, []), (request, write_)
        assert state_of(drifted) == after
        before = after
    assert kills > 15


def test_a_change_that_reached_the_project_before_the_kill_is_the_one_restored(drifted):
    accepted = accepted_file(drifted.home, drifted.root)
    old = accepted.read_bytes()
    drifted.seal("c.md")
    accepted.rename(announced_file(drifted.home, drifted.root))
    accepted.write_bytes(old)
    drifted.seal(verb="restore")
    (drifted.root / MANIFEST).unlink()
    assert drifted.seal(verb="restore")["sealed"] == ["a.md", "b.md", "c.md"]


@pytest.mark.parametrize("room", [0, 50], ids=["for nothing", "for a copy but no manifest"])
def test_a_full_disk_is_one_line_and_changes_no_seal(drifted, room):
    errors, state = in_child(room_for(room), lambda: (errors_of(drifted, *REQUESTS[:3]), state_of(drifted)))
    assert ["free space" in error for error in errors] == [True] * 3
    assert (state, (drifted.root / "a.md").read_text()) == (AT_FIRST, DRIFT)
    assert list(drifted.root.parent.rglob("*.tmp")) == []


def test_a_read_only_state_folder_still_checks_and_refuses_a_change(drifted):
    paths = [drifted.home, *drifted.home.rglob("*")]
    for path in paths:
        path.chmod(0o500)
    errors, state = in_child(obey_permissions, lambda: (errors_of(drifted, *REQUESTS), state_of(drifted)))
    for path in paths:
        path.chmod(0o700)
    assert (["permissions" in error for error in errors], state) == ([True] * 4, AT_FIRST)


@pytest.mark.parametrize("in_project", [True, False])
def test_a_newer_manifest_fails_the_check_and_is_never_overwritten(drifted, in_project):
    file = drifted.root / MANIFEST if in_project else accepted_file(drifted.home, drifted.root)
    file.write_text('{"format": 2}')
    assert drifted.seal(verb="check")["broken"][0]["remedy"] == "upgrade Ridgeline"
    assert all("has format 2" in error for error in errors_of(drifted, {"verb": "accept", "terminal": True}, *REQUESTS))
    assert file.read_text() == '{"format": 2}'
