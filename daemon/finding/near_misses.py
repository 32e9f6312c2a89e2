"""Shows whatever an agent's target names, and answers a near miss with the nearest target, labelled as such.

An agent gives up on a tool after an error or two, so a slip should not cost it one.
"""

import os
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal

from ...layers.answers.definitions import dotted, find_definition, is_name
from ...layers.answers.misses import (
    MOST_CHOICES,
    AmbiguousSymbolError,
    MissError,
    NoSuchFileError,
    NoSuchLinesError,
    NotInFileError,
    UndefinedSymbolError,
)
from ...layers.answers.nearest import NearestReply, likeness, nearest_defined_names, nearest_paths
from ...layers.answers.read import possible_targets
from ...layers.renames import renamed_to
from ...layers.reply import Reply, located
from ...layers.retrieval.corpus import Corpus
from ...layers.retrieval.scope import Scope
from ...vaults.errors import BadInputError, RidgelineError
from ...vaults.limits import DEFAULT_FOLD_TOKENS, MAX_REPLY_BYTES
from ..context import RequestContext
from ..requests import Name, Request, Text
from .file_views import FoldRequest, ReadRequest, fold_path, read_targets

_MOST_CORRECTIONS = 3
"""A file may have moved, and its symbol be misspelt and defined twice."""
_LEAST_LAST_LINES = 20
_VISIBLE = Scope(dreams=True)


class LookRequest(Request):
    """Asks for the lines or the symbol that a target names, or for the ridge of a bare file or folder."""

    target: Name
    focus: Text = ""
    view: Literal["code", "why", "impact"] = "code"
    """What to show of the target."""


def look(context: RequestContext, request: LookRequest) -> Reply:
    """Shows the target, or else the nearest one. If nothing is near, the first miss is raised."""
    misses: list[MissError] = []
    target, others = request.target, []
    while len(misses) <= _MOST_CORRECTIONS:
        label = NearestReply(miss=_causes(misses), target=target, others=others, text="") if misses else None
        try:
            shown = _show(context, request, target, MAX_REPLY_BYTES - (label.size("text") if label else 0))
        except MissError as miss:
            misses.append(miss)
            if not (nearest := _nearest_targets(context, target, miss)):
                break
            target, *others = nearest[:MOST_CHOICES]
        else:
            return label.model_copy(update={"text": shown.as_text()}) if label else shown
    if isinstance(misses[-1], NotInFileError):
        raise BadInputError(f"{_causes(misses)}; read {misses[-1].where} lists what it defines")
    raise BadInputError(_causes(misses[:1]))


def _causes(misses: list[MissError]) -> str:
    return "; ".join(miss.cause for miss in misses)


def _show(context: RequestContext, request: LookRequest, target: str, budget: int) -> Reply:
    """`budget` is for the views that have a cap in bytes. They are imported here, since most reads need neither."""
    shared = request.model_dump(mode="json", include=set(Request.model_fields))
    if request.view == "why":
        from .why import explain_target

        return explain_target(context, ReadRequest(targets=[target], **shared), budget)
    if request.view == "impact":
        from ...layers.impact.reply import within_budget
        from .impact import impact_of_targets

        return within_budget(
            impact_of_targets(context, ReadRequest(targets=[target], **shared)), budget, request.format
        )
    if len(possible_targets(target)) == 1:
        with suppress(RidgelineError):  # it may be a bare name or a memory, and `read` explains any other error
            fold = FoldRequest(path=target, tokens=DEFAULT_FOLD_TOKENS, focus=request.focus, **shared)
            return fold_path(context, fold)
    return read_targets(context, ReadRequest(targets=[target], **shared))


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
            return _respelt_symbols(searcher.corpus, miss.symbol)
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
