"""The Python API: each method does what its command does, and returns that command's JSON as a typed reply.

Private files are never shown, and what needs a person at a terminal is not offered.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

from ..guards.replies import CheckResult, Preflight
from ..layers.answers.pointers import Answer, Pointer
from ..layers.answers.read import ReadReply
from ..layers.handoff.replies import HandoffChecked, HandoffResumed, HandoffWritten
from ..layers.history.why import Why
from ..layers.impact.reply import Impact, TestsToRun
from ..layers.indexing.on_request import Indexed, VaultList
from ..layers.memory.confirm import ConfirmReply
from ..layers.memory.forget import ForgetReply
from ..layers.memory.import_export import ExportReply, ImportReply
from ..layers.memory.listing import MemoryList
from ..layers.memory.records import Kind
from ..layers.memory.remember import RememberReply
from ..layers.memory.sharing import ShareReply
from ..layers.night.run import NightReply
from ..layers.refs.reply import RefsReply
from ..layers.reply import Reply
from ..layers.ridges.file import FoldReply
from ..layers.upkeep.coverage import Explanation
from ..layers.upkeep.status import Status
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from ..vaults.home import absolute
from ..vaults.limits import MAX_REPLY_BYTES
from ..vaults.roots import find_root
from .installer.survey import installed_agents
from .transport import ServiceClient, agent_homes

__all__ = ["Answer", "BadInputError", "Pointer", "RefusedError", "Ridgeline", "RidgelineError"]

Strings = str | Sequence[str]
"""One string or several."""
_LIST_FIELDS = {"vault": "vaults", "path": "paths", "cite": "cites", "receipt": "receipts", "in_play": "in_play"}
"""The parameters that take `Strings`, with the request's name for each."""
_Reply = TypeVar("_Reply", bound=Reply)


