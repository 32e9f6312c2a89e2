"""The Python API: the same channels as the command line, with typed replies. See docs/reference.md."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

from ..daemon.channels.guard import CheckResult
from ..guards.preflight import Preflight
from ..layers.answers.pointers import Answer, Pointer
from ..layers.answers.read import ReadReply
from ..layers.answers.refs_reply import RefsReply
from ..layers.handoff.replies import HandoffChecked, HandoffResumed, HandoffWritten
from ..layers.history.why import Why
from ..layers.impact.reply import Impact, TestsToRun
from ..layers.indexing.on_request import Indexed, VaultList
from ..layers.memory.records import Kind
from ..layers.memory.replies import (
    ConfirmReply,
    ExportReply,
    ForgetReply,
    ImportReply,
    MemoryList,
    RememberReply,
    ShareReply,
)
from ..layers.night.replies import NightReply
from ..layers.reply import Reply
from ..layers.ridges.file import FoldReply
from ..layers.upkeep.coverage import Explanation
from ..layers.upkeep.status import Status
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from ..vaults.limits import MAX_REPLY_BYTES
from ..vaults.roots import find_root
from .installer.survey import installed_agents
from .transport import ServiceClient, agent_homes

__all__ = ["Answer", "BadInputError", "Pointer", "RefusedError", "Ridgeline", "RidgelineError"]

R = TypeVar("R", bound=Reply)
Strings = str | Sequence[str]


class Ridgeline:
    """One project. Close it, or use it in a `with` block."""

    def __init__(self, root: str | os.PathLike[str] | None = None, *, daemon: bool = False) -> None:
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
        scope = _scope(vault, path, dreams)
        return self._ask(Answer, "query", text=text, budget=budget, round=round, in_play=_as_list(in_play), **scope)

    def read(self, *targets: str, vault: str | None = None) -> ReadReply:
        """Reads lines (`path:10-40`) or symbols (`path#Name`)."""
        return self._ask(ReadReply, "read", targets=targets, vault=vault)

    def why(self, target: str, *, vault: str | None = None) -> Why:
        """Gives the memories, the rejected approaches and the commits behind a file, some lines or a symbol."""
        return self._ask(Why, "read", action="why", target=os.fspath(target), vault=vault)

    def fold(
        self, path: str = ".", *, tokens: int | None = None, focus: str = "", vault: str | None = None
    ) -> FoldReply:
        """Outlines a file or a folder within a number of tokens."""
        return self._ask(FoldReply, "fold", path=os.fspath(path), tokens=tokens, focus=focus, vault=vault)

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
        matching = {"literal": literal, "regex": regex, "ignore_case": ignore_case, "context": context}
        return self._ask(RefsReply, "refs", name=name, all=all, **matching, **_scope(vault, path, dreams))

    def impact(self, *targets: str, base: str | None = None) -> Impact:
        """Says who calls some code and which tests reach it: the targets, or the change since HEAD or `base`."""
        return self._ask(Impact, "refs", action="impact", targets=targets, base=base)

    def tests_to_run(self, *targets: str, base: str | None = None) -> TestsToRun:
        """Lists all the tests that `impact` finds."""
        return self._ask(TestsToRun, "refs", action="impact", targets=targets, base=base, tests=True)

    def index(self, *, force: bool = False) -> Indexed:
        """Brings the index up to date, and rebuilds it if it is damaged."""
        return self._ask(Indexed, "index", force=force)

    def status(self, *, skipped: bool = False) -> Status:
        """Says what is indexed, what was skipped and why, and whether each installed agent is connected."""
        return self._ask(Status, "status", skipped=skipped, agents=installed_agents(self.root))

    def explain(self, path: str, *, vault: str | None = None) -> Explanation:
        """Says whether a path is in or out, and why."""
        return self._ask(Explanation, "status", action="explain", path=os.fspath(path), vault=vault)

    def add_vault(self, name: str, folder: str | os.PathLike[str], *, dream: bool = False) -> VaultList:
        """Indexes a folder and searches it with this project."""
        folder = os.path.abspath(os.path.expanduser(folder))
        return self._ask(VaultList, "index", action="vault", verb="add", name=name, folder=folder, dream=dream)

    def add_conversations(self) -> VaultList:
        """Makes this project's past conversations with agents searchable, as the vault `conversations`."""
        return self._ask(VaultList, "index", action="vault", verb="add", conversations=True, **agent_homes())

    def remove_vault(self, name: str) -> VaultList:
        """Stops searching a vault. Its folder is left as it is."""
        return self._ask(VaultList, "index", action="vault", verb="remove", name=name)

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
        fields = {"text": text, "kind": kind, "cites": _as_list(cite), "key": key, "dream": dream, "actor": actor}
        return self._ask(RememberReply, "memory", action="remember", replaces=replaces, share=share, **fields)

    def share(self, id: str, *, actor: str = "user") -> ShareReply:
        """Writes a memory to `.ridgeline/memories/`, to commit for the team."""
        return self._ask(ShareReply, "memory", action="share", id=id, actor=actor)

    def confirm(
        self, id: str, receipt: Strings = (), *, actor: str = "user", conversation: str | None = None
    ) -> ConfirmReply:
        """Renews a stale memory. With receipts, it also validates another actor's."""
        fields = {"id": id, "receipts": _as_list(receipt), "actor": actor, "conversation": conversation}
        return self._ask(ConfirmReply, "memory", action="confirm", **fields)

    def forget(self, id: str, *, actor: str = "user") -> ForgetReply:
        """Erases a memory."""
        return self._ask(ForgetReply, "memory", action="forget", id=id, actor=actor)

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
        fields = {"kind": kind, "flag": flag, "all": all, "observations": observations, "limit": limit}
        return self._ask(MemoryList, "memory", action="listing", since=since, cites=cites, **fields)

    def export_memories(self) -> ExportReply:
        """Exports the memories. `as_text()` is the JSON Lines that `import_memories` takes."""
        return self._ask(ExportReply, "memory", action="export")

    def import_memories(self, lines: str, *, actor: str = "user") -> ImportReply:
        """Imports memories from the JSON Lines of an export."""
        return self._ask(ImportReply, "memory", action="import_", lines=lines, actor=actor)

    def night(self, *, dry_run: bool = False, undo: bool = False) -> NightReply:
        """Runs the nightly consolidation now, previews it, or undoes the last one."""
        return self._ask(NightReply, "night", dry_run=dry_run, undo=undo)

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
        return self._ask(Preflight, "guard", action="preflight", only=only)

    def check_edit(self, path: str, content: str) -> CheckResult:
        """Checks the content that a file is about to be given."""
        return self._ask(CheckResult, "guard", action="edit", path=os.fspath(path), content=content)

    def check_plan(self, text: str) -> CheckResult:
        """Checks a plan before it is carried out."""
        return self._ask(CheckResult, "guard", action="plan", text=text)

    def check_verdict(self, text: str) -> CheckResult:
        """Checks a verdict before it is given."""
        return self._ask(CheckResult, "guard", action="verdict", text=text)

    def close(self) -> None:
        """Releases the project's files, or the connection to the daemon."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, reply: type[R], channel: str, /, **fields: Any) -> R:
        outcome = self._transport.call(channel, {"root": str(self.root), **fields})
        if outcome.error:
            error_type = BadInputError if outcome.code == BadInputError.exit_code else RefusedError
            raise error_type(outcome.error)
        return reply.model_validate_json(outcome.output)


def _scope(vault: Strings, path: Strings, dreams: bool) -> dict[str, Any]:
    return {"vaults": _as_list(vault), "paths": _as_list(path), "dreams": dreams}


def _as_list(strings: Strings) -> list[str]:
    return [strings] if isinstance(strings, str) else list(strings)
