"""Deletes what the state folder holds for one project. The project's own files are never touched."""

import shutil
from pathlib import Path

from ...guards.human_lock import require_person
from ...layers.reply import Reply, note_lines
from ...layers.seals.manifest import accepted_file
from ...layers.text.escapes import one_line
from ...vaults.errors import RefusedError
from ...vaults.index.locations import index_file
from ...vaults.journal.location import find_folder, name_files
from ...vaults.registry import detach
from ...vaults.roots import key_of
from ...vaults.switches import switch_hooks
from ..context import Action, Actions, RequestContext
from ..requests import Request

_KEPT = "memories, handoffs, seals and attached vaults are kept; --everything deletes those too"
_IN_THE_TREE = "THINKING_HANDOFF.md, crystals/, .ridgeline/ and refs/ridgeline/ belong to the project, and stay"


class PurgeRequest(Request):
    everything: bool = False
    confirmed: bool = False
    dry_run: bool = False


class Purged(Reply):
    deleted: list[str]
    dry_run: bool
    notes: list[str]

    def as_text(self) -> str:
        lines = [f"{'would delete' if self.dry_run else 'deleted'} {one_line(path)}" for path in self.deleted]
        return "\n".join((lines or ["nothing to delete"]) + note_lines(self.notes))


def purge(context: RequestContext, request: PurgeRequest) -> Purged:
    home, root = context.pool.home, context.project.root
    paths = [index_file(home, root).parent, *(home / kind / key_of(root) for kind in ("conversations", "plans"))]
    if request.everything:
        paths += [*filter(None, [find_folder(home, root)]), *name_files(home, root), *_seal_state(home, root)]
    paths = [path for path in paths if path.exists()]
    if not request.dry_run:
        if request.everything:
            _require_consent(context, request)
            for vault in context.project.attached():
                detach(home, root, vault.name)
            switch_hooks(home, root, off=False)
        context.project.close()
        context.pool.drop(root)
        for path in paths:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    notes = [_IN_THE_TREE if request.everything else _KEPT]
    return Purged(deleted=list(map(str, paths)), dry_run=request.dry_run, notes=notes)


def _require_consent(context: RequestContext, request: PurgeRequest) -> None:
    if not request.confirmed:
        raise RefusedError(
            "this deletes the memories and handoffs of all this repository's worktrees for good; "
            "save them with `ridgeline memory export`, then add --yes"
        )
    if accepted_file(context.pool.home, context.project.root).exists():  # without it, any manifest would be accepted
        require_person(context.pool.home, context.project.root, request.terminal, "seal")


def _seal_state(home: Path, root: Path) -> list[Path]:
    """The accepted manifest, and the copies that no other project's manifest names."""
    own = accepted_file(home, root)
    if not own.exists():
        return [own.parent]
    ours = own.read_text("utf-8", "replace")
    others = "".join(file.read_text("utf-8", "replace") for file in home.glob(f"seals/*/{own.name}") if file != own)
    return [
        own.parent,
        *(copy for copy in home.glob("seals/copies/*") if copy.name in ours and copy.name not in others),
    ]


ACTIONS: Actions = {"purge": Action(PurgeRequest, purge)}