class Ridgeline:
    """One project, whose index stays in memory until `close` or the end of a `with` block. Threads may share it.

    Bad input raises `BadInputError`, and a refusal `RefusedError`. A check that fails is a reply like any other, whose
    `exit_code()` is 1.
    """

    def __init__(self, root: str | os.PathLike[str] | None = None, *, daemon: bool = False) -> None:
        """`root` is by default the git top level, else this folder. With `daemon`, the daemon does the work."""
        self.root = find_root(root)
        self._transport = ServiceClient(daemon=daemon)

    def query(
        self,
        text: str,
        *,
        budget: int = MAX_REPLY_BYTES,
        round: int = 1,
        vault: Strings = (),
        path: Strings = (),
        dreams: bool = False,
        in_play: Strings = (),
    ) -> Answer:
        """Finds at most three pointers that answer a question.

        `in_play` names files that are being worked on, whose neighbours then rank higher.
        """
        return self._ask(Answer, "query", _with_lists(locals()))

    def read(self, *targets: str, vault: str | None = None) -> ReadReply:
        """Reads lines (`path:10-40`) or symbols (`path#Name`)."""
        return self._ask(ReadReply, "read", locals())

    def why(self, target: str, *, vault: str | None = None) -> Why:
        """Gives the memories, the rejected approaches and the commits behind a file, some lines or a symbol."""
        return self._ask(Why, "read", locals(), action="why")

    def fold(
        self, path: str = ".", *, tokens: int | None = None, focus: str = "", vault: str | None = None
    ) -> FoldReply:
        """Outlines a file or a folder within a number of tokens."""
        return self._ask(FoldReply, "fold", locals())

    def refs(
        self,
        name: Strings,
        *,
        context: int = 0,
        literal: bool = False,
        regex: bool = False,
        ignore_case: bool = False,
        all: bool = False,
        vault: Strings = (),
        path: Strings = (),
        dreams: bool = False,
    ) -> RefsReply:
        """Lists where names are defined and used, where `literal` text occurs, or which lines match a `regex`."""
        return self._ask(RefsReply, "refs", _with_lists(locals()))

    def impact(self, *targets: str, base: str | None = None) -> Impact:
        """Says who calls some code and which tests reach it: the targets, or the change since HEAD or `base`."""
        return self._ask(Impact, "refs", locals(), action="impact")

    def tests_to_run(self, *targets: str, base: str | None = None) -> TestsToRun:
        """Lists all the tests that `impact` finds."""
        return self._ask(TestsToRun, "refs", locals(), action="impact", tests=True)

    def index(self, *, force: bool = False) -> Indexed:
        """Brings the index up to date, and rebuilds it if it is damaged."""
        return self._ask(Indexed, "index", locals())

    def status(self, *, skipped: bool = False) -> Status:
        """Says what is indexed, what was skipped and why, and whether each installed agent is connected."""
        status = self._ask(Status, "status", locals(), agents=installed_agents(self.root))
        return status.model_copy(update={"details": "skipped" if skipped else ""})

    def explain(self, path: str, *, vault: str | None = None) -> Explanation:
        """Says whether a path is in or out, and why."""
        return self._ask(Explanation, "status", locals(), action="explain")

    def add_vault(self, name: str, folder: str | os.PathLike[str], *, dream: bool = False) -> VaultList:
        """Indexes a folder and searches it with this project."""
        folder = absolute(folder)
        return self._ask(VaultList, "index", locals(), action="vault", verb="add")

    def add_conversations(self) -> VaultList:
        """Makes this project's past conversations with agents searchable, as the vault `conversations`."""
        return self._ask(VaultList, "index", action="vault", verb="add", conversations=True, **agent_homes())

    def remove_vault(self, name: str) -> VaultList:
        """Stops searching a vault. Its folder is left as it is."""
        return self._ask(VaultList, "index", locals(), action="vault", verb="remove")

    def vaults(self) -> VaultList:
        """Lists this project's vaults."""
        return self._ask(VaultList, "index", action="vault", verb="list")

    def remember(
        self,
        text: str,
        *,
        kind: Kind | None = None,
        cite: Strings = (),
        key: str | None = None,
        replaces: str | None = None,
        share: bool = False,
        dream: bool = False,
        actor: str = "user",
    ) -> RememberReply:
        """Stores a memory, with the code that it cites. It supersedes the one that it `replaces`, or with its `key`.

        It is a fact, unless `kind` or the replaced memory says otherwise.
        """
        return self._ask(RememberReply, "memory", _with_lists(locals()), action="remember")

    def share(self, id: str, *, actor: str = "user") -> ShareReply:
        """Writes a memory to `.ridgeline/memories/`, to commit for the team."""
        return self._ask(ShareReply, "memory", locals(), action="share")

    def confirm(
        self, id: str, receipt: Strings = (), *, actor: str = "user", conversation: str | None = None
    ) -> ConfirmReply:
        """Renews a stale memory. With receipts, it also validates another actor's."""
        return self._ask(ConfirmReply, "memory", _with_lists(locals()), action="confirm")

    def forget(self, id: str, *, actor: str = "user") -> ForgetReply:
        """Erases a memory."""
        return self._ask(ForgetReply, "memory", locals(), action="forget")

    def memories(
        self,
        *,
        kind: Kind | None = None,
        flag: str | None = None,
        since: str | None = None,
        cites: str | None = None,
        all: bool = False,
        observations: bool = False,
        limit: int | None = None,
    ) -> MemoryList:
        """Lists the stored memories."""
        return self._ask(MemoryList, "memory", locals(), action="listing")

    def export_memories(self) -> ExportReply:
        """Exports the memories. `as_text()` is the JSON Lines that `import_memories` takes."""
        return self._ask(ExportReply, "memory", action="export")

    def import_memories(self, lines: str, *, actor: str = "user") -> ImportReply:
        """Imports memories from the JSON Lines of an export."""
        return self._ask(ImportReply, "memory", locals(), action="import_")

    def night(self, *, dry_run: bool = False, undo: bool = False) -> NightReply:
        """Runs the nightly consolidation now, previews it, or undoes the last one."""
        return self._ask(NightReply, "night", locals())

    def write_handoff(self, handoff: Mapping[str, Any], *, public: bool = False, actor: str = "user") -> HandoffWritten:
        """Writes a handoff for the next agent. `handoff` has the keys of the JSON that `handoff write --from` reads."""
        return self._ask(HandoffWritten, "handoff", action="write", fields=dict(handoff), public=public, actor=actor)

    def check_handoff(self) -> HandoffChecked:
        """Checks the handoff's claims against the project as it is now."""
        return self._ask(HandoffChecked, "handoff", action="check")

    def resume_handoff(self) -> HandoffResumed:
        """Gives the checked handoff, for the agent that takes over."""
        return self._ask(HandoffResumed, "handoff", action="resume")

    def guard(self, only: str | None = None) -> Preflight:
        """Runs the preflight guards, or only one."""
        return self._ask(Preflight, "guard", locals(), action="preflight")

    def check_edit(self, path: str, content: str) -> CheckResult:
        """Checks the content that a file is about to be given."""
        return self._ask(CheckResult, "guard", locals(), action="edit")

    def check_plan(self, text: str) -> CheckResult:
        """Checks a plan before it is carried out."""
        return self._ask(CheckResult, "guard", locals(), action="plan")

    def check_verdict(self, text: str) -> CheckResult:
        """Checks a verdict before it is given."""
        return self._ask(CheckResult, "guard", locals(), action="verdict")

    def close(self) -> None:
        """Releases the project's files, or the connection to the daemon."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, reply: type[_Reply], channel: str, arguments: Mapping[str, Any] = {}, /, **fields: Any) -> _Reply:
        """Sends a request. A method's parameters are named as its request's fields, so it passes its `locals()`."""
        for name, value in arguments.items():
            if value is not self:
                fields[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
        return reply.model_validate_json(self._transport.call(channel, {"root": str(self.root), **fields}).reply())


def _with_lists(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with each that may be one string or several as the list that a request takes."""
    fields = dict(arguments)
    for name in fields.keys() & _LIST_FIELDS:
        value = fields.pop(name)
        fields[_LIST_FIELDS[name]] = [value] if isinstance(value, str) else list(value)
    return fields
