"""Which terminals are a person's."""

import os
import subprocess

import pytest

from support.cli import RIDGELINE


@pytest.mark.parametrize(("marks", "granted"), [({}, True), ({"CODEX_THREAD_ID": "01a2"}, False)])
def test_a_terminal_that_codex_opened_cannot_grant(tmp_path, marks, granted):
    keyboard, terminal = os.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "CODEX_THREAD_ID"} | marks
    command = [RIDGELINE, "grant", "edit"]
    done = subprocess.run(command, cwd=tmp_path, stdin=terminal, stdout=terminal, env=environment, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (done.returncode == 0) is granted
