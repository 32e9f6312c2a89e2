"""How long the hook waits for a daemon that is slow, but at work."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from ridgeline.clients.hooks.entry import DEADLINE_SECONDS, DueHandoff
from ridgeline.daemon.server.protocol import encode, socket_folder, socket_path
from support.daemons import hook


@contextmanager
def slow_daemon(home, heartbeats):
    """Answers one request with a ridge, after so many halves of the hook's usual deadline."""

    def answer():
        connection, _ = listener.accept()
        with connection, suppress(ConnectionError):
            for _ in range(heartbeats):
                time.sleep(DEADLINE_SECONDS / 2)
                connection.sendall(encode({}))
            connection.sendall(encode({"reply": {"output": json.dumps({"deny": "The ridge"})}}))
            while connection.recv(65536):
                pass

    os.makedirs(socket_folder(), 0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(socket_path(str(home)))
        listener.listen()
        listener.settimeout(10)
        pool.submit(answer)
        try:
            yield
        finally:
            os.unlink(socket_path(str(home)))


@pytest.mark.parametrize(("arguments", "waits"), [({}, True), ({"limit": 10}, False)], ids=["whole", "ranged"])
def test_only_a_read_that_a_ridge_may_replace_outwaits_the_usual_deadline(daemon, tmp_path, arguments, waits):
    read = {"tool_name": "Read", "tool_input": {"file_path": "long.py", **arguments}}
    with slow_daemon(daemon.home, heartbeats=3):
        reply = hook("claude", {"hook_event_name": "PreToolUse", "cwd": str(tmp_path), **read}, "--ridges")
    assert ("The ridge" in str(reply)) == waits


def test_the_last_try_for_a_handoff_says_how_to_get_it(daemon, tmp_path):
    (daemon.home / "journals").mkdir(parents=True)
    due = DueHandoff(str(daemon.home), "one")
    due.begin(compacted=False)
    assert due.try_again() and not due.is_last_try
    prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "cwd": str(tmp_path), "prompt": "Go on"}
    with slow_daemon(daemon.home, heartbeats=100):
        assert "`ridgeline handoff resume`" in str(hook("claude", prompt, "--resume"))
    assert hook("claude", prompt, "--resume") is None
