"""The reader of git: its failures, and changed files in repositories, submodules and folders of clones."""

import os
import shutil

import pytest

from ridgeline.layers.git.repositories import changed_files, line_counts, owner_of, read_versions, repositories_in
from ridgeline.layers.receipts.fingerprint import fingerprint
from ridgeline.vaults.git import Git, GitError, GitTimeoutError
from support.trees import commit, git, repository, write


def wrap_git(tmp_path, monkeypatch, script):
    """Puts a git first on the PATH that runs `script`, and then the real one."""
    folder = write(tmp_path / "bin", {"git": f'#!/bin/sh\n{script}\nexec {shutil.which("git")} "$@"\n'})
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def clones(tmp_path):
    """A plain folder with two clones, of which one has a submodule."""
    repository(tmp_path / "code/team/web", {"page.js": "draw()\n"})
    api = repository(tmp_path / "code/api", {"tax.py": "rate = 1\n"})
    git(api, "submodule", "add", "-q", repository(tmp_path / "core", {"fee.py": "fee = 1\n"}), "libs/core")
    commit(api)
    repository(tmp_path / "code/node_modules/left", {"a.js": ""})
    return tmp_path / "code"


def test_an_empty_answer_a_failure_and_a_timeout_differ(tmp_path, monkeypatch):
    root = repository(tmp_path / "shop", {"a.py": ""})
    assert Git(root).output("status", "--porcelain") == b""
    assert Git(root).object_named("nowhere") == ""
    (root / ".git/index").write_bytes(b"damaged")
    with pytest.raises(GitError, match=r"git says: .*index"):
        changed_files(root)
    assert Git(root, or_nothing=True).untracked() == []
    wrap_git(tmp_path, monkeypatch, "exec sleep 5")
    with pytest.raises(GitTimeoutError):
        Git(root, seconds=0.05).output("log")


def test_an_old_git_is_named_and_never_runs_a_filter(tmp_path, monkeypatch):
    root = repository(tmp_path / "shop", {"a.py": ""})
    wrap_git(tmp_path, monkeypatch, '[ "$1" = --version ] && echo git version 2.30.2 && exit')
    with pytest.raises(GitError, match=r"git 2\.30 is too old; install 2\.31"):
        changed_files(root)


def test_changes_since_a_base_in_a_subfolder(tmp_path):
    root = repository(tmp_path, {"web/old.py": "a\n", "web/kept.py": "b\n", "web/edited.py": "c\n", "top.py": ""})
    git(root, "config", "diff.relative", "true")
    git(root, "tag", "start")
    git(root, "mv", "web/old.py", "web/moved.py")
    commit(write(root, {"web/passing.py": "d\n", "top.py": "e\n"}))
    write(root, {"web/edited.py": "f\n", "web/sub/é x.py": "", "web/THINKING_HANDOFF.md": ""})
    (root / "web/passing.py").unlink()
    uncommitted = {"edited.py": "changed", "sub/é x.py": "new"}
    assert changed_files(root / "web") == uncommitted | {"passing.py": "deleted"}
    assert changed_files(root / "web", "start") == uncommitted | {"old.py": "deleted", "moved.py": "new"}


def test_each_file_has_its_own_repository(clones):
    assert [each.prefix for each in repositories_in(clones)] == ["api/", "api/libs/core/", "team/web/"]
    assert [each.prefix for each in repositories_in(clones / "api")] == ["", "libs/core/"]
    assert owner_of(clones, "api/libs/core/gone/x.py").folder == clones / "api/libs/core"
    assert owner_of(clones, "team/notes.md") == (clones, "")


def test_a_submodule_is_compared_with_the_commit_that_is_recorded(clones):
    assert changed_files(clones) == {}
    commit(write(clones / "api/libs/core", {"fee.py": "fee = 2\n"}))
    write(clones, {"api/libs/core/more.py": "", "team/web/page.js": "paint()\n", "notes.md": ""})
    inside = {"libs/core/fee.py": "changed", "libs/core/more.py": "new"}
    assert changed_files(clones / "api") == inside
    assert changed_files(clones) == {f"api/{path}": inside[path] for path in inside} | {"team/web/page.js": "changed"}
    paths = ["api/libs/core/fee.py", "api/libs/core/more.py", "api/a\nb", "team/web/page.js"]
    assert read_versions(clones, [("HEAD", path) for path in paths]) == [b"fee = 1\n", None, None, b"draw()\n"]
    assert line_counts(clones, paths[:1]) == {paths[0]: (1, 1)}


def test_a_file_behind_the_repositorys_own_filter_is_changed_only_once_edited(tmp_path):
    root = repository(tmp_path, {".gitattributes": "*.py filter=shout\n"})
    git(root, "config", "filter.shout.clean", "tr a-z A-Z")
    commit(write(root, {"a.py": "rate = 1\n"}))
    os.utime(root / ".git/index", (1, 1))  # git now reads the file again, as it does just after a commit
    assert changed_files(root) == {}
    write(root, {"a.py": "rate = 22\n"})
    assert changed_files(root) == {"a.py": "changed"}


@pytest.mark.parametrize("setting", [("core.fileMode", "false"), ("filter.shout.clean", "tr a-z A-Z")])
def test_committing_keeps_the_fingerprint_whatever_git_stores(tmp_path, setting):
    root = repository(tmp_path, {".gitattributes": "*.py filter=shout\n", "old.sh": "a\n"})
    git(root, "config", *setting)
    for name in write(root, {"a.py": "rate = 1\n", "new.sh": "b\n", "old.sh": "c\n"}).glob("*.sh"):
        name.chmod(0o755)
    before = fingerprint(root, lambda _: False)
    commit(root)
    os.utime(root / ".git/index", (2**31, 2**31))  # so that git trusts it, as it does a moment later
    assert fingerprint(root, lambda _: False) == before != ""
    assert fingerprint(write(root, {"a.py": "RATE = 10\n"}), lambda _: False) != before


def test_a_changed_file_is_not_shown_to_a_filter_that_stores_it(tmp_path, scratch_home):
    root = repository(tmp_path / "shop", {".gitattributes": "*.csv filter=lfs\n", "a.csv": "1\n"})
    write(scratch_home, {".gitconfig": f'[filter "lfs"]\n\tclean = tee {tmp_path}/stored\n\trequired = true\n'})
    write(root, {"a.csv": "1\n2\n", "b.csv": "3\n"})
    assert fingerprint(root, lambda _: False) and line_counts(root, ["a.csv"]) == {"a.csv": (1, 0)}
    assert not (tmp_path / "stored").exists()
