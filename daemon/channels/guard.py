"""The `guard` channel: the preflight, the canary, seals, and the checks of an edit, a plan and a verdict."""

import base64
from typing import Literal

from pydantic import BaseModel, Field

from ...guards.canary import Canary, run_canary
from ...guards.edit.check import Finding
from ...guards.edit.project import EditReport, check_all_words, check_file, check_git_changes
from ...guards.loop_ceiling import check_plan
from ...guards.plans.typed import is_typed_plan
from ...guards.preflight import GUARDS, Preflight, run_guard
from ...guards.sealing import SealCommand, SealReport, Verb, run_seal_command
from ...guards.verdict import VERIFIED, verdict_problem
from ...layers.reply import Reply, note_lines
from ...layers.request import Folder, Name, Request, Text
from ...layers.seals.manifest import MAX_SEALED_FILES
from ...layers.text.display import counted, one_line
from ...vaults.errors import BadInputError
from ..actions import RequestContext
from ..checkers import receipt_checker_for
from ..health import probes_of
from ..hooks.plans import plan_warnings


class PreflightRequest(Request):
    """Asks for the guards to be run."""

    only: Literal["G1", "G2", "G3", "G4", "G5", "G6"] | None = None
    restore: bool = False
    """G1 first puts the sealed test configuration back."""


class EditRequest(Request):
    """Gives the content that an edit would write to a file."""

    path: Name
    content: Text
    base64: bool = False
    """For content whose bytes matter, as they do to a seal."""


class ChangesRequest(Request):
    """Says which of git's changes to check."""

    since: Name | None = None
    """Without it, what is staged."""
    index: Folder | None = None
    """The file that git stages in, if not its usual one."""


class CheckTextRequest(Request):
    """Gives a plan or a model's reply to check."""

    text: Text


class RefusedLine(BaseModel):
    """A finding of the edit check, as the reply shows it."""

    path: str
    line: int | None = None
    rule: str
    reason: str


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
        findings = [str(Finding(**each.model_dump())) for each in self.findings or ()]
        findings += [f"task {each.task}: {each.rule}: {each.reason}" for each in self.breaches or ()]
        closing = f"{'FAIL' if self.result == 'fail' else 'pass'}: {self.reason}"
        return "\n".join(map(one_line, [*findings, closing, *note_lines(self.notes)]))

    def exit_code(self) -> int:
        """Returns 1 if the check failed."""
        return int(self.result == "fail")


def preflight(context: RequestContext, request: PreflightRequest) -> Preflight:
    """Runs all six guards, or the one named."""
    project = context.project
    restored = []
    if request.restore:
        if request.only != "G1":
            raise BadInputError("only G1 can restore; run `ridgeline guard G1 --restore`")
        command = SealCommand("restore", tests=True)
        restored = run_seal_command(context.pool.home, project.root, project.journal, command).done
    probes = probes_of(project, context.pool, context.try_channels)
    guards = [run_guard(name, probes) for name in GUARDS if request.only in (None, name)]
    guards[0].reason = " | ".join([*restored, guards[0].reason])
    return Preflight(guards=guards)


def canary(context: RequestContext, request: Request) -> Canary:
    """Proves that every gate still fires."""
    return run_canary()


def edit(context: RequestContext, request: EditRequest) -> CheckResult:
    """Checks the new content of one file."""
    try:
        new = base64.b64decode(request.content, validate=True) if request.base64 else request.content.encode()
    except ValueError:
        raise BadInputError("content: it is not base64") from None
    return _edit_reply(check_file(context.pool.home, context.project.root, request.cwd, request.path, new))


def changes(context: RequestContext, request: ChangesRequest) -> CheckResult:
    """Checks what git has staged, or what a branch changed."""
    return _edit_reply(check_git_changes(context.pool.home, context.project.root, request.since, request.index))


def words(context: RequestContext, request: Request) -> CheckResult:
    """Looks for banned words in the whole project."""
    return _edit_reply(check_all_words(context.project.root))


def plan(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    """Puts a typed plan through the gates. Of one in Markdown, counts the phases and warns of unknown names."""
    check = check_plan(request.text)
    if check.passes and is_typed_plan(request.text):  # the prose around a typed plan has the ceiling too
        return _typed_plan_reply(context, request)
    warnings = plan_warnings(context, request.text)
    return CheckResult(
        result="pass" if check.passes else "fail", reason=check.reason, phases=check.phases, notes=warnings
    )


def verdict(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    """Checks that a model's reply ends with its verdict."""
    problem = verdict_problem(request.text)
    return CheckResult(result="fail" if problem else "pass", reason=problem or f"the reply ends with {VERIFIED}")


def _typed_plan_reply(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    from ...guards.plans.gates import check_typed_plan  # it loads networkx, which no other check needs

    check = check_typed_plan(request.text, receipt_checker_for(context), request.actor)
    return CheckResult(
        result="fail" if check.breaches else "pass",
        reason=check.reason,
        phases=check.phases,
        breaches=[RefusedTask(**breach._asdict()) for breach in check.breaches],
        notes=check.notes,
    )


def _edit_reply(report: EditReport) -> CheckResult:
    outcome = counted(len(report.findings), "finding") if report.findings else "nothing to refuse"
    return CheckResult(
        result="fail" if report.findings else "pass",
        reason=f"{outcome} in {counted(report.file_count, 'file')}",
        findings=[RefusedLine(**finding._asdict()) for finding in report.findings],
        notes=list(report.notes),
    )


class SealRequest(Request):
    """Asks to change, restore or check seals."""

    verb: Verb = "add"
    paths: list[Name] = Field([], max_length=MAX_SEALED_FILES)
    tests: bool = False
    """All the test configuration, beside `paths`."""


def seal(context: RequestContext, request: SealRequest) -> SealReport:
    """Does what was asked to the seals, and checks them."""
    command = SealCommand(request.verb, request.paths, request.tests, request.cwd, request.terminal)
    return run_seal_command(context.pool.home, context.project.root, context.project.journal, command)
