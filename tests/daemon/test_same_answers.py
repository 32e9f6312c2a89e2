"""Whatever happens to files and to git, the daemon answers as a process that looks at everything does."""

import json
import os
import random
import shutil
import subprocess
from contextlib import closing

import pytest

from ridgeline.daemon.service import Service
from support.trees import commit, git, repository, write

FILES = {"src/auth.py": "def rotate_token():\n    pass\n", ".gitignore": "*.gen.py\nbuild/\n"}
FOLDERS = ["src", "lib/deep", "no\u00a0break", "zero\u200bwidth", "tab\tbed", "build/out", "vendor/kit"]


def defining(name):
    return f"def {name}():\n    pass\n"


class Askers:
    """The daemon's service and one without a watcher, each with an index of its own."""

    def __init__(self, watching, sweeping, root):
        self.watching, self.sweeping, self.root = watching, sweeping, root

    def settle(self):
        for _ in range(3):  # a new watcher is trusted only after one more sweep
            self.paths("rotate_token")

    def sweep(self):
        self.watching.call("refs", {"root": str(self.root), "action": "impact"})  # it trusts no watcher

    def paths(self, name, history=()):
        """Where the name is defined, once both have given the same answer."""
        request = {"root": str(self.root), "text": name}
        watched, swept = (service.call("query", request) for service in (self.watching, self.sweeping))
        assert not watched.error and watched.output == swept.output, history
        return sorted(each["path"] for each in json.loads(watched.output)["pointers"] if each["symbol"] == name)


@pytest.fixture
def both(tmp_path, monkeypatch, resident):
    monkeypatch.setattr(
        "ridgeline.daemon.freshness.refresher._CHECK_SECONDS", {"NOMINAL": 60}
    )  # no sweep covers a slip
    root = repository(tmp_path / "project", FILES)
    git(root, "submodule", "add", "-q", repository(tmp_path / "kit", {"kit.py": defining("from_kit")}), "vendor/kit")
    commit(root)
    monkeypatch.setenv("RIDGELINE_HOME", str(tmp_path / "other-state"))
    with closing(Service()) as sweeping:
        askers = Askers(resident, sweeping, root)
        askers.settle()
        yield askers


def test_a_submodule_that_is_checked_out(both):
    git(both.root, "submodule", "deinit", "-q", "--all")
    both.settle()
    assert both.paths("from_kit") == []
    git(both.root, "submodule", "update", "-q", "--init")
    assert both.paths("from_kit") == ["vendor/kit/kit.py"]


@pytest.mark.parametrize(("checkout", "path"), [("", "a.gen.py"), ("", "build/x/a.py"), ("vendor/kit/", "a.gen.py")])
def test_an_ignored_file_that_git_is_told_to_track_and_then_to_forget(both, checkout, path):
    write(both.root, {"vendor/kit/.gitignore": "*.gen.py\n", checkout + path: defining("forced_in")})
    both.settle()
    git(both.root / checkout, "add", "-f", path)
    assert both.paths("forced_in") == [checkout + path]
    (both.root / checkout / path).unlink()
    both.sweep()  # a sweep that does not see the file
    both.settle()
    write(both.root, {checkout + path: defining("forced_in")})
    assert both.paths("forced_in") == [checkout + path]
    git(both.root / checkout, "rm", "-q", "--cached", path)
    assert both.paths("forced_in") == []


@pytest.mark.parametrize("folder", ["no\u00a0break", "new\nline"])
def test_a_new_file_in_a_folder_with_an_unprintable_name(both, folder):
    (both.root / folder).mkdir()
    both.settle()
    write(both.root, {f"{folder}/new.py": defining("oddly_placed")})
    assert both.paths("oddly_placed") == [f"{folder}/new.py"]


