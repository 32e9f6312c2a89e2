"""Shows whatever an agent's target names, and answers a near miss with the nearest target, labelled as such.

An agent gives up on a tool after an error or two, so a slip should not cost it one.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal, TypeVar

from ...layers.answers.names import (
    MOST_CHOICES,
    AmbiguousSymbolError,
    MissError,
    NearestReply,
    NoSuchFileError,
    NoSuchLinesError,
    NotInFileError,
    UndefinedSymbolError,
    dotted,
    find_definition,
    is_name,
    likeness,
    nearest_defined_names,
    nearest_label,
    nearest_paths,
)
from ...layers.answers.read import ReadReply, listed_targets, passages, possible_targets
from ...layers.git.repositories import renamed_to
from ...layers.reply import Reply, located
from ...layers.request import Text, TextRequest
from ...layers.retrieval.corpus import Corpus, Scope
from ...layers.text.display import one_line
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.limits import DEFAULT_FOLD_TOKENS, MAX_READ_TARGETS, MAX_REPLY_BYTES
from ..actions import RequestContext
from .file_views import FoldRequest, ReadRequest, fold_path, joined, read_target, resolve_target
from .paths import SealGate, open_or_suggest, resolve_path

_Shown = TypeVar("_Shown")

_MOST_CHARS = 60_000
"""After this much, further targets are only named: clients cut a longer reply without a word."""
_MOST_CORRECTIONS = 3
"""A file may have moved, and its symbol be misspelt and defined twice."""
_LEAST_LAST_LINES = 20
_MODULE_ENDING = re.compile(r"(?:/(?:__init__|index|mod))?\.\w+\Z")
_VISIBLE = Scope(dreams=True)


class LookRequest(ReadRequest):
    """Asks for what some targets name, or for the nearest that there is. The reply is text alone."""

    focus: Text = ""
    view: Literal["lines", "code", "why", "impact"] = "code"
    """What to show. `code` differs from `lines` in giving the ridge of a whole file."""


def look(context: RequestContext, request: LookRequest) -> Reply:
    """Shows each target, or else the nearest one."""
    given = request.targets
    if all(re.fullmatch(r"[\d-]+", each) for each in given[1:]) and len(given) <= 3:  # `read a.py 3 9`
        given = [" ".join(given)]
    targets = [part for written in given for part in _split(context, request, written)]
    if len(targets) > MAX_READ_TARGETS:
        raise BadInputError(f"at most {MAX_READ_TARGETS} targets can be read at once")
    if request.view in ("why", "impact"):
        return _explain(context, request, targets)
    request, gate, chars = request.model_copy(update={"targets": targets}), SealGate(context), 0

    def read(written: str) -> ReadReply:
        nonlocal chars
        if chars > _MOST_CHARS:
            raise BadInputError(f"{written} was not read, since the reply is full; ask again for it")
        label, found = _or_nearest(context, written, lambda target: _show(context, request, gate, target))
        if label and found.passages:
            found.passages[0].label = label
        elif label:
            found.outlines = ["\n".join([label, *found.outlines])]
        chars += len(found.as_text())
        return found

    return joined(context, gate, targets, read)


def fold_nearest(context: RequestContext, request: FoldRequest) -> Reply:
    """Folds a file or a folder, or else the nearest one. `PATH#Symbol` is the file, with the symbol as its focus."""
    if (named := possible_targets(request.path)[0]).symbol and named.path:
        place = resolve_path(context.project, request.path, request.vault, request.cwd)
        if not os.path.lexists(place.on_disk):
            request = request.model_copy(update={"path": named.path, "focus": request.focus or named.symbol})
    label, folded = _or_nearest(
        context, request.path, lambda path: fold_path(context, request.model_copy(update={"path": path}))
    )
    return NearestReply(label=label, text=folded.as_text())


def _split(context: RequestContext, request: LookRequest, written: str) -> list[str]:
    """The targets in a text. It is one if it names a file, or something in a file, as it stands."""
    parts = listed_targets(written)
    if parts != [written]:
        with suppress(RidgelineError):
            if not any(each.symbol for each in possible_targets(written)):
                path = possible_targets(written)[0].path
                if not os.path.lexists(resolve_path(context.project, path, request.vault, request.cwd).on_disk):
                    return parts or [written]
            else:
                read_target(context, request, SealGate(context), written)
            return [written]
    return parts or [written]


def _or_nearest(context: RequestContext, target: str, show: Callable[[str], _Shown]) -> tuple[str, _Shown]:
    """Shows a target, or else the nearest one with a label that says so. If nothing is near, the miss is raised."""
    misses: list[MissError] = []
    others: list[str] = []
    while len(misses) <= _MOST_CORRECTIONS:
        try:
            return nearest_label(_causes(misses), target, others) if misses else "", show(target)
        except MissError as miss:
            misses.append(miss)
            if not (nearest := _nearest_targets(context, target, miss)):
                break
            target, *others = nearest[:MOST_CHOICES]
        except RefusedError:
            if misses or not (here := _in_this_checkout(context, target)):
                raise
            misses.append(MissError(f"{possible_targets(target)[0].path} is not on this machine"))
            target = here
    if isinstance(misses[-1], NotInFileError):
        raise BadInputError(f"{_causes(misses)}; fold {misses[-1].where} lists what it defines")
    raise BadInputError(_causes(misses[:1]))


def _in_this_checkout(context: RequestContext, written: str) -> str:
    """The project's own spelling of a target whose path is from a container, CI or another's machine, if it has one."""
    path = possible_targets(written)[0].path
    if not os.path.isabs(path) or os.path.lexists(path):
        return ""
    endings = (path[slash.end() :] for slash in re.finditer("/+", path))
    found = next((each for each in endings if os.path.isfile(context.project.root / each)), "")
    return found and found + written.removeprefix(path)


def _causes(misses: list[MissError]) -> str:
    return "; ".join(miss.cause for miss in misses)


def _show(context: RequestContext, request: LookRequest, gate: SealGate, target: str) -> ReadReply:
    if len(possible_targets(target)) == 1:
        with suppress(RidgelineError):  # it may be a bare name or a memory, and `read` explains any other error
            if request.view == "code" or resolve_path(context.project, target, request.vault, request.cwd).is_folder:
                shared = request.model_dump(mode="json", include={*TextRequest.model_fields, "vault", "focus"})
                folded = fold_path(context, FoldRequest(path=target, tokens=DEFAULT_FOLD_TOKENS, **shared))
                where = located(folded.vault, folded.path)
                heading = f"{one_line(where)}\n" if len(request.targets) > 1 or where != target.rstrip("/") else ""
                return ReadReply(passages=[], notes=[], errors=[], outlines=[heading + folded.as_text()])
    return read_target(context, request, gate, target, widen=True)


def _explain(context: RequestContext, request: LookRequest, targets: list[str]) -> Reply:
    """The `why` of each target, or the `impact` of all. They are imported here, since most reads need neither."""

    def located_target(target: str) -> str:
        place, named = resolve_target(context, request, target)
        if not place.is_folder:
            passages(place.member.name, False, named, open_or_suggest(context, place, request.private))
        return target

    labels, meant = zip(*(_or_nearest(context, target, located_target) for target in targets), strict=True)
    reply = NearestReply(label="\n".join(filter(None, labels)), text="")
    budget = MAX_REPLY_BYTES - reply.size("text") - 1
    if request.view == "why":
        from .why import explain_target

        each = (explain_target(context, request.model_copy(update={"targets": [target]}), budget) for target in meant)
        reply.text = "\n\n".join(why.as_text() for why in each)
    else:
        from ...layers.impact.reply import within_budget
        from .impact import impact_of_targets

        impact = impact_of_targets(context, request.model_copy(update={"targets": list(meant)}))
        reply.text = within_budget(impact, budget, "text").as_text()
    return reply


def _nearest_targets(context: RequestContext, written: str, miss: MissError) -> list[str]:
    """The targets that may have been meant, likeliest first."""
    if isinstance(miss, NoSuchLinesError):
        return [_nearest_lines(miss)]
    if isinstance(miss, AmbiguousSymbolError):
        return miss.targets
    context.refresh()
    if isinstance(miss, NoSuchFileError):
        return _moved_file(context, written, miss)
    with context.project.searching() as searcher:
        if isinstance(miss, NotInFileError):
            return _only_definition(searcher.corpus, miss.symbol) + [f"{miss.where}#{name}" for name in miss.similar]
        if isinstance(miss, UndefinedSymbolError):
            elsewhere = _only_definition(searcher.corpus, miss.symbol) if miss.similar else []
            return elsewhere + miss.similar or _respelt_symbols(searcher.corpus, miss.symbol)
    return []


def _nearest_lines(miss: NoSuchLinesError) -> str:
    """The range put in order or, if it lies past the end, as many of the last lines."""
    first, last = max(miss.first, 1), max(miss.last, 1)
    if first > miss.line_count:
        count = max(last - first + 1, _LEAST_LAST_LINES)
        first = max(miss.line_count - count + 1, 1)
    return f"{miss.where}:{first}-{min(last, miss.line_count)}"


def _only_definition(corpus: Corpus, symbol: str) -> list[str]:
    """The symbol's target, if just one file defines it."""
    with suppress(MissError):
        file, name = find_definition(corpus, _VISIBLE, symbol)
        return [f"{located(file.source.name, file.path)}#{name}"]
    return []


