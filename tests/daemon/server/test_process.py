"""The daemon's life cycle, with real processes and sockets."""

import json
import os
import plistlib
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from ridgeline.clients import transport
from ridgeline.daemon.server import launch, protocol
from ridgeline.daemon.server.process import MOST_CALLERS
from ridgeline.vaults.home import build
from ridgeline.vaults.state import locked
from support.cli import RIDGELINE, ridgeline, ridgeline_json
from support.daemons import eventually, is_gone
from support.trees import repository, write

FILES = {"auth.py": "def rotate_token(session):\n    return session.renew()\n", "notes.md": "# Plan\n\nShip it.\n"}


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", FILES)


def daemons_of(home):
    found = []
    for process in psutil.process_iter(["cmdline"]):
        try:
            is_daemon = "ridgeline.daemon.server" in (process.info["cmdline"] or ())
            if is_daemon and process.environ().get("RIDGELINE_HOME") == str(home):
                found.append(process)
        except psutil.Error:
            continue
    return found


def test_the_first_command_starts_it_and_the_answer_is_the_same_without_it(daemon, root):
    assert ridgeline_json("daemon", "status") == {"running": False, "pid": None}
    answer = ridgeline_json("query", "rotate token", cwd=root)
    assert "never indexed unasked" in ridgeline("query", "token", cwd=Path.home()).stderr
    state = ridgeline_json("daemon", "status")
    assert state["running"] and state["projects"] == [str(root)]
    assert answer["pointers"][0]["symbol"] == "rotate_token"
    assert answer == ridgeline_json("query", "rotate token", "--no-daemon", cwd=root)
    address = Path(protocol.socket_path(str(daemon.home)))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (address, address.parent)] == [0o600, 0o700]
    assert ridgeline_json("daemon", "start")["pid"] == state["pid"]
    family = [daemon.process(), *daemon.process().children()]
    assert ridgeline_json("daemon", "stop")["stopped"]
    assert all(map(is_gone, family)) and not address.exists()


def test_ten_clients_that_start_together_share_one_daemon(daemon, root):
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda _: daemon.ask("status", root), range(10)))
    assert all(reply["daemon"] for reply in replies)
    assert daemons_of(daemon.home) == [daemon.process()]


def test_a_client_that_comes_during_the_shutdown_gets_a_new_daemon(daemon, root):
    daemon.ask("query", root, text="token")
    first = daemon.process()
    launch.describe(daemon.home, "stop")
    assert daemon.ask("query", root, text="token")["pointers"]
    eventually(lambda: is_gone(first))
    assert daemon.ask("status", root)["daemon"]
    assert daemons_of(daemon.home) == [daemon.process()]


def test_after_sigkill_no_child_lives_and_the_next_call_clears_the_socket(daemon, root):
    daemon.ask("query", root, text="token")
    first = daemon.process()
    children = first.children()
    assert children
    first.kill()
    eventually(lambda: all(map(is_gone, [first, *children])))
    write(root, {"new.py": "def written_meanwhile():\n    pass\n"})
    assert daemon.ask("query", root, text="written_meanwhile")["pointers"][0]["path"] == "new.py"
    assert daemon.process() != first


def test_a_process_that_inherited_the_id_is_never_signalled(daemon):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        folder = launch.prepare_folders(daemon.home)
        (folder / launch.RECORD_NAME).write_text(str(bystander.pid))
        assert not launch.stop(daemon.home)
        with locked(folder / launch.LOCK_NAME, 0):
            assert not launch.stop(daemon.home)
        assert bystander.poll() is None
        bystander.communicate(b"\n")


def test_a_newer_client_restarts_it_once_and_an_older_one_never(daemon, root, monkeypatch):
    daemon.ask("status", root)
    first = daemon.process()
    monkeypatch.setattr(transport, "build", lambda: [0, 0, 1, 0])
    assert daemon.ask("status", root)["daemon"] and daemon.process() == first

    newer = [*build()[:-1], build()[-1] + 1]
    header = {"channel": "status", "build": newer}
    assert protocol.exchange(str(daemon.home), header, {"root": str(root)}, silence=10) == {"outdated": True}
    monkeypatch.setattr(launch, "build", lambda: newer)
    launch.start(daemon.home, replacing=True)
    assert is_gone(first) and daemons_of(daemon.home) == [daemon.process()]


@pytest.mark.parametrize("removed", ["ridgeline", "ridgeline/daemon/finding/refs.py"])
def test_an_older_install_takes_over_the_moment_that_a_newer_one_is_removed(daemon, root, tmp_path, removed):
    sources = Path(launch.__file__).parents[2]
    for folder in ("clients", "daemon", "guards", "layers", "vaults"):
        shutil.copytree(sources / folder, tmp_path / "newer/ridgeline" / folder, copy_function=shutil.copy)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "newer")}
    subprocess.run([RIDGELINE, "daemon", "start"], env=environment, check=True, capture_output=True)
    assert launch.describe(daemon.home)["build"] > build()
    subprocess.run(["rm", "-r", tmp_path / "newer" / removed], check=True)
    assert daemon.ask("refs", root, name="rotate_token")["total"] == 1
    assert launch.describe(daemon.home)["build"] == build()


def test_long_paths_do_not_lengthen_the_socket(tmp_path, monkeypatch, daemon):
    deep = tmp_path / ("d" * 120) / ("e" * 120)
    daemon.home = deep / "state"
    monkeypatch.setenv("RIDGELINE_HOME", str(daemon.home))
    assert daemon.ask("status", write(deep / "project", FILES))["daemon"]
    assert len(protocol.socket_path(str(daemon.home))) <= 103
    assert protocol.socket_path(str(daemon.home)) != protocol.socket_path(f"{daemon.home}2")


