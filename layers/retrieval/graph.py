"""Resolves the names that a chunk mentions to the chunks that define them.

The index stores only names, so an edit touches one file's rows. Edges are worked out for the few chunks that an answer
shows, since any new file or changed import could move them. A mention is sought in its class, then in its file, its
imports and its package, and last by its name alone, if that is distinctive. Types are not known.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ...vaults.index.schema import MENTIONED, name_key
from .corpus import CLASS, FUNCTION, Corpus, File
from .imports import Imports, may_use

_SHARE_A_FOLDER = frozenset({"go", "java", "csharp", "scala", "swift", "php"})
_IMPLICIT_SELF = frozenset(
    {"java", "csharp", "scala", "swift", "c", "ruby", "dart", "elixir", "julia", "ocaml", "perl", "solidity", "zig"}
)
_MOST_OVERLOADS = 3
_MOST_DEFINERS = 30
_MOST_CALLERS = 300

CALL, BASE_CLASS, LINK = "c", "b", "l"
"""Kinds of mention, as the index stores them."""


class Graph:
    """Which chunks call, extend or link to which, and which files import which."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.imports = Imports(corpus)

    def used_by(self, position: int, is_wanted: Callable[[str, str], bool] = lambda _name, _kind: True) -> list[int]:
        """The chunks that one certainly uses, in the order of its mentions. Only the wanted ones are resolved."""
        ((names, receivers),) = self._corpus.fetch([position], "mentions", "receivers").values()
        ways = [way for way in zip(names.split(), receivers.split(), strict=False) if is_wanted(way[0], way[1][0])]
        return [target for way in ways for target in self._resolve(position, *way) if target != position]

    def mentioning(self, name: str) -> list[int]:
        """The chunks that mention `name` or an alias of it, whatever they mean. Empty if there are too many to tell."""
        lexicon = self._corpus.lexicon
        keys = [name_key(MENTIONED, each) for each in self.imports.names_for(name)]
        keys = [key for key in keys if lexicon.count(key) < _MOST_CALLERS]
        return list(dict.fromkeys([position for key in keys for position in lexicon.holding(key)]))

    def meanings(self, name: str, among: list[int]) -> dict[int, list[int]]:
        """For those of some chunks that mention `name`, the chunks that they certainly mean by it."""
        found, spellings = {}, self.imports.names_for(name)
        for position, (names, receivers) in self._corpus.fetch(among, "mentions", "receivers").items():
            if ways := [way for way in zip(names.split(), receivers.split(), strict=False) if way[0] in spellings]:
                found[position] = [target for way in ways for target in self._resolve(position, *way)]
        return found

    def file_edges(self, files: list[File]) -> Iterator[tuple[File, File]]:
        """Each of some files with each that it uses.

        Where the files of a folder see each other without an import, a name that only one of them defines leads there.
        """
        corpus, definers = self._corpus, defaultdict[tuple[str, str, str], list[File]](list)
        for file in files:
            if file.family in _SHARE_A_FOLDER and not file.is_test_code:
                for name, positions in file.defines.items():
                    if name in map(corpus.symbol, positions):
                        definers[file.folder, file.stored.kind, name].append(file)
        for file in files:
            rows = corpus.fetch(file.positions, "mentions").values() if file.family in _SHARE_A_FOLDER else ()
            names = sorted({name for (mentions,) in rows for name in mentions.split()})
            beside = (definers.get((file.folder, file.stored.kind, name), ()) for name in names)
            used = [*self.imports.files_of(file), *(each[0] for each in beside if len(each) == 1)]
            yield from ((file, other) for other in dict.fromkeys(used))

    def _resolve(self, position: int, name: str, how: str) -> list[int]:
        """The chunks of the one symbol that a mention can mean. `how` is the letter of its kind, then its receiver."""
        corpus = self._corpus
        kind, receiver = how[0], how[1:]
        if kind == LINK:
            linked = self.imports.linked_file(corpus.file(position), name)
            return [linked.first] if linked else []
        if receiver == "?" and not is_distinctive_name(name):
            return []
        if not corpus.definitions(name) and not self.imports.is_alias(name):
            return []
        targets, sure = self.meaning(position, name, receiver)
        if not sure or len({(corpus.file(target), corpus.symbol(target)) for target in targets}) > 1:
            return []
        return sorted(targets)[-_MOST_OVERLOADS:]

    def meaning(self, position: int, name: str, receiver: str) -> tuple[list[int], bool]:
        """The likeliest definitions, nearest scope first, and whether more than the name speaks for them."""
        corpus = self._corpus
        file = corpus.file(position)
        family = file.family
        if family == "hcl":
            return self._terraform_blocks(file, name, receiver), True
        local = corpus.definitions(name).get(file, [])
        if receiver == "self" or (not receiver and family in _IMPLICIT_SELF):
            symbol = corpus.symbol(position)
            owner = symbol if corpus.marks.item(position) & CLASS else symbol.rpartition(".")[0]
            if members := [target for target in local if corpus.symbol(target) == f"{owner}.{name}"]:
                return members, True
        is_local = not receiver and any(self._is_free(target, name) for target in local)
        if not is_local and (bound := self.imports.definitions(file, name, receiver)):
            definer, own_name = bound
            defined = corpus.definitions(own_name).get(definer, [])
            if free := [target for target in defined if self._is_free(target, own_name)]:
                return free, True
        near = local + self._imported_definitions(file, name, receiver)
        if not receiver:
            free = [target for target in near if self._is_free(target, name)]
            if free:
                return [target for target in free if target in local] or free, True
            return self._definitions_of_bare_name(file, name)
        far = self._usable_definitions(file, name)
        if receiver not in ("self", "?"):
            if self.imports.is_library(file, receiver):
                # A Go module's own top folder has no name in our paths, so its import looks like a library's.
                if family == "go" and is_distinctive_name(name) and f"/{receiver}" in file.stored.imports:
                    return [target for target in far if "/" not in corpus.file(target).path], True
                return [], True
            owned = [target for target in dict.fromkeys(near + far) if self.belongs(target, name, receiver.lower())]
            if owned:
                return [target for target in owned if target in near] or owned, True
        if near or is_distinctive_name(name) or receiver == "self":
            return near or far, is_distinctive_name(name) or (receiver == "self" and bool(near))
        return [], False

    def _terraform_blocks(self, file: File, name: str, receiver: str) -> list[int]:
        """What `receiver.name` means in Terraform: the block of that kind, in the same folder and nowhere else."""
        corpus, folder = self._corpus, file.folder
        return [
            target
            for definer, targets in corpus.definitions(name).items()
            if may_use(file, definer) and definer.source is file.source and definer.folder == folder
            for target in targets
            if (corpus.symbol(target).partition(".")[0] or "local") == receiver  # short locals share a nameless chunk
        ]

    def _imported_definitions(self, file: File, name: str, receiver: str) -> list[int]:
        """The definitions in the files that `file` imports. For a bare name, the import that names it decides."""
        definitions = self._corpus.definitions(name)
        if not definitions or (len(definitions) == 1 and file in definitions):
            return []
        imports = self.imports.files_of(file)
        definers = [definer for definer in definitions if definer in imports]
        if len(definers) > 1 and not receiver:
            origins = [self.imports.module_file(file, module) for module, *names in file.imports if name in names]
            definers = [definer for definer in definers if definer in origins] or definers
        return [target for definer in definers for target in definitions[definer]]

    def _usable_definitions(self, file: File, name: str) -> list[int]:
        """The definitions anywhere that `file` could use, unless the name is too common to tell."""
        definers = self._corpus.definitions(name)
        if len(definers) > _MOST_DEFINERS:
            return []
        return [target for definer in definers if may_use(file, definer) for target in definers[definer]]

    def _definitions_of_bare_name(self, file: File, name: str) -> tuple[list[int], bool]:
        """The same as `meaning`, for a name without a receiver that is neither local nor imported."""
        targets = self._usable_definitions(file, name)
        if file.family not in _IMPLICIT_SELF:
            targets = [target for target in targets if self._is_free(target, name)]
        beside = [target for target in targets if self._corpus.file(target).folder == file.folder]
        if beside and file.family in _SHARE_A_FOLDER:
            return beside, True
        return targets, name in file.stored.imports.split() or is_distinctive_name(name)

    def _is_free(self, target: int, name: str) -> bool:
        """Whether a bare name can reach it: a method needs a receiver, a function inside a function does not."""
        owner, _, last = self._corpus.symbol(target).rpartition(".")
        return not (last == name and owner and self._corpus.marks.item(target) & FUNCTION and not owner.islower())

    def belongs(self, target: int, name: str, receiver: str) -> bool:
        """Whether `receiver` is the class, the module or the package of the definition."""
        owner, _, last = self._corpus.symbol(target).rpartition(".")
        if last == name and owner:
            return owner.rpartition(".")[2].lower() == receiver.replace("_", "")
        return receiver in self._corpus.file(target).module[-2:]


def is_distinctive_name(name: str) -> bool:
    """Whether a name is unlikely to be a library's too: `rotate_token` is, `get` or `update` is not."""
    return "_" in name.strip("_") or not name[1:].islower()
