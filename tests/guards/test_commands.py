"""The commands, as a person and as a script run them."""

import io
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ridgeline.clients.cli import run
from ridgeline.guards.human_lock import issue_grant
from ridgeline.vaults.state import state_home
from support.cli import RIDGELINE
from support.trees import git, write

TOP = Path(__file__).parents[2]


@pytest.fixture
def command(guarded, monkeypatch, capfd):
    monkeypatch.chdir(guarded({"conftest.py": "a = 1\n", "logo.bin": b"\0\xff"}).root)

    def command_(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = run(shlex.split(line))
        return code, "".join(capfd.readouterr())

    return command_


def test_a_grant_typed_at_a_terminal_allows_one_reseal(command):
    assert command("seal --tests") == (0, "sealed conftest.py\n1 sealed file, all intact\n")
    write(Path(), {"conftest.py": "a = 2\n"})
    code, table = command("guard G1")
    assert (code, table.split()[:5]) == (1, ["G1", "config", "integrity", "FAIL", "conftest.py"])
    assert [command(line)[0] for line in ("seal --check", "grant", "seal conftest.py")] == [1, 1, 1]
    ours, theirs = pty.openpty()
    subprocess.run([RIDGELINE, "grant"], stdin=theirs, stdout=theirs, check=True)
    assert b"granted once" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert [command(line)[0] for line in ("seal conftest.py", "guard G1", "seal --remove conftest.py")] == [0, 0, 1]


def test_each_check_reads_stdin(command):
    command("seal logo.bin")
    assert [command("guard edit logo.bin", data)[0] for data in (b"\0\xff", b"\0\xfe", b"x" * 2_000_001)] == [0, 1, 2]
    code, printed = command("guard --json edit new.py", "eval(x)".encode("utf-16"))
    assert (code, json.loads(printed)["findings"][0]["rule"]) == (1, "dangerous-call")
    assert [command("guard verdict", data)[0] for data in (b"STATUS: VERIFIED\r\n", b"")] == [0, 1]
    assert [command("guard plan -", b"\x1b[1m1. a\r" * count)[0] for count in (10, 11)] == [0, 1]


def test_a_grant_can_be_revoked_without_a_terminal(command):
    issue_grant(state_home(), Path.cwd(), True, "seal")
    assert [command("grant --revoke")[1] for _ in range(2)] == ["grants revoked: 1\n", "grants revoked: 0\n"]


def test_words_names_each_and_waives_a_marked_line(command):
    write(
        Path(), {"ridgeline.toml": '[guards]\nbanned_words = "axon"', "a.py": "axon = 1  # ridgeline: allow\naxons = 2"}
    )
    code, printed = command("guard words")
    assert (code, re.findall(r"a.py:(\d)", printed)) == (1, ["2"])


@pytest.mark.parametrize(
    "line",
    [
        "guard G7",
        "guard G1 G2",
        "guard --restore",
        "guard edit",
        "guard edit .",
        "guard words",
        "guard plan none.md",
        "guard G2 -- no-such-program",
        "seal",
        "seal --check conftest.py",
        "seal --remove conftest.py",
        "seal --check --accept",
        "grant --minutes nan",
    ],
)
def test_bad_usage_gets_one_line(command, line):
    code, printed = command(line)
    assert (code, printed.count("\n")) == (2, 1)


def test_the_pre_commit_hooks_and_the_ci_example_run_and_can_fail(command):
    hooks = re.findall(r"entry: ridgeline (.*)", (TOP / ".pre-commit-hooks.yaml").read_text())
    steps = re.findall(r"run: ridgeline (.*)", (TOP / "docs/examples/guards-ci.yml").read_text())
    steps = [step.replace("origin/$GITHUB_BASE_REF", "main") for step in steps]
    command("seal --tests")
    assert [command(line)[0] for line in hooks + steps] == [0] * 6
    git(".", "switch", "-qc", "work")
    write(Path(), {"conftest.py": "eval(a)\n"})
    git(".", "add", "-A")
    assert [command(line)[0] for line in hooks] == [1] * 3
    git(".", "commit", "-qm", "Change")
    assert [command(line)[0] for line in steps] == [1] * 3


def test_a_real_git_hook_sees_what_commit_all_stages(command):
    write(
        Path(),
        {".git/hooks/pre-commit": f"#!/bin/sh\nexec '{RIDGELINE}' guard edit --staged\n", "conftest.py": "eval(a)\n"},
    )
    Path(".git/hooks/pre-commit").chmod(0o755)
    with pytest.raises(AssertionError, match="dangerous-call"):
        git(".", "commit", "-am", "Change")
