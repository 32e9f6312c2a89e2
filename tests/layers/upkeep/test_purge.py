import json

import pytest

from ridgeline.vaults.state import state_home
from support.trees import git, repository, write

FILES = {"auth.py": "def rotate_token():\n    pass\n", "conftest.py": "# zebrafinch\n"}


@pytest.fixture
def ask(resident):
    def ask(channel, root, **fields):
        outcome = resident.call(channel, {"root": str(root), "terminal": True, **fields})
        return outcome.error or json.loads(outcome.output)

    return ask


def holding(word):
    return [file for file in state_home().rglob("*") if file.is_file() and word in file.read_bytes()]


def test_the_index_goes_and_the_memories_stay(ask, tmp_path):
    root = repository(tmp_path / "project", FILES)
    ask("memory", root, text="Staging listens on port 7001")
    ask("query", root, text="rotate_token")
    assert ask("index", root, action="purge", dry_run=True)["deleted"] and holding(b"rotate_token")
    assert ask("index", root, action="purge")["deleted"] and not holding(b"rotate_token")
    assert ask("query", root, text="staging port")["pointers"][0]["vault"] == "memory"
    assert ask("query", root, text="rotate_token")["pointers"][0]["path"] == "auth.py"


def test_everything_needs_consent_and_leaves_other_projects_and_the_tree_alone(ask, tmp_path):
    root, other = repository(tmp_path / "project", FILES), repository(tmp_path / "other", {"a.py": "x = 1\n"})
    ask("memory", root, text="The zebrafinch service listens on port 7001")
    ask("memory", other, text="The kingfisher service is read only")
    ask("guard", root, action="seal", verb="add", paths=["conftest.py"])
    ask("index", root, action="vault", verb="add", name="notes", folder=str(write(tmp_path / "notes", {"a.md": "Hi"})))
    before = git(root, "status", "--porcelain")
    assert "--yes" in ask("index", root, action="purge", everything=True)
    assert "needs a person" in ask("index", root, action="purge", everything=True, confirmed=True, terminal=False)
    assert holding(b"zebrafinch")
    ask("index", root, action="purge", everything=True, confirmed=True)
    assert not holding(b"zebrafinch") and holding(b"kingfisher")
    assert git(root, "status", "--porcelain") == before
    assert len(ask("index", root, action="vault", verb="list")["vaults"]) == 1
    assert ask("memory", root, text="A new journal starts cleanly")["id"]
    assert ask("receipt", root, action="verify")["entries"] == 1