def _respelt_symbols(corpus: Corpus, symbol: str) -> list[str]:
    """Defined symbols that are spelt nearly so: with the same owner where it has them, else with any."""
    owner, dot, name = dotted(symbol).rpartition(".")
    similar = nearest_defined_names(corpus, _VISIBLE, name)
    owned = [target for each in similar for target in _only_definition(corpus, f"{owner}{dot}{each}")]
    return owned if owner and owned else [f"#{each}" for each in similar]


def _moved_file(context: RequestContext, written: str, miss: NoSuchFileError) -> list[str]:
    """Targets in the files that a missing path may mean. What is written like a name may mean a symbol instead."""
    target = possible_targets(written)[0]
    lines_or_symbol = written.removeprefix(target.path)
    root = next(member.vault.root for member in context.project.members() if member.name == miss.vault)
    renamed = renamed_to(root, miss.path)
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        files = _visible_paths(corpus, miss.vault)
        if renamed in files:
            paths = [renamed]
        elif modules := _files_of_module(written, files):
            return [located(miss.vault, path) for path in modules]
        elif _is_like_a_symbol(written, target.path, files) and (symbols := _respelt_symbols(corpus, written)):
            return symbols
        else:
            paths = nearest_paths(miss.path, files if lines_or_symbol else files | _folders_of(files))
        if target.symbol:
            name = dotted(target.symbol).rpartition(".")[2]
            defining = {file.path for file in corpus.defining(name)} & files
            if defining.intersection(paths):
                paths = [path for path in paths if path in defining]
            elif elsewhere := _only_definition(corpus, target.symbol):
                return elsewhere
            elif defining:
                paths = sorted(defining, key=lambda path: (-likeness(miss.path, path), path))
    return [f"{located(miss.vault, path)}{lines_or_symbol}" for path in paths]


def _files_of_module(written: str, files: set[str]) -> list[str]:
    """The files that a name such as `shop.cart` or `shop::cart` is imported from."""
    ending = "/" + dotted(written).removeprefix("crate.").replace(".", "/")
    if not is_name(written) or ending.count("/") < 2:
        return []
    return sorted(path for path in files if _MODULE_ENDING.sub("", f"/{path}").endswith(ending))


def _is_like_a_symbol(written: str, path: str, files: set[str]) -> bool:
    """Whether `written` could be a name, while its `path` has neither an extension nor a stem that a file has."""
    stem, extension = os.path.splitext(path)
    mark = extension or f"/{stem}."
    return is_name(written) and not any(mark in f"/{file}" for file in files)


def _folders_of(files: set[str]) -> set[str]:
    innermost = {PurePosixPath(file).parent for file in files}
    return {str(above) for folder in innermost for above in (folder, *folder.parents)} - {"."}


def _visible_paths(corpus: Corpus, vault: str) -> set[str]:
    visible = Scope([vault], dreams=True).files(corpus)
    return {file.path for file in corpus.files if visible[file.number]}
