"""Says what a shell line is for, apart from how it was spelt: its steps, and the job that each of them does.

`python -m pytest tests/a.py -v` and `cd app && DB=x uv run pytest tests/a.py | tail` do one job, in two ways.
"""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

from .lines import ASSIGNMENT, PLAIN_WRAPPERS, Simple, in_order, program_name

Kind = Literal["test", "build", "lint", "types", "format", "install", "run", "shell"]
"""`run` is any other program. `shell` changes what later commands find, as `export` and `source` do."""
CHECKS: tuple[Kind, ...] = ("test", "build", "lint", "types", "format")
INLINE = "-"
"""The target of a program that is written into the command line."""

_MAX_LINE_CHARS, _MAX_COMMANDS, _MAX_WORDS = 20_000, 200, 200
_Key = TypeVar("_Key")


def _by_word(table: dict[_Key, str]) -> dict[str, _Key]:
    return {word: key for key, words in table.items() for word in words.split()}


_LOOKING = """
    ridgeline git gh ls cat head tail sed awk grep rg find fd wc tree pwd which type echo printf stat file less jq
    popd set exit eval ! mkdir touch cp mv rm chmod sleep kill ps apply_patch
"""
_ASKING = """
    egrep ag whereis more yq : [ test true false rmdir ln chown wait pkill killall pgrep lsof patch diff cmp sort uniq
    cut tr tee xargs nl bat du df date printenv basename dirname realpath readlink whoami uname id open curl wget tar
    unzip zip od xxd hexdump column read
"""
NEVER_CHECKS = frozenset({*_LOOKING.split(), "cd", "pushd", "export", "unset", "source", ".", "exec"})
"""Programs whose exit code is worth no record. That of `diff`, `test` or `curl` may be, as a receipt."""
EVERYDAY_PROGRAMS = frozenset((_LOOKING + _ASKING).split())
"""Those that look around or move files: they are run for no job of the project."""
_ASKS_ABOUT_ITSELF = {"--version", "-version", "version", "--help", "-h", "help"}
_ASKS_FOR_A_LIST = {"list", "ls", "show", "info", "ps", "logs", "status", "freeze", "view", "why", "env", "doc"}
_RUNS_NOTHING = {"--dry-run", "--no-run", "--collect-only", "--co", "--list", "--listTests", "--list-tests"}
_CHANGES_THE_SHELL = {"export", "unset", "source", ".", "eval", "nvm", "ulimit"}

_LAUNCHERS = _by_word(
    {
        "python": "python py pypy pip uv uvx pipx poetry pipenv pdm hatch rye conda mamba pixi coverage",
        "node": "node npm npx pnpm pnpx yarn bun bunx deno corepack tsx ts-node turbo nx lerna ng",
        "go": "go",
        "rust": "cargo cross rustup",
        "ruby": "ruby bundle rake rails rbenv",
        "java": "java mvn mvnw gradle gradlew sbt lein",
        "php": "php composer artisan sail",
        "dotnet": "dotnet",
        "elixir": "mix elixir",
        "swift": "swift xcodebuild",
        "dart": "dart flutter",
        "": "make gmake just task mage bazel bazelisk cmake meson zig stack cabal mise asdf nix direnv dotenv sudo "
        "bash sh zsh perl docker podman compose docker-compose",
    }
)
"""Programs that run something else, with the ecosystem that they belong to."""
_TOOLS: dict[str, tuple[Kind, str]] = _by_word(
    {
        ("test", "python"): "pytest py.test unittest nosetests nose tox nox",
        ("test", "node"): "jest vitest mocha ava jasmine karma playwright cypress",
        ("test", "ruby"): "rspec cucumber",
        ("test", "php"): "phpunit pest paratest behat",
        ("test", ""): "ctest nextest gotestsum ginkgo bats prove",
        ("lint", ""): "ruff flake8 pylint eslint biome oxlint stylelint golangci-lint staticcheck vet clippy rubocop "
        "standardrb phpcs shellcheck pre-commit credo ktlint",
        ("types", ""): "mypy pyright basedpyright tsc vue-tsc svelte-check phpstan psalm srb",
        ("format", ""): "black isort prettier gofmt goimports rustfmt php-cs-fixer pint clang-format",
        ("build", ""): "webpack rollup esbuild ninja sphinx-build",
    }
)
_TASKS: dict[str, Kind] = _by_word(
    {
        "test": "test tests runtests spec specs e2e verify",
        "build": "build compile package assemble",
        "lint": "lint check analyze analyse",
        "types": "typecheck types",
        "format": "format fmt",
        "install": "install i ci add sync",
    }
)
"""What projects call their tasks, as in `npm run test:unit`, `make lint` and `scripts/run_tests.sh`."""
_PREPARES = {"db", "setup", "prepare", "deps", "seed", "migrate", "env", "services", "up", "down", "start", "stop"}
_NAMES_PACKAGES = {"install", "reinstall", "uninstall", "add", "remove", "get", "require", "update", "upgrade", "-S"}
"""A tool that is named after one of these is not run."""
_TESTS_WITH_CHECK = {"make", "gmake", "gradle", "gradlew"}
_LINKING = {"run", "exec", "x", "dlx", "-m", "--"}

