"""Which lines a shell command prints, checked against what the real programs print."""

import subprocess

import pytest

from ridgeline.layers.shell.effects import printings

LINES = 40


@pytest.mark.parametrize(
    "command",
    [
        *("cat f", "head f", "head -5 f", "head -n 7 f", "head -n7 f", "head --lines=3 f", "head -n 900 f"),
        *("tail f", "tail -n 4 f", "tail -n +35 f", "tail -n 0 f", "tail -n 900 f", "cat f | tail -3"),
        *("sed -n 5p f", "sed -n '5,9p' f", "sed -n '38,$p' f", "sed -n '2,3p;20,22p' f", "sed -n 9,5p f"),
        *("sed -n 90,99p f", "head -20 f | tail -5", "tail -n +10 f | sed -n 2,4p", "cd sub && head -2 ../f"),
        *("cd sub; sed -n 3p ../f; true", "head -2 f && tail -2 f", "head -2 f 2>/dev/null\ntail -1 f"),
    ],
)
def test_the_lines_are_those_that_the_command_prints(command, tmp_path):
    (tmp_path / "f").write_text("".join(f"{number}\n" for number in range(1, LINES + 1)))
    (tmp_path / "sub").mkdir()
    printed = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, check=True).stdout
    found = list(printings(command))
    assert {each.path for each in found} == {"f"}
    numbers = [number for each in found for first, last in each.spans(LINES) for number in range(first, last + 1)]
    assert numbers == list(map(int, printed.split()))


@pytest.mark.parametrize("command", ["cat f | grep x", "cat f > g", "sed -i 1d f", "cat $F", "cat *.py", "echo cat f"])
def test_other_uses_of_a_file_print_no_known_lines(command):
    assert list(printings(command)) == []


@pytest.mark.parametrize(
    ("command", "whole"), [("cat -n f", True), ("nl -ba f", True), ("nl -ba f | head", False), ("bat -r 3:9 f", False)]
)
def test_a_read_is_whole_if_it_asks_for_no_range(command, whole):
    assert [each.is_whole for each in printings(command)] == [whole]
