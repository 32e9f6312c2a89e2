"""History in a folder of clones and with submodules, and when git fails."""

import os
import subprocess

import pytest

from support.remembering import Checkout
from support.trees import commit, git, repository, write

FEE = "def late_fee(days):\n    return days * 2\n"


def why(project, target):
    return project.ask("read", action="why", target=target)


def found(project, text):
    return [each["excerpt"] for each in project.pointers(text, vaults=["history"])]


def test_a_files_own_repository_answers_from_every_level(app, tmp_path_factory):
    core = repository(tmp_path_factory.mktemp("core"), {"fee.py": FEE})
    commit(write(core, {"fee.py": FEE.replace("2", "3")}), "Triple the fee by statute")
    git(app.root, "submodule", "add", "-q", core, "libs/core")
    commit(app.root)
    sha = git(core, "rev-parse", "HEAD")[:12]
    for root, prefix in ((app.root.parent, "app/libs/core/"), (app.root, "libs/core/"), (app.root / "libs/core", "")):
        project = Checkout(app.service, root, app.clock)
        assert why(project, f"{prefix}fee.py#late_fee")["commits"][0]["sha"] == sha
        assert found(project, "statute") == [f"1 Triple the fee by statute\n2 changed: {prefix}fee.py"]
        text = project.ask("read", targets=[f"commit:{sha}"])["passages"][0]["text"]
        assert f"changed: {prefix}fee.py +1 -1: late_fee" in text


def test_clones_come_and_go_and_one_that_git_refuses_is_named(app, tmp_path):
    above = Checkout(app.service, tmp_path, app.clock)
    assert found(above, "walrus") == []
    web = repository(tmp_path / "team/web", {"a.js": "1\n"})
    for root in (app.root, web):
        commit(write(root, {"b.js": "2\n"}), "Feed the walrus")
    assert len(found(above, "walrus")) == 2
    write(web, {".git/config": "[broken"})
    reply = above.ask("query", text="walrus", vaults=["history"])
    assert len(reply["pointers"]) == 1 and "bad config" in reply["notes"][0] and "team/web/" in reply["notes"][0]
    assert "bad config" in why(above, "team/web/a.js")["notes"][0]
    write(tmp_path, {"ridgeline.toml": '[index]\nexclude = ["team/**"]\n'})
    assert above.ask("query", text="walrus", vaults=["history"])["notes"] == []


def test_an_unchanged_history_is_used_without_git(app, monkeypatch):
    app.pointers("Fix the cap on attempts")
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda words, **options: started.append(words) or run(words, **options))
    app.pointers("Fix the cap on attempts")
    assert not [words for words in started if "rev-list" in words or "rev-parse" in words]


@pytest.mark.parametrize(
    "setting", ["[blame]\nignoreRevsFile = .not-there\n", '[filter "shout"]\nclean = tr a-z A-Z\n']
)
def test_gits_settings_do_not_spoil_why(app, setting):
    with (app.root / ".git/config").open("a") as config:
        config.write(setting)
    commit(write(app.root, {".gitattributes": "fee.py filter=shout\n", "fee.py": FEE}), "Charge a fee")
    os.utime(app.root / ".git/index", (1, 1))
    reply = why(app, "fee.py#late_fee")
    assert ([(each["subject"], each["lines"]) for each in reply["commits"]], reply["notes"]) == (
        [("Charge a fee", 2)],
        [],
    )


def test_why_tells_a_new_file_from_a_failure(app):
    write(app.root, {"fee.py": FEE})
    assert why(app, "fee.py#late_fee")["notes"] == ["2 lines not committed yet"]
    assert why(app, "fee.py")["notes"] == ["no commit has this file"]
