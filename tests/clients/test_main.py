import os
import subprocess

import pytest

from ridgeline.clients.__main__ import plain_query
from ridgeline.clients.cli import run
from ridgeline.clients.commands.find import query
from support.cli import RIDGELINE


@pytest.mark.parametrize(
    "words", [["a", "b"], ["--json", "a"], ["a", "--root", "x", "b", "--json"], ["--root", "--json", "a"], [""]]
)
def test_the_quick_way_reads_a_line_as_click_does(words):
    parsed = query.make_context("query", list(words)).params
    assert plain_query(["query", *words]) == (" ".join(parsed["words"]), parsed["root"], parsed["as_json"])


@pytest.mark.parametrize("words", [[], ["-"], ["a", "--help"], ["a", "--root"], ["a", "--budget", "300"], ["--", "a"]])
def test_any_other_line_is_left_to_click(words):
    assert plain_query(["query", *words]) is None


@pytest.mark.parametrize(("word", "hint"), [("qury", ", but there is `query`"), ("xyz", "")])
def test_a_misspelled_command_is_told_the_nearest(word, hint, capsys):
    assert run([word, "a"]) == 2
    assert capsys.readouterr().err == f"ridgeline: there is no command '{word}'{hint}; see `ridgeline --help`\n"


@pytest.mark.parametrize("words", [["mcp"], ["memory", "import"]])
def test_a_command_that_waits_at_a_terminal_says_how_to_end_the_input(words, tmp_path):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\x04\x04")
    done = subprocess.run(
        [RIDGELINE, *words, "--no-daemon"],
        cwd=tmp_path,
        stdin=terminal,
        stdout=terminal,
        stderr=subprocess.PIPE,
        timeout=60,
    )
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0 and b"Ctrl-D" in done.stderr