@pytest.mark.parametrize(
    ("link", "swept_since"),
    [("../outside.py", True), ("../outside.py", False), ("src/twin.gen.py", False), ("src/twin.py", False)],
)
def test_an_edit_through_a_hard_link(both, link, swept_since):
    os.link(both.root / "src/auth.py", both.root / link)
    if swept_since:
        both.sweep()
        both.settle()
    (both.root / link).write_text(defining("written_elsewhere"))
    if swept_since or link.startswith("src/"):  # then even a question that does not miss has it indexed
        both.watching.call("query", {"root": str(both.root), "text": "gen build"})
        both.sweeping.call("index", {"root": str(both.root)})
        assert indexed(both.watching, both.root) == indexed(both.sweeping, both.root)
    assert "src/auth.py" in both.paths("written_elsewhere")


def test_an_ignore_file_that_gits_settings_come_to_name(both, tmp_path):
    write(both.root, {"mine.py": defining("kept_to_myself")})
    assert both.paths("kept_to_myself") == ["mine.py"]
    git(both.root, "config", "core.excludesFile", write(tmp_path, {"rules": "mine.py\n"}) / "rules")
    assert both.paths("kept_to_myself") == []


class Operations:
    """Random things that people do in a checkout. One that does not apply just then does nothing."""

    def __init__(self, root, seed):
        self.root, self.chance, self.names = root, random.Random(seed), ["from_kit", "rotate_token"]

    def any_path(self):
        return self.root / self.chance.choice(FOLDERS) / self.chance.choice(["a.py", "b.py", "c.gen.py"])

    def any_file(self):
        return self.chance.choice(sorted(self.root.rglob("*.py")) or [self.root / ".gitignore"])

    def new_text(self):
        self.names.append("".join(self.chance.choices("bcdfghjkmnpqrtvwxz", k=12)))
        return defining(self.names[-1])

    def try_git(self, *words, folder=None):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
        subprocess.run(["git", *settings, *words], cwd=folder or self.root, capture_output=True)

    def save(self):
        path = self.any_path()
        write(path.parent, {path.name: self.new_text()})

    def delete(self):
        self.any_file().unlink(missing_ok=True)

    def move(self):
        source, target = self.any_file(), self.any_path()
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.exists():
            source.replace(target)

    def empty_folder(self):
        folder = self.any_path().parent
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)

    def edit_through_link(self):
        source, link = self.any_file(), self.root.parent / f"link-{len(self.names)}"
        if source.exists():
            os.link(source, link)
            link.write_text(self.new_text())

    def change_rules(self):
        rules = self.chance.sample(["*.gen.py", "build/", "b.py", "lib/*"], 2)
        write(self.root, {self.chance.choice([".gitignore", ".git/info/exclude"]): "\n".join(rules)})

    def track(self):
        file = self.any_file()
        self.try_git("add", "-f", file.name, folder=file.parent)

    def untrack(self):
        file = self.any_file()
        self.try_git("rm", "-f", "--cached", file.name, folder=file.parent)

    def use_git(self):
        commands = ["commit -am Change", "stash -u", "stash pop", "reset --hard", "clean -fdx", "checkout ."]
        self.try_git(*self.chance.choice(commands).split())

    def switch_submodule(self):
        self.try_git("submodule", *self.chance.choice(["deinit -f --all", "update --init"]).split())


@pytest.mark.parametrize("seed", range(2))
def test_random_file_and_git_operations(both, seed):
    does, history = Operations(both.root, seed), []
    choices = [does.save, does.save, does.save, does.delete, does.move, does.empty_folder, does.edit_through_link]
    choices += [does.change_rules, does.track, does.untrack, does.use_git, does.switch_submodule]
    found = 0
    for _ in range(25):
        operation = does.chance.choice(choices)
        history.append(operation.__name__)
        operation()
        found += len(both.paths(does.names[-1], history))
        both.paths("def pass", history)
        assert indexed(both.watching, both.root) == indexed(both.sweeping, both.root), history
    assert found


def indexed(service, root):
    with closing(service.pool.vault(root).reader()) as reader:
        return {path: state.digest for path, state in reader.known().items()}
