"""The daemon on a full disk, with a state folder that turns read-only, and under a clock that jumps."""

import errno
import json
import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

from ridgeline.clients import transport
from ridgeline.daemon.server import launch
from ridgeline.vaults.index import location
from ridgeline.vaults.switches import halt_reason
from support.daemons import eventually, is_gone
from support.trees import repository, write

# Permissions do not hold root back, so the daemon is told of them as the system would tell another user.
READ_ONLY_FOR_ROOT_TOO = """
import os
from ridgeline.daemon.server.process import run_daemon
allowed = os.access
os.access = lambda path, mode: allowed(path, mode) and bool(mode != os.W_OK or os.stat(path).st_mode & 0o200)
run_daemon(lambda: print(flush=True))
"""


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"auth.py": "def rotate_token():\n    pass\n"})


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
def test_on_a_full_disk_it_is_never_stale_can_be_switched_off_and_recovers(daemon, root):
    daemon.ask("query", root, text="rotate_token")
    process = daemon.process()
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    write(root, {"auth.py": "\n\ndef rotate_token():\n    pass\n"})
    outcome = transport.ServiceClient(daemon=True).call("query", {"root": str(root), "text": "rotate_token"})
    assert outcome.code == 1 and "free space" in outcome.error and not outcome.output
    assert daemon.ask("event", root, action="switch", position="off")["hooks"] == "off"
    assert daemon.ask("event", root, action="halt", reason="no room")["halted"] and halt_reason(daemon.home)
    process.rlimit(resource.RLIMIT_FSIZE, usual)
    assert daemon.ask("query", root, text="rotate_token")["pointers"][0]["start"] == 3
    assert daemon.process() == process


def test_an_index_begun_on_a_full_disk_moves_home_when_there_is_room(resident, root, monkeypatch):
    def notices():
        outcome = resident.call("query", {"root": str(root), "text": "rotate_token", "notices": True})
        assert json.loads(outcome.output)["pointers"]
        return " ".join(outcome.notices)

    def write_elsewhere(path, data, real=location.write_atomically):
        if path.is_relative_to(resident.pool.home):
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(location, "write_atomically", write_elsewhere)
        assert "temporary" in notices()
    assert not notices() and location.index_file(resident.pool.home, root).exists()


def test_it_leaves_when_its_state_folder_turns_read_only(daemon):
    with subprocess.Popen([sys.executable, "-P", "-c", READ_ONLY_FOR_ROOT_TOO], stdout=subprocess.PIPE) as running:
        try:
            assert running.stdout.readline() and launch.describe(daemon.home)
            (daemon.home / "daemon").chmod(0o500)
            assert running.wait(20) == 0
        finally:
            running.kill()
            (daemon.home / "daemon").chmod(0o700)


@pytest.mark.parametrize("days", [-400, 400])
def test_a_hung_daemon_can_be_stopped_after_the_clock_jumps(daemon, root, monkeypatch, days):
    daemon.ask("status", root)
    hung = daemon.process()
    hung.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        real = psutil.Process.create_time
        patch.setattr(psutil.Process, "create_time", lambda self: real(self) + days * 86_400)
        for name in ("_ANSWER_SECONDS", "_STOP_SECONDS"):
            patch.setattr(launch, name, 0.2)
        assert launch.stop(daemon.home)
    eventually(lambda: is_gone(hung))


@pytest.mark.parametrize("days", [-400, 400])
def test_a_jump_hides_no_edit_and_unloads_no_project(resident, root, monkeypatch, days):
    def first_line():
        outcome = resident.call("query", {"root": str(root), "text": "rotate_token"})
        return json.loads(outcome.output)["pointers"][0]["start"]

    assert first_line() == first_line() == 1
    before, jumped = (root / "auth.py").stat(), time.time_ns() + days * 86_400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: jumped)
    monkeypatch.setattr(time, "time", lambda: jumped / 1e9)
    assert not resident.unload_idle(1800)
    write(root, {"auth.py": "\ndef rotate_token():\n   pass\n"})
    os.utime(root / "auth.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first_line() == 2
