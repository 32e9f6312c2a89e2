"""A commit stays as private as its files, wherever they go and however little of the history a clone has."""

import json
import shutil
from contextlib import closing

import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.history import moves, privacy
from support.pdfs import make_pdf
from support.remembering import Checkout, files_with
from support.trees import commit, git, write

PAYROLL = "".join(f"def settle_{name}():\n    return '{name} leaves in May'\n" for name in ("ann", "bo", "cy", "di"))
PRIVATE_NOTE = "---\ntier: private\n---\n"


def committed(app, message="Tidy", files=None):
    commit(write(app.root, files or {}), message)
    return git(app.root, "rev-parse", "HEAD")[:12]


def move(app, old, new):
    (app.root / new).parent.mkdir(parents=True, exist_ok=True)
    (app.root / old).rename(app.root / new)


def is_shown(app, sha, word="severance"):
    found = sha in [each["path"] for each in app.pointers(word, vaults=["history"])]
    assert found == (not app.send("read", targets=[f"commit:{sha}"]).error)
    return found


def moved(app):
    move(app, "payroll.py", "hr/x.py")
    committed(app)


def moved_twice(app):
    move(app, "payroll.py", "wages.py")
    committed(app)
    move(app, "wages.py", "hr/x.py")
    committed(app)


def moved_and_deleted(app):
    moved(app)
    (app.root / "hr/x.py").unlink()
    committed(app)


def moved_and_rewritten(app):
    (app.root / "payroll.py").unlink()
    committed(app, files={"hr/payroll.py": "nothing = 'alike'\n"})


def copied(app):
    committed(app, files={"hr/x.py": PAYROLL + "more = 1\n"})


def deleted_and_brought_back(app):
    (app.root / "payroll.py").unlink()
    committed(app)
    committed(app, files={"hr/x.py": PAYROLL})


def moved_on_a_merged_branch(app):
    git(app.root, "switch", "-qc", "side")
    moved(app)
    git(app.root, "switch", "-q", "main")
    git(app.root, "merge", "-q", "--no-ff", "side")


def not_committed(app):
    move(app, "payroll.py", "hr/x.py")


def moved_out_of_git(app):
    move(app, "payroll.py", "hr/old/payroll.py")
    committed(app, files={".gitignore": "hr/old/\n"})


def moved_out_of_git_under_another_name(app):
    move(app, "payroll.py", "hr/old/x.py")
    committed(app, files={".gitignore": "hr/old/\n"})


def deleted_with_its_settings(app):
    committed(app, files={"ridgeline.toml": '[tiers]\nprivate_sensitive = ["pay*"]\n'})
    (app.root / "payroll.py").unlink()
    (app.root / "ridgeline.toml").unlink()
    committed(app)


def made_private_later(app):
    move(app, "payroll.py", "staff/x.py")
    committed(app)
    assert app.pointers("severance", vaults=["history"])
    write(app.root, {"ridgeline.toml": '[tiers]\nprivate_sensitive = ["staff/**"]\n'})


def marked_private_and_deleted(app):
    move(app, "payroll.py", "pay.md")
    committed(app)
    committed(app, files={"pay.md": PRIVATE_NOTE + PAYROLL})
    (app.root / "pay.md").unlink()
    committed(app)


@pytest.mark.parametrize(
    "later",
    [
        *(moved, moved_twice, moved_and_deleted, moved_and_rewritten, copied, deleted_and_brought_back),
        *(moved_on_a_merged_branch, not_committed, moved_out_of_git, made_private_later, marked_private_and_deleted),
        *(moved_out_of_git_under_another_name, deleted_with_its_settings),
    ],
)
def test_a_commit_follows_its_file_to_a_private_place(app, later):
    other = committed(app, "Mention severance in the guide", {"guide.py": "pages = 3\n"})
    sha = committed(app, "Agree on the severance", {"payroll.py": PAYROLL})
    assert is_shown(app, sha)
    later(app)
    assert not is_shown(app, sha) and is_shown(app, other)


def notebook(text):
    return json.dumps({"nbformat": 4, "cells": [{"cell_type": "markdown", "source": text}]})


