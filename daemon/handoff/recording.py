"""The `receipt` channel: it records runs and looks after the journal that holds them. It never runs a command."""

import threading
from pathlib import Path

from pydantic import Field

from ...layers.answers.reply import Reply, counted
from ...layers.handoff.admission import State
from ...layers.handoff.commands import Command, folder_in, own_command
from ...layers.handoff.parsed import Parsed
from ...layers.handoff.receipts import Checker
from ...layers.handoff.runs import Ended, record_run
from ...layers.handoff.sight import Sight
from ...layers.handoff.tree import position_of, storable
from ...layers.perimeter.admission import Perimeter
from ...layers.perimeter.escapes import one_line
from ...vaults.errors import RefusedError
from ...vaults.journal import Journal
from ...vaults.settings import Settings, TierSettings, load_settings
from ..call import Call
from ..requests import Name, Request, Text

_MOST_UNDER_WAY = 100
_OUTPUT_CHARS = 16_000
_NOT_STARTED, _SIGNALLED = (126, 127), range(128, 160)


class CheckRequest(Request):
    receipt: Name


class RecordRequest(Request):
    words: list[Text] = Field(min_length=1)
    exit_code: int
    output: Text = ""
    before: str
    """What `begin` gave."""


class Checked(Reply):
    receipt: str
    state: State
    reason: str

    def as_text(self) -> str:
        return one_line(f"{self.state}: {self.receipt}" + f" ({self.reason})" * bool(self.reason))

    def exit_code(self) -> int:
        return int(self.state != "holds")


class Begun(Reply):
    tree: str

    def as_text(self) -> str:
        return self.tree


class Recorded(Reply):
    id: int
    receipt: str
    code: int
    problem: str | None
    """Why it cannot serve as a receipt."""

    def as_text(self) -> str:
        return self.problem or one_line(f"recorded {self.receipt}")


class JournalState(Reply):
    entries: int
    head: str
    lost: tuple[int, ...] = ()
    damaged_copy: str | None = None

    def as_text(self) -> str:
        lines = [f"the journal is sound up to entry {self.entries:,} ({self.head[:12]})"]
        if self.lost:
            lines.append(
                f"{counted(len(self.lost), 'record')} could not be saved, the first being entry {self.lost[0]}"
            )
        if self.damaged_copy:
            lines.append(f"the damaged file is kept as {one_line(self.damaged_copy)}; `forget` does not reach into it")
        return "\n".join(lines)


def checker_for(call: Call, *, public: bool = False, blind: bool = False) -> Checker:
    """For one request. It needs no index, and starts none. A `blind` one reads no settings, and opens no file."""
    root = call.project.root
    settings = Settings(tiers=TierSettings(default="do_not_extract")) if blind else load_settings(root)
    sight = Sight(Perimeter(root, settings), call.shelf.workers, public=public, parsed=call.project.kept(Parsed))
    return Checker(sight, call.project.kept(Journal))


def check(call: Call, request: CheckRequest) -> Checked:
    result = checker_for(call).check("for", request.receipt)
    return Checked(receipt=result.receipt, state=result.state, reason=result.reason)


def begin(call: Call, request: Request) -> Begun:
    return Begun(tree=checker_for(call).tree)


def record(call: Call, request: RecordRequest) -> Recorded:
    root = call.project.root
    folder = folder_in(root, request.cwd or root)
    if folder is None:
        raise RefusedError(f"the command did not run inside {root}; run it there")
    ended = Ended(Command(tuple(request.words), folder), request.exit_code, request.output, request.before)
    return _record(call, ended, request.actor, request.conversation)


def verify(call: Call, request: Request) -> JournalState:
    journal = call.project.kept(Journal)
    if fault := journal.verify():
        raise RefusedError(fault)
    head = journal.head()
    return JournalState(entries=head.seq, head=head.hash)


def recover(call: Call, request: Request) -> JournalState:
    """A sound journal is left as it is."""
    journal = call.project.kept(Journal)
    recovery = journal.recover() if journal.verify() else None
    state = verify(call, request)
    if recovery:
        state.lost, state.damaged_copy = tuple(recovery.lost), recovery.damaged_copy and str(recovery.damaged_copy)
    return state


def command_started(call: Call, line: str, cwd: Path, conversation: str) -> None:
    """For the hook before a shell tool. Not for a command that is sent to the background."""
    if command := own_command(line, cwd, call.project.root):
        call.project.kept(_UnderWay).add((conversation, line), command, checker_for(call).tree)


def command_ended(call: Call, line: str, exit_code: int | None, output: str, *, actor: str, conversation: str) -> bool:
    """For the hook after it; says whether a run was recorded. `exit_code` is None unless the client gave it."""
    started = call.project.kept(_UnderWay).take((conversation, line))
    if started is None or exit_code is None or exit_code < 0 or exit_code in (*_NOT_STARTED, *_SIGNALLED):
        return False
    if len(output) > _OUTPUT_CHARS:
        output = output[-_OUTPUT_CHARS:].partition("\n")[2]
    command, before = started
    _record(call, Ended(command, exit_code, storable(output), before), actor, conversation)
    return True


def _record(call: Call, ended: Ended, actor: str, conversation: str | None) -> Recorded:
    checker, problem = checker_for(call), None
    if not checker.tree:
        problem = "this run proves nothing, since the tree has no fingerprint; run it in a project that git can read"
    elif checker.tree != ended.tree:
        problem = "this run proves nothing, since files changed while it ran; have git ignore what it writes"
    ended = ended._replace(tree="" if problem else ended.tree)
    entry = record_run(checker.journal, checker.sight, position_of(call.project.root), ended, actor, conversation)
    receipt = f"{'fails' if ended.exit_code else 'run'}:{entry.record.command}"
    return Recorded(id=entry.seq, receipt=receipt, code=ended.exit_code, problem=problem)


class _UnderWay:
    """Commands that a hook saw start, each with the fingerprint of that moment."""

    def __init__(self, _home: Path, _root: Path) -> None:
        self._lock = threading.Lock()
        self._started: dict[tuple[str, str], tuple[Command, str]] = {}

    def add(self, key: tuple[str, str], command: Command, tree: str) -> None:
        with self._lock:
            self._started[key] = command, tree
            if len(self._started) > _MOST_UNDER_WAY:
                del self._started[next(iter(self._started))]

    def take(self, key: tuple[str, str]) -> tuple[Command, str] | None:
        with self._lock:
            return self._started.pop(key, None)

    def close(self) -> None:
        self._started.clear()