_SCRIPT_FILE = re.compile(r"\.(?:py|[cm]?[jt]sx?|rb|php|go|rs|java|kt|exs?|sh|pl|cs|swift|dart)(?=$|:)")
"""What runners take as a script. Not every language's extension: `sql` or `html` may end a module's dotted name."""
_SELECTS_TESTS = re.compile(
    r"-[ktgem]|-run|-Dtest|--(?:grep|filter|tests?|testsuite|group|tag|example|testNamePattern|name|package)"
)
_SELECTS_BY_ITSELF = {"--lib", "--bins", "--doc", "--lf", "--last-failed", "--onlyChanged", "--only-failures"}
_TAKES_A_PATH = re.compile(r"-[cfoCIr]|--[\w-]*(?:config\w*|settings|path|dir|file|project|prefix|ignore|require|cov)")
_TAKES_NO_VALUE = re.compile(r"-[vxsqld]+|--(?:no-.*|verbose|quiet|release|run|all|lib|workspace|keepdb|failfast|)")
_PATTERN_OR_SETTINGS = re.compile(r"\*|\.(?:ini|cfg|conf|toml|ya?ml|json|xml|env|properties)$")
_GIVES_CODE = {"-c", "-e", "-r", "-p", "-", "--eval"}
_INTERPRETERS = {"python", "py", "pypy", "node", "ruby", "php", "perl", "bash", "sh", "zsh", "tsx", "ts-node"}


class Job(NamedTuple):
    """What a step does, whatever its interpreter, runner, flags, variables and folder."""

    kind: Kind
    targets: tuple[str, ...] = ()
    """The tests or files that it is given; none means all. For `run`, the script or task and its operands."""
    only: tuple[str, ...] = ()
    """What narrows it further, such as the `x` of `-k x` or of `npm run test:x`."""
    ecosystem: str = ""
    tool: str = ""
    """The checker, where it is a known one."""

    def is_like(self, other: "Job") -> bool:
        """Whether both do the same sort of work, though perhaps on other tests or files."""
        if self.ecosystem and other.ecosystem and self.ecosystem != other.ecosystem:
            return False
        if {self.kind, other.kind} == {"run", "test"}:  # a file of tests, once as a script and once by a runner
            return bool(self.targets and other.targets) and _holds(self.targets[0], other.targets[0])
        if self.kind != other.kind:
            return False
        if self.kind == "run":
            ours, theirs = ([program_name(word) for word in reversed(job.targets)] for job in (self, other))
            return bool(ours and theirs) and all(a == b for a, b in zip(ours, theirs, strict=False))
        return self.kind == "test" or not (self.tool and other.tool) or self.tool == other.tool

    def covers(self, other: "Job") -> bool:
        """Whether this does all that `other` does."""
        if not self.is_like(other) or not set(self.only) <= set(other.only):
            return False
        if "run" in (self.kind, other.kind) or not self.targets:
            return True
        return bool(other.targets) and all(any(_holds(a, b) for a in self.targets) for b in other.targets)


class Step(NamedTuple):
    """One program that a shell line runs to some purpose."""

    job: Job
    runner: tuple[str, ...]
    """The words that start it: `uv run pytest`, `npm run test:unit`, or only the interpreter of a script."""
    arguments: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """The arguments that say how and not what, each with its value: `--features db`."""
    variables: tuple[str, ...] = ()
    folder: str = "."
    """Where any `cd` before it leads, from where the line began."""
    filters: tuple[tuple[str, ...], ...] = ()
    """The commands that its output is piped through."""
    decides: bool = True
    """The line exits with 0 only if this step does."""
    in_background: bool = False

    @property
    def text(self) -> str:
        """The step as a shell would take it, without its folder and its filters. It may hold secrets."""
        return spelt([*self.variables, *self.runner, *self.arguments])


