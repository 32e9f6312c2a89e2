"""Checks a typed plan against G5's ceiling and the gates, and records how it came out."""

from contextlib import suppress
from typing import NamedTuple

from ...layers.perimeter.redaction import redact
from ...layers.plan_records import CheckedPlan
from ...layers.receipts.check import ReceiptChecker
from ...layers.text.phrases import counted, listed
from ...vaults.errors import RefusedError
from ..loop_ceiling import MAX_PHASES, phases_problem
from .gates import Breach, PlanGates, Rule
from .typed import read_typed_plan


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
