import os
import subprocess

import pytest

from ridgeline.clients.__main__ import plain_query
from ridgeline.clients.cli import run
from ridgeline.clients.commands.find import query
from support.cli import RIDGELINE


@pytest.mark.parametrize(
    "words",
    [["a", "--no-daemon", "b"], ["--json", "a"], ["a", "--root", "x", "b", "--json"], ["--root", "--json", "a"], [""]],
)
def test_the_quick_way_reads_a_line_as_click_does(words):
    parsed = query.make_context("query", list(words)).params
    options = parsed["root"], parsed["as_json"], parsed["no_daemon"]
    assert plain_query(["query", *words]) == (" ".join(parsed["words"]), *options)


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


def test_a_question_to_a_built_index_loads_no_parser_and_no_command_line_library(tmp_path):
    (tmp_path / "a.py").write_text("def rotate_token(): ...\n")
    words = [RIDGELINE, "query", "rotate_token", "--no-daemon", "--root", str(tmp_path)]
    subprocess.run(words, check=True, capture_output=True)
    done = subprocess.run(words, capture_output=True, text=True, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "a.py" in done.stdout and "numpy" in imported
    unwanted = {"click", "psutil", "ridgeline.layers.parsing.documents", "ridgeline.layers.perimeter.redaction"}
    assert not unwanted & imported
