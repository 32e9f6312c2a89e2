"""The index follows the disk: through edits, branches, ignore rules and other processes."""

import json
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.vaults.index.location import index_file
from ridgeline.vaults.state import locked
from support.cli import RIDGELINE
from support.trees import commit, git, repository, write

WORDS = ["cart", "token", "queue", "drain", "rotate", "invoice", "total", "retry", "连接"]


def symbols(answer):
    return [pointer.symbol for pointer in answer.pointers]


def found(project, word):
    return sorted(ref.path for ref in project.refs(word, all=True).refs)


def random_file(chance, ending):
    def name():
        return "_".join(chance.sample(WORDS[:4], 2))

    def words():
        return " ".join(chance.choices(WORDS, k=chance.randint(1, 6)))

    forms = {
        "py": lambda: (
            f"from {chance.choice(WORDS)} import {name()}\n\ndef {name()}():\n    # {words()}\n    {name()}()\n"
        ),
        "go": lambda: f"// {words()}\nfunc {name()}() {{\n\t{name()}()\n}}\n",
        "md": lambda: (
            f"# {words()}\n\n{chance.choice(['', '', '[DREAM] '])}`{name()}` [see]({chance.choice(WORDS)}.md)\n"
        ),
        "txt": lambda: f"{words()}\n" * chance.choice([1, 40]),
    }
    return "\n".join(forms[ending]() for _ in range(chance.randint(0, 4)))


def change_something(chance, root):
    files = sorted(file for file in root.glob("*/**/*.*"))
    file = chance.choice(files) if len(files) > 8 else None
    ending = file.suffix[1:] if file else chance.choice(["py", "py", "py", "go", "md", "txt"])
    new = f"{chance.choice(['src', 'src/deep', 'tests', 'docs'])}/{chance.choice(WORDS)}.{ending}"
    step = chance.choice(["add", "edit", "edit", "rename", "copy", "delete", "move", "rules"]) if file else "add"
    if step in ("add", "edit"):
        write(root, {new if step == "add" else file.relative_to(root): random_file(chance, ending)})
    elif step in ("rename", "copy"):
        content = file.read_bytes()
        file.unlink() if step == "rename" else None
        write(root, {new: content})
    elif step == "delete":
        file.unlink()
    elif step == "move":
        file.parent.rename(root / f"moved{chance.getrandbits(32)}")
    else:
        rules = {".gitignore": "{}\n", "ridgeline.toml": 'tiers.private_sensitive = ["{}"]\n'}
        name = chance.choice(sorted(rules))
        write(root, {name: rules[name].format(file.name)})


@pytest.mark.parametrize("seed", range(2))
def test_an_updated_index_answers_as_a_fresh_one(open_project, tmp_path, seed):
    chance = random.Random(seed)
    project, pointed = open_project(), 0
    for check in range(3):
        for _ in range(15):
            change_something(chance, project.root)
            project.query(" ".join(WORDS))  # what is cached must be patched, not only loaded
        copy = shutil.copytree(project.root, tmp_path / f"copy{check}" / "project")
        with Ridgeline(copy) as fresh:
            for text in [*(" ".join(chance.sample(WORDS, chance.randint(1, 4))) for _ in range(5)), "cart_token"]:
                options = {"dreams": chance.random() < 0.3, "round": chance.choice([1, 1, 2])}
                answer = project.query(text, **options)
                assert answer == fresh.query(text, **options), text
                pointed += len(answer.pointers)
            assert project.refs("cart_token", all=True) == fresh.refs("cart_token", all=True)
            assert project.fold(".") == fresh.fold(".")
    assert pointed > 25


def test_only_what_changed_is_read_again(open_project):
    project = open_project({f"{name}.py": f"{name} = 1\n" for name in "abcd"})
    assert project.index().indexed == 4
    write(project.root, {"a.py": "a = 2\n", "b.py": "b = 1\n"})
    (project.root / "c.py").unlink()
    assert (project.status().vaults[0].state, project.status().vaults[0].pending) == ("behind", 2)
    changes = project.index()
    assert (changes.indexed, changes.removed, project.status().vaults[0].state) == (1, 1, "current")


