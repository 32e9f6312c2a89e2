"""Reads a shell line's syntax without running it: its commands, its pipelines, and the programs behind wrappers.

The bash grammar finds the structure, and `shlex` takes off the quotes. Hooks import this module, so the parser is
loaded on first use. A function that parses raises TimeoutError if that takes too long, unless it says otherwise.
"""

import os
import re
import shlex
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from ...vaults.limits import PARSE_SECONDS

if TYPE_CHECKING:
    from tree_sitter import Node

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
PLAIN_WRAPPERS = {
    **dict.fromkeys(("time", "nohup", "exec", "stdbuf"), ""),
    **dict.fromkeys(("timeout", "gtimeout"), "-s -k"),
    "env": "-u -C",
    "nice": "-n",
}
"""Each only times or limits the command that follows it. Its options that take a value are listed."""
_WRAPPERS = {
    **PLAIN_WRAPPERS,
    **dict.fromkeys(("setsid", "command", "bunx", "caffeinate", "unbuffer", "python -m", "poetry run"), ""),
    **dict.fromkeys(("pnpm dlx", "pnpm exec", "yarn dlx", "npm exec"), ""),
    **dict.fromkeys(("uvx", "uv run", "pipx run"), "--from --with --python -p --spec --project --directory"),
    "sudo": "-u -g",
    "xargs": "-I -n -P -L -d",
    "npx": "-p --package",
    "ridgeline run": "--root --actor",
}
"""All that run the command that follows them."""
_NOT_A_PROGRAM = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "script"}
_MULTIPLEXERS = {"tmux", "screen"}
_NAMES_A_WINDOW = {"-s", "-t", "-n", "-S", "-r", "-dmS"}
_MOST_SCRIPTS_WITHIN = 4

_MAX_WORD_CHARS = 10_000
_UNUSUAL_CHARACTER = re.compile(r"[^\t\n\r -~]")
_QUOTING = re.compile(r"""['"\\\s]""")
_UNESCAPED_OPERATOR = re.compile(r"\n|(?<!\\)[|&;<>()]")
_SILENCING_REDIRECT = re.compile(r"(?:2>&1|[12&]?> ?/dev/null)(?=\s|\Z)")
_REVIEW_SUBMISSION = re.compile(r"\breview[\s\\]+submit\b")

# Types of node in the grammar.
_NOT_PLAIN = {
    *(";", ";;", "&", "||", "|&", "(", "((", ")", "<", "<<", ">", ">>", "comment", "compound_statement"),
    *("heredoc_redirect", "herestring_redirect", "command_substitution", "process_substitution"),
    "arithmetic_expansion",
}
_CALLS = {"command", "declaration_command", "unset_command", "variable_assignment"}
_JOINERS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_BRANCHING = {"for_statement", "while_statement", "if_statement", "case_statement", "negated_command"}
_QUOTED = {"string", "raw_string", "ansi_c_string"}
_ESCAPED_OR_QUOTED = re.compile(r"""\\.|'[^']*'|"((?:[^"\\]|\\.)*+)\"""", re.DOTALL)


class Pipeline(NamedTuple):
    """One command, or several joined by `|`, perhaps after `cd FOLDER &&`."""

    commands: list[list[str]]
    """The words of each, without their quotes."""
    folder: str = "."


class Simple(NamedTuple):
    """One program's call in a script."""

    words: list[str]
    """Without their quotes, and with any assignments that come first."""
    then: str
    """What joins it to the next: `&&`, `||`, `|`, `&` or `;`. Empty for the last."""


def in_order(script: str) -> list[Simple]:
    """The script's commands as they follow one another, without those inside a word, such as `$(pwd)`.

    The end of a loop or a condition counts as a command with no words.
    """
    found: list[Simple] = []
    pending: list[Node | None] = [parse_script(script)]
    while pending:
        node = pending.pop()
        if node is None or node.type in _CALLS:
            parts = [] if node is None else [node] if node.type == "variable_assignment" else node.children
            if found and not found[-1].then:
                found[-1] = found[-1]._replace(then=";")
            texts = (script[part.start_byte : part.end_byte] for part in parts if not part.type.endswith("redirect"))
            found.append(Simple([_unquote(text) for text in texts], ""))
        elif node.type in _JOINERS and found:
            found[-1] = found[-1]._replace(then=_JOINERS[node.type])
        elif node.type not in ("heredoc_body", "file_redirect", "command_substitution", "function_definition"):
            pending += [None] if node.type in _BRANCHING else []
            pending += reversed(node.children)
    return found


