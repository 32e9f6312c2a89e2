"""Finds the file that a request's target means, opens it within the tiers, and turns to the nearest after a miss."""

import glob
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pydantic import AliasChoices, Field

from ...layers.answers.misses import (
    MOST_CHOICES,
    ONLY_SIMILAR,
    MissError,
    NoSuchFileError,
    NoSuchSymbolError,
    files_named_like,
    in_checkout,
    nearest_defined_names,
    nearest_label,
)
from ...layers.answers.read import find_definition, likeliest_file, passages
from ...layers.answers.targets import Target, is_name, last_name, possible_targets
from ...layers.git.repositories import renamed_to
from ...layers.perimeter.admitted import Skipped
from ...layers.perimeter.release import Released
from ...layers.request import Name, Names, TextRequest
from ...layers.retrieval.corpus import Scope
from ...vaults.errors import BadInputError, RefusedError, RidgelineError
from ...vaults.index.skip_causes import SkipCause
from ...vaults.tiers import is_shown
from ..context import RequestContext
from .gaps import files_by_lines, index_busy_files, miss_notes
from .paths import VaultPath, resolve_path

_Shown = TypeVar("_Shown")

_MOST_CORRECTIONS = 3
"""A file may have moved, and its symbol be misspelt and defined twice."""


class ReadRequest(TextRequest):
    """Names some lines, symbols, memories or commits."""

    targets: Names = Field(validation_alias=AliasChoices("targets", "target"))
    vault: Name | None = None


