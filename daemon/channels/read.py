"""The channels that show a file as it is on disk: `read` and `fold`."""

import os
from contextlib import suppress

from pydantic import Field

from ...layers.answers.qualified_names import dotted, is_name
from ...layers.answers.read import Passage, ReadReply, Target, passages, possible_targets
from ...layers.reply import located
from ...layers.retrieval.corpus import Corpus, File
from ...layers.retrieval.scope import Scope
from ...vaults.errors import BadInputError, RidgelineError
from ...vaults.limits import MAX_READ_TARGETS
from ..context import Action, Actions, RequestContext
from ..paths import MOST_CHOICES, VaultPath, count_shared_names, open_or_suggest, resolve_path
from ..project import MEMORY
from ..requests import Name, TextRequest
from ..seal_gate import SealGate


class ReadRequest(TextRequest):
    targets: list[Name] = Field(min_length=1, max_length=MAX_READ_TARGETS)
    vault: Name | None = None


class _UndefinedError(BadInputError):
    pass


def read(context: RequestContext, request: ReadRequest) -> ReadReply:
    found: list[Passage] = []
    notes: list[str] = []
    errors: list[RidgelineError] = []
    gate = SealGate(context)
    for written in request.targets:
        try:
            if request.vault == MEMORY or written.startswith(f"{MEMORY}:"):
                from ..recall import read_memory  # few reads need it

                found.append(read_memory(context, written))
                continue
            place, target = _target(context, request, written)
            member = place.member
            flags = gate.require_intact(place)
            opened = open_or_suggest(context, place, request.private, written if is_name(written) else "")
            shown, remarks = passages(member.name, member.dream, target, opened)
            for passage in shown:
                passage.flags += flags
        except RidgelineError as error:
            errors.append(error)
        else:
            found += shown
            notes += remarks
    if len(errors) == len(request.targets):
        raise errors[0]
    return ReadReply(passages=found, notes=gate.notes + notes, errors=list(map(str, errors)))


def _target(context: RequestContext, request: ReadRequest, written: str) -> tuple[VaultPath, Target]:
    """The first reading of `written` that names a file. Without a path, the index says where the symbol is."""
    readings = possible_targets(written)
    if not readings[0].path and readings[0].symbol:
        return _defined(context, request, readings[0].symbol)
    places = [resolve_path(context.project, reading.path, request.vault, request.cwd) for reading in readings]
    for place, reading in zip(places, readings, strict=True):
        if os.path.lexists(place.on_disk):
            return place, reading._replace(path=place.path)
    if is_name(written):
        with suppress(_UndefinedError):
            return _defined(context, request, written)
    if ":" in readings[0].path and os.path.isfile(context.project.root / written.partition(":")[0]):
        raise BadInputError(f"cannot understand {written}; write PATH:START-END or PATH#Symbol")
    return places[0], readings[0]._replace(path=places[0].path)


def _defined(context: RequestContext, request: ReadRequest, symbol: str) -> tuple[VaultPath, Target]:
    context.catch_up()
    with context.project.searching() as searcher:
        corpus = searcher.corpus
        shown = Scope([request.vault] if request.vault else [], dreams=True, private=request.private).files(corpus)
        names = dotted(symbol).split(".")
        files, inner = _definers(corpus, [file for file in corpus.defining(names[-1]) if shown[file.number]], names)
    if not files:
        raise _UndefinedError(f"nothing defines {symbol}; query finds what is only similar")
    if len(files) > 1:
        files.sort(key=lambda file: (file.stored.role, file.path))
        choices = ", ".join(f"{located(file.source.name, file.path)}#{inner}" for file in files[:MOST_CHOICES])
        raise BadInputError(f"{len(files)} files define {symbol}; name one, such as {choices}")
    member = next(member for member in context.project.members() if member.name == files[0].source.name)
    return VaultPath(member, files[0].path), Target(files[0].path, symbol=inner)


def _definers(corpus: Corpus, files: list[File], names: list[str]) -> tuple[list[File], str]:
    """Which of `files` a qualified name means, and what is left of it once its modules or packages are taken off."""
    name = names[-1]
    for outer in range(len(names)):
        inner = ".".join(names[outer:])
        fitting = {
            file: count_shared_names(names[:outer], file)
            for file in files
            if (not outer or names[outer - 1].lower() in file.module)
            and (inner == name or any(f".{corpus.symbol(at)}".endswith(f".{inner}") for at in file.defines[name]))
        }
        if fitting:
            most = max(fitting.values())
            return [file for file, shared in fitting.items() if shared == most], inner
    return [], ""


ACTIONS: Actions = {"read": Action(ReadRequest, read)}
