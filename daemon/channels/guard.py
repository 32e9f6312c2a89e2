"""The `guard` channel: the preflight, the canary, the checks of an edit, a plan and a verdict, and the seals."""

import base64
from typing import Literal

from pydantic import BaseModel, Field

from ...guards.canary import Canary, run_canary
from ...guards.config_integrity import may_configure_tests
from ...guards.edit.check import Finding, check_content, check_seal, check_words, is_never_opened
from ...guards.edit.history import changes_in, check_change, without_waived
from ...guards.loop_ceiling import MAX_PHASES, count_phases, phases_problem
from ...guards.preflight import GUARDS, Preflight, run_guard
from ...guards.verdict import VERIFIED, verdict_problem
from ...layers.parsing.languages import language_of
from ...layers.perimeter.admission import Perimeter
from ...layers.reply import Reply, note_lines
from ...layers.seals.manifest import MANIFEST, Seals, cause_of, read_file, read_seals
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...vaults.errors import BadInputError, RefusedError
from ...vaults.settings import load_settings
from ..context import Action, Actions, RequestContext
from ..guard_probes import probes_of
from ..requests import Folder, Name, Request, Text
from .seal import SealRequest, path_in, seal


class PreflightRequest(Request):
    only: Literal["G1", "G2", "G3", "G4", "G5", "G6"] | None = None
    restore: bool = False
    """G1 first puts the sealed test configuration back."""


class PlainRequest(Request):
    """Needs only the project."""


class EditRequest(Request):
    path: Name
    content: Text
    base64: bool = False
    """For content whose bytes matter, as they do to a seal."""


class ChangesRequest(Request):
    since: Name | None = None
    """Without it, what is staged."""
    index: Folder | None = None
    """The file that git stages in, if not its usual one."""


class CheckTextRequest(Request):
    text: Text


class RefusedLine(BaseModel):
    path: str
    line: int | None = None
    rule: str
    reason: str


class CheckResult(Reply):
    result: Literal["pass", "fail"]
    reason: str
    findings: list[RefusedLine] | None = None
    phases: int | None = None
    notes: list[str] = Field(default_factory=list)

    def as_text(self) -> str:
        findings = [str(Finding(**each.model_dump())) for each in self.findings or ()]
        closing = f"{'FAIL' if self.result == 'fail' else 'pass'}: {self.reason}"
        return "\n".join(map(one_line, [*findings, closing, *note_lines(self.notes)]))

    def exit_code(self) -> int:
        return int(self.result == "fail")


def preflight(context: RequestContext, request: PreflightRequest) -> Preflight:
    if request.restore and request.only != "G1":
        raise BadInputError("only G1 can restore; run `ridgeline guard G1 --restore`")
    restoring = SealRequest.model_validate({"root": str(request.root), "verb": "restore", "tests": True})
    done = seal(context, restoring).done if request.restore else []
    probes = probes_of(context.project, context.pool)
    guards = [run_guard(name, probes) for name in GUARDS if request.only in (None, name)]
    guards[0].reason = " | ".join([*done, guards[0].reason])
    return Preflight(guards=guards)


def canary(context: RequestContext, request: PlainRequest) -> Canary:
    return run_canary()


def edit(context: RequestContext, request: EditRequest) -> CheckResult:
    root = context.project.root
    path = path_in(root, request.cwd, request.path)
    path = path_in(root, None, str((root / path).resolve()))  # a write goes through a link
    settings = load_settings(root)
    if (root / path).is_dir():
        raise BadInputError(f"{request.path} is a folder; name the file that the edit would write")
    try:
        new = base64.b64decode(request.content, validate=True) if request.base64 else request.content.encode()
    except ValueError:
        raise BadInputError("content: it is not base64") from None
    seals = _known_seals(context)
    old = b""
    if language_of(path) and not is_never_opened(Perimeter(root, settings), path):
        try:
            old = read_file(root, path)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise RefusedError(f"{path} cannot be read ({cause_of(error)}), so the edit cannot be checked") from None
    reply = _judged(check_seal(seals, path, new) + check_content(path, old, new, settings.guards.banned_words), 1)
    if not language_of(path):
        reply.notes.append("this is not code in a language that we parse, so only seals were checked")
    return reply


def changes(context: RequestContext, request: ChangesRequest) -> CheckResult:
    root = context.project.root
    settings, seals = load_settings(root), _known_seals(context)
    perimeter = Perimeter(root, settings)
    findings, files = [], 0
    for change in changes_in(root, request.since, request.index):
        path = change.path
        matters = language_of(path) or path in seals.manifest.files or may_configure_tests(path)
        if matters and path != MANIFEST and not is_never_opened(perimeter, path):
            files += 1
            findings += check_change(root, seals, change, settings.guards.banned_words)
    return _judged(findings, files)


def words(context: RequestContext, request: PlainRequest) -> CheckResult:
    """Every indexed code file, as if it were new."""
    root = context.project.root
    settings = load_settings(root)
    if not (banned := settings.guards.banned_words):
        raise BadInputError("no word is banned here; list some under `[guards] banned_words` in ridgeline.toml")
    paths = list(filter(language_of, Perimeter(root, settings).scan().admitted))
    findings = []
    for path in paths:
        data = read_file(root, path)
        findings += without_waived(check_words(path, data, banned), data)
    return _judged(findings, len(paths))


def plan(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    if not request.text.strip():
        raise BadInputError("the plan is empty; name its file, or give `-` and pipe it in")
    number, counted_by = count_phases(request.text)
    if problem := phases_problem(number):
        return CheckResult(result="fail", reason=f"by its {counted_by}, {problem}", phases=number)
    reason = f"{counted(number, 'phase')}, by its {counted_by}; the ceiling is {MAX_PHASES}"
    return CheckResult(
        result="pass", reason=reason if number else "it has no phase heading or numbered item", phases=number
    )


def verdict(context: RequestContext, request: CheckTextRequest) -> CheckResult:
    problem = verdict_problem(request.text)
    return CheckResult(result="fail" if problem else "pass", reason=problem or f"the reply ends with {VERIFIED}")


def _known_seals(context: RequestContext) -> Seals:
    seals = read_seals(context.pool.home, context.project.root)
    if seals.fault and not seals.manifest.files:
        raise RefusedError(f"it cannot be told what is sealed: {seals.fault}")
    return seals


def _judged(findings: list[Finding], files: int) -> CheckResult:
    reason = f"{counted(len(findings), 'finding') if findings else 'nothing to refuse'} in {counted(files, 'file')}"
    refusals = [RefusedLine(**finding._asdict()) for finding in findings]
    return CheckResult(result="fail" if findings else "pass", reason=reason, findings=refusals)


ACTIONS: Actions = {
    "preflight": Action(PreflightRequest, preflight),
    "canary": Action(PlainRequest, canary),
    "edit": Action(EditRequest, edit),
    "changes": Action(ChangesRequest, changes),
    "words": Action(PlainRequest, words),
    "plan": Action(CheckTextRequest, plan),
    "verdict": Action(CheckTextRequest, verdict),
}