class TargetFinder:
    """Finds the targets of one request, in the `vault` that it names or else in any."""

    def __init__(self, context: RequestContext, request: TextRequest, vault: str | None = None) -> None:
        self.context, self.private, self.vault = context, request.private, vault
        self._project, self._cwd = context.project, request.cwd
        self._scope = Scope([vault] if vault else [], dreams=True, private=request.private)

    def resolve(self, written: str) -> tuple[VaultPath, Target]:
        """The first meaning of `written` that names a file. The index finds a symbol or a file that is named alone."""
        targets = possible_targets(written)
        likeliest = targets[0]
        if not likeliest.path and likeliest.symbol:
            return self._locate(likeliest.symbol)
        places = [self.place(target.path) for target in targets]
        for place, target in zip(places, targets, strict=True):
            if place.is_folder and target.symbol:
                return self._locate(target.symbol, place)
            if place.exists:
                return place, target._replace(path=place.path)
        if (place := self.completed(likeliest.path)).exists:
            return place, likeliest._replace(path=place.path)
        if is_name(written):
            with suppress(NoSuchSymbolError):
                return self._locate(written)
        if ":" in likeliest.path and os.path.isfile(self._project.root / written.partition(":")[0]):
            raise BadInputError(f"cannot understand {written}; write PATH:START-END or PATH#Symbol")
        return places[0], likeliest._replace(path=places[0].path)

    def place(self, path: str) -> VaultPath:
        """Where a written path leads, whether or not anything is there."""
        return resolve_path(self._project, path, self.vault, self._cwd)

    def exists(self, path: str) -> bool:
        """Whether a written path leads to anything in the project or its vaults."""
        with suppress(BadInputError, RefusedError):
            return self.place(path).exists
        return False

    def completed(self, path: str) -> VaultPath:
        """The same, but for a path that is not there, the one visible file whose path ends in it, if just one does."""
        if (place := self.place(path)).exists:
            return place
        with suppress(RefusedError):  # a tree that is never indexed unasked
            self.context.refresh()
        with self._project.searching() as searcher:
            if searcher.corpus.definitions(place.path):  # a symbol's name comes first
                return place
            files = replace(self._scope, vaults=[place.member.name]).listed(searcher.corpus)
        found = [file.path for file in files if file.path.endswith(f"/{place.path}")]
        return place._replace(path=found[0]) if len(found) == 1 else place

    def open(self, place: VaultPath, name: str = "") -> Released:
        """Opens a file. A path that is not there is often right but for its folder, so the error offers namesakes.

        `name` is what was written, where that may as well have meant a symbol.
        """
        if place.exists:
            return released_at(place, self.private)
        missing = partial(NoSuchFileError, place.member.name, place.path)
        if namesakes := self._namesakes(place):
            miss = missing(f"{place.location}: no such file", f"did you mean {', '.join(namesakes)}?")
        elif name:
            miss = missing(f"no file or symbol has the name {name}", ONLY_SIMILAR)
        else:
            return released_at(place, self.private)  # which raises, in the words of any other refusal
        if name:
            with self._project.searching() as searcher:
                miss.qualify(miss_notes(self.context, searcher.corpus, self._scope))
        raise miss

    def symbols_at(self, place: VaultPath, target: Target) -> tuple[Released, list[str]]:
        """A target's file, and the symbols that it names. Raises if the file has no such lines or symbol."""
        released = self.open(place)
        found, _ = passages(place.member.name, False, target, released)
        return released, [passage.symbol for passage in found if passage.symbol]

    def or_nearest(self, target: str, show: Callable[[str], _Shown]) -> tuple[str, _Shown]:
        """Shows a target, or else the nearest one with a label that says so. If nothing is near, the miss is raised."""
        misses: list[MissError] = []
        others: list[str] = []
        while len(misses) <= _MOST_CORRECTIONS:
            try:
                return nearest_label(_causes(misses), target, others) if misses else "", show(target)
            except MissError as miss:
                misses.append(miss)
                if not (nearest := self._nearest(target, miss)):
                    break
                target, *others = nearest[:MOST_CHOICES]
            except RefusedError:
                if misses or not (here := in_checkout(self._project.root, target)):
                    raise
                misses.append(MissError(f"{possible_targets(target)[0].path} is not on this machine"))
                target = here
        if isinstance(last := misses[-1], NoSuchSymbolError) and last.file:
            raise BadInputError(f"{_causes(misses)}; fold {last.file} lists what it defines")
        raise BadInputError(misses[0].cause)

    def _locate(self, symbol: str, folder: VaultPath | None = None) -> tuple[VaultPath, Target]:
        """The definition of a symbol, anywhere or in one folder."""
        scope, name = self._scope, last_name(symbol)
        if folder:
            scope = replace(scope, vaults=[folder.member.name], paths=[f"/{glob.escape(folder.path)}/**"])
        self.context.refresh()
        index_busy_files(self.context, lambda text: name in text)
        with self._project.searching() as searcher:
            corpus = searcher.corpus
            try:
                file, symbol = find_definition(corpus, scope, symbol)
            except NoSuchSymbolError as miss:
                if not (file := likeliest_file(corpus, files_by_lines(corpus, scope), name)):
                    if folder:
                        miss.qualify([f"only {folder.path or '.'} was searched"])
                        miss.nearest = [
                            f"{folder.location}#{each}" for each in nearest_defined_names(corpus, scope, name)
                        ]
                    miss.qualify(miss_notes(self.context, corpus, scope))
                    raise
        return self._in_vault(file.source.name, file.path), Target(file.path, symbol=symbol)

    def _namesakes(self, place: VaultPath) -> list[str]:
        """The visible files that have the same name as a missing one.

        From the index as it stands, since a slip must not start a first one. Each is then checked on the disk.
        """
        with self._project.searching() as searcher:
            files, found = files_named_like(searcher.corpus, place.path), []
        for file in files:
            with suppress(RidgelineError):
                released_at(self._in_vault(file.source.name, file.path), self.private)
                found.append(file.location)
        return found

    def _nearest(self, written: str, miss: MissError) -> list[str]:
        """The targets that may have been meant, likeliest first."""
        if isinstance(miss, NoSuchFileError):
            self.context.refresh()
            renamed = renamed_to(self._in_vault(miss.vault, "").on_disk, miss.path)
            with self._project.searching() as searcher:
                return miss.nearest_in(searcher.corpus, written, renamed)
        if isinstance(miss, NoSuchSymbolError):
            self.context.refresh()
            with self._project.searching() as searcher:
                return miss.nearest_in(searcher.corpus)
        return miss.nearest

    def _in_vault(self, vault: str, path: str) -> VaultPath:
        return VaultPath(next(member for member in self._project.members() if member.name == vault), path)


def released_at(place: VaultPath, private: bool) -> Released:
    """Opens a file through its vault's perimeter. Raises unless the asker may see it."""
    where = place.location
    if place.is_folder:
        raise BadInputError(f"{where} is a folder; fold gives a map of it")
    opened = place.member.vault.open(place.path)
    if isinstance(opened, Skipped):
        if opened.cause is SkipCause.MISSING:
            raise NoSuchFileError(place.member.name, place.path, f"{where}: no such file in {place.member.vault.root}")
        raise RefusedError(f"{where} is not shown: {opened.reason}")
    if not is_shown(opened.tier, private=private):
        raise RefusedError(f"{where} is {opened.tier.name}; a person can see it with --private, at a terminal")
    return opened


def _causes(misses: list[MissError]) -> str:
    return "; ".join(miss.cause for miss in misses)
