"""What is indexed, what is not, and why: for a whole vault in `status`, and for one path in `explain`."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing

from pydantic import BaseModel

from ...vaults.errors import BadInputError, RefusedError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.tiers import Tier, is_shown
from ..indexing.roles import role_of
from ..indexing.vault import Vault
from ..perimeter.admitted import Skipped
from ..perimeter.release import Released
from ..reply import Reply, located
from ..text.display import counted, one_line

_MOST_EXAMPLES = 3


class SkippedGroup(BaseModel):
    """The files that share one reason."""

    reason: str
    count: int
    paths: list[str]
    """A few, unless all were asked for. What is never opened is named only then, and what is private never."""


class VaultStatus(BaseModel):
    """One vault's index, beside the files on the disk."""

    name: str
    path: str
    dream: bool
    state: str
    """`current`, `behind`, `partial` or `not indexed`."""
    files: int
    chunks: int
    private: int
    pending: int
    """Files that the next sweep will read or remove."""
    kinds: dict[str, int]
    freshness: str
    """How new files are found."""
    index: str
    index_bytes: int
    temporary: bool = False
    """The state folder cannot be written, so the index goes with the process."""
    skipped: list[SkippedGroup]
    plain: list[SkippedGroup]
    """Files that are indexed by lines, because they could not be parsed."""
    refusal: str | None = None
    """Why the folder cannot be indexed as it is, with the remedy."""

    def summary(self) -> str:
        """The index in a few words."""
        if self.refusal:
            return "not indexed"
        if self.state == "not indexed":
            return f"not indexed yet; the first question reads {counted(self.pending, 'file')}"
        pending = f"{self.pending:,} new or changed for the next question to read" if self.pending else "up to date"
        skipped = sum(group.count for group in self.skipped)
        return f"{counted(self.files, 'file')}, {pending}" + (f"; {skipped:,} skipped" if skipped else "")

    def lines(self) -> list[str]:
        """The index in full."""
        badge = " [dream]" if self.dream else ""
        pending = f" ({counted(self.pending, 'file')} to read at the next question)" if self.pending else ""
        lines = [f"{self.name}{badge}: {self.path}", f"  state    {self.state}{pending}"]
        if self.files:
            kinds = ", ".join(f"{kind} {count:,}" for kind, count in self.kinds.items())
            lines.append(f"  indexed  {counted(self.files, 'file')} ({kinds})")
            lines.append(f"  index    {self.index} ({self.index_bytes / 1e6:.1f} MB)")
        lines.append(f"  changes  {self.freshness}")
        if self.private:
            lines.append(f"  private  {counted(self.private, 'file')}, shown only with --private")
        for label, groups in (("skipped", self.skipped), ("as lines", self.plain)):
            for group in groups:
                lines.append(f"  {label:8} {group.count:,}: {group.reason}")
                lines += [f"             {path}" for path in group.paths]
        return lines


class Explanation(Reply):
    """The reply of `explain`: whether a path is in, and why."""

    vault: str
    path: str
    admitted: bool
    reason: str
    tier: str | None = None
    kind: str | None = None
    role: str | None = None

    def as_text(self) -> str:
        """One line: the path, `in` or `out`, and the reason."""
        return one_line(f"{located(self.vault, self.path)}: {'in' if self.admitted else 'out'}: {self.reason}")


def vault_status(vault: Vault, name: str, *, dream: bool, freshness: str, name_all: bool) -> VaultStatus:
    """Compares a vault's index with its files, without changing either."""
    with closing(vault.reader()) as reader, reader.frozen():
        meta, files, known = reader.meta(), reader.facts(), reader.known()
    skipped, pending, on_disk, refusal = [], 0, set(known), None
    try:
        scan = vault.perimeter.scan(force=bool(meta["forced"]))
        skipped, pending, on_disk = _still_there(vault, scan.skipped), vault.pending(scan, known), scan.admitted.keys()
    except RefusedError as error:
        refusal = str(error)
    skipped += [Skipped.from_stored(file.path, file.skipped) for file in files if file.skipped and file.path in on_disk]
    indexed = [file for file in files if not file.skipped]
    shown = [file for file in indexed if is_shown(file.tier)]
    return VaultStatus(
        name=name,
        path=str(vault.root),
        dream=dream,
        state=_index_state(is_complete=bool(meta["complete"]), has_files=bool(files), pending=pending),
        files=len(indexed),
        chunks=sum(file.chunks for file in indexed),
        private=len(indexed) - len(shown),
        pending=pending,
        kinds=dict(Counter(sorted(file.kind for file in indexed)).most_common()),
        freshness=freshness,
        index=str(vault.file),
        index_bytes=sum(file.stat().st_size for file in vault.file.parent.glob(f"{vault.file.name}*")),
        temporary=vault.temporary,
        skipped=_group_skipped(vault, skipped, name_all),
        plain=_group_by_reason(((file.path, file.problem) for file in shown if file.problem), name_all),
        refusal=refusal,
    )


