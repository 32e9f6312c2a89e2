import os
import re
import subprocess
import time

import click
import pytest

from ridgeline.clients.__main__ import plain_line
from ridgeline.clients.cli import cli, run
from ridgeline.clients.commands import find
from ridgeline.vaults.limits import MAX_FILE_BYTES
from support.cli import RIDGELINE, in_process, ridgeline
from support.trees import write


@pytest.mark.parametrize(
    "line",
    [
        "query a --no-daemon b",
        "query a --root x b --json --path p --path q",
        "query --root --json a",
        "read a b",
        "refs -C 3 a b -i --all",
        "refs --regex -x --regex y",
    ],
)
def test_the_quick_way_reads_a_line_as_click_does(line):
    command, *rest = line.split()
    parsed = getattr(find, command).make_context(command, list(rest)).params
    words, options = plain_line([command, *rest])
    assert tuple(words) == parsed.pop({"query": "words", "read": "targets", "refs": "names"}[command])
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in parsed.items() if value}
    given = {name: str(value) if name == "context" else value for name, value in given.items()}
    assert options == {name: value for name, value in given.items() if name not in ("budget", "round")}


@pytest.mark.parametrize(
    "line",
    [
        "query",
        "query -",
        "query a --help",
        "read a --root",
        "query -- a",
        "fold a b",
        "refs a --regex b",
        "refs a -C x",
        "mcp a",
        "mcp --path a",
    ],
)
def test_any_other_line_is_left_to_click(line):
    assert plain_line(line.split()) is None


@pytest.mark.parametrize(
    ("word", "hint"), [("qury", ", but there is `query`"), ("cristal", ", but there is `crystal`"), ("xyz", "")]
)
def test_a_misspelled_command_is_told_the_nearest(word, hint, capsys):
    assert run([word, "a"]) == 2
    assert capsys.readouterr().err == f"ridgeline: there is no command '{word}'{hint}; see `ridgeline --help-all`\n"


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_the_usage_line_shows_that_no_client_is_needed(command, capsys):
    assert run([command, "--help"]) == 0
    assert capsys.readouterr().out.splitlines()[0].endswith(" [CLIENT]")
    assert run([command, "nope"]) == 2
    assert "Invalid value for 'CLIENT': 'nope'" in capsys.readouterr().err


def test_help_shows_ten_commands_and_says_how_to_list_the_rest():
    short, whole = in_process("--help").stdout, in_process("--help-all").stdout
    everyday, every = (re.findall(r"^  ([a-z]+)  ", text, re.M) for text in (short, whole))
    assert len(everyday) == 10 and "`ridgeline --help-all` lists" in short
    assert set(everyday) < set(every) and every == cli.list_commands(click.Context(cli))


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
    unwanted = {"click", "psutil", "ridgeline.layers.parsing.documents", "ridgeline.layers.redaction.redact"}
    assert not unwanted & imported
    assert "importlib.metadata" not in imported  # which pydantic's search for plugins would bring


def test_a_query_that_finds_no_file_changed_says_all_that_one_after_a_sweep_does(tmp_path):
    write(tmp_path, {"a.py": "x = 1\n", "big.txt": "a\n" * MAX_FILE_BYTES, "closed/ridgeline.toml": "[tiers"})
    swept, surveyed = (ridgeline("query", "rotate_token", "--no-daemon", "--root", tmp_path) for _ in range(2))
    assert "big.txt" in swept.stdout and "nothing in its folder is shown" in swept.stderr
    assert (surveyed.stdout, surveyed.stderr) == (swept.stdout, swept.stderr)
    write(tmp_path, {"b.py": "def rotate_token(): ...\n"})
    assert "b.py" in ridgeline("query", "rotate_token", "--no-daemon", "--root", tmp_path).stdout


@pytest.mark.parametrize(
    "change",
    [{"a.py": "x = 2\n"}, {"b.py": ""}, {".gitignore": ".*\na.py"}, {"ridgeline.toml": '[tiers]\ndefault = "public"'}],
)
def test_a_survey_takes_the_place_of_a_sweep_only_while_nothing_differs(change, tmp_path, service):
    vault = service.pool.vault(write(tmp_path, {"a.py": "x = 1\n"}))
    time.sleep(0.1)  # a file that is too new gets no stamp
    vault.sweep(wait=1)
    vault.forget_sweep()
    vault.sweep_by(vault.survey)
    assert not vault.needs_sweep
    write(tmp_path, change)
    vault.forget_sweep()
    vault.sweep_by(vault.survey)
    assert vault.needs_sweep
