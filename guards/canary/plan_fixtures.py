"""The canary's typed plans: for each gate, a sound plan and the one change that the gate must refuse."""

import json
from typing import Any

from ...layers.receipts.verdicts import ReceiptResult
from ..plans.names import assumed_names
from ..plans.typed import read_typed_plan

_SOUND_TASKS: dict[str, dict[str, Any]] = {
    "write": {"action": "Write the schema", "creates": ["file:schema.sql"]},
    "apply": {
        "action": "Migrate the database",
        "requires": ["file:schema.sql"],
        "verify": "test",
        "rollback": "restore",
    },
    "test": {"action": "Run the tests", "after": ["apply"]},
    "ship": {"action": "Deploy", "after": ["apply"], "verify": "open the site", "rollback": "the last release"},
}
FAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "unknown-dependency": {"test": {"after": ["lint"]}},
    "cyclic-dependency": {"apply": {"after": ["test"]}},
    "before-prerequisite": {"write": {"after": ["ship"]}},
    "unmet-requirement": {"write": {"creates": []}},
    "no-verification": {"ship": {"verify": None}},
    "no-rollback": {"ship": {"rollback": None, "risk": "low"}},
    "used-before-verified": {"apply": {"verify": "ship"}},
    "risky-in-parallel": {"test": {"risk": "high", "parallel": "last"}, "ship": {"parallel": "last"}},
}
"""For each rule, the fields to change in the sound plan's tasks."""


def plan_gate_fires(rule: str, bad: bool) -> bool:
    """Whether the rule refuses the plan, with its fault or without. No file exists where the plan is checked."""
    from ..plans.gates import PlanGates  # it loads networkx

    changes = FAULTS[rule] if bad else {}
    tasks = [{"id": name, **task, **changes.get(name, {})} for name, task in _SOUND_TASKS.items()]
    plan = read_typed_plan(json.dumps({"tasks": tasks}))
    gates = PlanGates(plan, lambda receipt: ReceiptResult("for", receipt, "fails", "no such file"))
    return any(breach.rule == rule for breach in gates.breaches())


def name_is_assumed(bad: bool) -> bool:
    """Whether a Markdown plan is seen to take a file for granted when it edits it, and not when it creates it."""
    return bool(assumed_names(f"1. {'Edit' if bad else 'Create'} `src/cart.py`"))