def explain_file(vault: Vault, vault_name: str, path: str) -> Explanation:
    """Why a file is out, or how it is read and ranked. Raises BadInputError if there is no such file."""
    opened = vault.open(path)
    if isinstance(opened, Skipped):
        if opened.cause is SkipCause.MISSING:
            raise BadInputError(f"{path}: no such file in {vault.root}")
        return Explanation(vault=vault_name, path=path, admitted=False, reason=opened.reason)
    kind, tier = opened.document.kind, opened.tier.name
    role = role_of(path, kind, opened.document.text).name.lower()
    reason = ", ".join([f"read as {kind}", f"ranked as {role}", tier, *_remarks_on_content(opened)])
    return Explanation(vault=vault_name, path=path, admitted=True, reason=reason, tier=tier, kind=kind, role=role)


def explain_folder(vault: Vault, vault_name: str, path: str) -> Explanation:
    """Why a whole folder is out, or how many of its files are in and out. An empty `path` is the vault's root."""
    scan = vault.perimeter.scan(force=bool(path))
    prefix = f"{path}/" if path else ""
    files_in = sum(file.startswith(prefix) for file in scan.admitted)
    skipped_above = [each for each in scan.skipped if each.path.endswith("/") and prefix.startswith(each.path)]
    if skipped_above:
        reason = skipped_above[0].reason
    else:
        inside = _still_there(vault, [each for each in scan.skipped if each.path.startswith(prefix)])
        counts = Counter(each.short_reason for each in inside)
        files_out = [f"{count:,} out: {why}" for why, count in counts.most_common()]
        reason = "; ".join([f"{counted(files_in, 'file')} in", *files_out])
    return Explanation(vault=vault_name, path=path or ".", admitted=bool(files_in), reason=reason)


def _still_there(vault: Vault, skipped: list[Skipped]) -> list[Skipped]:
    """Git goes on listing a deleted file until that is committed, and a rule on names skips it without looking.

    A name with a backslash may be the spelling of one that is not UTF-8, which cannot be looked up.
    """
    return [each for each in skipped if "\\" in each.path or os.path.lexists(vault.root / each.path)]


def _index_state(*, is_complete: bool, has_files: bool, pending: int) -> str:
    if is_complete:
        return "behind" if pending else "current"
    return "partial" if has_files else "not indexed"


def _group_skipped(vault: Vault, skipped: list[Skipped], name_all: bool) -> list[SkippedGroup]:
    rows = []
    for each, tier in zip(skipped, vault.perimeter.tiers_by_name([each.path for each in skipped]), strict=True):
        is_named = tier is not Tier.PRIVATE_SENSITIVE and (name_all or not each.cause.is_do_not_extract)
        rows.append((each.path if is_named else "", each.reason if is_named and name_all else each.short_reason))
    return _group_by_reason(rows, name_all)


def _group_by_reason(paths_and_reasons: Iterable[tuple[str, str]], name_all: bool) -> list[SkippedGroup]:
    """One group for each reason, the largest first. An empty path is only counted."""
    paths_by_reason = defaultdict(list)
    for path, reason in sorted(paths_and_reasons):
        paths_by_reason[reason].append(path)
    most = None if name_all else _MOST_EXAMPLES
    groups = [
        SkippedGroup(reason=reason, count=len(paths), paths=list(filter(None, paths))[:most])
        for reason, paths in paths_by_reason.items()
    ]
    return sorted(groups, key=lambda group: (-group.count, group.reason))


def _remarks_on_content(opened: Released) -> list[str]:
    if not is_shown(opened.tier):
        return ["shown only with --private"]
    document, remarks = opened.document, []
    if document.outline.problem:
        remarks.append(f"by lines, because {document.outline.problem}")
    if document.dreams:
        remarks.append(counted(len(document.dreams), "dream"))
    return remarks + [f"flagged injection at line {line}" for line in opened.injections[:_MOST_EXAMPLES]]
