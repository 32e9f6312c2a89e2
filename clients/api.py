"""The Python API: the same channels as the command line, with typed replies. See docs/python.md."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

from ..daemon.channels.guard import Checked
from ..daemon.channels.index import Indexed, VaultList
from ..daemon.channels.status import Explanation, Status
from ..guards.preflight import Preflight
from ..layers.answers.pointers import Answer, Pointer
from ..layers.answers.read import Reading
from ..layers.answers.refs import References
from ..layers.handoff.replies import Rechecked, Resumed, Written
from ..layers.memory.records import Kind
from ..layers.memory.replies import Confirmation, Export, Forgetting, Import, Listing, Remembered
from ..layers.night.replies import Night
from ..layers.reply import Reply
from ..layers.ridges.reply import Folded
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from ..vaults.limits import MAX_REPLY_BYTES
from ..vaults.roots import find_root
from .transport import Door

__all__ = ["Answer", "BadInputError", "Pointer", "RefusedError", "Ridgeline", "RidgelineError"]

R = TypeVar("R", bound=Reply)
Strings = str | Sequence[str]


class Ridgeline:
    """One project. Close it, or use it in a `with` block."""

    def __init__(self, root: str | os.PathLike[str] | None = None, *, daemon: bool = False) -> None:
        self.root = find_root(root)
        self._door = Door(daemon=daemon)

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
        """At most three pointers. `in_play` names files that are being worked on, whose neighbours then rank higher."""
        scope = _scope(vault, path, dreams)
        return self._ask(Answer, "query", text=text, budget=budget, round=round, in_play=_listed(in_play), **scope)

    def read(self, *targets: str, vault: str | None = None) -> Reading:
        return self._ask(Reading, "read", targets=targets, vault=vault)

    def fold(self, path: str = ".", *, tokens: int | None = None, focus: str = "", vault: str | None = None) -> Folded:
        return self._ask(Folded, "fold", path=os.fspath(path), tokens=tokens, focus=focus, vault=vault)

    def refs(
        self,
        name: str,
        *,
        literal: bool = False,
        all: bool = False,
        vault: Strings = (),
        path: Strings = (),
        dreams: bool = False,
    ) -> References:
        return self._ask(References, "refs", name=name, literal=literal, all=all, **_scope(vault, path, dreams))

    def index(self, *, force: bool = False) -> Indexed:
        return self._ask(Indexed, "index", force=force)

    def status(self, *, skipped: bool = False) -> Status:
        return self._ask(Status, "status", skipped=skipped)

    def explain(self, path: str, *, vault: str | None = None) -> Explanation:
        return self._ask(Explanation, "status", action="explain", path=os.fspath(path), vault=vault)

    def add_vault(self, name: str, folder: str | os.PathLike[str], *, dream: bool = False) -> VaultList:
        folder = os.path.abspath(os.path.expanduser(folder))
        return self._ask(VaultList, "index", action="vault", verb="add", name=name, folder=folder, dream=dream)

    def remove_vault(self, name: str) -> VaultList:
        return self._ask(VaultList, "index", action="vault", verb="remove", name=name)

    def vaults(self) -> VaultList:
        return self._ask(VaultList, "index", action="vault", verb="list")

    def remember(
        self,
        text: str,
        *,
        kind: Kind = "fact",
        cite: Strings = (),
        key: str | None = None,
        dream: bool = False,
        actor: str = "user",
    ) -> Remembered:
        fields = {"text": text, "kind": kind, "cites": _listed(cite), "key": key, "dream": dream, "actor": actor}
        return self._ask(Remembered, "memory", action="remember", **fields)

    def confirm(
        self, id: str, receipt: Strings, *, actor: str = "user", conversation: str | None = None
    ) -> Confirmation:
        fields = {"id": id, "receipts": _listed(receipt), "actor": actor, "conversation": conversation}
        return self._ask(Confirmation, "memory", action="confirm", **fields)

    def forget(self, id: str, *, actor: str = "user") -> Forgetting:
        return self._ask(Forgetting, "memory", action="forget", id=id, actor=actor)

    def memories(
        self,
        *,
        kind: Kind | None = None,
        flag: str | None = None,
        all: bool = False,
        observations: bool = False,
        limit: int | None = None,
    ) -> Listing:
        fields = {"kind": kind, "flag": flag, "all": all, "observations": observations, "limit": limit}
        return self._ask(Listing, "memory", action="listing", **fields)

    def export_memories(self) -> Export:
        """`as_text()` is the JSON Lines that `import_memories` takes."""
        return self._ask(Export, "memory", action="export")

    def import_memories(self, lines: str, *, actor: str = "user") -> Import:
        return self._ask(Import, "memory", action="import_", lines=lines, actor=actor)

    def night(self, *, dry_run: bool = False, undo: bool = False) -> Night:
        return self._ask(Night, "night", dry_run=dry_run, undo=undo)

    def write_handoff(self, handoff: Mapping[str, Any], *, public: bool = False, actor: str = "user") -> Written:
        """`handoff` has the keys of the JSON that `handoff write --from` reads."""
        return self._ask(Written, "handoff", action="write", fields=dict(handoff), public=public, actor=actor)

    def check_handoff(self) -> Rechecked:
        return self._ask(Rechecked, "handoff", action="check")

    def resume_handoff(self) -> Resumed:
        return self._ask(Resumed, "handoff", action="resume")

    def guard(self, only: str | None = None) -> Preflight:
        return self._ask(Preflight, "guard", action="preflight", only=only)

    def check_edit(self, path: str, content: str) -> Checked:
        return self._ask(Checked, "guard", action="edit", path=os.fspath(path), content=content)

    def check_plan(self, text: str) -> Checked:
        return self._ask(Checked, "guard", action="plan", text=text)

    def check_verdict(self, text: str) -> Checked:
        return self._ask(Checked, "guard", action="verdict", text=text)

    def close(self) -> None:
        self._door.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, reply: type[R], channel: str, /, **fields: Any) -> R:
        outcome = self._door.call(channel, {"root": str(self.root), **fields})
        if outcome.error:
            raise (BadInputError if outcome.code == BadInputError.exit_code else RefusedError)(outcome.error)
        return reply.model_validate_json(outcome.output)


def _scope(vault: Strings, path: Strings, dreams: bool) -> dict[str, Any]:
    return {"vaults": _listed(vault), "paths": _listed(path), "dreams": dreams}


def _listed(strings: Strings) -> list[str]:
    return [strings] if isinstance(strings, str) else list(strings)
