import random

import pytest

from ridgeline.layers.receipts.runs import Command, own_command, read_command


@pytest.mark.parametrize(
    ("line", "spelling"),
    [
        ("pytest   -q", "pytest -q"),
        ("pytest -q 2>&1", "pytest -q"),
        ("pytest -q >/dev/null 2>&1\n", "pytest -q"),
        ('pytest -k "a | b"', "pytest -k 'a | b'"),
        ("pytest -k '$HOME; x'", "pytest -k '$HOME; x'"),
        ("CI=1 pytest \\\n -q", "CI=1 pytest -q"),
        ("pytest >/dev/null t.py::é[a-b] a\\ b", "pytest 't.py::é[a-b]' 'a b'"),
        *((line, None) for line in ("check a =~ b|tail", "check a == b;true", "pytest <<< x", "pytest\n\\true")),
        ("cd sub && make test", "cd sub && make test"),
        ("cd {root} && make test", "make test"),
        *((line, None) for line in ("pytest | tail", "pytest || true", "pytest; echo", "pytest\necho", "pytest &")),
        *((line, None) for line in ("make && pytest", "! pytest", "(pytest)", "pytest > out.txt", "pytest < in")),
        *((line, None) for line in ("pytest $X", 'pytest "$(x)"', "pytest `x`", "pytest # all", "pytest 'open", "A=1")),
        *((line, None) for line in ("cd gone && pytest", "cd .. && pytest", "grep x y", "ridgeline run -- pytest", "")),
    ],
)
def test_only_a_single_command_has_an_exit_code_of_its_own(tmp_path, line, spelling):
    (tmp_path / "sub").mkdir()
    command = own_command(line.replace("{root}", str(tmp_path)), tmp_path, tmp_path)
    assert (command and command.spelling) == spelling


def test_any_command_is_found_by_its_own_spelling_and_no_line_breaks_the_reader(tmp_path):
    chance = random.Random(1)
    pieces = [*"ab '\"\\|&;<>()$`#\n\té\r", "&&", "cd ", "2>&1"]
    for _ in range(3000):
        words = tuple("".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(chance.randint(1, 3)))
        command = Command(words, chance.choice([".", "a b"]))
        assert read_command(command.spelling) == command
        own_command("".join(words), tmp_path, tmp_path)
