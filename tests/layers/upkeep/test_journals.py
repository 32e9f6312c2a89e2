import json
import shutil

import pytest

from ridgeline.layers.upkeep.journals import stranded_notes
from ridgeline.vaults.journal.location import journal_folders, may_be_a_copy
from ridgeline.vaults.state import state_home
from support.remembering import files_with
from support.trees import git, repository, write

TEXT = "The zebrafinch service listens on port 7001"


@pytest.fixture
def ask(resident):
    def ask(channel, root, **fields):
        outcome = resident.call(channel, {"root": str(root), "terminal": True, **fields})
        return outcome.error or json.loads(outcome.output)

    return ask


@pytest.fixture(params=["recorded", "from the release"])
def app(request, ask, resident, tmp_path):
    """A checkout with one memory. The release kept no record of checkouts."""
    git(tmp_path, "clone", "-q", str(repository(tmp_path / "upstream", {"a.py": "x = 1\n"})), "app")
    ask("memory", tmp_path / "app", text=TEXT)
    if request.param == "from the release":
        for record in (*state_home().glob("journals/*/checkout-*"), *state_home().glob("journals/*/origin")):
            record.unlink()
        resident.unload_idle(0)
    return tmp_path / "app"


def remembered(ask, root):
    return sorted(each["text"] for each in ask("memory", root, action="listing")["memories"])


def purge(ask, root):
    return ask("index", root, action="purge", everything=True, confirmed=True)


def journals(ask, root):
    return [(each["state"], each["memories"]) for each in ask("receipt", root, action="journals")["journals"]]


def clone_again(app):
    shutil.rmtree(app)
    git(app.parent, "clone", "-q", "upstream", "app")


@pytest.mark.parametrize("place", ["scratch", "far/away/and/deep/scratch"])
def test_a_purge_in_a_copy_spares_the_original(ask, app, place):
    shutil.rmtree(state_home() / "indexes", ignore_errors=True)
    copy = shutil.copytree(app, app.parent / place)
    assert "the journal is kept" in purge(ask, copy)["notes"][0]
    assert (remembered(ask, app), remembered(ask, copy)) == ([TEXT], [])
    assert stranded_notes(state_home(), copy) == []


def test_a_purge_in_the_original_spares_an_unseen_copy_which_may_then_purge(ask, app):
    copy = shutil.copytree(app, app.parent / "scratch")
    assert str(copy) in purge(ask, app)["notes"][0]
    assert remembered(ask, copy) == [TEXT]
    purge(ask, copy)
    assert journals(ask, app) == []


def test_only_the_original_is_recorded_as_the_origin_however_old_the_journal(ask, app):
    copy = shutil.copytree(app, app.parent / "scratch")
    (folder,) = journal_folders(state_home())
    for root in (copy, app):
        remembered(ask, root)
    assert [may_be_a_copy(state_home(), root, folder) for root in (copy, app)] == [True, False]


def test_a_purge_in_a_worktree_spares_the_others(ask, app):
    git(app, "worktree", "add", "-q", "../other")
    assert "worktree" in purge(ask, app.parent / "other")["notes"][0]
    assert remembered(ask, app) == [TEXT]


def test_a_moved_checkout_still_purges_its_own(ask, app):
    moved = app.rename(app.parent / "moved")
    purge(ask, moved)
    assert journals(ask, moved) == []


def test_a_journal_begun_anew_in_a_cleared_state_folder_is_the_checkouts_own(ask, resident, app):
    resident.unload_idle(0)
    shutil.rmtree(state_home())
    ask("memory", app, text=TEXT)
    purge(ask, app)
    assert journals(ask, app) == []


def test_a_re_clone_names_the_old_journal_and_adopting_it_loses_nothing(ask, app):
    clone_again(app)
    ask("memory", app, text="A kingfisher guards the gate")
    assert "1 memory" in stranded_notes(state_home(), app)[0]
    assert journals(ask, app) == [("current", 1), ("stranded", 1)]
    assert ask("receipt", app, action="adopt")["carried"] == 1
    assert remembered(ask, app) == ["A kingfisher guards the gate", TEXT]
    assert stranded_notes(state_home(), app) == []
    assert ask("receipt", app, action="verify")["entries"] >= 2


def test_only_an_orphan_is_purged_by_name_and_only_with_consent(ask, app):
    name = ask("receipt", app, action="journals")["journals"][0]["name"][:8]
    assert "uses this journal" in ask("receipt", app, action="purge_orphan", name=name, confirmed=True)
    clone_again(app)
    assert "--yes" in ask("receipt", app, action="purge_orphan", name=name)
    assert "there is no journal" in ask("receipt", app, action="purge_orphan", name="../..", confirmed=True)
    assert ask("receipt", app, action="purge_orphan", name=name, confirmed=True)["deleted"]
    assert journals(ask, app) == []


def test_another_clone_is_not_told_of_a_journal_in_use(app):
    git(app.parent, "clone", "-q", "upstream", "second")
    assert stranded_notes(state_home(), app.parent / "second") == []


def test_a_purge_of_a_subfolder_spares_the_repository(ask, app):
    assert "belongs to all of" in purge(ask, write(app / "web", {"b.py": "y = 1\n"}))["notes"][0]
    assert remembered(ask, app) == [TEXT]


def test_forgetting_reaches_the_journal_that_an_adoption_left_even_after_a_move(ask, app):
    clone_again(app)
    name = ask("memory", app, text="A kingfisher guards the gate")["id"]
    ask("receipt", app, action="adopt")
    moved = app.rename(app.parent / "moved")
    ask("memory", moved, action="forget", id=name)
    assert files_with(state_home(), "kingfisher") == [] and remembered(ask, moved) == [TEXT]


def test_adopting_brings_back_nothing_that_was_forgotten(ask, app):
    name = ask("memory", app, text="A kingfisher guards the gate", share=True)["id"]
    shared = {f".ridgeline/memories/{name}.md": (app / f".ridgeline/memories/{name}.md").read_text()}
    clone_again(app)
    ask("memory", write(app, shared), action="forget", id=name)
    ask("receipt", app, action="adopt")
    assert files_with(state_home(), "kingfisher") == [] and remembered(ask, write(app, shared)) == [TEXT]


def test_a_purge_takes_the_journal_that_an_adoption_left(ask, app):
    clone_again(app)
    ask("memory", app, text="A kingfisher guards the gate")
    ask("receipt", app, action="adopt")
    purge(ask, app)
    assert files_with(state_home(), "kingfisher") == []


def test_a_folder_outside_git_is_offered_its_journal_after_a_move(ask, tmp_path):
    ask("memory", write(tmp_path / "plain", {"a.py": "x = 1\n"}), text=TEXT)
    moved = (tmp_path / "plain").rename(tmp_path / "moved")
    assert "journal adopt" in ask("memory", moved, action="listing")["notes"][0]
    ask("receipt", moved, action="adopt")
    assert remembered(ask, moved) == [TEXT]