def test_a_daemon_that_cannot_start_is_tried_once(daemon, root, monkeypatch):
    (launch.prepare_folders(daemon.home) / launch.LOCK_NAME).mkdir()
    starts = []
    real = launch.start
    monkeypatch.setattr(launch, "start", lambda *args, **options: starts.append(1) or real(*args, **options))
    for _ in range(3):
        assert not daemon.ask("status", root)["daemon"]
    assert len(starts) == 1
    failed = ridgeline("daemon", "start")
    assert failed.returncode == 1 and "did not start" in failed.stderr and "daemon.lock" in failed.stderr


def test_a_hung_daemon_is_passed_by_and_can_be_stopped(daemon, root, monkeypatch):
    daemon.ask("query", root, text="token")
    hung = daemon.process()
    hung.send_signal(signal.SIGSTOP)
    for module, name in ((transport, "_SILENCE_SECONDS"), (launch, "_ANSWER_SECONDS"), (launch, "_STOP_SECONDS")):
        monkeypatch.setattr(module, name, 0.3)
    assert not daemon.ask("status", root)["daemon"]
    assert launch.stop(daemon.home)
    eventually(lambda: is_gone(hung))


def test_bad_callers_harm_nobody(daemon, root):
    daemon.ask("query", root, text="token")
    first = daemon.process()

    def caller(data):
        line = socket.socket(socket.AF_UNIX)
        line.connect(protocol.socket_path(str(daemon.home)))
        line.sendall(data)
        return line

    header = b'{"channel":"status"}\n'
    for data, cause in (
        (b"\xff\xfe nonsense\n", "not JSON"),
        (b"[" * 5000 + b"\n", "not JSON"),
        (b"[1]\n", "not an object"),
        (b"x" * 20_000, "over 10,000 bytes"),
        (b'{"channel":"shell"}\n{}\n', "no channel"),
        (b'{"channel":["status"],"build":[{}]}\n{}\n', "no channel"),
        (header + b'{"root":7}\n', "root"),
    ):
        with caller(data) as line, line.makefile() as replies:
            reply = next(frame for frame in map(json.loads, replies) if frame)["reply"]
        assert reply["code"] == 2 and cause in reply["error"]
    caller(header + protocol.encode({"root": str(root)})).close()
    abandoned = [caller(header + b'{"ro') for _ in range(MOST_CALLERS + 20)]
    assert daemon.ask("query", root, text="token")["pointers"]
    for line in abandoned:
        line.close()
    assert daemon.process() == first


def test_it_goes_with_its_state_folder(daemon, root):
    daemon.ask("query", root, text="token")
    process = daemon.process()
    shutil.rmtree(daemon.home)
    eventually(lambda: is_gone(process))


def test_a_caller_with_other_settings_is_answered_by_those(daemon, root, monkeypatch, tmp_path):
    monkeypatch.delenv("RIDGELINE_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    daemon.home = tmp_path / "data" / "ridgeline"
    assert daemon.ask("query", root, text="rotate_token")["pointers"]
    write(tmp_path / "config", {"ridgeline/ridgeline.toml": "[tiers]\nprivate_sensitive = ['auth.py']\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    assert not daemon.ask("query", root, text="rotate_token")["pointers"]


def test_run_serves_in_the_foreground_until_sigterm(daemon, root):
    with subprocess.Popen([RIDGELINE, "daemon", "run"], stderr=subprocess.PIPE) as running:
        assert eventually(lambda: launch.describe(daemon.home))["pid"] == running.pid
        running.terminate()
        assert running.wait(20) == 0
    assert not os.path.exists(protocol.socket_path(str(daemon.home)))


def test_a_halt_keeps_it_from_starting_and_asking_works(daemon, root):
    assert ridgeline("halt", "odd", "answers", "--no-daemon", cwd=root).returncode == 0
    assert daemon.ask("query", root, text="token")["pointers"]
    status = daemon.ask("status", root)
    assert status["mode"] == "FAIL_CLOSED_HALT" and "odd answers" in status["reason"] and "--clear" in status["reason"]
    assert not daemons_of(daemon.home)
    refused = ridgeline("halt", "--clear", cwd=root)
    assert refused.returncode == 1 and "terminal" in refused.stderr
    assert not daemon.ask("event", root, action="halt", clear=True, terminal=True)["halted"]
    assert daemon.ask("status", root)["daemon"]


def test_below_the_floor_it_boots_lean(daemon, tmp_path):
    write(daemon.home, {"ridgeline.toml": "[guards]\nmin_disk_gb = 1e9\n"})
    root = write(tmp_path / "many", {f"m{number}.py": f"def f{number}(): pass\n" for number in range(400)})
    assert daemon.ask("query", root, text="f7")["pointers"]
    state = launch.describe(daemon.home)
    assert state["mode"] == "DEGRADED" and "min_disk_gb" in state["reason"]
    assert len(daemon.process().children()) == 1


def test_the_login_units_name_a_command_that_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("RIDGELINE_HOME", str(tmp_path / "50% of it"))
    agent = plistlib.loads(ridgeline("daemon", "unit", "launchd").stdout.encode())
    assert agent["EnvironmentVariables"]["RIDGELINE_HOME"] == str(tmp_path / "50% of it")
    assert shutil.which("git", path=agent["EnvironmentVariables"]["PATH"]) == shutil.which("git")
    assert "foreground" in subprocess.check_output([*agent["ProgramArguments"], "--help"], cwd="/", text=True)
    unit = ridgeline("daemon", "unit", "systemd").stdout
    assert f'ExecStart="{agent["ProgramArguments"][0]}"' in unit and f'"RIDGELINE_HOME={tmp_path}/50%% of it"' in unit
