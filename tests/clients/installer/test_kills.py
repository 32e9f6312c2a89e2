"""A real SIGKILL before each step that touches the disk."""

import itertools
import os
import signal
import sys

import pytest

from ridgeline.clients.cli import run
from support.installs import OTHER_HOOK
from support.trees import git

STEPS = {
    "BufferedWriter.write",
    "FileIO.write",
    "write",
    "fsync",
    "replace",
    "rename",
    "unlink",
    "chmod",
    "mkdir",
    "rmdir",
}


def files(machine):
    """A kill may leave an empty folder."""
    return {path: data for path, data in machine.snapshot().items() if data is not None}


def killed_at(step, arguments):
    """Whether the command had that many steps."""
    if (child := os.fork()) == 0:
        counted = itertools.count()

        def watch(_frame, event, function):
            if event == "c_call" and function.__qualname__ in STEPS and next(counted) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.setprofile(watch)
            run(arguments)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("installing", [True, False])
def test_each_file_stays_whole_and_a_second_run_finishes(machine, installing):
    machine.put("~/.claude.json", {"userID": "u"})
    machine.put(".claude/settings.local.json", {"hooks": {"SessionStart": [OTHER_HOOK]}})
    command, undo = (["install", "claude", "--hooks"], ["uninstall", "claude"])[:: 1 if installing else -1]
    machine.do(*undo)
    before = files(machine)
    machine.do(*command)
    after = files(machine)
    stages = set()
    for step in itertools.count():
        machine.do(*undo)
        assert files(machine) == before
        if not killed_at(step, [*command, "--root", str(machine.root)]):
            break
        now = files(machine)
        assert all(now.get(path) in (before.get(path), after.get(path)) for path in before | after)
        if b"ridgeline" in now[machine.path(".claude/settings.local.json")]:
            git(machine.root, "check-ignore", ".claude/settings.local.json")
        stages.add(frozenset(path for path in before | after if now.get(path) != before.get(path)))
        machine.do(*command)
        assert files(machine) == after
    assert len(stages) >= 4, "the kills fell between the files"
