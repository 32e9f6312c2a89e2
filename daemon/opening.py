"""The channels that show a file as it is on disk: `read` and `fold`."""

import os
from contextlib import suppress
from pathlib import Path

from ..layers.answers.folding import Folded, fold_file, fold_files, ground_of
from ..layers.answers.reading import Passage, Reading, Target, passages, readings_of
from ..layers.answers.reply import located
from ..layers.parsing.outline import Outline
from ..layers.perimeter.admission import MISSING
from ..layers.perimeter.opening import Skipped
from ..layers.perimeter.release import Released, strictest_shown
from ..layers.retrieval.scope import Scope
from ..vaults.errors import BadInputError, RefusedError, RidgelineError
from ..vaults.limits import DEFAULT_FOLD_TOKENS
from .call import Call
from .places import Place, place_of
from .requests import FoldRequest, ReadRequest

_MOST_CHOICES = 5


def read(call: Call, request: ReadRequest) -> Reading:
    found: list[Passage] = []
    notes: list[str] = []
    errors: list[RidgelineError] = []
    for written in request.targets:
        try:
            place, target = _target(call, request, written)
            member = place.member
            shown, remarks = passages(member.name, member.dream, target, released_at(place, request.private))
        except RidgelineError as error:
            errors.append(error)
        else:
            found += shown
            notes += remarks
    if not found:
        raise errors[0]
    return Reading(passages=found, notes=notes, errors=list(map(str, errors)))


def fold(call: Call, request: FoldRequest) -> Folded:
    place = place_of(call.project, request.path, request.vault, request.cwd)
    name = place.member.name
    if place.on_disk.is_symlink() or not os.path.isdir(place.on_disk):
        folded = fold_file(name, place.path, released_at(place, request.private), request.tokens, request.focus)
        folded.notes += ["this vault holds dreams: ideas that nobody verified"] * place.member.dream
        return folded

    def outline_of(path: str) -> tuple[Outline, str] | None:
        with suppress(RidgelineError):
            return ground_of(released_at(Place(place.member, path), request.private))

    notes = call.catch_up()
    with call.project.searching() as searcher:
        shown = Scope([name], dreams=True, private=request.private).files(searcher.corpus)
        prefix = f"{place.path}/" if place.path else ""
        files = [file for file in searcher.corpus.files if shown[file.number] and file.path.startswith(prefix)]
        tokens = request.tokens or DEFAULT_FOLD_TOKENS
        folded = fold_files(searcher, (name, place.path or "."), files, outline_of, tokens, request.focus)
    folded.notes += notes
    return folded


def released_at(place: Place, private: bool) -> Released:
    """Raises unless the asker may see the file."""
    where = located(place.member.name, place.path or ".")
    if os.path.isdir(place.on_disk) and not place.on_disk.is_symlink():
        raise BadInputError(f"{where} is a folder; fold gives a map of it")
    opened = place.member.vault.open(place.path)
    if isinstance(opened, Skipped):
        if opened.reason == MISSING:
            raise BadInputError(f"{where}: no such file in {place.member.vault.root}")
        raise RefusedError(f"{where} is not shown: {opened.reason}")
    if opened.tier > strictest_shown(private):
        raise RefusedError(f"{where} is {opened.tier.name}; a person can see it with --private, at a terminal")
    return opened


def _target(call: Call, request: ReadRequest, written: str) -> tuple[Place, Target]:
    """The first reading of `written` that names a file. Without a path, the index says where the symbol is."""
    readings = readings_of(written)
    if not readings[0].path and readings[0].symbol:
        return _defined(call, request, readings[0].symbol)
    places = [place_of(call.project, reading.path, request.vault, request.cwd) for reading in readings]
    for place, reading in zip(places, readings, strict=True):
        if os.path.lexists(place.on_disk):
            return place, reading._replace(path=place.path)
    if all(part.isidentifier() for part in written.split(".")):
        with suppress(_UndefinedError):
            return _defined(call, request, written)
    if ":" in readings[0].path and os.path.isfile(call.project.root / Path(written.partition(":")[0])):
        raise BadInputError(f"cannot understand {written}; write PATH:START-END or PATH#Symbol")
    return places[0], readings[0]._replace(path=places[0].path)


class _UndefinedError(BadInputError):
    pass


def _defined(call: Call, request: ReadRequest, symbol: str) -> tuple[Place, Target]:
    call.catch_up()
    name = symbol.rpartition(".")[2]
    with call.project.searching() as searcher:
        corpus = searcher.corpus
        shown = Scope([request.vault] if request.vault else [], dreams=True, private=request.private).files(corpus)
        files = [file for file in corpus.defining(name) if shown[file.number]]
        if name != symbol:
            files = [f for f in files if any(f".{corpus.symbol(at)}".endswith(f".{symbol}") for at in f.defines[name])]
    if not files:
        raise _UndefinedError(f"nothing defines {symbol}; query finds what is only similar")
    if len(files) > 1:
        files.sort(key=lambda file: (file.stored.role, file.path))
        choices = ", ".join(f"{located(file.source.name, file.path)}#{symbol}" for file in files[:_MOST_CHOICES])
        raise BadInputError(f"{len(files)} files define {symbol}; name one, such as {choices}")
    member = next(member for member in call.project.members() if member.name == files[0].source.name)
    return Place(member, files[0].path), Target(files[0].path, symbol=symbol)
