"""Reads a typed plan: tasks in JSON, each with what it needs, what it makes and how risky it is."""

import json
import re
from contextlib import suppress
from difflib import get_close_matches
from enum import IntEnum
from itertools import islice, takewhile
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError
from ...vaults.limits import MAX_PLAN_TASKS

# Tells from its words whether a task's action is risky. What cannot be read is never taken for harmless.
#
# An action is judged clause by clause. English is read for its verb and for what that acts on. Anything else, such as a
# command or another language, is harmless only if it is known to look, build or test.


class Risk(IntEnum):
    """How much harm an action may do."""

    HARMLESS = 0
    UNKNOWN = 1
    """It counts as risky, unless the plan says that it is not."""
    RISKY = 2


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MAKES_OR_LOOKS = _words("""
    add analyse analyze back backup build check compare compile confirm count create define describe design document
    draft examine explain explore find format identify implement inspect introduce investigate lint list locate log
    look measure plan profile read refactor reproduce research review search study style test trace understand validate
    verify write
""")
_OTHER_VERBS = _words("""
    adjust allow apply ask bump call change clean clear close commit convert copy do edit enable ensure execute extend
    extract finish fix generate handle improve install keep make merge modify move open perform prepare push release
    remove rename replace reset restart rewrite run send set ship simplify split start step stop switch tidy trigger
    truncate update upgrade use wait wire
""")
_DESTROYS = re.compile(r"drop(?:s|ping)?|(?:delet|migrat|wip|purg|eras|nuk)(?:e|es|ing)|destroy(?:s|ing)?")
_GOES_LIVE = re.compile(r"(?:re|un)?(?:deploy|publish)(?:e?s|ing|ments?)?|migrations?|deletions?|force")
_CODE = _words("""
    annotation argument assertion call class code comment component config constant dependency doc docstring
    documentation export fixture flag function helper hint import line method mock module option parameter print
    readme statement stub support test todo type variable warning whitespace wrapper
""")
_NEEDLESS = _words("commented commented-out dead duplicate duplicated redundant unreachable unused")
_LIVE = _words("""
    account backup bucket certificate cluster column credential customer data database db disk dns index instance key
    npm prod production pypi queue record row secret server snapshot stack staging table user volume
""")
_ENDS_THE_OBJECT = _words("after as at before by for from in into of on so that to when which with without")
_SMALL_WORDS = _ENDS_THE_OBJECT | _words("a all an any each every is it its our the them this")

_LOOKS_OR_TESTS = re.compile(
    r"cat|cd|echo|find|grep|ls|mkdir|rg|touch|add|checkout|ci|commit|describe|diff|fetch|get|install|list|log|plan|pull"
    r"|push|show|status|switch|\w*(?:tests?|spec|lint|check|build|compile|fmt|format)|jest|mypy|phpunit|ruff|tox|tsc|vet"
    r"|clippy|verify"
)
_HARMFUL_WORD = re.compile(
    r"drop|delet|erase|destroy|purge|prune|flush|wipe|truncate|force|hard|deploy|publish|upload|migrate|release|grade"
    r"|\b(?:rm|rb|rmi|del|apply|reset|exec|uninstall)\b|(?<!git )(?<!-)\bpush\b|\bhelm\b"
    r"|\s[+:]\w|\s-[a-z]{0,2}f[a-z]{0,2}\b|\bbranch\s+-d\b|\bcheckout\s.*(?:--\s|\B\.$)",
    re.IGNORECASE,
)
_BETWEEN_CLAUSES = re.compile(
    r"[;|\n]|&&|[,.:]\s|\s(?:and|then)\s(?!drop\b(?!\s+\w))|\$\(|\sby\s(?=\w+ing\s)", re.IGNORECASE
)
_NEGATED = re.compile(r"(?:do not|don['’]t|never)\s(?!forget)", re.IGNORECASE)
_LEAD_IN = re.compile(r"\W*?(?:(?:\w+ly|then|first|also|we|will|please)\s+)*(?=[\w.`])", re.IGNORECASE)
_RUNS_A_COMMAND = re.compile(r"(?:run|execute)\s+(?!(?:the|an?|all|it|our)\b)(.+)", re.IGNORECASE)
_NAME_IN_CODE = re.compile(r"[\w.]+\(\)|[\w/-]+\.(?:py|[jt]sx?|go|rs|rb|java|php|cs?|cpp|h|md|css|vue)")


def risk_of(action: str) -> Risk:
    """The risk of an action's riskiest clause, or of a command that it quotes."""
    if " " not in action and not _NAME_IN_CODE.fullmatch(action):
        action = re.sub("[_:]", " ", action)  # the whole action is a name, such as drop_table
    clauses = [each.strip() for each in _BETWEEN_CLAUSES.split(action)]
    return max((_risk_of_clause(each) for each in clauses if each), default=Risk.HARMLESS)


