"""A real daemon for a test, in the test's own state folder."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from ridgeline.clients.transport import ServiceClient, give_daemon_another_chance
from ridgeline.daemon.server import launch
from ridgeline.vaults.state import state_home
from support.cli import RIDGELINE

HOOK = str(Path(RIDGELINE).with_name("ridgeline-hook"))
_UNHURRIED_HOOK = """
import signal
from ridgeline.clients.hooks import entry
entry.DEADLINE_SECONDS = entry._HUNG_SECONDS = entry._LONGEST_SECONDS = 100
signal.alarm = lambda seconds: 0
entry.main()
"""


def eventually(holds, seconds=20):
    end = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Daemon:
    """It starts with the first request."""

    def __init__(self):
        self.home = state_home()

    def ask(self, channel, root, **fields):
        transport = ServiceClient(daemon=True)
        try:
            outcome = transport.call(channel, {"root": str(root), **fields})
        finally:
            transport.close()
        assert not outcome.error, outcome.error
        return json.loads(outcome.output)

    def process(self):
        return psutil.Process(launch.describe(self.home)["pid"])

    def stop(self):
        launch.stop(self.home)
        give_daemon_another_chance(str(self.home))


def hook(client, event, *flags, env=None, unhurried=False):
    """What the hook printed, parsed. It must exit 0 and keep stderr empty whatever it is given.

    On a loaded machine a hook may pass its deadline, and then rightly says nothing. An `unhurried` one has time enough.
    """
    program = [sys.executable, "-P", "-c", _UNHURRIED_HOOK] if unhurried else [HOOK]
    stdin = event if isinstance(event, bytes) else json.dumps(event).encode()
    done = subprocess.run(
        [*program, client, *flags], input=stdin, capture_output=True, env={**os.environ, **(env or {})}, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout) if done.stdout else None