@pytest.mark.parametrize(("name", "as_file"), [("pay.ipynb", notebook), ("pay.adoc", str)])
def test_front_matter_in_any_format_hides_the_files_commits(app, name, as_file):
    sha = committed(app, "Agree on the severance", {name: as_file("Ann leaves\n")})
    assert is_shown(app, sha)
    write(app.root, {name: as_file(PRIVATE_NOTE + "Ann leaves\n")})
    assert not is_shown(app, sha)


@pytest.mark.parametrize("tier", ["private", "do_not_extract"])
@pytest.mark.parametrize(("name", "as_file"), [("pay.ipynb", notebook), ("pay.adoc", str)])
def test_a_commit_of_a_private_note_of_any_format_stays_hidden_once_that_is_deleted(app, tier, name, as_file):
    sha = committed(app, "Agree on the severance", {name: as_file(f"---\ntier: {tier}\n---\nAnn leaves\n")})
    (app.root / name).unlink()
    committed(app)
    assert not is_shown(app, sha)


@pytest.mark.parametrize(
    ("name", "as_file"), [("pay.md", str), ("pay.ipynb", notebook), ("pay.pdf", lambda text: make_pdf([text]))]
)
def test_a_commit_from_before_a_note_turned_private_stays_hidden_once_that_is_deleted(app, name, as_file):
    sha = committed(app, "Agree on the severance", {name: as_file("Ann leaves\n")})
    committed(app, files={name: as_file(PRIVATE_NOTE + "Ann leaves\n")})
    (app.root / name).unlink()
    committed(app)
    assert not is_shown(app, sha)


def test_a_pdf_without_text_and_a_broken_notebook_hide_no_commit(app):
    assert is_shown(app, committed(app, "Scan the severance form", {"form.pdf": "%PDF-1.4\n", "sums.ipynb": ""}))


def test_a_name_that_is_used_again_and_a_file_that_was_made_public_are_open_from_then_on(app):
    committed(app, files={"payroll.py": PAYROLL})
    moved(app)
    again = committed(app, "Print the severance", {"payroll.py": "print(1)\n"})
    private = committed(app, "Raise the severance", {"hr/x.py": PAYROLL + "x = 1\n"})
    move(app, "hr/x.py", "open.py")
    committed(app)
    after = committed(app, "Round the severance", {"open.py": PAYROLL})
    assert [is_shown(app, sha) for sha in (again, private, after)] == [True, False, True]


def test_an_edit_on_a_branch_that_did_not_know_of_the_move_is_private(app):
    committed(app, files={"payroll.py": PAYROLL})
    git(app.root, "branch", "side")
    moved(app)
    git(app.root, "switch", "-q", "side")
    sha = committed(app, "Raise the severance", {"payroll.py": PAYROLL + "x = 1\n"})
    git(app.root, "switch", "-q", "main")
    git(app.root, "merge", "-q", "side")
    committed(app, files={"payroll.py": "print(1)\n"})
    assert not is_shown(app, sha)


def test_a_move_to_a_closed_folder_takes_the_message_out_of_the_index(app, scratch_home):
    assert is_shown(app, committed(app, "Agree on the severance", {"payroll.py": PAYROLL}))
    move(app, "payroll.py", "legal/x.py")
    committed(app)
    assert app.pointers("severance", vaults=["history"]) == files_with(scratch_home, "agree on the severance") == []


def test_nothing_is_shown_before_its_files_are_traced(app, monkeypatch):
    sha = committed(app, "Agree on the severance", {"payroll.py": PAYROLL})
    moved(app)
    committed(app)
    monkeypatch.setattr(moves, "_BATCH", 1)
    monkeypatch.setattr(privacy, "_MOVES_SECONDS", 0)
    errors = [app.send("read", targets=[f"commit:{sha}"]).error for _ in range(2)]
    assert "ask again" in errors[0] and "private file" in errors[1]


