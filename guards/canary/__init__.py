"""Runs every gate on a good and a bad fixture. A gate that has stopped firing looks like good news; this tells."""

import tempfile
from pathlib import Path

from pydantic import BaseModel

from ...layers.reply import Reply
from ...layers.text.display import counted, one_line
from ..preflight import GUARDS, result_label
from .fixtures import PAIRS, FixturePair, ScratchProject

GATES = (*GUARDS, "edit", "verdict", "seal", "tiers", "redaction", "injection", "admission", "plan", "review", "room")

_PREFIX = "ridgeline-canary-"


class Gate(BaseModel):
    """How one gate did on its fixtures."""

    id: str
    result: str
    reason: str


class Canary(Reply):
    """How all the gates did."""

    gates: list[Gate]

    @property
    def silent(self) -> list[str]:
        """The names of the gates that cannot be trusted."""
        return [gate.id for gate in self.gates if gate.result == "fail"]

    def as_text(self) -> str:
        """Shows one row for each gate."""
        width = max(len(gate.id) for gate in self.gates)
        rows = [f"{gate.id:{width}}  {result_label(gate.result)}  {gate.reason}" for gate in self.gates]
        if self.silent:
            gates = counted(len(self.silent), "gate")
            rows.append(f"{gates} cannot be trusted: reinstall Ridgeline, and report it if it stays")
        return "\n".join(map(one_line, rows))

    def exit_code(self) -> int:
        """Returns 1 if a gate cannot be trusted."""
        return int(bool(self.silent))


def run_canary() -> Canary:
    """Tries every gate. Works in a temporary folder, and changes nothing outside it."""
    with _scratch_folder() as scratch:
        return Canary(gates=[_try_gate(name, Path(scratch).resolve() / name) for name in GATES])


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """Makes a temporary folder.

    In memory where the system offers that: the real code syncs each write, which on a busy disk takes a second.
    """
    try:
        return tempfile.TemporaryDirectory(prefix=_PREFIX, dir="/dev/shm")
    except OSError:
        return tempfile.TemporaryDirectory(prefix=_PREFIX)


def _try_gate(name: str, folder: Path) -> Gate:
    pairs = PAIRS.get(name, ())
    outcomes = [_try_pair(pair, folder / str(number)) for number, pair in enumerate(pairs)]
    faults = [fault for fault in outcomes if fault]
    if faults or not pairs:
        return Gate(id=name, result="fail", reason="; ".join(faults) or "it has no fixture pair")
    return Gate(id=name, result="pass", reason=f"stops {', '.join(pair.fault for pair in pairs)}")


def _try_pair(pair: FixturePair, folder: Path) -> str:
    """Says how a gate goes wrong on a pair of fixtures. Empty if it stops only the bad one."""
    try:
        if pair.fires(ScratchProject(folder / "good"), False):
            return f"it fires without {pair.fault}"
        return "" if pair.fires(ScratchProject(folder / "bad"), True) else f"it lets through {pair.fault}"
    except Exception as error:
        return f"it could not be tried on {pair.fault} ({error!r})"
