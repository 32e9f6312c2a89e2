"""A watched vault is never behind the disk."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from ridgeline.daemon import vault_pool
from ridgeline.daemon.freshness import watcher
from ridgeline.daemon.service import Service
from ridgeline.layers.indexing.reindex import Reindexer
from ridgeline.layers.indexing.vault import Vault
from ridgeline.layers.upkeep.vitals import Readings
from support.daemons import eventually
from support.trees import commit, git, repository, write

FILES = {"src/auth.py": "def rotate_token():\n    pass\n", ".gitignore": "*.log\nnode_modules/\n"}


def ask(service, channel, root, **fields):
    outcome = service.call(channel, {"root": str(root), **fields})
    assert not outcome.error, outcome.error
    return json.loads(outcome.output)


def where(service, root, name):
    return sorted(each["path"] for each in ask(service, "query", root, text=name)["pointers"] if each["symbol"] == name)


def defining(name):
    return f"def {name}():\n    pass\n"


def indexed(service, root):
    with closing(service.pool.vault(root).reader()) as reader:
        return set(reader.known())


def settled(root):
    """A watcher does not trust the stamps of git's files until a clock tick has passed."""
    time.sleep(2 * watcher._TICK_NS / 1e9)
    return root


def watch(service, root):
    settled(root)
    for _ in range(2):  # the second sweep covers the moment before the watch began
        ask(service, "query", root, text="anything")
    return root


@pytest.fixture
def root(tmp_path, resident):
    return watch(resident, repository(tmp_path / "project", FILES))


@pytest.fixture
def sweeps(monkeypatch):
    """The sweeps that questions had to wait for."""
    done, real = [], Vault.sweep
    monkeypatch.setattr(Vault, "sweep", lambda self, **options: done.append(1) or real(self, **options))
    monkeypatch.setattr("ridgeline.daemon.freshness.refresher._CHECK_SECONDS", {"NOMINAL": 60})
    return done


def test_a_save_is_found_at_once_without_a_sweep(sweeps, resident, root):
    sweeps.clear()
    write(root, {"src/auth.py": defining("renew_token"), "src/cart.py": defining("add_item")})
    assert where(resident, root, "renew_token") == ["src/auth.py"]
    assert where(resident, root, "add_item") == ["src/cart.py"]
    (write(root, {"src/.draft": defining("saved_atomically")}) / "src/.draft").replace(root / "src/cart.py")
    assert where(resident, root, "saved_atomically") == ["src/cart.py"]
    (root / "src/cart.py").rename(root / "basket.py")
    assert where(resident, root, "saved_atomically") == ["basket.py"]
    assert not sweeps
    assert ask(resident, "status", root)["vaults"][0]["freshness"] == "watched"


@pytest.mark.parametrize("deaf", [0, 1])
def test_an_event_that_one_listener_drops_is_not_lost(sweeps, resident, tmp_path, monkeypatch, deaf):
    real, made = watcher.RustNotify, []

    class Lossy:
        def __init__(self, *arguments, **options):
            self.drops, self.inner = len(made) % 2 == deaf, real(*arguments, **options)
            self.close = self.inner.close
            made.append(self)

        def watch(self, **options):
            found = self.inner.watch(**options)
            if isinstance(found, str) or not self.drops:
                return found
            return {event for event in found if not event[1].endswith((".py", "/1", "/2", "/3"))}  # the first marks too

    monkeypatch.setattr(watcher, "RustNotify", Lossy)
    root = watch(resident, repository(tmp_path / "project", FILES))
    sweeps.clear()
    write(root, {"src/cart.py": defining("add_item")})
    assert (where(resident, root, "add_item"), sweeps) == (["src/cart.py"], [])


def test_a_slow_sweep_does_not_store_its_older_reading_over_anothers(service, tmp_path, monkeypatch):
    root, real = watch(service, repository(tmp_path / "project", FILES)), Reindexer._parse

    def overtaken(self, *arguments):
        monkeypatch.setattr(Reindexer, "_parse", real)
        records = list(real(self, *arguments))
        write(root, {"src/auth.py": defining("second_name")})
        with closing(Service()) as other:
            assert other.pool.vault(root).reindex(["src/auth.py"]).indexed == 1
        return records

    write(root, {"src/auth.py": defining("first_name")})
    monkeypatch.setattr(Reindexer, "_parse", overtaken)
    service.pool.vault(root).sweep(wait=5)
    assert Reindexer._parse is real
    with closing(service.pool.vault(root).reader()) as reader:
        (stored,) = reader.containing(["_name"], ignore_case=False)
    assert b"second_name" in stored[1]


def test_a_save_is_indexed_before_anyone_asks(resident, root):
    write(root, {"src/deep/er/new.py": defining("unasked")})
    eventually(lambda: "src/deep/er/new.py" in indexed(resident, root))