def _risk_of_clause(clause: str) -> Risk:
    if lead_in := _LEAD_IN.match(clause):
        clause = clause[lead_in.end() :]
    words = [word.strip("`'\"").rstrip(".!") for word in clause.lower().replace("force-", "force ").split()]
    verb, has_options = words[0], any(re.match(r"--?[a-z]", word) for word in words)
    if _NEGATED.match(clause) or (verb in _MAKES_OR_LOOKS and not (has_options and clause[0].islower())):
        return Risk.HARMLESS
    quoted = [each for each in re.findall(r"`([^`]+)`", clause) if " " in each]
    if has_options or quoted:
        return max(map(_risk_of_command, quoted or [clause]))
    run = _RUNS_A_COMMAND.match(clause)
    if _is_english(words[1:] if run else words):
        return _risk_of_english(words)
    return _risk_of_command(run[1] if run else clause)


def _is_english(words: list[str]) -> bool:
    known_verb = words[0] in _MAKES_OR_LOOKS | _OTHER_VERBS or _DESTROYS.fullmatch(words[0])
    return bool(known_verb) or not _SMALL_WORDS.isdisjoint(words[1:]) or words[-1].removesuffix("s") in _CODE


def _risk_of_english(words: list[str]) -> Risk:
    """Harmless where it acts on code, risky where it destroys or ships, and unknown where it touches what is live."""
    acted_on = [words[0], *takewhile(lambda word: word not in _ENDS_THE_OBJECT, words[1:])]
    is_live = not _LIVE.isdisjoint(re.sub(r"(?:'s|s)\Z", "", part) for word in words for part in word.split("-"))
    is_in_production = not {"prod", "production", "staging"}.isdisjoint(words) or "the live" in " ".join(acted_on)
    is_code = acted_on[-1].removesuffix("s") in _CODE or _NAME_IN_CODE.fullmatch(acted_on[-1])
    if _GOES_LIVE.fullmatch(words[0]):
        return Risk.RISKY
    if (is_code and not is_in_production) or (not is_live and not _NEEDLESS.isdisjoint(acted_on)):
        return Risk.HARMLESS
    if any(_DESTROYS.fullmatch(word) or _GOES_LIVE.fullmatch(word) for word in words):
        return Risk.RISKY
    if is_live:
        return Risk.RISKY if is_in_production or words[0] in ("remove", "truncate", "clear") else Risk.UNKNOWN
    is_sweeping = words[0] not in _OTHER_VERBS and not {"all", "every"}.isdisjoint(acted_on)
    return Risk.UNKNOWN if is_sweeping or is_in_production or words[0] in ("release", "ship") else Risk.HARMLESS


def _risk_of_command(command: str) -> Risk:
    """Harmless only if the program, or what it is asked to do, is known to look, build or test."""
    operands = [word.rpartition("/")[2] for word in command.strip("`").split() if word[0] != "-" and "=" not in word]
    if re.search(r"(?<![\d&=-])>(?![>&]| ?/dev/null)", command.replace(">>", "")):  # it overwrites a file
        return max(Risk.UNKNOWN, _risk_of_command(command.partition(">")[0] or "_"))
    if operands and re.fullmatch(r"grep|rg|\w+test|jest|rspec", operands[0]):  # its words only pick lines or tests
        return Risk.HARMLESS
    if _HARMFUL_WORD.search(re.sub(r"\S*test\S*|'[^']*\*[^']*'", "", command)):
        return Risk.RISKY
    is_one_word = len(command.split()) == 1 and command.isalnum()
    return Risk.HARMLESS if is_one_word or any(map(_LOOKS_OR_TESTS.fullmatch, operands[:3])) else Risk.UNKNOWN


# Reads a typed plan: tasks in JSON, each with what it needs, what it makes and how risky it is.

_SAFE_LEVELS = frozenset({"", "none", "no", "false", "safe", "low", "medium", "moderate"})
_PLACEHOLDERS = frozenset({"", "none", "no", "n/a", "na", "-", "tbd", "todo"})
_JSON_START = re.compile(r"""\s*(?:\[\s*)?\{\s*(?:["'“}]|\w+\s*:|//)""")
_OBJECT_START = re.compile(r'\{\s*"')
_QUOTING = re.compile(r"^(?:[ \t]*>)+", re.MULTILINE)
_ACTION_FIELD = re.compile(r"""(?:^[ \t-]*|[{,]\s*)\\?["'“]?action\\?["'”]?\s*[:=]|<action>""", re.MULTILINE)
_TASK_LIST = re.compile(
    r"""<task\b|\btasks\\?["'”]?\s*[:=\]]|(?:\[\s*\{\s*|^[ \t]*- )["'“]?(?:id|action)["'”]?\s*:""", re.MULTILINE
)
_MOST_OBJECTS_TRIED = 200


def _as_text(value: Any) -> Any:
    is_number = isinstance(value, int) and not isinstance(value, bool)
    return str(value) if is_number else value


def _as_list(value: Any) -> Any:
    if value is None or value is False:
        return []
    return value if isinstance(value, list) else [value]


