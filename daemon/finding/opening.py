"""The channels that show a file as it is on disk: `read` and `fold`."""

import os
from contextlib import suppress

from ...layers.answers.folding import Folded, fold_file, fold_files, ground_of
from ...layers.answers.reading import Passage, Reading, Target, passages, readings_of
from ...layers.answers.reply import located
from ...layers.answers.spelling import dotted, is_name
from ...layers.parsing.outline import Outline
from ...layers.perimeter.admission import MISSING
from ...layers.perimeter.opening import Skipped
from ...layers.perimeter.release import Released, strictest_shown
from ...layers.retrieval.corpus import Corpus, File
from ...layers.retrieval.scope import Scope
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.limits import DEFAULT_FOLD_TOKENS
from ..call import Call
from ..project import MEMORY
from ..requests import FoldRequest, ReadRequest
from .places import Place, place_of
from .withholding import SealGate

_MOST_CHOICES = 5


class _UndefinedError(BadInputError):
    pass


def read(call: Call, request: ReadRequest) -> Reading:
    found: list[Passage] = []
    notes: list[str] = []
    errors: list[RidgelineError] = []
    gate = SealGate(call)
    for written in request.targets:
        try:
            if request.vault == MEMORY or written.startswith(f"{MEMORY}:"):
                from ..memory.recalling import read_memory  # few reads need it

                found.append(read_memory(call, written))
                continue
            place, target = _target(call, request, written)
            member = place.member
            flags = gate.require_intact(place)
            opened = _opened(call, place, request.private, written if is_name(written) else "")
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
    return Reading(passages=found, notes=gate.notes + notes, errors=list(map(str, errors)))


def fold(call: Call, request: FoldRequest) -> Folded:
    place = place_of(call.project, request.path, request.vault, request.cwd)
    name = place.member.name
    warnings = ["this vault holds dreams: ideas that nobody verified"] * place.member.dream
    gate = SealGate(call)
    if not place.is_folder:
        gate.require_intact(place)
        folded = fold_file(name, place.path, _opened(call, place, request.private), request.tokens, request.focus)
        folded.notes += gate.notes + warnings
        return folded

    def outline_of(path: str) -> tuple[Outline, str] | None:
        with suppress(RidgelineError):
            return ground_of(released_at(Place(place.member, path), request.private))

    notes = call.catch_up()
    with call.project.searching() as searcher:
        scope = gate.narrowed(Scope([name], dreams=True, private=request.private), searcher.corpus)
        shown = scope.files(searcher.corpus)
        prefix = f"{place.path}/" if place.path else ""
        files = [file for file in searcher.corpus.files if shown[file.number] and file.path.startswith(prefix)]
        tokens = request.tokens or DEFAULT_FOLD_TOKENS
        folded = fold_files(searcher, (name, place.path or "."), files, outline_of, tokens, request.focus)
    folded.notes += gate.notes + notes + warnings
    return folded


def released_at(place: Place, private: bool) -> Released:
    """Raises unless the asker may see the file."""
    where = located(place.member.name, place.path or ".")
    if place.is_folder:
        raise BadInputError(f"{where} is a folder; fold gives a map of it")
    opened = place.member.vault.open(place.path)
    if isinstance(opened, Skipped):
        if opened.reason == MISSING:
            raise BadInputError(f"{where}: no such file in {place.member.vault.root}")
        raise RefusedError(f"{where} is not shown: {opened.reason}")
    if opened.tier > strictest_shown(private):
        raise RefusedError(f"{where} is {opened.tier.name}; a person can see it with --private, at a terminal")
    return opened


def _opened(call: Call, place: Place, private: bool, name: str = "") -> Released:
    """A path that is not there is often right but for its folder, so files of that name are offered.

    `name` is what was written, where that may as well have meant a symbol.
    """
    if not os.path.lexists(place.on_disk):
        if namesakes := _namesakes(call, place, private):
            raise BadInputError(f"{located(place.member.name, place.path)}: no such file; did you mean {namesakes}?")
        if name:
            raise BadInputError(f"no file or symbol has the name {name}; query finds what is only similar")
    return released_at(place, private)


def _namesakes(call: Call, place: Place, private: bool) -> str:
    """From the index as it stands, since a slip must not start a first one. Each is then checked on the disk."""
    members = {member.name: member for member in call.project.members()}
    ending = f"/{place.on_disk.name.lower()}"
    with call.project.searching() as searcher:
        files = [file for file in searcher.corpus.files if file.alive and f"/{file.path.lower()}".endswith(ending)]
    files.sort(key=lambda file: (-_shared_names(place.path.split("/"), file), file.stored.role, file.path))
    found = []
    for file in files[:_MOST_CHOICES]:
        with suppress(RidgelineError):
            released_at(Place(members[file.source.name], file.path), private)
            found.append(located(file.source.name, file.path))
    return ", ".join(found)


def _shared_names(names: list[str], file: File) -> int:
    return len({name.lower() for name in names}.intersection(file.module))


def _target(call: Call, request: ReadRequest, written: str) -> tuple[Place, Target]:
    """The first reading of `written` that names a file. Without a path, the index says where the symbol is."""
    readings = readings_of(written)
    if not readings[0].path and readings[0].symbol:
        return _defined(call, request, readings[0].symbol)
    places = [place_of(call.project, reading.path, request.vault, request.cwd) for reading in readings]
    for place, reading in zip(places, readings, strict=True):
        if os.path.lexists(place.on_disk):
            return place, reading._replace(path=place.path)
    if is_name(written):
        with suppress(_UndefinedError):
            return _defined(call, request, written)
    if ":" in readings[0].path and os.path.isfile(call.project.root / written.partition(":")[0]):
        raise BadInputError(f"cannot understand {written}; write PATH:START-END or PATH#Symbol")
    return places[0], readings[0]._replace(path=places[0].path)


def _defined(call: Call, request: ReadRequest, symbol: str) -> tuple[Place, Target]:
    call.catch_up()
    with call.project.searching() as searcher:
        corpus = searcher.corpus
        shown = Scope([request.vault] if request.vault else [], dreams=True, private=request.private).files(corpus)
        names = dotted(symbol).split(".")
        files, inner = _definers(corpus, [file for file in corpus.defining(names[-1]) if shown[file.number]], names)
    if not files:
        raise _UndefinedError(f"nothing defines {symbol}; query finds what is only similar")
    if len(files) > 1:
        files.sort(key=lambda file: (file.stored.role, file.path))
        choices = ", ".join(f"{located(file.source.name, file.path)}#{inner}" for file in files[:_MOST_CHOICES])
        raise BadInputError(f"{len(files)} files define {symbol}; name one, such as {choices}")
    member = next(member for member in call.project.members() if member.name == files[0].source.name)
    return Place(member, files[0].path), Target(files[0].path, symbol=inner)


def _definers(corpus: Corpus, files: list[File], names: list[str]) -> tuple[list[File], str]:
    """Which of `files` a qualified name means, and what is left of it once its modules or packages are taken off."""
    name = names[-1]
    for outer in range(len(names)):
        inner = ".".join(names[outer:])
        fitting = {
            file: _shared_names(names[:outer], file)
            for file in files
            if (not outer or names[outer - 1].lower() in file.module)
            and (inner == name or any(f".{corpus.symbol(at)}".endswith(f".{inner}") for at in file.defines[name]))
        }
        if fitting:
            most = max(fitting.values())
            return [file for file, shared in fitting.items() if shared == most], inner
    return [], ""
