"""What hooks tell an agent about its plan: the names in it that the project lacks, and edits that leave it behind."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ...guards.plans.names import PlanName, assumed_names, unknown_name_warnings
from ...layers.text.display import one_line
from ...layers.transcripts.codex import codex_plan
from ...vaults.errors import RefusedError, RidgelineError
from ..context import RequestContext
from .event import HookEvent, conversation_of, joined

_LEAD = "Ridgeline checked the plan against its index; look these up before you rely on them:"
_PLANNED_STEPS = 3
_SMOOTHING = 0.3
_HIGH, _LOW = 0.7, 0.3
"""Four files in a row off the plan pass `_HIGH`. The notice comes again only after a return below `_LOW`."""
_STEP_CHARS = 2000
_MAX_EDITS = 200
_MAX_SHOWN = 2
_NAME_CHARS = 60
_WORD = re.compile(r"[\w@./\\-]+")
_FILE = re.compile(r".*[\w-]{2}\.[a-z][a-z0-9]{0,5}|.*[a-z]\.[ch]|.+/|.+/.+/.+|(?:.*/)?(?:make|docker)file")
_AFFIXES = re.compile(r"^tests?_|[_.](?:tests?|spec)$")


@dataclass
class _Warnings:
    looked_up: set[str] = field(default_factory=set)
    """The files and symbols that a conversation's plans have treated as existing."""
    waiting: list[str] = field(default_factory=list)
    """For an event that can carry them."""


def plan_notice(context: RequestContext, event: HookEvent) -> str:
    """The warnings that the conversation has not had. Those of a plan that ends a turn wait for the next event."""
    with conversation_of(context, event) as live:
        plan, warnings = event.plan or "\n".join(event.steps), live.part(_Warnings)
        if event.plan_in_transcript and event.transcript and (plan := codex_plan(event.transcript)):
            live.part(Drift).written_plan(plan)
        names = [name for name in assumed_names(plan) if name.text not in warnings.looked_up] if plan else []
        with suppress(RidgelineError):  # they are looked up with its next plan
            warnings.waiting += _look_up(context, names)
            warnings.looked_up.update(name.text for name in names)
        if not warnings.waiting or not event.can_carry_context():
            return ""
        due, warnings.waiting = warnings.waiting, []
    return joined(_LEAD, *map(one_line, due))


def plan_warnings(context: RequestContext, plan: str) -> list[str]:
    """Warns of the files and symbols that the project lacks, for `guard plan`."""
    try:
        return _look_up(context, assumed_names(plan))
    except RidgelineError as error:
        return [f"the plan's names were not looked up: {error}"]


class Drift:
    """Compares one conversation's edits with its plan. It stays silent while the plan names no file."""

    def __init__(self) -> None:
        self.level = 0.0
        """The smoothed share of edited files that the plan does not name."""
        self._planned_paths: list[str] = []
        self._words: set[str] = set()
        self._unplanned_paths: list[str] = []
        self._last_path = ""
        self._warned = False

    def follow(self, event: HookEvent, paths: list[str]) -> str:
        """Takes in a tool call on these files, and returns the notice if that is due."""
        if event.kind != "after" or event.failed:
            return ""
        if event.tool == "plan" and event.steps:
            self.plan(event.steps)
        elif event.tool == "plan":
            self.written_plan(event.plan)
        return self.edited(paths) if event.tool == "edit" else ""

    def plan(self, steps: Sequence[str]) -> None:
        """Takes the plan's open steps, the next one first. A plan that names other files starts afresh."""
        self.written_plan(" ".join(step[:_STEP_CHARS] for step in steps[:_PLANNED_STEPS]))

    def written_plan(self, text: str) -> None:
        """Takes a plan from plan mode. Nothing says which of its steps are done, so all of it counts."""
        words = [word.replace("\\", "/").removeprefix("./").rstrip(".") for word in _WORD.findall(text)]
        named = list(dict.fromkeys(word for word in words if len(word) < 500 and _FILE.fullmatch(word.lower())))
        if named != self._planned_paths:
            self.level, self._unplanned_paths, self._last_path, self._warned = 0.0, [], "", False
        self._planned_paths, self._words = named, {word.lower() for word in words}

    def edited(self, paths: Iterable[str]) -> str:
        """Counts edits, and returns a notice, once, when drift has stayed high. A file's edits in a row are one."""
        if not self._planned_paths:
            return ""
        for path in list(paths)[:_MAX_EDITS]:
            if path != self._last_path:
                self._last_path = path
                stray = not self._is_planned(path.lower())
                self.level += _SMOOTHING * (float(stray) - self.level)
                if stray:
                    others = (each for each in self._unplanned_paths if each != path)
                    self._unplanned_paths = [*others, path][-_MAX_SHOWN:]
        if self.level < _LOW:
            self._warned = False
        if self._warned or self.level <= _HIGH:
            return ""
        self._warned = True
        planned, unplanned = _short_list(self._planned_paths), _short_list(self._unplanned_paths)
        return f"Ridgeline: the plan names {planned}, but the edits go to {unplanned}; return to the plan, or update it"

    def _is_planned(self, path: str) -> bool:
        """Named, inside a named folder, or the test or header of a named file."""
        stem = _stem(path)
        return stem in self._words or any(
            f"/{name.strip('/')}/" in f"/{path}/" or name.endswith(f"/{path}") or _stem(name) == stem
            for name in map(str.lower, self._planned_paths)
        )


def _look_up(context: RequestContext, names: list[PlanName]) -> list[str]:
    """Raises if the index is not ready. A plan that names nothing needs none."""
    if not names:
        return []
    if context.refresh().partial:
        raise RefusedError("the index is still being built")
    with context.project.searching() as searcher:
        return unknown_name_warnings(names, context.project.root, searcher.corpus)


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return _AFFIXES.sub("", name.rpartition(".")[0] or name)


def _short_list(paths: list[str]) -> str:
    return ", ".join(one_line(path[-_NAME_CHARS:]) for path in paths[:_MAX_SHOWN])