def read_steps(line: str) -> list[Step]:
    """The steps of a shell line, in order. Looking around is no step, and a line that is too long has none."""
    try:
        commands = in_order(line) if len(line) <= _MAX_LINE_CHARS and line.count("|") <= _MAX_COMMANDS else []
    except TimeoutError:
        return []
    if len(commands) > _MAX_COMMANDS:
        return []
    steps: list[Step] = []
    folder, pipes_fail = ".", False
    for at, command in enumerate(commands):
        variables, words = _without_wrappers(command.words[:_MAX_WORDS])
        match words:
            case ["cd" | "pushd", *_, target]:
                folder = os.path.normpath(os.path.join(folder, target))
            case ["set", *_, "pipefail"]:
                pipes_fail = True
            case ["bash" | "sh" | "zsh", "-c" | "-lc", script] if len(commands) == 1:
                return read_steps(script)
            case [_, *_] if step := _read_step(words):
                filters, decides = _what_follows(commands[at:], pipes_fail=pipes_fail)
                step = step._replace(variables=variables, folder=folder, filters=filters, decides=decides)
                steps.append(step._replace(in_background=command.then == "&"))
    return steps


def main_step(steps: Sequence[Step]) -> Step | None:
    """The step that a line was run for: its last check, or else its last program."""
    working = [step for step in steps if step.job.kind != "shell"]
    return next(reversed([step for step in working if step.job.kind in CHECKS] or working), None)


def spelt(words: Sequence[str]) -> str:
    """Words as a shell would take them, with variables and `~` left for it to expand."""

    def quoted(word: str) -> str:
        name = found[0] if (found := ASSIGNMENT.match(word)) else ""
        value = word.removeprefix(name)
        if (
            re.fullmatch(r"[\w@%+=:,./$~{}…-]+", value)
            or (name and not value)
            or (words[0] == "export" and word.startswith("$("))
        ):
            return word
        return name + (f'"{value}"' if "$" in value and '"' not in value else shlex.quote(value))

    return " ".join(map(quoted, words))


def _without_wrappers(words: list[str]) -> tuple[tuple[str, ...], list[str]]:
    """Splits off the assignments before a program, and drops what only times or limits it."""
    variables, wrapper = [], None
    for at, word in enumerate(words):
        if ASSIGNMENT.match(word):
            variables.append(word)
        elif word in PLAIN_WRAPPERS:
            wrapper = word
        elif not wrapper or not (re.match(r"-|\d", word) or words[at - 1] in PLAIN_WRAPPERS[wrapper].split()):
            return tuple(variables), words[at:]
    return tuple(variables), []


def _what_follows(commands: list[Simple], *, pipes_fail: bool) -> tuple[tuple[tuple[str, ...], ...], bool]:
    """The filters of the first command, and whether its failure would be the line's."""
    end = next((at for at, command in enumerate(commands) if command.then != "|"), 0)
    filters = tuple(tuple(command.words) for command in commands[1 : end + 1])
    return filters, (pipes_fail or not filters) and all(each.then in ("&&", "|", "") for each in commands[end:])


def _read_step(words: list[str]) -> Step | None:
    program = program_name(words[0])
    if words[0] in _CHANGES_THE_SHELL or words[1:2] == ["activate"] or words == ["set", "-a"]:
        return Step(Job("shell"), tuple(words))
    is_everyday = program in EVERYDAY_PROGRAMS and (program != "test" or "/" not in words[0])
    only_asks = words[-1] in _ASKS_ABOUT_ITSELF or words[1:] == ["-V"] or _RUNS_NOTHING.intersection(words)
    if is_everyday or only_asks or words[0] == "command" or (program in _LAUNCHERS and _only_lists(words)):
        return None
    ecosystem = next(filter(None, (_LAUNCHERS.get(program_name(word)) for word in words)), "")
    return _read_check(words, ecosystem) or _read_program(words, ecosystem)


def _only_lists(words: list[str]) -> bool:
    verb = next((word for word in words if program_name(word) not in _LAUNCHERS and word != "-m"), "")
    return verb in _ASKS_FOR_A_LIST or words[1:] == ["-v"]


def _read_check(words: list[str], ecosystem: str) -> Step | None:
    """Finds the first word that names a known tool or task. All up to there is the runner, whatever it is."""
    may_name_task = False
    for at, word in enumerate(words):
        name, before = program_name(word), words[at - 1] if at else ""
        if word in _PREPARES or (word in _GIVES_CODE and program_name(before) in _INTERPRETERS):
            return None
        if before in ("--with", "--env", "--profile", "-n", "-f", "-e", "-p", "-C", "--filter", "--prefix", "-pl"):
            continue
        is_script = "/" in word or bool(_SCRIPT_FILE.search(word))
        kind, tool, only = None, "", []
        if name in _TOOLS and words[at + 1 : at + 2] in (["install"], ["init"]):  # it only sets itself up
            return None
        if name in _TOOLS:
            (kind, home), tool = _TOOLS[name], name
            ecosystem = ecosystem or home
        elif may_name_task or (is_script and not at):
            kind, only = _task(word, is_script=is_script)
            kind = "test" if word == "check" and program_name(words[0]) in _TESTS_WITH_CHECK else kind
        if kind:
            while words[at + 1 : at + 2] and (
                words[at + 1] in ("run", "check", "test", "format", "analyse", "discover", name)
            ):
                at += 1
                kind = "format" if words[at] == "format" else kind
            targets, selected, options = _sort_arguments(words[at + 1 :])
            only += ["e2e"] if tool in ("playwright", "cypress") else []
            job = Job(kind, tuple(targets), (*only, *selected), ecosystem, tool)
            return Step(job, tuple(words[: at + 1]), tuple(words[at + 1 :]), tuple(options))
        if word in _NAMES_PACKAGES:
            return None
        may_name_task = may_name_task or name in _LAUNCHERS or (is_script and not before.startswith("-"))
    return None


