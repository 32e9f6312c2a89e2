"""The gates that a typed plan must pass: its order, what it requires, and its care with risky tasks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from enum import StrEnum
from typing import NamedTuple

import networkx as nx

from ...layers.receipts.check import ReceiptChecker, parse_receipt
from ...layers.receipts.verdicts import ReceiptResult
from ...layers.redaction.redact import redact
from ...layers.report.plan_records import CheckedPlan
from ...layers.text.display import counted, listed
from ...vaults.errors import RefusedError
from ..loop_ceiling import MAX_PHASES, phases_problem
from .typed import Task, TypedPlan, read_typed_plan

_NEARLY_THE_SAME = 0.8


class Rule(StrEnum):
    """A gate, by the name that a refusal gives."""

    UNKNOWN_DEPENDENCY = "unknown-dependency"
    CYCLE = "cyclic-dependency"
    ORDER = "before-prerequisite"
    UNMET_REQUIREMENT = "unmet-requirement"
    NO_VERIFICATION = "no-verification"
    NO_ROLLBACK = "no-rollback"
    UNVERIFIED_USE = "used-before-verified"
    RISKY_IN_PARALLEL = "risky-in-parallel"
    CEILING = "phase-ceiling"


class Breach(NamedTuple):
    """A task that a gate refuses."""

    rule: Rule
    task: str
    reason: str


class PlanGates:
    """Checks one plan. `check_receipt` says how a receipt stands now."""

    def __init__(self, plan: TypedPlan, check_receipt: Callable[[str], ReceiptResult]) -> None:
        self.notes: list[str] = []
        """What was taken on trust."""
        self._tasks = {task.id: task for task in plan.tasks}
        self._risky = [task for task in plan.tasks if task.danger]
        self._stage = plan.stages()
        self._check_receipt = check_receipt
        self._creators: dict[str, list[str]] = defaultdict(list)
        for task in plan.tasks:
            for receipt in _created_by(task):
                self._creators[receipt].append(task.id)
        self._waits = nx.DiGraph()
        """An edge leads from a task to each one that names it in `after`."""
        self._waits.add_nodes_from(self._tasks)
        self._waits.add_edges_from((name, task.id) for task in plan.tasks for name in task.after if name in self._tasks)

    def breaches(self) -> list[Breach]:
        """Everything that the gates refuse."""
        return [*self._check_order(), *self._check_requirements(), *self._check_risks(), *self._check_groups()]

    def _check_order(self) -> Iterator[Breach]:
        in_cycles: set[str] = set()
        for group in nx.strongly_connected_components(self._waits):
            first = min(group, key=lambda name: (self._stage[name], name))
            if len(group) > 1 or self._waits.has_edge(first, first):
                in_cycles |= group
                path = [name for name, _ in nx.find_cycle(self._waits.subgraph(group).reverse(), first)]
                yield Breach(Rule.CYCLE, path[0], f"it waits for itself: {' after '.join([*path, path[0]])}")
        for task in self._tasks.values():
            for name in task.after:
                if name not in self._tasks:
                    yield Breach(Rule.UNKNOWN_DEPENDENCY, task.id, f"it comes after {name}, and there is no such task")
                elif not self._is_before(name, task.id) and not {name, task.id} <= in_cycles:
                    place = "runs in parallel with" if self._stage[name] == self._stage[task.id] else "is listed before"
                    yield Breach(Rule.ORDER, task.id, f"it {place} its prerequisite {name}")

    def _check_requirements(self) -> Iterator[Breach]:
        for task in self._tasks.values():
            for receipt in task.requires:
                if self._earlier_creators(receipt, task):
                    continue
                result = self._check_receipt(receipt)
                if result.state != "holds":
                    state = "fails" if result.state == "fails" else "is unknown"
                    reason = f"it requires {result.receipt}, which {state} ({result.reason});"
                    yield Breach(Rule.UNMET_REQUIREMENT, task.id, f"{reason} no earlier task creates it")

    def _check_risks(self) -> Iterator[Breach]:
        uses = self._waits.copy()
        for task in self._tasks.values():
            for receipt in task.requires:
                uses.add_edges_from((creator, task.id) for creator in self._earlier_creators(receipt, task))
        for task in self._risky:
            yield from self._check_names(task, Rule.NO_ROLLBACK, task.rollback)
            yield from self._check_names(task, Rule.NO_VERIFICATION, task.verify)
            if not task.has_rollback:
                yield Breach(Rule.NO_ROLLBACK, task.id, f"{task.danger}, so say in `rollback` how it is undone")
            if task.has_verification:
                yield from self._check_verification(task, nx.descendants(uses, task.id))
            else:
                yield Breach(Rule.NO_VERIFICATION, task.id, f"{task.danger}, so say in `verify` how it is checked")

    def _check_names(self, task: Task, rule: Rule, texts: list[str]) -> Iterator[Breach]:
        """One word that is nearly a task's id, or is numbered like one, is a slip. Any other is taken as a step."""
        for name in texts:
            if name in self._tasks or not re.fullmatch(r"[\w-]+", name):
                continue
            if any(_is_slip(name, other) for other in self._tasks):
                yield Breach(rule, task.id, f"it names {name}, and there is no such task")
            else:
                self.notes.append(f"task {task.id} names {name}, which is no task, so it is taken as a step of its own")

    def _check_verification(self, task: Task, users: set[str]) -> Iterator[Breach]:
        """A check that is part of the task is done before any use. One that is another task must come in between."""
        named = [name for name in task.verify if name in self._tasks and name != task.id]
        for name in named:
            if not self._is_before(task.id, name):
                yield Breach(Rule.NO_VERIFICATION, task.id, f"{name} should verify it, but does not run after it")
        creators = [name for receipt in task.verify for name in self._creators.get(_spelling(receipt), [])]
        verifiers = [name for name in named + creators if self._is_before(task.id, name)]
        for user in sorted(users - {*verifiers, *task.rollback}, key=lambda name: (self._stage[name], name)):
            if late := [name for name in verifiers if not self._is_before(name, user)]:
                reason = f"it is risky, and {user} uses it before {late[0]} verifies it"
                yield Breach(Rule.UNVERIFIED_USE, task.id, reason)
                return

    def _check_groups(self) -> Iterator[Breach]:
        first_in_stage: dict[int, str] = {}
        for task in self._risky:
            first = first_in_stage.setdefault(self._stage[task.id], task.id)
            if first != task.id:
                yield Breach(Rule.RISKY_IN_PARALLEL, task.id, f"it runs in parallel with {first}, and both are risky")

    def _earlier_creators(self, receipt: str, task: Task) -> list[str]:
        return [name for name in self._creators.get(_spelling(receipt), []) if self._is_before(name, task.id)]

    def _is_before(self, first: str, second: str) -> bool:
        return self._stage[first] < self._stage[second]


