"""The finding commands as a shell sees them: streams, exit codes and `--batch`."""

import io
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from ridgeline.clients.cli import run
from support.cli import RIDGELINE, ridgeline
from support.trees import repository, write

FILES = {
    "src/auth.py": "def rotate_token():\n    return '连接 --force'\n",
    "diary.md": "---\ntier: private_sensitive\n---\nokapi\n",
    ".env": "A=1\n",
}


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, from a subfolder of a repository. Gives the exit code, stdout and stderr."""
    monkeypatch.chdir(repository(tmp_path, FILES) / "src")

    def command(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return run(list(arguments)), *capsys.readouterr()

    return command


def test_each_command_answers_on_stdout_as_text_and_as_json(shell):
    commands = {
        ("query", "rotate", "the", "token"): "[1] src/auth.py:1-2 rotate_token",
        ("read", "auth.py#rotate_token"): "1 def rotate_token():",
        ("fold", "auth.py"): "1-2 def rotate_token()",
        ("refs", "--literal", "--force"): "src/auth.py:2 (rotate_token)",
        ("explain", "../.env"): ".env: out: DO_NOT_EXTRACT",
        ("index",): "2 files in",
        ("status",): "2 files, up to date",
        ("vault", "list"): "project",
    }
    for command, expected in commands.items():
        code, out, err = shell(*command, "--no-daemon")
        assert (code, err) == (0, "") and expected in out, command
        assert json.loads(shell(*command, "--json")[1])


def test_text_gives_the_nearest_answer_and_json_is_exact(shell):
    for command in (("read", "rotat_token"), ("refs", "rotat_token"), ("fold", "auht.py"), ("why", "rotat_token")):
        code, out, _ = shell(*command)
        assert code == 0 and out.startswith("nearest match: "), command
        assert "nearest match" not in "".join(shell(*command, "--json")[1:])


def test_a_query_may_come_from_stdin_and_finding_nothing_is_no_failure(shell):
    assert "rotate_token" in shell("query", "-", stdin="连接\r\n".encode("utf-16"))[1]
    code, out, _ = shell("query", "kubernetes", "--json")
    assert (code, json.loads(out)["status"]) == (0, "none")


def test_an_error_is_one_line_on_stderr_with_the_exit_code_of_its_kind(shell, scratch_home):
    errors = {
        ("query",): (2, "give a question"),
        ("query", "a", "--batch"): (2, "not both"),
        ("query", "a", "--budget", "255"): (2, "256"),
        ("query", "a", "--round", "3"): (2, "--round"),
        ("query", "a", "--vault", "nope"): (2, "no vault called nope"),
        ("query", "a", "--root", "nope"): (2, "not a folder"),
        ("query", "why", "--force", "fails"): (2, "--help"),
        ("query", "-"): (2, "limit"),
        ("refs",): (2, "NAME or --literal"),
        ("refs", ""): (2, "give a name"),
        ("read", "nope.py:1"): (2, "no such file"),
        ("read", *["auth.py"] * 21): (2, "20"),
        ("qurey",): (2, "qurey"),
        ("query", "okapi", "--private"): (1, "terminal"),
        ("query", "a", "--root", str(scratch_home)): (1, "index --force"),
        ("read", ".env"): (1, "DO_NOT_EXTRACT"),
        ("fold", "/"): (1, "outside"),
    }
    for command, (expected, cause) in errors.items():
        code, out, err = shell(*command, stdin=b"a " * 500_001)
        assert (code, out, err.count("\n")) == (expected, "", 1) and cause in err, command


def test_bad_settings_are_named_with_their_line(shell, tmp_path):
    write(tmp_path, {"ridgeline.toml": "[tiers]\nprivate_sensitive = [\n"})
    code, out, err = shell("query", "token")
    assert (code, out) == (2, "") and re.search(r"ridgeline\.toml.*line", err)


def test_a_batch_answers_every_line_in_order_whatever_the_others_hold(shell):
    lines = [
        b'\xef\xbb\xbf{"id": 1, "query": "rotate token"}\r',
        b"",
        b"not json",
        b'["a"]',
        b'{"id": "b", "query": 7}',
        b"[" * 100_000,
        b'{"id": 1e999, "query": "token"}',
        json.dumps({"id": "long", "query": "a " * 500_001}).encode(),
        b'{"id": "\\ud800", "query": "\xff token"}',
        b'{"id": {"n": [2]}, "query": "kubernetes", "other": 1}',
    ]
    code, out, err = shell("query", "--batch", stdin=b"\n".join(lines))
    replies = [json.loads(line, parse_constant=pytest.fail) for line in out.splitlines()]
    assert [reply["id"] for reply in replies] == [1, None, None, "b", None, None, "long", "\ud800", {"n": [2]}]
    assert [len(reply["pointers"]) for reply in replies] == [1, 0, 0, 0, 0, 0, 0, 1, 0]
    assert ["error" in reply for reply in replies] == [False, *[True] * 6, False, False]
    assert all(reply["ms"] >= 0 for reply in replies)
    assert code == 2 and re.findall(r"line (\d+):", err) == list("345678")


def test_a_batch_replies_before_its_input_ends_and_in_utf8_under_any_locale(tmp_path):
    command = [RIDGELINE, "query", "--batch", "--root", write(tmp_path, FILES)]
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, bufsize=0) as batch:
        for start in (1, 3):
            batch.stdin.write('{"query": "连接"}\n'.encode())
            (pointer,) = json.loads(batch.stdout.readline())["pointers"]
            assert pointer["start"] == start and "连接" in pointer["excerpt"]
            write(tmp_path, {"src/auth.py": f"\n\n{FILES['src/auth.py']}"})
    assert batch.returncode == 0


def test_a_reader_that_leaves_causes_no_traceback(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [RIDGELINE, "read", "src/auth.py", "--root", write(tmp_path, FILES)]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, timeout=60)
    os.close(writing)
    assert done.stderr == b""


def test_a_terminal_gets_a_progress_bar_and_private_files(tmp_path):
    root = write(tmp_path, FILES | {f"m{number}.txt": "filler\n" for number in range(60)})
    ours, theirs = pty.openpty()
    command = [RIDGELINE, "query", "okapi", "--private", "--root", root]
    shown = b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError):  # how Linux ends a terminal's output
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert b"Indexing" in shown and b"[1] diary.md" in shown


def test_a_projects_own_modules_are_never_imported(tmp_path):
    trap = "open('ran', 'w')\n"
    root = write(tmp_path, FILES | dict.fromkeys(["tree_sitter.py", "pickle.py", "json.py", "sitecustomize.py"], trap))
    assert "rotate_token" in ridgeline("query", "token", cwd=root).stdout
    assert not (root / "ran").exists()
