"""The programs that a shell command would start, found without running it, and which of them are agents."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ...layers.shell import all_commands

_AGENTS = {
    "claude",
    "claude-code",
    "codex",
    "gemini",
    "gemini-cli",
    "cursor-agent",
    "aider",
    "aider-chat",
    "opencode",
    "qwen",
}
_WORTH_PARSING = re.compile("|".join([*_AGENTS, "ridgeline"]))
_NO_CHAT_OPTIONS = {"--version", "-V", "-v", "--help", "-h"}
_NO_CHAT_COMMANDS = {
    *("mcp", "config", "doctor", "update", "upgrade", "install", "login", "logout", "auth", "help", "completion"),
    *("plugin", "plugins", "extensions", "features", "models"),
}
# Each runs the command that follows it. Its options that take a value are listed.
_WRAPPERS = {
    **dict.fromkeys(("nohup", "setsid", "exec", "command", "time", "bunx", "stdbuf", "caffeinate", "unbuffer"), ""),
    **dict.fromkeys(("pnpm dlx", "pnpm exec", "yarn dlx", "npm exec", "poetry run", "python -m", "python3 -m"), ""),
    **dict.fromkeys(("uvx", "uv run", "pipx run"), "--from --with --python -p --spec --project --directory"),
    "env": "-u -C",
    "sudo": "-u -g",
    "nice": "-n",
    "timeout": "-s -k",
    "xargs": "-I -n -P -L -d",
    "npx": "-p --package",
    "ridgeline run": "--root --actor",
}
_NOT_A_PROGRAM = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "script"}
_MULTIPLEXERS = {"tmux", "screen"}
_MAX_DEPTH = 4


def commands_in(script: str, depth: int = 0) -> Iterator[list[str]]:
    """The commands that a script would start, each as its program's bare name and its arguments.

    Empty unless an agent or Ridgeline is named at all.
    """
    if depth > _MAX_DEPTH or not _WORTH_PARSING.search(script):
        return
    for words in all_commands(script):
        yield from _unwrap(words, depth)


def starts_agent(command: list[str]) -> bool:
    """Whether the command opens a conversation with a coding agent."""
    program, *arguments = command
    if program == "ridgeline":
        return arguments[:2] == ["handoff", "resume"] and any(word.partition("=")[0] == "--to" for word in arguments)
    if program not in _AGENTS or _NO_CHAT_COMMANDS.intersection(arguments[:1]):
        return False
    only_prints_help = "--help" in arguments or (bool(arguments) and _NO_CHAT_OPTIONS.issuperset(arguments))
    return not only_prints_help


def _unwrap(words: list[str], depth: int) -> Iterator[list[str]]:
    """The command behind wrappers such as `sudo`, then those in any script that it is given."""
    while words:
        program = words[0].rpartition("/")[2].partition("@")[0].removesuffix(".exe")
        words = ["ridgeline" if program == "ridgeline.clients" else program, *words[1:]]
        wrapper = next((name for name in (" ".join(words[:2]), program) if name in _WRAPPERS), None)
        if wrapper is None or (program == "command" and {"-v", "-V"}.intersection(words[1:2])):
            break
        words = words[len(wrapper.split()) :]
        while words and _NOT_A_PROGRAM.fullmatch(words[0]):
            takes_value = words[0] in _WRAPPERS[wrapper].split()
            words = words[2:] if takes_value else words[1:]
    if not words:
        return
    yield words
    if words[0] == "eval":
        yield from commands_in(" ".join(words[1:]), depth + 1)
    for before, word in pairwise(words):
        is_script = words[0] in _SHELLS and re.fullmatch(r"-[a-z]*c", before)
        if is_script or (words[0] in _MULTIPLEXERS and before not in ("-s", "-t", "-n", "-S", "-r", "-dmS")):
            yield from commands_in(word, depth + 1)
