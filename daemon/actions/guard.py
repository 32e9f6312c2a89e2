"""Answers `guard` and `seal`: the preflight, the canary, and the checks of an edit, a plan and a verdict."""

import base64
from typing import Literal

from ...guards.canary import run_canary
from ...guards.edit.project import check_all_words, check_file, check_git_changes
from ...guards.loop_ceiling import count_phases
from ...guards.plans.typed import is_typed_plan
from ...guards.preflight import GUARDS, run_guard
from ...guards.replies import Canary, CheckResult, Preflight, SealReport
from ...guards.sealing import SealRequest, change_seals
from ...guards.verdict import VERIFIED, verdict_problem
from ...layers.request import Folder, Name, Request, Text
from ...vaults.errors import BadInputError
from ..context import RequestContext, receipt_checker_for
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


def preflight(context: RequestContext, request: PreflightRequest) -> Preflight:
    """Runs all six guards, or the one named."""
    project = context.project
    restored = []
    if request.restore:
        if request.only != "G1":
            raise BadInputError("only G1 can restore; run `ridgeline guard G1 --restore`")
        restored = seal(context, SealRequest.model_construct(root=project.root, verb="restore", tests=True)).done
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
    return check_file(context.pool.home, context.project.root, request.cwd, request.path, new)


def changes(context: RequestContext, request: ChangesRequest) -> CheckResult:
    """Checks what git has staged, or what a branch changed."""
    return check_git_changes(context.pool.home, context.project.root, request.since, request.index)


def words(context: RequestContext, request: Request) -> CheckResult:
    """Looks for banned words in the whole project."""
    return check_all_words(context.project.root)


def plan(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    """Puts a typed plan through the gates. Of one in Markdown, counts the phases and warns of unknown names."""
    if not request.text.strip():
        raise BadInputError("the plan is empty; name its file, or give `-` and pipe it in")
    phases = count_phases(request.text)
    if not phases.problem and is_typed_plan(request.text):  # the prose around a typed plan has the ceiling too
        from ...guards.plans.gates import check_typed_plan  # it loads networkx, which no other check needs

        return check_typed_plan(request.text, receipt_checker_for(context), request.actor)
    result, notes = "fail" if phases.problem else "pass", plan_warnings(context, request.text)
    return CheckResult(result=result, reason=str(phases), phases=phases.number, notes=notes)


def verdict(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    """Checks that a model's reply ends with its verdict."""
    problem = verdict_problem(request.text)
    return CheckResult(result="fail" if problem else "pass", reason=problem or f"the reply ends with {VERIFIED}")


def seal(context: RequestContext, request: SealRequest) -> SealReport:
    """Does what was asked to the seals, and checks them."""
    return change_seals(context.pool.home, context.project.root, context.project.journal, request)
