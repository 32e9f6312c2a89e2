"""G2, with a real pytest and a real command that write to live state."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import distribution

from ridgeline.clients.cli import run
from ridgeline.guards.isolation import PLUGIN, watch_project
from ridgeline.vaults.settings import load_settings
from support.trees import write

SUITE = """
import os, pathlib, subprocess, sys, pytest
LIVE = pathlib.Path(os.environ["RIDGELINE_HOME"])

@pytest.fixture(scope="module")
def shared():
    (pathlib.Path.home() / "shared").write_text("x")

@pytest.fixture
def untidy():
    yield
    pathlib.Path("data/live.db").unlink()

def test_writes_state():
    (LIVE / "registry.db").write_text("x")

def test_keeps_to_its_home(tmp_path, shared):
    assert pathlib.Path.home() == tmp_path and not list(tmp_path.iterdir())
    assert os.environ["RIDGELINE_HOME"].startswith(str(tmp_path))

def test_writes_through_a_child():
    subprocess.run([sys.executable, "-S", "-c", "open('data/live.db', 'w').write('LIVE')"])

@pytest.mark.xfail
def test_hides_behind_xfail():
    pathlib.Path("listed.txt").write_text("x")
    assert False

def test_deletes_afterwards(untidy):
    pass
"""


def run_pytest(root, *options):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-rA", f"--basetemp={root.parent / 'base'}", *options]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def test_the_plugin_fails_each_test_that_writes_live_state_and_no_other(guarded, scratch_home):
    settings = f"[pytest]\naddopts = -p {PLUGIN}\nridgeline_protected = listed.*\n"
    files = {
        "pytest.ini": settings,
        "test_it.py": SUITE,
        "data/live.db": "live",
        "ridgeline.toml": '[guards]\nprotected = "data"',
    }
    project = guarded(files)
    write(project.home, {})
    assert project.guard("G2")[0] == "pass"
    done = run_pytest(project.root)
    assert sorted(re.findall(r"^(PASSED|FAILED|ERROR) test_it.py::test_(\w+)", done.stdout, re.MULTILINE)) == [
        ("ERROR", "deletes_afterwards"),
        ("FAILED", "hides_behind_xfail"),
        ("FAILED", "writes_state"),
        ("FAILED", "writes_through_a_child"),
        ("PASSED", "deletes_afterwards"),
        ("PASSED", "keeps_to_its_home"),
    ]
    assert f"{project.home}/registry.db was created" in done.stdout
    assert not (scratch_home / "shared").exists()


def test_the_plugin_is_opt_in_and_sees_a_write_on_import(tmp_path, scratch_home):
    write(scratch_home / "state", {})
    suite = "import os\nopen(os.environ['RIDGELINE_HOME'] + '/halt', 'a').write('x')\ndef test_a(): pass"
    root = write(tmp_path / "project", {"test_it.py": suite})
    assert not distribution("ridgeline").entry_points.select(group="pytest11")
    done = run_pytest(root, "-p", PLUGIN)
    assert done.returncode == 1
    assert "while the tests were collected" in done.stdout


def test_any_command_is_watched_and_keeps_its_exit_code(guarded, monkeypatch, capfd):
    project = guarded({"rules.md": "one\n"})
    project.seal("rules.md")
    monkeypatch.chdir(project.root)
    assert run(["guard", "G2", "--json", "--", "sh", "-c", "echo noise; exit 7"]) == 7
    assert json.loads(capfd.readouterr().out)["guards"][0]["result"] == "pass"
    assert run(["guard", "g2", "--", "sh", "-c", "echo two > rules.md"]) == 1
    assert "rules.md was changed" in capfd.readouterr().out


def test_a_protected_file_that_cannot_be_read_fails_g2(guarded):
    project = guarded(
        {"pytest.ini": f"[pytest]\naddopts = -p {PLUGIN}", "ridgeline.toml": '[guards]\nprotected = "db"'}
    )
    (project.root / "db").symlink_to("db")
    assert project.guard("G2") == ("fail", f"a change to {project.root}/db would go unseen: make it readable")
    assert run(["guard", "G2", "--root", str(project.root), "--", "true"]) == 1


def test_a_subfolder_protects_its_own_files(tmp_path):
    root = write(tmp_path / "shop", {"api/ridgeline.toml": '[guards]\nprotected = "*.db"', "api/a.db": "1"})
    watch = watch_project(tmp_path / "state", root)
    write(root, {"api/a.db": "22"})
    assert "api/a.db was changed" in watch.changes()


def test_what_a_daemon_rewrites_is_not_watched_and_a_restored_time_hides_nothing(tmp_path):
    home = write(tmp_path / "state", {"journals/a/head": "1"})
    watch, before = watch_project(home, tmp_path), (home / "journals/a/head").stat()
    write(
        home,
        {
            "indexes/a/index.db": "x",
            "journals/a/memories-v1.db": "x",
            "daemon/log": "x",
            "journals/a/lock": "",
            "journals/a/head": "1",
        },
    )
    assert watch.changes() == ""
    write(home, {"journals/a/head": "2"})
    os.utime(home / "journals/a/head", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert f": {home}/journals/a/head was changed." in watch.changes()


def test_a_project_can_protect_only_its_own_files(tmp_path):
    settings = load_settings(write(tmp_path, {"ridgeline.toml": '[guards]\nprotected = ["~/a", "/b", "../c", "d"]'}))
    assert (settings.guards.protected, len(settings.notices)) == (["d"], 3)
