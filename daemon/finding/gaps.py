"""What an index lacks that a miss may be due to: files that were skipped, have no outline, or keep changing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

from ...layers.perimeter.admitted import Admitted, Skipped, is_source, read_admitted
from ...layers.reply import located
from ...layers.retrieval.corpus import Corpus, File, Source
from ...layers.retrieval.scope import Scope
from ...layers.text.decoding import decode
from ...layers.text.escapes import one_line
from ...layers.text.phrases import counted
from ...layers.tiers import is_shown
from ...vaults.index.reader import FileFacts
from ..context import RequestContext
from ..project import NamedVault

_MOST_NAMED = 3
_LONGEST_PATH = 60
_LONGEST_REASON = 40
_FACTS: WeakKeyDictionary[Source, tuple[object, list[FileFacts]]] = WeakKeyDictionary()
"""For each loaded index, its state and the files that had no outline then. Finding them reads a whole table."""


def miss_notes(context: RequestContext, corpus: Corpus, scope: Scope, *, with_busy: bool = True) -> list[str]:
    """Names the files in scope that could hold an answer and were not searched, source code first."""
    in_paths = scope.path_filter()
    found = []
    for member, source in _members_in_scope(context, corpus, scope):
        stored = (Skipped.from_stored(each.path, each.skipped) for each in _without_outline(source) if each.skipped)
        skipped = [*member.vault.oversized.values(), *stored]
        reasons = {each.path: each.short_reason for each in skipped if each.cause.hides_text}
        if with_busy:
            busy = member.refresher.busy.held() - reasons.keys()
            shown = scope.files(corpus) if busy else ()
            busy = {path for path in busy if path in source.files and shown[source.files[path].number]}
            reasons |= dict.fromkeys(busy, "its latest changes")
        for path, reason in reasons.items():
            is_visible = is_shown(member.vault.perimeter.tier_by_name(path), private=scope.private)
            if is_visible and not path.startswith(source.shadowed) and (in_paths is None or in_paths(path)):
                found.append((not is_source(path), located(member.name, path), reason))
    if not found:
        return []
    named = [f"{_ending(path)} ({reason[:_LONGEST_REASON]})" for _, path, reason in sorted(found)[:_MOST_NAMED]]
    if len(found) > len(named):
        named.append(f"{counted(len(found) - len(named), 'other')} that status --skipped names")
    return [one_line(f"not searched: {', '.join(named)}")]


def files_by_lines(corpus: Corpus, scope: Scope) -> list[File]:
    """The files in scope that are indexed by lines alone, since parsing them failed."""
    shown = scope.files(corpus)
    files = (source.files[each.path] for source in corpus.sources for each in _without_outline(source) if each.problem)
    return [file for file in files if shown[file.number]]


def index_busy_files(context: RequestContext, could_match: Callable[[str], bool]) -> set[tuple[str, str]]:
    """Indexes the held-back files whose present text passes the test. Returns the others, each as its vault and path.

    Reading a file takes a thousandth of the time of indexing it, so only a question about it pays for that.
    """
    others = set()
    for member in context.project.members():
        refresher = member.refresher
        for admitted in member.vault.perimeter.admit_all(refresher.busy.held()):
            text = None
            if isinstance(admitted, Admitted):
                with suppress(OSError):
                    text = decode(read_admitted(member.vault.root, admitted)) or ""
            if text is None or could_match(text):
                refresher.reindex([admitted.path])
            else:
                others.add((member.name, admitted.path))
    return others


def _members_in_scope(context: RequestContext, corpus: Corpus, scope: Scope) -> Iterator[tuple[NamedVault, Source]]:
    sources = {source.name: source for source in corpus.sources}
    for member in context.project.members():
        is_wanted = member.name in (scope.vaults or sources) and (scope.dreams or not member.dream)
        if is_wanted and member.name in sources:
            yield member, sources[member.name]


def _without_outline(source: Source) -> list[FileFacts]:
    if source not in _FACTS or _FACTS[source][0] != source.state:
        _FACTS[source] = source.state, source.reader.without_outline()
    return _FACTS[source][1]


def _ending(path: str) -> str:
    return path if len(path) <= _LONGEST_PATH else f"…{path[-_LONGEST_PATH:]}"
