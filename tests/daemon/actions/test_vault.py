"""Folders that are attached to a project."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from ridgeline.clients.api import BadInputError, RefusedError
from ridgeline.vaults.registry import FORMAT, Attachment, attach, attachments, is_attached, registry_file
from ridgeline.vaults.switches import hooks_are_off
from support.trees import git, repository, write

CODE = {"cache.py": "def evict(cache):\n    cache.clear()\n"}
NOTES = {"plans/cache.md": "# Cache warming\n\nWe warm the cache at dawn.\n"}


def places(answer):
    return [(pointer.vault, pointer.path) for pointer in answer.pointers]


def test_a_vault_is_searched_with_its_project_only_until_it_is_removed(open_project, tmp_path):
    project, other, notes = open_project(CODE), open_project(CODE, "other"), write(tmp_path / "notes", NOTES)
    assert [vault.name for vault in project.add_vault("notes", notes).vaults] == ["project", "notes"]
    assert places(project.query("cache warming")) == [("notes", "plans/cache.md"), ("project", "cache.py")]
    assert places(project.query("evict cache"))[0] == ("project", "cache.py")
    assert places(project.query("evict cache", vault="notes")) == [("notes", "plans/cache.md")]
    assert "dawn" in project.read("notes:plans/cache.md#Cache warming").as_text()
    assert project.fold("notes:").text.endswith("plans/cache.md\n  1-3 # Cache warming")
    write(notes, {"late.md": "An okapi.\n"})
    assert places(project.query("okapi")) == [("notes", "late.md")] and not other.query("okapi").pointers
    project.remove_vault("notes")
    assert not project.query("okapi").pointers and (notes / "late.md").exists()
    with pytest.raises(BadInputError, match="no vault called notes"):
        project.query("okapi", vault="notes")


def test_a_file_ranks_the_same_in_a_small_vault_as_in_the_project(open_project, tmp_path):
    files = {
        f"m{at}.py": f"def step{at}():\n    return '{'drain ' * (at + 1)}{'pad ' * (9 - at)}'\n" for at in range(6)
    }
    together = open_project(files, "together")
    small = {name: files.pop(name) for name in ("m0.py", "m4.py")}
    split = open_project(files, "split")
    split.add_vault("small", write(tmp_path / "small", small))
    for number in (1, 2):
        one, other = ([p.path for p in each.query("drain", round=number).pointers] for each in (together, split))
        assert len(one) == 3 and one == other


def test_a_dream_vault_answers_only_when_asked_and_says_what_it_is(open_project):
    project = open_project({**CODE, "ideas/cache.md": "A holographic cache.\n"})
    project.add_vault("ideas", project.root / "ideas", dream=True)
    assert not project.query("holographic").pointers and not project.refs("holographic").refs
    assert "--dreams" in project.query("holographic", vault="ideas").notes[0]
    (pointer,) = project.query("holographic", dreams=True).pointers
    assert (pointer.vault, pointer.path, pointer.trust) == ("ideas", "cache.md", "dream")
    assert project.read("ideas/cache.md").passages[0].trust == "dream"
    assert "dream" in project.fold("ideas").as_text() and "dream" in project.fold("ideas:cache.md").as_text()


def test_attaching_a_private_folder_does_not_publish_it(open_project):
    project = open_project({"ridgeline.toml": "tiers.private_sensitive = ['hr/**']\n", "hr/pay.md": "okapi\n"})
    project.add_vault("hr", project.root / "hr")
    assert not project.query("okapi").pointers
    with pytest.raises(RefusedError, match="PRIVATE_SENSITIVE"):
        project.read("hr:pay.md")


def test_a_vault_whose_folder_is_gone_is_named_and_the_rest_answers(open_project, tmp_path):
    project = open_project(CODE)
    project.add_vault("notes", write(tmp_path / "notes", NOTES))
    shutil.rmtree(tmp_path / "notes")
    answer = project.query("cache")
    assert places(answer) == [("project", "cache.py")] and "notes was not searched" in answer.notes[0]
    assert project.vaults().vaults[1].missing
    for target, vault in (("notes:cache.py", None), ("cache.py", "notes")):
        with pytest.raises(BadInputError, match="is gone"):
            project.read(target, vault=vault)


def test_what_cannot_be_attached_says_why_and_changes_nothing(open_project, tmp_path, scratch_home):
    project, notes = open_project(CODE), write(tmp_path / "notes", NOTES)
    before = project.add_vault("notes", notes)
    causes = {
        ("Memory", notes): "cannot name a vault",
        ("a:b", notes): "cannot name a vault",
        ("again", notes): "already attached",
        ("notes", notes / "plans"): "already attached",
        ("file", notes / "plans/cache.md"): "not a folder",
        ("self", project.root): "the project itself",
        ("home", scratch_home): "home folder",
    }
    for (name, folder), cause in causes.items():
        with pytest.raises((BadInputError, RefusedError), match=cause):
            project.add_vault(name, folder)
    assert project.vaults() == before


def test_projects_that_register_together_all_remain(tmp_path):
    projects = [tmp_path / f"project{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda root: attach(tmp_path / "state", root, Attachment("notes", root / "notes")), projects))
    assert [attachments(tmp_path / "state", root)[0].folder.parent for root in projects] == projects


def test_a_newer_or_damaged_registry_is_refused_and_left_as_it_is(open_project, tmp_path, scratch_home):
    project, notes = open_project(CODE), write(tmp_path / "notes", NOTES)
    project.add_vault("notes", notes)
    file = registry_file(scratch_home / "state")
    with closing(apsw.Connection(str(file))) as db:
        db.pragma("user_version", FORMAT + 1)
    for content, cause in ((file.read_bytes(), "newer Ridgeline"), (b"garbled " * 99, "damaged")):
        file.write_bytes(content)
        for ask in (lambda: project.query("cache"), lambda: project.remove_vault("notes")):
            with pytest.raises(RefusedError, match=cause):
                ask()
        assert file.read_bytes() == content


def test_the_first_format_of_the_registry_opens(tmp_path):
    with closing(apsw.Connection(str(registry_file(tmp_path)))) as db:
        db.execute(
            "CREATE TABLE attached (project BLOB NOT NULL, name TEXT NOT NULL, folder BLOB NOT NULL,"
            " dream INTEGER NOT NULL, PRIMARY KEY (project, name)) WITHOUT ROWID; PRAGMA user_version = 1;"
            "INSERT INTO attached VALUES (CAST('/shop' AS BLOB), 'ideas', CAST('/ideas' AS BLOB), 1)"
        )
    assert attachments(tmp_path, tmp_path / "/shop") == [Attachment("ideas", tmp_path / "/ideas", dream=True)]


def test_a_renamed_repository_keeps_what_was_chosen_for_it_and_a_copy_gets_none(open_project, service, tmp_path):
    home, root = service.pool.home, repository(tmp_path / "work/shop", CODE | {"ideas/a.md": "A holographic cache.\n"})
    project = open_project(name="work/shop")
    project.add_vault("notes", write(tmp_path / "work/notes", NOTES))
    project.add_vault("ideas", root / "ideas", dream=True)
    project.add_conversations()
    assert not service.call("event", {"root": str(root), "action": "switch", "position": "off"}).error
    project.close()
    shutil.copytree(root, tmp_path / "copy")
    assert attachments(home, tmp_path / "copy") == []
    root.rename(tmp_path / "work/store")
    (tmp_path / "work").rename(tmp_path / "job")
    moved = open_project(name="job/store")
    assert places(moved.query("warm at dawn"))[0] == ("notes", "plans/cache.md")
    assert not moved.query("holographic").pointers and attachments(home, root) == []
    assert is_attached(home, moved.root) and hooks_are_off(home, moved.root)


def test_the_vaults_of_a_worktree_move_with_it_alone(scratch_home, tmp_path):
    root, notes = repository(tmp_path / "shop", CODE), Attachment("notes", write(tmp_path / "notes", NOTES))
    git(root, "worktree", "add", "-q", "../side")
    attach(scratch_home, tmp_path / "side", notes)
    git(root, "worktree", "move", "../side", "../aside")
    assert (attachments(scratch_home, root), attachments(scratch_home, tmp_path / "aside")) == ([], [notes])


def test_a_dry_run_names_private_files_only_for_a_person_who_asks(service, tmp_path):
    marked = "---\ntier: {}\n---\n# Plans\n".format
    notebook = {"nbformat": 4, "cells": [{"cell_type": "markdown", "source": marked("private")}]}
    files = {"a.md": marked("private"), "b.ipynb": json.dumps(notebook), "c.md": marked("do_not_extract"), **CODE}
    root = write(tmp_path, {**files, "d/e.py": "x = 1\n", "ridgeline.toml": '[tiers]\nprivate_sensitive = ["d/"]'})

    def listed(**fields):
        outcome = service.call("index", {"root": str(root), "dry_run": True, "format": "text", **fields})
        return outcome.error or sorted(outcome.output.splitlines())

    assert listed() == ["cache.py", "note: and 3 private files, named only with --private", "ridgeline.toml"]
    assert listed(private=True, terminal=True) == ["a.md", "b.ipynb", "cache.py", "d/e.py", "ridgeline.toml"]
    assert "at a terminal" in listed(private=True)