def started_commands(script: str, depth: int = 0) -> Iterator[list[str]]:
    """Every command that a script may start, anywhere in it, as its program's bare name and its arguments.

    It looks behind wrappers such as `sudo`, and into the scripts that `sh -c`, `eval` and `tmux` are given.
    """
    pending = [parse_script(script)] if depth <= _MOST_SCRIPTS_WITHIN else []
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if node.type != "command":
            continue
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        if words := _unwrapped([_unquote(script[part.start_byte : part.end_byte]) for part in parts]):
            yield words
            for inner in _scripts_given(words):
                yield from started_commands(inner, depth + 1)


def read_pipeline(line: str) -> Pipeline | None:
    """The line as a pipeline. None if it is too slow to parse, or has more to it than silenced or merged output."""
    try:
        steps = _split_steps(line.strip())
    except (TimeoutError, ValueError):
        return None
    match steps:
        case [commands] if all(commands):
            return Pipeline(commands)
        case [[["cd", folder]], commands] if all(commands):
            return Pipeline(commands, os.path.normpath(folder))
    return None


def has_expansion(line: str) -> bool:
    """Whether the shell would put a variable's value or a command's output in place of some of the line."""
    active_text = _ESCAPED_OR_QUOTED.sub(lambda quoted: re.sub(r"\\.", "", quoted[1] or ""), line)
    return "$" in active_text or "`" in active_text


def submits_a_review(line: str) -> bool:
    """Whether a line may hand in a blind review, whose words must then show nowhere else."""
    return bool(_REVIEW_SUBMISSION.search(line))


def program_name(word: str) -> str:
    """A program without its folder, version and extension: `python` for `.venv/bin/python3.12`."""
    name = re.sub(r"(?:@.*|\.(?:exe|cmd|bat|phar))$", "", os.path.basename(word.rstrip("/")))
    return re.sub(r"^(python|pip|php|ruby|nose)[\d.]+$", r"\1", name)


def parse_script(script: str) -> "Node":
    """The tree of an ASCII copy of the script, so that its offsets count characters."""
    from ..parsing.grammars import parse

    source = _UNUSUAL_CHARACTER.sub("_", script).encode()
    return parse("bash", source, time.monotonic() + PARSE_SECONDS).root_node


def _unwrapped(words: list[str]) -> list[str]:
    while words:
        program = program_name(words[0])
        words = ["ridgeline" if program == "ridgeline.clients" else program, *words[1:]]
        wrapper = next((name for name in (" ".join(words[:2]), program) if name in _WRAPPERS), None)
        if wrapper is None or words[:2] in (["command", "-v"], ["command", "-V"]):
            break
        words = words[len(wrapper.split()) :]
        while words and _NOT_A_PROGRAM.fullmatch(words[0]):
            words = words[2:] if words[0] in _WRAPPERS[wrapper].split() else words[1:]
    return words


def _scripts_given(words: list[str]) -> list[str]:
    if words[0] in _SHELLS:
        return [word for before, word in pairwise(words) if re.fullmatch(r"-[a-z]*c", before)]
    if words[0] in _MULTIPLEXERS:
        return [word for before, word in pairwise(words) if before not in _NAMES_A_WINDOW]
    return [" ".join(words[1:])] if words[0] == "eval" else []


def _split_steps(line: str) -> list[list[list[str]]]:
    """The line cut at each `&&`, then at each `|`, then into words. Raises ValueError for any other syntax."""
    steps = [[""]]
    position = 0
    for token in _tokens(parse_script(line)):
        gap = line[position : token.start_byte].replace("\\\n", " ")
        text = line[token.start_byte : token.end_byte]
        hides_operator = token.type in ("word", "regex") and _UNESCAPED_OPERATOR.search(text)  # as after `==`
        if "\n" in gap or hides_operator:
            raise ValueError("more than one command")
        steps[-1][-1] += gap
        position = token.end_byte
        if token.type == "&&":
            steps.append([""])
        elif token.type == "|":
            steps[-1].append("")
        elif token.type != "file_redirect":
            steps[-1][-1] += text
        elif silencing := _SILENCING_REDIRECT.match(line, token.start_byte):
            position = silencing.end()  # the grammar counts the words after a redirection as part of it
        else:
            raise ValueError("a redirection")
    steps[-1][-1] += line[position:]
    return [[shlex.split(command) for command in step] for step in steps]


def _tokens(root: "Node") -> Iterator["Node"]:
    """The leaves, quoted strings and redirections, in order. Raises ValueError for what no pipeline holds."""
    pending = list(reversed(root.children))
    while pending:
        node = pending.pop()
        if node.type in _NOT_PLAIN:
            raise ValueError("not a plain command")
        if node.type == "file_redirect":
            yield node
            pending += reversed(node.children_by_field_name("destination")[1:])
        elif node.type in _QUOTED or not node.children:
            yield node
        else:
            pending += reversed(node.children)


def _unquote(word: str) -> str:
    if not _QUOTING.search(word):
        return word[:_MAX_WORD_CHARS]
    try:
        return " ".join(shlex.split(word[:_MAX_WORD_CHARS]))
    except ValueError:
        return word
