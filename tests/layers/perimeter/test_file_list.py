"""Which files are in, with git's own answer as the oracle, also when Ridgeline cannot ask git."""

import os
import random
import shutil
import sys

import pytest

from ridgeline.layers.perimeter.admission import Perimeter
from ridgeline.layers.perimeter.admitted import Admitted
from ridgeline.vaults.git import Git
from ridgeline.vaults.index.skip_causes import SkipCause
from ridgeline.vaults.settings import Settings
from support.trees import commit, git, repository, write


def empty(paths):
    return dict.fromkeys(paths.split(), "")


def unborn(root, files):
    git(write(root, files), "init", "-q")
    return root


def oracle(root):
    return set(git(root, "ls-files", "-z", "-co", "--exclude-standard").split("\0")[:-1])


def listed(root):
    """What a scan admits, having checked that examining files agrees and that no file goes without a reason."""
    perimeter = Perimeter(root, Settings())
    scan = perimeter.scan()
    files = [path.relative_to(root) for path in root.rglob("*") if path.is_file()]
    paths = [path.as_posix() for path in files if ".git" not in path.parts]
    verdicts = perimeter.examine(paths)
    assert {verdict.path: verdict for verdict in verdicts if isinstance(verdict, Admitted)} == scan.admitted
    for verdict in verdicts:
        if verdict.path not in scan.admitted:
            folders = [entry for entry in scan.skipped if entry.path[-1] == "/" and verdict.path.startswith(entry.path)]
            assert [entry.reason for entry in folders] == [verdict.reason] or verdict in scan.skipped
    return set(scan.admitted)


def skipped(root):
    return {each.path: each.reason for each in Perimeter(root, Settings()).scan().skipped}


@pytest.fixture(params=["with git", "without git"])
def either_way(request, monkeypatch):
    def listed_either_way(root):
        with monkeypatch.context() as patch:
            if request.param == "without git":
                patch.setenv("PATH", str(root / "nowhere"))
            return listed(root)

    return listed_either_way


RULES = {
    ".gitignore": "/out/\n*.log\n!keep.log\nbuild/\n!build/keep.py\n",
    "web/.gitignore": "cache/\n!web.log\n",
    ".prettierignore": "*",
    ".ignore": "*",
} | empty("src/out/a.py keep.log a.log out/a.py web/cache/b.js web/web.log build/keep.py .github/ci.yml :a[1]*.py")


def test_ignore_rules_are_gits(tmp_path, either_way):
    expected = oracle(unborn(tmp_path, RULES))
    assert {"src/out/a.py", "keep.log"} <= expected
    assert either_way(tmp_path) == expected
    assert skipped(tmp_path) == dict.fromkeys(["a.log", "build/", "out/", "web/cache/"], SkipCause.IGNORED)
    shutil.rmtree(tmp_path / ".git")
    assert either_way(tmp_path) == expected


def test_awkward_ignore_files(tmp_path, either_way):
    rules = b"\xef\xbb\xbfa\r\n# caf\xe9\r\nb  \n\\#c\n\\!d\ne\\ \n./f\n{g,h}\n[[:digit:]]\nj\\\nk["
    unborn(tmp_path, {".gitignore": rules, "e ": ""} | empty("a b #c !d e f g 1 j k["))
    assert either_way(tmp_path) == oracle(tmp_path) == {".gitignore", "e", "f", "g", "j", "k["}


@pytest.mark.parametrize("seed", range(20))
def test_random_rules_are_read_as_git_reads_them(tmp_path, seed):
    chance = random.Random(seed)
    words = ["a", "b", "ab", "*", "**", "*.x", "a*", "?", "[ab]", "[!a]*", "b.x"]

    def rule():
        glob = "/".join(chance.choices(words, k=chance.choice([1, 1, 2, 3])))
        return chance.choice(["", "", "/", "!", "!/"]) + glob + chance.choice(["", "", "/"])

    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"]
    files = {folder + name: "" for folder in folders for name in ("ab", "b.x", "c")}
    files |= {f"{folder}.gitignore": "\n".join(rule() for _ in range(3)) for folder in folders[:3]}
    expected = oracle(unborn(tmp_path, files))
    assert listed(tmp_path) == expected
    shutil.rmtree(tmp_path / ".git")
    assert listed(tmp_path) == expected


def test_a_tracked_file_stays_in_and_a_newly_ignored_or_deleted_one_leaves(tmp_path):
    write(repository(tmp_path, empty("old.log deleted.py")), empty("new.log"))
    perimeter = Perimeter(tmp_path, Settings())
    assert set(perimeter.scan().admitted) == {"old.log", "new.log", "deleted.py"}
    write(tmp_path, {".gitignore": "*.log"}).joinpath("deleted.py").unlink()
    assert set(perimeter.scan().admitted) == listed(tmp_path) == {".gitignore", "old.log"}


def test_excludes_outside_the_tree_hold_also_in_a_linked_worktree(tmp_path, scratch_home, either_way):
    main = repository(tmp_path / "main", empty("a.py"))
    write(main, {".git/info/exclude": "local/"})
    write(scratch_home, {".config/git/ignore": "mine/"})
    git(main, "worktree", "add", "-q", tmp_path / "linked")
    for root in (main, tmp_path / "linked"):
        write(root, empty("local/a.py mine/a.py"))
        assert either_way(root) == oracle(root) == {"a.py"}


