"""What `ridgeline guard` and `ridgeline seal` answer."""

from typing import Literal

from pydantic import BaseModel, Field

from ..layers.reply import GuardResult, Reply, note_lines
from ..layers.text.display import counted, one_line


class Preflight(Reply):
    """The results of the guards that were run."""

    guards: list[GuardResult]

    def as_text(self) -> str:
        """Shows one row for each guard."""
        width = max(len(guard.name) for guard in self.guards)
        rows = (f"{guard.id}  {guard.name:{width}}  {_label(guard.result)}  {guard.reason}" for guard in self.guards)
        return "\n".join(map(one_line, rows))

    def exit_code(self) -> int:
        """Returns 1 if a guard failed."""
        return int(any(guard.result == "fail" for guard in self.guards))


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
        rows = [f"{gate.id:{width}}  {_label(gate.result)}  {gate.reason}" for gate in self.gates]
        if self.silent:
            checks = counted(len(self.silent), "check")
            rows.append(f"{checks} cannot be trusted: reinstall Ridgeline, and report it if it stays")
        return "\n".join(map(one_line, rows))

    def exit_code(self) -> int:
        """Returns 1 if a gate cannot be trusted."""
        return int(bool(self.silent))


class RefusedLine(BaseModel):
    """A finding of the edit check, as the reply shows it."""

    path: str
    line: int | None = None
    rule: str
    reason: str

    @property
    def place(self) -> str:
        """The path, with the line if there is one."""
        return f"{self.path}:{self.line}" if self.line else self.path


class RefusedTask(BaseModel):
    """A task of a typed plan that a gate refuses."""

    rule: str
    task: str
    reason: str


class CheckResult(Reply):
    """How the check of an edit, a plan or a verdict came out."""

    result: Literal["pass", "fail"]
    reason: str
    findings: list[RefusedLine] | None = None
    breaches: list[RefusedTask] | None = None
    phases: int | None = None
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        """Lists the findings, then the result."""
        findings = [f"{each.place}: {each.rule}: {each.reason}" for each in self.findings or ()]
        findings += [f"task {each.task}: {each.rule}: {each.reason}" for each in self.breaches or ()]
        return "\n".join(map(one_line, [*findings, f"{_label(self.result)}: {self.reason}", *note_lines(self.notes)]))

    def exit_code(self) -> int:
        """Returns 1 if the check failed."""
        return int(self.result == "fail")


class BrokenSeal(BaseModel):
    """A breach, as the reply shows it."""

    path: str
    problem: str
    remedy: str


class SealReport(Reply):
    """What a command did, and the state of the seals after it."""

    done: list[str]
    sealed: list[str]
    broken: list[BrokenSeal]
    notes: list[str]

    def as_text(self) -> str:
        """Lists what was done and what is broken, then sums up."""
        failures = [f"FAIL {seal.path} {seal.problem}: {seal.remedy}" for seal in self.broken]
        total = counted(len(self.sealed), "sealed file")
        if failures:
            summary = f"{total}, and the check fails"
        elif self.sealed:
            summary = f"{total}, all intact"
        else:
            summary = "nothing is sealed"
        return "\n".join(map(one_line, [*self.done, *failures, summary, *note_lines(self.notes)]))

    def exit_code(self) -> int:
        """Returns 1 if a seal is broken."""
        return 1 if self.broken else 0


def findings_in(count: int, checked: str) -> str:
    """Sums a check up, as in "2 findings in 1 file"."""
    return f"{counted(count, 'finding') if count else 'nothing to refuse'} in {checked}"


def _label(result: str) -> str:
    """Spells a result so that a failure stands out."""
    return "FAIL" if result == "fail" else result