def test_a_project_in_a_subfolder_hides_what_the_whole_repository_does(app):
    both = committed(app, "Wire the severance", {"net/a.py": "a = 1\n", "hr/pay.md": "more\n"})
    left = committed(app, "Agree on the severance", {"net/payroll.py": PAYROLL})
    stays = committed(app, "Show the severance", {"net/b.py": "b = 1\n", "auth/c.py": ""})
    move(app, "net/payroll.py", "hr/x.py")
    committed(app)
    net = Checkout(app.service, app.root / "net", app.clock)
    assert [is_shown(net, sha) for sha in (both, left, stays)] == [False, False, True]


def cloned(app, option):
    git(app.root, "config", "uploadpack.allowFilter", "true")
    git(app.root.parent, "clone", "-q", option, app.root.as_uri(), "clone")
    return Checkout(app.service, app.root.parent / "clone", app.clock)


def test_the_oldest_commit_of_a_shallow_clone_is_no_first_commit(app):
    private = committed(app, "Raise the severance", {"hr/pay.md": "more\n"})
    later = committed(app, "Show the severance", {"a.py": "a = 1\n"})
    clone = cloned(app, "--depth=2")
    assert not is_shown(clone, private) and is_shown(clone, later)
    reply = clone.ask("read", action="why", target="net/retry.py#cap")
    assert reply["commits"] == [] and "4 lines is cut off: this clone is shallow" in reply["notes"][0]
    git(clone.root, "fetch", "-q", "--unshallow")
    assert [each["subject"] for each in clone.ask("read", action="why", target="net/retry.py")["commits"]] == ["Start"]
    assert not is_shown(clone, private)


def test_a_first_commit_is_as_private_as_its_files(app):
    git(app.root, "checkout", "-q", "--orphan", "anew")
    assert not is_shown(app, committed(app, "Start with the severance", {"hr/pay.md": "more\n"}))


def test_lost_objects_are_no_empty_history(app):
    for file in (app.root / ".git/objects").glob("??/*"):
        file.unlink()
    assert "bad object" in app.ask("read", action="why", target="net/retry.py#cap")["notes"][0]
    assert "bad object" in app.ask("query", text="retry", vaults=["history"])["notes"][0]


def test_a_clone_without_old_files_has_its_commits_and_follows_moves(app):
    private = committed(app, "Agree on the severance", {"payroll.py": PAYROLL})
    committed(app, "Count", {"a.py": "a = 1\n"})
    sha = committed(app, "Show the severance", {"a.py": "a = 2\n"})
    (app.root / "payroll.py").unlink()
    committed(app, files={"hr/x.py": PAYROLL + "more = 1\n"})
    clone = cloned(app, "--filter=blob:none")
    assert is_shown(clone, sha) and not is_shown(clone, private)
    reply = clone.ask("read", action="why", target="a.py:1")
    assert reply["commits"][0]["sha"] == sha and "--filter" in reply["notes"][0]


@pytest.mark.parametrize("has_private_files", [True, False])
def test_a_clone_without_old_trees_shows_its_messages_only_if_nothing_is_private(app, has_private_files):
    shutil.rmtree(app.root / "hr")
    if not has_private_files:
        (app.root / "ridgeline.toml").unlink()
    sha = committed(app, "Show the severance", {"a.py": "a = 1\n"})
    committed(app, files={"a.py": "a = 2\n"})
    assert is_shown(cloned(app, "--filter=tree:0"), sha) != has_private_files


@pytest.mark.parametrize(
    ("channel", "fields"),
    [
        ("query", {"text": "Pay", "vaults": ["history"]}),
        ("read", {"action": "why", "target": "net/retry.py"}),
        ("handoff", {"fields": {"goal": "Retry less", "constraints": ["None"], "nextActions": ["Go on"]}}),
    ],
)
def test_traced_moves_are_kept_in_the_services_own_state_folder(app, tmp_path, scratch_home, channel, fields):
    git(app.root, "checkout", "-q", "-b", "retries")
    committed(app, files={"a.py": "a = 1\n"})
    with closing(Service(home=tmp_path / "trial")) as trial:
        Checkout(trial, app.root, app.clock).ask(channel, **fields)
    assert list((tmp_path / "trial").rglob("moves-*.json"))
    assert not list(scratch_home.rglob("moves-*.json"))