def test_folders_that_move_or_are_replaced_stay_watched(resident, root, tmp_path):
    (root / "src").rename(root / "lib")
    assert where(resident, root, "rotate_token") == ["lib/auth.py"]
    write(tmp_path / "outside", {"inner/a.py": defining("moved_in")}).rename(root / "lib/pkg")
    assert where(resident, root, "moved_in") == ["lib/pkg/inner/a.py"]
    shutil.rmtree(root / "lib/pkg/inner")
    (root / "lib/pkg/inner").mkdir()
    watch(resident, root)
    write(root, {"lib/pkg/inner/b.py": defining("after_replacing")})
    assert where(resident, root, "after_replacing") == ["lib/pkg/inner/b.py"]


def test_a_branch_switch_is_answered_from_the_new_branch(resident, root):
    git(root, "checkout", "-q", "-b", "other")
    write(root, {"src/auth.py": defining("new_name")})
    commit(root)
    for branch, present, absent in (("main", "rotate_token", "new_name"), ("other", "new_name", "rotate_token")):
        git(root, "checkout", "-q", branch)
        assert where(resident, root, present) == ["src/auth.py"] and not where(resident, root, absent)


def test_what_is_out_stays_out_and_a_newly_ignored_file_leaves(resident, root):
    write(root, {"run.log": "noise", ".env.local": "KEY=1", "big.csv": "x = 1\n" * 400_000, "gen.py": defining("made")})
    assert where(resident, root, "made") == ["gen.py"]
    assert indexed(resident, root) == {".gitignore", "src/auth.py", "gen.py"}
    write(root, {".gitignore": "gen.py\n"})
    assert not where(resident, root, "made")


@pytest.mark.parametrize("rules", ["project/.git/info/exclude", "project/.gitignore", "config/git/ignore"])
def test_an_ignore_file_outside_the_watched_folders_holds_at_once(sweeps, resident, tmp_path, monkeypatch, rules):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    root = repository(tmp_path / "project", FILES) / "src"
    watch(resident, write(root, {"mine.py": defining("kept_to_myself")}))
    assert where(resident, root, "kept_to_myself") == ["mine.py"]
    write(tmp_path, {rules: "mine.py\n"})
    assert where(resident, root, "kept_to_myself") == []


def test_a_project_put_in_the_place_of_one_that_moved_away_is_watched(sweeps, resident, tmp_path):
    root = watch(resident, repository(tmp_path / "code" / "project", FILES))
    (tmp_path / "code").rename(tmp_path / "old")
    watch(resident, repository(root, FILES))
    write(root, {"src/new.py": defining("written_later")})
    assert where(resident, root, "written_later") == ["src/new.py"]


def watches():
    notes = [Path(f"/proc/self/fdinfo/{each}") for each in os.listdir("/proc/self/fdinfo")]
    return sum(note.read_text().count("inotify wd") for note in notes if note.exists())


@pytest.mark.skipif(sys.platform != "linux", reason="counts inotify watches")
def test_many_folders_of_ignored_files_take_no_watches_and_miss_nothing(sweeps, resident, tmp_path):
    before = watches()
    logs = {f"runs/{number}/out.log": "noise" for number in range(300)}
    root = watch(resident, repository(tmp_path / "lab", FILES | logs))
    assert watches() - before <= 3 * watcher._QUEUES
    sweeps.clear()
    assert where(resident, root, "rotate_token") and not sweeps
    write(root, {"runs/77/plot.py": defining("plot_run")})
    assert where(resident, root, "plot_run") == ["runs/77/plot.py"]


AT_THE_LIMIT = """
import json, pathlib, sys
from ridgeline.daemon.service import Service

pathlib.Path("/proc/sys/user/max_inotify_watches").write_text("20")  # of this user namespace alone
service, request = Service(resident=True), {"root": sys.argv[1]}
for _ in range(2):
    service.call("query", request | {"text": "anything"})
pathlib.Path(sys.argv[1], "part29/new.py").write_text("def polled(): pass")
print(json.loads(service.call("query", request | {"text": "polled"}).output)["pointers"][0]["path"])
print(json.loads(service.call("status", request).output)["vaults"][0]["freshness"])
service.close()
"""


def test_when_the_kernel_has_no_more_watches_it_polls_and_says_so(tmp_path):
    in_namespace = ["unshare", "--user", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*in_namespace, "true"], capture_output=True).returncode:
        pytest.skip("needs a user namespace")
    root = write(tmp_path / "wide", {f"part{number}/a.py": "a = 1\n" for number in range(30)})
    done = subprocess.run([*in_namespace, sys.executable, "-c", AT_THE_LIMIT, root], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "part29/new.py",
        "polling at each question, since the system cannot watch it (OS file watch limit reached)",
    ], done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="counts inotify watches")
