import pytest

from ridgeline.layers.git.worktree import worktree_key
from ridgeline.layers.receipts.fingerprint import fingerprint
from support.trees import commit, git, repository, write

FILES = {"a.py": "a = 1\n", "sub/b.py": "b = 1\n", ".gitignore": "build/\n"}


def tree(root):
    found = fingerprint(root, lambda _: False)
    assert found
    return found


@pytest.fixture(params=[repository, write])
def root(request, tmp_path):
    return request.param(tmp_path / "project", FILES)


def test_each_change_shows_and_undoing_it_restores_the_fingerprint(root):
    start = tree(root)
    seen = {start}
    for files in ({"a.py": "a = 2\n"}, {"new é.py": ""}, {"odd\nname": "x"}):
        seen.add(tree(write(root, files)))
    (root / "sub/b.py").unlink()
    assert len(seen | {tree(root)}) == 5
    for name in ("new é.py", "odd\nname"):
        (root / name).unlink()
    assert tree(write(root, FILES)) == start


def test_ignored_files_and_our_output_do_not_count(root):
    start = tree(root)
    ours = ("THINKING_HANDOFF.md", ".ridgeline/seals.json", "crystals/t/e-1.md", "build/x", "sub/__pycache__/b.pyc")
    assert tree(write(root, dict.fromkeys(ours, "x"))) == start


def test_staging_and_committing_do_not_count(tmp_path):
    root = write(repository(tmp_path / "project", FILES), {"a.py": "a = 2\r\n", "c.sh": "", "THINKING_HANDOFF.md": "x"})
    git(root, "config", "core.autocrlf", "input")
    (root / "c.sh").chmod(0o755)
    (root / "link").symlink_to("a.py")
    (root / "sub/b.py").unlink()
    before = tree(root)
    commit(root)
    assert tree(root) == before


def test_changes_that_git_status_hides_count(tmp_path):
    root = repository(tmp_path / "project", FILES)
    git(root, "submodule", "add", repository(tmp_path / "library", {"l.py": "1"}), "library")
    git(root, "update-index", "--assume-unchanged", "a.py")
    write(root, {"build/inner.py": "1"})
    start, ignored = tree(root), tree(root / "build")
    assert len({start, tree(write(root, {"a.py": "2"})), tree(write(root, {"library/l.py": "2"}))}) == 3
    assert tree(write(root / "build", {"inner.py": "2"})) != ignored


def test_a_place_is_a_worktree_and_a_folder(tmp_path):
    root = repository(tmp_path / "project", FILES)
    git(root, "worktree", "add", tmp_path / "side")
    here = worktree_key(root)
    assert len({here, worktree_key(root / "sub"), worktree_key(tmp_path / "side")}) == 3
    assert worktree_key(root.rename(tmp_path / "moved")) == here