def test_a_named_global_excludes_file_holds_in_a_plain_folder(tmp_path, scratch_home):
    write(scratch_home, {".gitconfig": "[core]\nexcludesFile = ~/ignored", "ignored": "*.bak"})
    assert listed(write(tmp_path, empty("a.py a.bak"))) == {"a.py"}


def test_a_subfolder_keeps_the_rules_above_it(tmp_path, either_way):
    unborn(tmp_path, RULES | {".git/info/exclude": "/web/mine"} | empty("web/a.log web/mine web/out/a.py"))
    assert either_way(tmp_path / "web") == oracle(tmp_path / "web") == {".gitignore", "web.log", "out/a.py"}


@pytest.mark.parametrize("rule", ["*", "notes/", "/notes/work"])
def test_an_ignored_root_is_a_plain_folder(tmp_path, either_way, rule):
    root = unborn(tmp_path, {".gitignore": rule}) / "notes/work"
    assert either_way(write(root, {".gitignore": "b.md"} | empty("a.md b.md"))) == {".gitignore", "a.md"}


def test_a_plain_folder_of_repositories(tmp_path, either_way):
    write(tmp_path, {".gitignore": "*.tmp\nthree/\ntwo/made/"})
    write(repository(tmp_path / "one", {".gitignore": "*.log", "a.py": ""}), empty("a.log a.tmp"))
    write(repository(tmp_path / "two", empty("b.py")), {".git/info/exclude": "mine"} | empty("b.log mine made/c"))
    repository(tmp_path / "three", empty("c.py"))
    assert either_way(tmp_path) == {".gitignore", "one/.gitignore", "one/a.py", "two/b.py", "two/b.log"}


def test_submodules_and_clones_inside_a_repository(tmp_path, either_way):
    library = repository(tmp_path / "library", {".gitignore": "*.log", "lib.py": ""})
    root = repository(tmp_path / "root", empty("a.py"))
    git(root, "submodule", "add", "-q", library, "worktrees/lib")
    commit(root)
    git(root, "clone", "-q", library, "deep/clone")
    write(root, empty("worktrees/lib/new.py worktrees/lib/x.log deep/clone/x.log"))
    inside = {f"{folder}/{path}" for folder in ("worktrees/lib", "deep/clone") for path in oracle(root / folder)}
    assert either_way(root) == {"a.py", ".gitmodules"} | inside
    git(tmp_path, "clone", "-q", root, "fresh")
    assert either_way(tmp_path / "fresh") == {"a.py", ".gitmodules"}
    assert skipped(tmp_path / "fresh") == {"worktrees/lib/": SkipCause.NOT_CHECKED_OUT}


def test_a_nested_worktree_is_a_copy(tmp_path, either_way):
    root = repository(tmp_path / "root", empty("a.py"))
    git(root, "worktree", "add", "-q", ".claude/worktrees/fix")
    git(root, "worktree", "add", "-q", tmp_path / "beside")
    assert either_way(root) == either_way(root / ".claude/worktrees/fix") == {"a.py"}
    assert skipped(root) == {".claude/worktrees/fix/": SkipCause.WORKTREE}
    assert either_way(tmp_path) == {"root/a.py"}
    assert either_way(root.rename(tmp_path / "moved")) == {"a.py"}


def test_installed_packages_stay_out_of_a_plain_folder(tmp_path):
    write(tmp_path, empty("a.py py3/pyvenv.cfg py3/lib/x.py web/node_modules/x/a.js venv/ours.py"))
    assert listed(tmp_path) == {"a.py", "venv/ours.py"}
    assert skipped(tmp_path) == {"py3/": SkipCause.INSTALLED, "web/node_modules/": SkipCause.INSTALLED}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_has_a_printable_reason(tmp_path, either_way):
    unborn(tmp_path, {os.fsdecode(b"caf\xe9.py"): "", "café.py": ""})
    assert either_way(tmp_path) == {"café.py"}
    assert skipped(tmp_path) == {"caf\\xe9.py": "its name is not UTF-8 (rename it)"}


@pytest.mark.parametrize("damage", [{".git/config": "[broken"}, {".git/index": "broken"}])
def test_when_git_refuses_the_rules_still_hold(tmp_path, damage):
    expected = oracle(repository(tmp_path, RULES))
    assert not Git(write(tmp_path, damage), or_nothing=True).says_yes("ls-files")
    assert listed(tmp_path) == expected


def test_neither_a_hook_nor_the_config_points_us_at_another_tree(tmp_path, monkeypatch):
    root = write(repository(tmp_path / "root", empty("a.py")), empty("new.py"))
    other = repository(tmp_path / "other", empty("b.py"))
    git(root, "config", "core.worktree", other)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    assert listed(root) == {"a.py", "new.py"}
    assert Git(root, top=root).output("ls-files") == b"a.py\n"


@pytest.mark.parametrize("key", ["core.fsmonitor", "filter.x.clean", "filter.x.process", "diff.x.textconv"])
def test_asking_runs_nothing_and_writes_nothing(tmp_path, key):
    root = repository(tmp_path / "root", {"a.py": "one\n", "b.py": "", ".gitattributes": "* filter=x diff=x"})
    git(root, "config", key, f"touch '{tmp_path}/ran'; false")
    os.utime(write(root, {"a.py": "two\n"}) / "b.py", (1, 1))
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert "a.py" in listed(root)
    assert Git(root).output("status", "--porcelain") == b" M a.py\n"
    assert b"+two" in Git(root).output("diff", "HEAD")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
