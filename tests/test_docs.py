"""The manual covers the whole interface, names nothing that is not there, and its first examples run."""

import inspect
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.clients.cli import cli
from ridgeline.clients.mcp.tools import TOOLS
from ridgeline.vaults.home import VERSION
from ridgeline.vaults.settings import SettingsFile
from support.trees import repository

TOP = Path(__file__).parent.parent
PAGES = {
    path.relative_to(TOP).as_posix(): path.read_text("utf-8") for path in [*TOP.glob("*.md"), *TOP.glob("docs/*.md")]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
OWN_FILE = re.compile(r"(clients|daemon|guards|layers|vaults|scripts|tests/\w+)/[\w/]+\.py|tests/fixtures/[\w-]+")


def code_in(text):
    """Each line of a fenced block, and each inline span."""
    lines = [line for _, block in BLOCK.findall(text) for line in block.replace("\\\n", " ").splitlines()]
    return lines + [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]


def mentions(text, words):
    return any(re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-])", code) for code in code_in(text))


def walk(command=cli, path=()):
    yield " ".join(path), command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from walk(command.get_command(context, name), (*path, name))


COMMANDS = dict(walk())


def test_every_command_is_in_the_manual():
    assert len(COMMANDS) > 50
    assert [name for name in COMMANDS if name and not any(mentions(text, name) for text in PAGES.values())] == []


def test_every_option_is_explained_by_its_help():
    options = [(name, each) for name, command in COMMANDS.items() for each in command.params]
    shown = [(name, each) for name, each in options if isinstance(each, click.Option) and not each.hidden]
    assert len(shown) > 100
    assert [(name, option.opts) for name, option in shown if not option.help] == []


def test_the_manual_stays_short():
    manual = [text for name, text in PAGES.items() if name == "README.md" or name.startswith("docs/")]
    assert len(manual) <= 12
    assert sum(len(text.split()) for text in manual) <= 18_000


def test_every_command_has_an_example_of_itself():
    examples = {name: (command.help or "").partition("Example")[2] for name, command in COMMANDS.items()}
    assert [name for name, text in examples.items() if f"ridgeline {name}".removesuffix(" preflight") not in text] == []


def unknown_words(line):
    """The subcommands and options in a command line that `ridgeline` does not have."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    command, unknown = cli, []
    for word in lexer:
        if word in ("--", "#") or word[0] in "|&;<>()":
            break
        if word.startswith("--"):
            forms = [form for option in command.params for form in (*option.opts, *option.secondary_opts)]
            if word.partition("=")[0] not in [*forms, "--help"] and not is_group(command):
                unknown.append(word)
        elif is_group(command) and re.fullmatch("[a-z]+", word):
            command = command.get_command(click.Context(command), word)
            if command is None:
                return [word]
    return unknown


def is_group(command):
    return isinstance(command, click.Group)


def test_every_command_line_in_the_manual_and_the_help_is_real():
    code = [line for text in PAGES.values() for line in code_in(text)]
    examples = "\n".join(command.help.partition("Example")[2] for command in COMMANDS.values())
    code += examples.replace("\\\n", " ").splitlines()
    lines = [found[1] for line in code if (found := re.search(r"(?:^\s*|\$ |\| |&& )ridgeline (.*)", line))]
    assert len(lines) > 100
    assert {line: words for line in lines if line not in ("on", "off") and (words := unknown_words(line))} == {}
    assert unknown_words("handoff wrote") == ["wrote"]
    assert unknown_words("query 'a --b' --budgets 3 | tail --lines 1") == ["--budgets"]


def test_every_tool_and_argument_is_documented():
    for name, tool in TOOLS.items():
        (row,) = re.findall(rf"^\| `{name}` \|.*", PAGES["docs/agents.md"], re.M)
        assert [argument for argument in tool.properties if not mentions(f"{row} `root`", argument)] == []


def test_every_setting_is_documented():
    for table, field in SettingsFile.model_fields.items():
        rows = "\n".join(re.findall(rf"^\| `\[{table}\]` \|[^|]*", PAGES["docs/reference.md"], re.M))
        keys = getattr(field.annotation, "model_fields", ())  # the user chooses the keys of `[languages]`
        assert rows and sorted(code_in(rows.replace(f"`[{table}]`", ""))) == sorted(keys)


def test_every_environment_variable_is_documented():
    folders = ("clients", "daemon", "guards", "layers", "vaults")
    source = "".join(path.read_text("utf-8") for folder in folders for path in (TOP / folder).rglob("*.py"))
    names = set(re.findall(r'"(RIDGELINE_[A-Z_]+)"', source))
    assert names
    assert [name for name in names if not mentions(PAGES["docs/reference.md"], name)] == []


def test_every_method_of_the_api_is_documented_with_its_parameters():
    documented = dict(re.findall(r"`(\w+)\(([^`]*)\)`", PAGES["docs/reference.md"]))
    for name, method in inspect.getmembers(Ridgeline, inspect.isfunction):
        if not name.startswith("_"):
            parameters = list(inspect.signature(method).parameters)[1:]
            assert (name, re.findall(r"\w+", documented[name])) == (name, parameters)


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_and_the_files_and_tests_that_a_page_names_exist(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", PAGES[page])):
        file = (TOP / page).parent / target if target else TOP / page
        assert file.exists()
        assert not anchor or anchor in anchors_of(file.read_text("utf-8"))
    for code in code_in(BLOCK.sub("", PAGES[page])):
        if found := OWN_FILE.match(code):
            assert (TOP / found[0]).exists()
    assert page == "README.md" or f"]({page})" in PAGES["README.md"]


def test_the_readmes_first_screen_is_real_output():
    assert PAGES["README.md"].count("<!-- shows") == 4
    done = subprocess.run(
        [sys.executable, TOP / "scripts/generate/readme_example.py", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_commands_in_the_readme_run(tmp_path, scratch_home, monkeypatch):
    blocks = [block for kind, block in BLOCK.findall(PAGES["README.md"]) if kind == "sh"]
    commands = [line for block in blocks for line in block.splitlines() if line.startswith("ridgeline ")]
    assert commands[0] == "ridgeline install" and len(commands) >= 10
    shop = repository(tmp_path / "shop", runpy.run_path(str(TOP / "scripts/generate/readme_example.py"))["SHOP"])
    (scratch_home / "state").mkdir(0o700)
    (scratch_home / "state" / "ridgeline.toml").write_text("[guards]\nmax_ram_percent = 100\nmin_disk_gb = 0\n")
    (scratch_home / ".claude").mkdir(exist_ok=True)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for command in commands:
        done = subprocess.run(command, shell=True, cwd=shop, capture_output=True, text=True, input="y\n")
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def test_the_example_of_the_api_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(repository(tmp_path / "app", {"redaction.py": "def redact_secrets(text):\n    return text\n"}))
    (example,) = [block for kind, block in BLOCK.findall(PAGES["docs/reference.md"]) if kind == "python"]
    exec(example, {})
    assert capsys.readouterr().out.startswith("redaction.py 1 2 redact_secrets")


def test_no_summary_in_a_list_of_commands_is_cut_short():
    lists = [
        command.get_help(click.Context(command, terminal_width=78)) for command in filter(is_group, COMMANDS.values())
    ]
    assert [line for text in lists for line in text.splitlines() if re.search(r"[a-z,]\.\.\.$", line)] == []


def test_the_changelog_begins_with_this_release():
    versions = re.findall(r"^## (.+)", (Path(__file__).parent.parent / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    assert versions[0] == VERSION
    assert len(set(versions)) == len(versions)