def _task(word: str, *, is_script: bool) -> tuple[Kind | None, list[str]]:
    """The kind of a task by its name, and the rest of that name. `test_login.py` is a script and no task."""
    if word == "--test":
        return "test", []
    name = re.sub(r"\.\w+$", "", os.path.basename(word)) if is_script else word
    parts = [part.lower() for part in re.split(r"[:_-]|(?<=[a-z])(?=[A-Z])", name) if part not in ("", "run", "all")]
    parts = ["typecheck"] if parts == ["type", "check"] else parts
    named = [part for part in parts if part in _TASKS and (len(parts) == 1 or _TASKS[part] != "install")]
    is_one_file = bool(_SCRIPT_FILE.search(word)) and not word.endswith(".sh") and name in ("test", "check", "verify")
    if not named or word[0] in "-_" or "=" in word or _PREPARES.intersection(parts) or is_one_file:
        return None, []
    if is_script and len(parts) > 1 and not word.endswith(".sh"):
        return None, []
    return _TASKS[named[0]], [part for part in parts if part != named[0] or part == "e2e"]


def _read_program(words: list[str], ecosystem: str) -> Step:
    """Any other step. Its runner is the launchers that it begins with, or else its first word."""
    at = 0
    while at < len(words) and (program_name(words[at]) in _LAUNCHERS or (at and words[at] in _LINKING)):
        at += 1
    runner, rest = tuple(words[: at or 1]), words[at or 1 :]
    if at and program_name(words[at - 1]) in _INTERPRETERS and (not rest or rest[0] in _GIVES_CODE):
        return Step(Job("run", (INLINE,), ecosystem=ecosystem), runner, tuple(rest))
    targets, _, options = _sort_arguments(rest)
    if not targets and program_name(words[0]) in ("make", "gmake", "yarn"):
        job = Job("install" if words[0] == "yarn" else "build", ecosystem=ecosystem)
    else:
        job = Job("run", tuple(targets if at and targets else [words[0], *targets]), ecosystem=ecosystem)
    return Step(job, runner, tuple(rest), tuple(options))


def _sort_arguments(words: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Sorts arguments into targets, the values that select among them, and options."""
    targets, selected, options = [], [], []
    pending = words[::-1]
    while pending:
        word = pending.pop()
        if not word.startswith("-"):
            (options if ASSIGNMENT.match(word) else targets).append(word)
            continue
        name, has_value, value = word.partition("=")
        if not has_value and pending and _is_value(name, pending[-1]):
            value = pending.pop()
            word = spelt([name, value])
        if value and _SELECTS_TESTS.fullmatch(name):
            selected.append(value)
        else:
            (selected if word in _SELECTS_BY_ITSELF else options).append(word)
    return [target for target in targets if _parts(target)], selected, options


def _is_value(option: str, word: str) -> bool:
    """Guesses whether a word belongs to the option before it. No table could know every program's."""
    if word.startswith("-"):
        return False
    if word.isdecimal() or _SELECTS_TESTS.fullmatch(option) or _TAKES_A_PATH.fullmatch(option):
        return True
    is_target = re.search(r"[/.]|::", word) and not _PATTERN_OR_SETTINGS.search(word)
    return not _TAKES_NO_VALUE.fullmatch(option) and not is_target


def _parts(target: str) -> list[str]:
    """A target's names, so that `tests/a/b.py::C` and `a.b.C` can be compared. `./...` has none."""
    return re.findall(r"[^/.:#\\]+", _SCRIPT_FILE.sub("", target))


def _holds(wide: str, narrow: str) -> bool:
    """Whether one target holds another. Either may be written from a folder further up."""
    outer, inner = _parts(wide), _parts(narrow)
    if any(inner[at : at + len(outer)] == outer for at in range(len(inner))):
        return True
    return any(outer[at:] == inner[: len(outer) - at] for at in range(len(outer)))
