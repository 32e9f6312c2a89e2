"""Opens files as a commit has them, and tells which symbols differ between two versions."""

from ..git.repositories import Repository, read_blobs, read_versions
from ..indexing.extract import Blob
from ..indexing.parse_cache import Opened
from ..indexing.visible_files import VisibleFiles
from ..parsing.outline import Document
from ..perimeter.admitted import size_limit
from ..text.decoding import split_lines


def versions_at(
    visible: VisibleFiles, revision: str, paths: list[str], owner: Repository | None = None
) -> dict[str, Opened]:
    """Those of the files that a revision of `owner`, or else of the root, has. They pass the same gate as any text."""
    if owner:
        versions = read_blobs(owner.folder, [f"{revision}:./{owner.inside(path)}" for path in paths])
    else:
        versions = read_versions(visible.root, [(revision, path) for path in paths])
    blobs = []
    for path, data in zip(paths, versions, strict=True):
        if data is not None and len(data) <= size_limit(path):
            admitted = visible.perimeter.past_version(path, len(data), visible.rule_tier(path))
            blobs.append(Blob(admitted, data, visible.perimeter.default_tier))
    return {blob.admitted.path: each for blob, each in zip(blobs, visible.open(blobs), strict=True)}


def changed_symbols(old: Document | None, new: Document) -> tuple[str, ...]:
    """Names the symbols that changed, then the new ones after `+` and those that are gone after `-`."""
    before, after = _own_lines(old) if old else {}, _own_lines(new)
    changed = [name for name in after if name in before and before[name] != after[name]]
    gone = [name for name in before if name not in after]
    if new.outline.error_line is not None or new.outline.problem:  # what was not parsed may only seem to be gone
        gone = [name for name in gone if name.rpartition(".")[2] not in new.text]
    added = [name for name in after if name not in before]
    return (*changed, *(f"+{name}" for name in _outermost(added)), *(f"-{name}" for name in _outermost(gone)))


def _outermost(names: list[str]) -> list[str]:
    """Leaves out the symbols whose parent is in the list too."""
    known = set(names)
    return [name for name in names if name.rpartition(".")[0] not in known and name.rpartition(" > ")[0] not in known]


def _own_lines(document: Document) -> dict[str, list[str]]:
    """Each symbol's lines, less those of the symbols inside it."""
    lines = list(map(str.rstrip, split_lines(document.text)))
    symbols = [(symbol.qualified, symbol.start - 1, symbol.end) for symbol in document.outline.symbols]
    own: dict[str, list[str]] = {name: [] for name, _, _ in symbols}
    for name, start, end in reversed(symbols):
        span = lines[start:end]
        own[name] += filter(None, span)
        lines[start:end] = [""] * len(span)
    return own
