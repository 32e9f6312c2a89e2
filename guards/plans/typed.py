"""Reads a typed plan: tasks in JSON, each with what it needs, what it makes and how risky it is.

It may stand anywhere in a text. A text that holds a list of tasks is never taken for Markdown, even if it is broken.
"""

import json
import re
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...vaults.errors import BadInputError, first_problem
from ...vaults.journal.store import Record
from ...vaults.limits import MAX_PLAN_TASKS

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
        way, problem = first_problem(error)
        place = [f"task {part + 1}" if isinstance(part, int) else part for part in way[1:3]]
        where = ", ".join(place or map(str, way)) or "its JSON"
        raise BadInputError(f"the typed plan cannot be read at {where}: {problem}") from error
    ids: set[str] = set()
    for task in plan.tasks:
        if task.id in ids:
            raise BadInputError(f"two tasks have the id {task.id}; give each its own")
        ids.add(task.id)
    for name in plan.unknown_fields():
        if meant := get_close_matches(name.lower(), Task.model_fields, 1, 0.75):
            raise BadInputError(f"the typed plan has a field {name}, which no check would read; write {meant[0]}")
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


class CheckedPlan(Record):
    """What the journal keeps of a plan that went through the gates, for the report. It has none of the plan's words."""

    KIND = "plan"

    rules: tuple[str, ...] = ()
    """The gates that refused it. None if it passed."""
