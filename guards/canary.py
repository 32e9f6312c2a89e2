"""Runs every gate on a good and a bad fixture. A gate that has stopped firing looks like good news; this tells."""

import tempfile
from pathlib import Path

from pydantic import BaseModel

from ..layers.reply import Reply
from ..layers.text.escapes import one_line
from ..layers.text.phrases import counted
from .canary_fixtures import PAIRS, FixturePair, ScratchProject
from .preflight import GUARDS

GATES = (*GUARDS, "edit", "verdict", "seal", "tiers", "redaction", "injection", "admission")

_PREFIX = "ridgeline-canary-"


class Gate(BaseModel):
    id: str
    result: str
    reason: str


class Canary(Reply):
    gates: list[Gate]

    @property
    def silent(self) -> list[str]:
        return [gate.id for gate in self.gates if gate.result == "fail"]

    def as_text(self) -> str:
        width = max(len(gate.id) for gate in self.gates)
        rows = [f"{g.id:{width}}  {'FAIL' if g.result == 'fail' else g.result}  {g.reason}" for g in self.gates]
        advice = (
            f"{counted(len(self.silent), 'gate')} cannot be trusted: reinstall Ridgeline, and report it if it stays"
        )
        return "\n".join(map(one_line, rows + [advice] * bool(self.silent)))

    def exit_code(self) -> int:
        return int(bool(self.silent))


def run_canary() -> Canary:
    """Works in a temporary folder, and changes nothing outside it."""
    with _scratch_folder() as scratch:
        return Canary(gates=[_gate(name, Path(scratch).resolve() / name) for name in GATES])


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """In memory where the system offers that: the real code syncs each write, which on a busy disk takes a second."""
    try:
        return tempfile.TemporaryDirectory(prefix=_PREFIX, dir="/dev/shm")
    except OSError:
        return tempfile.TemporaryDirectory(prefix=_PREFIX)


def _gate(name: str, folder: Path) -> Gate:
    pairs = PAIRS.get(name, ())
    faults = [fault for number, pair in enumerate(pairs) if (fault := _fault(pair, folder / str(number)))]
    if faults or not pairs:
        return Gate(id=name, result="fail", reason="; ".join(faults) or "it has no fixture pair")
    return Gate(id=name, result="pass", reason=f"stops {', '.join(pair.fault for pair in pairs)}")


def _fault(pair: FixturePair, folder: Path) -> str:
    try:
        if pair.fires(ScratchProject(folder / "good"), False):
            return f"it fires without {pair.fault}"
        return "" if pair.fires(ScratchProject(folder / "bad"), True) else f"it lets through {pair.fault}"
    except Exception as error:
        return f"it could not be tried on {pair.fault} ({error!r})"