def test_ignored_folders_are_not_watched_but_one_of_ignored_files_is(resident, tmp_path):
    before = watches()
    packages = {f"node_modules/p{number}/index.js": "1" for number in range(50)}
    root = watch(resident, repository(tmp_path / "web", {**FILES, **packages, "logs/run.log": "noise"}))
    assert 3 <= (watches() - before) / watcher._QUEUES <= 4
    write(root, {"logs/reader.py": defining("read_logs")})
    assert where(resident, root, "read_logs") == ["logs/reader.py"]


def test_at_the_watch_limit_it_polls_and_says_so(resident, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError('OS file watch limit reached. about ["/x"]')

    monkeypatch.setattr(watcher, "RustNotify", full)
    root = watch(resident, write(tmp_path / "plain", FILES))
    write(root, {"src/new.py": defining("polled")})
    assert where(resident, root, "polled") == ["src/new.py"]
    freshness = ask(resident, "status", root)["vaults"][0]["freshness"]
    assert "polling" in freshness and "watch limit" in freshness


def test_a_name_that_is_not_utf8_does_not_end_the_watch(resident, root):
    write(root, {os.fsdecode(b"bad\xff/a.py"): "x = 1\n", os.fsdecode(b"src/bad\xff.py"): "x = 1\n"})
    watch(resident, root)
    write(root, {"src/good.py": defining("still_seen")})
    assert where(resident, root, "still_seen") == ["src/good.py"]


def test_our_own_writes_inside_the_project_start_no_loop(tmp_path, monkeypatch, sweeps):
    root = write(tmp_path / "project", FILES)
    monkeypatch.setenv("RIDGELINE_HOME", str(root / "state"))
    with closing(Service(resident=True)) as service:
        watch(service, root)
        sweeps.clear()
        for _ in range(5):
            assert where(service, root, "rotate_token") == ["src/auth.py"]
    assert not sweeps


def test_an_impatient_question_is_told_that_the_index_is_partial(resident, tmp_path, monkeypatch):
    root, go_on, real = write(tmp_path / "project", FILES), threading.Event(), Reindexer.update
    monkeypatch.setattr(
        Reindexer, "update", lambda self, p, a, k, *rest: (not rest or go_on.wait(20)) and real(self, p, a, k, *rest)
    )
    try:
        assert "partial" in ask(resident, "query", root, text="rotate_token", patience=0.1)["notes"][0]
    finally:
        go_on.set()
    assert where(resident, root, "rotate_token") == ["src/auth.py"]


def test_an_idle_project_is_unloaded_and_comes_back(resident, root):
    assert not resident.unload_idle(1000)
    with resident.using(root):
        assert not resident.unload_idle(0)
    assert resident.unload_idle(0) and not resident.loaded()
    write(root, {"late.py": defining("while_unloaded")})
    assert where(resident, root, "while_unloaded") == ["late.py"]


def test_a_new_worktree_starts_from_its_siblings_index(resident, root, tmp_path):
    git(root, "worktree", "add", "-q", tmp_path / "second")
    write(root, {"only_here.py": defining("only_here")})
    assert where(resident, root, "only_here")
    second = write(tmp_path / "second", {"extra.py": defining("extra")})
    assert ask(resident, "index", second)["indexed"] == 1
    assert where(resident, second, "rotate_token") == ["src/auth.py"] and not where(resident, second, "only_here")


def test_a_first_index_that_would_not_fit_is_refused(resident, tmp_path, monkeypatch):
    monkeypatch.setattr(vault_pool, "read_machine", lambda _: Readings(10, 1_000_000))
    outcome = resident.call("query", {"root": str(write(tmp_path / "project", FILES)), "text": "token"})
    assert outcome.code == 1 and "free some space" in outcome.error


def test_random_changes_are_all_followed(resident, root):
    chance, names = random.Random(3), {}
    for step in range(60):
        path = f"{chance.choice(['src', 'lib', 'lib/deep', 'x/y/z'])}/m{chance.randrange(4)}.py"
        old = names.pop(path, None)
        if old and chance.random() < 0.4:
            (root / path).unlink()
        else:
            names[path] = name = f"name_{chr(97 + step % 26)}{step}"
            write(root, {path: defining(name)})
            assert where(resident, root, name) == [path]
        assert not (old and where(resident, root, old))
    assert indexed(resident, root) == {*FILES, *names}


def test_a_watcher_is_trusted_only_after_a_whole_sweep_under_it(sweeps, resident, tmp_path):
    root, waited = settled(repository(tmp_path / "project", FILES)), []
    for change in ({}, {}, {}, {"lib/new.py": ""}, {}, {}):  # a new folder takes a new watcher
        sweeps.clear()
        ask(resident, "query", write(root, change), text="rotate_token")
        waited.append(len(sweeps))
    assert waited == [1, 1, 0, 1, 1, 0]