def test_a_branch_switch_shows_at_once_with_or_without_a_sweep(service, tmp_path):
    root = repository(tmp_path, {"a.py": "def old_name(): ...\n"})
    git(root, "switch", "-qc", "other")
    (root / "a.py").unlink()
    commit(write(root, {"b.py": "def new_name(): ...\n"}))
    for branch, name in [("main", "old_name"), ("other", "new_name")] * 2:
        git(root, "switch", "-q", branch)
        reply = json.loads(service.call("query", {"root": str(root), "text": "name", "sweep": False}).output)
        assert [pointer["symbol"] for pointer in reply["pointers"]] == [name]
    git(root, "switch", "-q", "main")
    with Ridgeline(root) as started_later:
        assert symbols(started_later.query("name")) == ["old_name"]


def test_a_pointer_matches_the_disk_even_without_a_sweep(service, tmp_path):
    def ask():
        reply = json.loads(service.call("query", {"root": str(tmp_path), "text": "drain", "sweep": False}).output)
        return [(pointer["start"], pointer["symbol"]) for pointer in reply["pointers"]]

    file = write(tmp_path, {"a.py": "def drain_a(): ...\n\n"}) / "a.py"
    assert ask() == [(1, "drain_a")]
    before = file.stat()
    file.write_text("\ndef drain_b(): ...\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size and ask() == [(2, "drain_b")]
    os.replace(write(tmp_path, {"draft": "def drain_c(): ...\n"}) / "draft", file)
    assert ask() == [(1, "drain_c")]
    file.unlink()
    assert ask() == []


def test_files_leave_and_enter_as_git_ignores_them(open_project, tmp_path):
    library = repository(tmp_path / "library", {"lib.py": "needle = 'library'\n"})
    root = repository(tmp_path / "project", {".gitignore": "/out/\n*.log\n!keep.log\n", "a.py": "needle = 1\n"})
    git(root, "submodule", "add", "-q", library, "sub")
    git(root, "worktree", "add", "-q", "trees/agent")
    untracked = ["src/out/a.py", "keep.log", "out/a.py", "drop.log", "web/cache/b.js", "mine/a.py", "late.py"]
    write(root, dict.fromkeys(untracked, "needle = 2\n"))
    write(root, {"web/.gitignore": b"# d\xe9j\xe0\ncache/\n", ".git/info/exclude": "mine/\n", ".prettierignore": "*\n"})
    (root / "src/up").symlink_to("..")
    (root / "dangling").symlink_to("nowhere")
    (root / "outside.py").symlink_to(library / "lib.py")
    os.mkfifo(root / "pipe.py")
    project = open_project()
    assert found(project, "needle") == ["a.py", "keep.log", "late.py", "src/out/a.py", "sub/lib.py"]
    write(root, {".git/info/exclude": "late.py\n", "out/a.py": "needle = 3\n", "keep.log": "needle\n" * 400_000})
    assert found(project, "needle") == ["a.py", "mine/a.py", "src/out/a.py", "sub/lib.py"]
    reasons = {"late.py": "ignored", "keep.log": "too large", "trees/agent/a.py": "worktree", "outside.py": "link"}
    for path, reason in reasons.items():
        assert not (explained := project.explain(path)).admitted and reason in explained.reason


def test_asking_leaves_the_tree_as_it_was_and_the_state_private(open_project, tmp_path, scratch_home):
    def snapshot():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in root.rglob("*")}

    root = repository(tmp_path / "project", {"a.py": "def drain(): ...\n", "note.md": "# Drain\n"})
    before, project = snapshot(), open_project()
    assert project.query("drain").pointers and project.fold(".").symbols and project.status().files == 2
    assert snapshot() == before
    assert (scratch_home / "state").stat().st_mode & 0o777 == 0o700


def test_a_question_during_another_process_first_scan_says_that_the_index_is_partial(service, tmp_path, scratch_home):
    asked = {"root": str(write(tmp_path, {"a.py": "drain = 1\n"})), "text": "drain"}
    assert not service.call("status", {"root": asked["root"]}).error
    with locked(index_file(scratch_home / "state", tmp_path).with_name("sweep.lock"), 0):
        assert "partial" in json.loads(service.call("query", {**asked, "patience": 0}).output)["notes"][0]
    assert json.loads(service.call("query", asked).output)["pointers"]


def test_processes_that_start_together_all_get_the_whole_answer(tmp_path):
    root = write(tmp_path, {f"m{at}.py": f"def drain_{at}(): ...\n" for at in range(120)})
    command = [RIDGELINE, "refs", "def", "--json", "--root", root]
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(subprocess.check_output, [command] * 3))
    assert [json.loads(output)["total"] for output in outputs] == [120] * 3