def _is_slip(name: str, task_id: str) -> bool:
    name, task_id = (re.sub(r"\d+", "0", each.lower()).replace("-", "_") for each in (name, task_id))
    return sorted(name) == sorted(task_id) or SequenceMatcher(None, name, task_id).ratio() > _NEARLY_THE_SAME


def _created_by(task: Task) -> set[str]:
    """The receipts that a task creates. A symbol or some words bring their file along."""
    receipts = [parse_receipt(written) for written in task.creates]
    files = [f"file:{receipt.subject}" for receipt in receipts if receipt.detail]
    return {_spelling(written) for written in task.creates + files}


def _spelling(written: str) -> str:
    receipt = parse_receipt(written)
    if receipt.kind in ("file", "symbol", "text"):
        receipt = receipt._replace(subject=receipt.subject.removeprefix("./"))
    return str(receipt)


# Checks a typed plan against G5's ceiling and the gates, and records how it came out.


class TypedPlanCheck(NamedTuple):
    """What the gates made of a typed plan. It passes if there is no breach."""

    breaches: list[Breach]
    reason: str
    phases: int
    notes: list[str]


def check_typed_plan(text: str, checker: ReceiptChecker, actor: str) -> TypedPlanCheck:
    """Runs every gate. Tasks that run in parallel count as one phase."""
    plan = read_typed_plan(text)
    stages = plan.stages()
    phases = max(stages.values())
    gates = PlanGates(plan, lambda receipt: checker.check("for", receipt))
    breaches = [breach._replace(reason=redact(breach.reason)) for breach in gates.breaches()]
    if problem := phases_problem(phases):
        first_too_many = next(name for name, stage in stages.items() if stage > MAX_PHASES)
        breaches.append(Breach(Rule.CEILING, first_too_many, problem))
    notes = [redact(note) for note in gates.notes]
    if unknown := plan.unknown_fields():
        notes.append(f"no gate reads these fields: {listed(unknown, ', ')}")
    with suppress(RefusedError, OSError):  # checking works where nothing can be written
        checker.journal.append(CheckedPlan(rules=tuple(sorted({breach.rule for breach in breaches}))), actor)
    outcome = counted(len(breaches), "finding") if breaches else "nothing to refuse"
    reason = f"{outcome} in {counted(len(plan.tasks), 'task')} and {counted(phases, 'phase')}"
    return TypedPlanCheck(breaches, reason, phases, notes)