_Text = Annotated[str, BeforeValidator(_as_text)]
_Texts = Annotated[list[_Text], BeforeValidator(_as_list)]


class Task(BaseModel):
    """One step of a plan. Wherever a list is wanted, a single value will do."""

    model_config = ConfigDict(extra="allow", str_strip_whitespace=True, strict=True)

    id: _Text = Field(min_length=1)
    action: str = Field(min_length=1)
    after: _Texts = []
    """The ids of the tasks that must be done first."""
    requires: _Texts = []
    """Receipts that must hold when it starts."""
    creates: _Texts = []
    """Receipts that will hold when it is done."""
    verify: _Texts = []
    """How it is checked: a later task's id, a receipt that a later task creates, or a check that is part of it."""
    rollback: _Texts = []
    risk: bool | str | None = None
    parallel: bool | _Text | None = None
    """The name of the group that it runs in. `true` groups it with its neighbours that say the same."""

    @property
    def danger(self) -> str:
        """Why it counts as risky. Empty if it does not. A level that we do not know counts as risky."""
        stated = self.risk.lower() not in _SAFE_LEVELS if isinstance(self.risk, str) else bool(self.risk)
        risk = risk_of(self.action)
        if stated or risk is Risk.RISKY:
            return "it is risky"
        is_doubtful = risk is Risk.UNKNOWN and self.risk in (None, "")
        return 'it may be risky (if not, give it "risk": "low")' if is_doubtful else ""

    @property
    def has_verification(self) -> bool:
        """Whether `verify` says more than a placeholder such as "none"."""
        return _says_something(self.verify)

    @property
    def has_rollback(self) -> bool:
        """Whether `rollback` says more than a placeholder."""
        return _says_something(self.rollback)


class TypedPlan(BaseModel):
    """Tasks in the order in which they are carried out."""

    tasks: list[Task] = Field(min_length=1, max_length=MAX_PLAN_TASKS)

    def stages(self) -> dict[str, int]:
        """For each task's id, the step at which it runs. A parallel group shares the step of its first task."""
        stages: dict[str, int] = {}
        stage_of_group: dict[str | bool, int] = {}
        count = 0
        for task in self.tasks:
            if task.parallel is not True:
                stage_of_group.pop(True, None)
            if task.parallel and task.parallel in stage_of_group:
                stages[task.id] = stage_of_group[task.parallel]
                continue
            count += 1
            stages[task.id] = count
            if task.parallel:
                stage_of_group[task.parallel] = count
        return stages

    def unknown_fields(self) -> list[str]:
        """The tasks' fields that no gate reads, such as a misspelt one."""
        return sorted({name for task in self.tasks for name in task.model_extra or ()})


def is_typed_plan(text: str) -> bool:
    """Whether a text is JSON, or holds a list of tasks in any notation. Such a text must not pass as Markdown."""
    return bool(_JSON_START.match(text)) or _holds_tasks(_QUOTING.sub("", text))


def read_typed_plan(text: str) -> TypedPlan:
    """Parses the typed plan in a text. Raises BadInputError with the first thing that is wrong."""
    text = _plan_within(_QUOTING.sub("", text))
    try:
        plan = TypedPlan.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = [f"task {part + 1}" if isinstance(part, int) else part for part in first["loc"][1:3]]
        where = ", ".join(place or map(str, first["loc"])) or "its JSON"
        raise BadInputError(f"the typed plan cannot be read at {where}: {first['msg']}") from error
    ids: set[str] = set()
    for task in plan.tasks:
        if task.id in ids:
            raise BadInputError(f"two tasks have the id {task.id}; give each its own")
        ids.add(task.id)
    for name in plan.unknown_fields():
        if meant := get_close_matches(name.lower(), Task.model_fields, 1, 0.75):
            raise BadInputError(f"the typed plan has a field {name}, which no gate would read; write {meant[0]}")
    return plan


def _holds_tasks(text: str) -> bool:
    return bool(_TASK_LIST.search(text) and _ACTION_FIELD.search(text))


def _plan_within(text: str) -> str:
    """The JSON of the one plan in a text, wherever it stands. Broken JSON is returned, for its error's sake."""
    for start in islice(_OBJECT_START.finditer(text), _MOST_OBJECTS_TRIED):
        with suppress(ValueError, RecursionError):
            found, end = json.JSONDecoder().raw_decode(text, start.start())
            if "tasks" in found and _holds_tasks(plan := text[start.start() : end]):
                if _holds_tasks(text[: start.start()] + text[end:]):
                    raise BadInputError("the text holds more than one typed plan; check each by itself")
                return plan
    if _JSON_START.match(text) and text.lstrip().startswith("{"):
        return text
    raise BadInputError('the typed plan cannot be read; write it as one valid JSON object, {"tasks": [...]}')


def _says_something(texts: list[str]) -> bool:
    return any(text.lower() not in _PLACEHOLDERS for text in texts)
