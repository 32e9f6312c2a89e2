"""Follows imports to the files that they name, and imported names through aliases and barrels to their definitions.

`Imports` answers for one file or name at a time, as a query needs. `Bindings` lists all that every file takes, for
`impact`, and also follows the packages of a workspace: there a lost import would lose a test.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from ..parsing.languages import CONFIG_NAME
from ..parsing.outline import DEFAULT_EXPORT, WHOLE_MODULE
from .corpus import TEST, Corpus, File, Source
from .matches import shared_ending

if TYPE_CHECKING:
    from ..indexing.uses import FileUses

IMPORTS_BY_FILE = ("python", "javascript")
"""In the other languages, code can use a file that it does not import."""

_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".vue", ".svelte", ".d.ts")
_COMPILED_ENDING = re.compile(r"\.[cm]?jsx?$")
# Frameworks define these in a configuration that is generated, and so not in the repository.
_USUAL_ALIASES = {"$lib": ("src/lib",), "@": ("src", "."), "~": ("src", "app", ".")}
_MOST_EXTENDED = 10
_PACKAGE_FILES = ("package.json", "go.mod")
_PACKAGE_NAME = r'(?m)^\s*\{?\s*"name"\s*:\s*"([^"]+)"|^module\s+(\S+)'
_PACKAGE_ENTRY = r'"(?:source|main|module|import|default|\.)"\s*:\s*"([^"]+)"'
_MODULE_PARTS = re.compile(r"[\w-]+")
_WORD_ALONE = re.compile(r"\w+")
_FILE_ENDING = re.compile(r"\.(?:[cm]?[jt]sx?|h|hh|hpp|hxx|rb|sh|lua|php|md|markdown|rst|txt|html|dart|sol|zig|s?css)$")
_DOTTED_MODULES = frozenset({"python", "java", "kotlin", "scala", "csharp"})
_WITH_BARRELS = frozenset({"javascript", "python", "rust", "dart"})
_MOST_MODULES = 400
_MOST_HOPS = 200

Export = tuple[File, str]
"""A file, and a name in it or `WHOLE_MODULE`."""


class Imports:
    """Where the imports of a corpus lead. Call `catch_up` after the corpus changes."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._version = self._layout = 0
        self._scripts = _ScriptPaths([])
        self._files: dict[File, dict[File, None]] = {}
        self._paths: dict[tuple[Source, str], tuple[str, list[str]]] = {}
        """A file's import lines, and where they lead. Editing another file's code does not change that."""
        self._module_files: dict[tuple[File, str], File | None] = {}
        self._origins: dict[Export, Export | None] = {}
        self._endings: dict[tuple[object, ...], list[File]] = {}
        self._last_scanned: File | None = None
        self._aliases_of: dict[str, list[tuple[str, File]]] = defaultdict(list)
        """For each name, the aliases that it is given, each with the file that does. That may have gone since."""
        self._aliasing: dict[str, list[File]] = defaultdict(list)
        """For each alias, those files."""

    def catch_up(self) -> None:
        """Forgets what a change of the corpus has outdated, and takes in the aliases of its new files."""
        if self._version == self._corpus.version:
            return
        self._version, files, last = self._corpus.version, self._corpus.files, self._last_scanned
        self._files, self._module_files, self._origins, self._endings = {}, {}, {}, {}
        if self._layout != self._corpus.layout or self._scripts.is_outdated():
            self._layout, self._paths, self._scripts = self._corpus.layout, {}, _ScriptPaths(files)
        if last and files[last.number : last.number + 1] != [last]:  # the corpus was loaded anew
            last, self._aliases_of, self._aliasing = None, defaultdict(list), defaultdict(list)
        for file in files[last.number + 1 if last else 0 :]:
            if "\n\t" in f"\n{file.stored.imports}":
                for local, _, name in file.aliases:
                    if name != WHOLE_MODULE and local != DEFAULT_EXPORT:
                        self._aliases_of[name].append((local, file))
                        self._aliasing[local].append(file)
        self._last_scanned = files[-1] if files else None

    def is_alias(self, name: str) -> bool:
        """Whether any file gives this name to something that is defined under another."""
        return name in self._aliasing and any(file.alive for file in self._aliasing[name])

    def names_for(self, name: str) -> list[str]:
        """`name`, and the aliases that some file gives it."""
        given = () if name == DEFAULT_EXPORT else self._aliases_of.get(name, ())
        return [name, *sorted({alias for alias, file in given if file.alive} - {name})]

    def files_of(self, file: File) -> Collection[File]:
        """The files of its own vault that a file imports."""
        if file not in self._files:
            source = file.source
            import_lines, paths = self._paths.get((source, file.path), (None, []))
            if import_lines != file.stored.imports:
                found = (used for module, *names in file.imports for used in self._imported_by(file, module, names))
                paths = [used.path for used in found if used.source is source]
                self._paths[source, file.path] = file.stored.imports, paths
            self._files[file] = {source.files[path]: None for path in paths if path != file.path}
        return self._files[file]

    def module_file(self, importer: File, module: str) -> File | None:
        """The file that a module's name means to `importer`."""
        if (importer, module) not in self._module_files:
            found = self._scripts.find(importer, module) if importer.family == "javascript" else None
            if found is None:
                found = self._find_module(importer, _module_parts(importer, module))
                if found and _WORD_ALONE.fullmatch(module) and not _is_top_level(found):
                    found = None
            self._module_files[importer, module] = found
        return self._module_files[importer, module]

    def definitions(self, file: File, name: str, receiver: str) -> Export | None:
        """Where `receiver.name`, or the bare name, is defined and under which name, if the file's imports decide it."""
        if receiver in ("self", "?") or (receiver or name) not in file.stored.imports:
            return None
        found = self._origin(file, receiver or name)
        if found and receiver:
            found = self._origin(found[0], name) if found[1] == WHOLE_MODULE else None
        elif found and found[1] == WHOLE_MODULE:  # `const run = require("./run")`
            found = found[0], name
        return found

    def is_library(self, file: File, receiver: str) -> bool:
        """Whether `receiver` is a module that the file imports from outside, as `errors` is beside an `errors.go`."""
        if receiver not in file.stored.imports:
            return False
        aliased = {alias.module for alias in file.aliases if alias.local == receiver}
        lines = [line for line in file.imports if line[-1].rpartition("/")[2] == receiver or line[0] in aliased]
        return bool(lines) and not any(self._imported_by(file, module, names) for module, *names in lines)

    def linked_file(self, file: File, target: str) -> File | None:
        """The file that a link in a document leads to."""
        path = _FILE_ENDING.sub("", unquote(target).partition("#")[0].lower())
        if not path:
            return None
        beside = posixpath.normpath(posixpath.join(file.folder.lower(), path)).split("/")
        return self._find_module(file, beside) or self._find_module(file, path.strip("/").split("/"))

    def _origin(self, file: File, name: str) -> Export | None:
        """Follows a name from file to file until one defines it, or it turns out to be a module."""
        if (file, name) not in self._origins:
            pending, seen, found = self._next_hops(file, name, is_start=True), {(file, name)}, None
            while pending and found is None and len(seen) < _MOST_HOPS:
                hop = pending.pop()
                if hop[1] == WHOLE_MODULE or self._defines(*hop):
                    found = hop
                elif hop not in seen:
                    seen.add(hop)
                    pending += self._next_hops(*hop, is_start=False)
            self._origins[file, name] = (file, name) if found is None and self._defines(file, name) else found
        return self._origins[file, name]

    def _defines(self, file: File, name: str) -> bool:
        return file in self._corpus.definitions(name)

    def _next_hops(self, file: File, name: str, is_start: bool) -> list[Export]:
        """Where a file may have a name from: an alias, else an import that names it, else one that takes everything."""
        sources = [(alias.module, alias.name) for alias in file.aliases if alias.local == name]
        if not sources and file.family in _WITH_BARRELS and not (is_start and self._defines(file, name)):
            sources = [(module, name) for module, *names in file.imports if name in names]
            if not sources:
                bound = {alias.module for alias in file.aliases}
                sources = [(module, name) for module, *names in file.imports if not names and module not in bound]
        hops = [(self.module_file(file, module) if module else file, meaning) for module, meaning in sources]
        return [(other, meaning) for other, meaning in hops if other]

    def _imported_by(self, file: File, module: str, names: list[str]) -> list[File]:
        """The files that one import leads to. There are none for a library."""
        if file.family == "go":
            return self._go_package(module.lower())
        if file.family == "hcl":
            return _terraform_module(file, module)
        if file.family == "javascript" and (exact := self._scripts.find(file, module)):
            return [exact]
        parts = _module_parts(file, module)
        found = [self._find_module(file, parts) or self._find_module(file, parts[:-1])]
        if found[0] and _WORD_ALONE.fullmatch(module) and not _is_top_level(found[0]):
            return []
        found += [
            self._find_module(file, [*parts, name]) for name in map(str.lower, names) if self._corpus.modules(name)
        ]
        return list(filter(None, found))

    def _go_package(self, module: str) -> list[File]:
        """A Go import names a folder. `errors` and `net/http` are the standard library's, whatever folders we have."""
        parts = module.split("/")
        needed = 1 if "." in parts[0] else 2
        files = [other for other in self._corpus.modules(parts[-1], "") if other.stored.role != TEST]
        lengths = [(shared_ending(other.path.lower().split("/")[:-1], parts), other) for other in files]
        longest = max([needed, *(length for length, _ in lengths)])
        return sorted((other for length, other in lengths if length == longest), key=lambda other: other.path)

    def _find_module(self, importer: File, parts: list[str]) -> File | None:
        """The file whose path ends most like `parts`; among equals, the nearest."""
        key = importer.source, importer.stored.kind, importer.stored.role, *parts  # all that `may_use` asks of a user
        if (best := self._endings.get(key)) is None:
            best = self._endings[key] = self._ending_most_like(importer, parts)
        if len(best) < 2:
            return best[0] if best else None
        return min(best, key=lambda file: (-len(posixpath.commonprefix([file.path, importer.path])), file.path))

    def _ending_most_like(self, importer: File, parts: list[str]) -> list[File]:
        files = self._corpus.modules(*parts[-2:])
        if len(parts) > 1:
            files = [file for file in files if may_use(importer, file)]
            files = files or [file for file in self._corpus.modules(parts[-1]) if len(file.module) == 1]
        if len(files) > _MOST_MODULES:
            return []
        lengths = [(shared_ending(file.module, parts), file) for file in files if may_use(importer, file)]
        longest = max((length for length, _ in lengths), default=0)
        best = [file for length, file in lengths if length == longest]
        return (len(parts) == 1 and list(filter(_is_top_level, best))) or best


class Binding(NamedTuple):
    """One thing that a file takes by an import."""

    origin: str
    """The path of the file that it comes from. Empty for a library, or where the import cannot be followed."""
    name: str
    """Its name there, `WHOLE_MODULE`, or nothing where the import may bring every name."""
    local: str


class Bindings:
    """What each file of code takes by its imports. After an edit only that file is resolved again."""

    def __init__(self, corpus: Corpus, imports: Imports) -> None:
        self._corpus, self._imports, self._layout = corpus, imports, -1
        self._origins: dict[tuple[object, ...], list[str]] = {}
        self.resolved: dict[File, tuple[list[str], list[Binding]]] = {}
        """The paths that each file imports, and what it takes from them. Paths outlast an edit of those files."""

    def catch_up(self, code: Mapping[File, "FileUses"], new: Iterable[File]) -> None:
        """Takes in the files of `code`, as they are after the `new` files of any kind were indexed."""
        self._code = code
        if self._layout != self._corpus.layout or any(file.path.endswith((".json", "go.mod")) for file in new):
            self._layout, self.resolved, self._origins = self._corpus.layout, {}, {}
            self._packages = dict(self._find_packages())
        self._imports.catch_up()
        self.resolved = {file: self.resolved.get(file) or self._resolve(file) for file in code}

    def _find_packages(self) -> Iterator[tuple[tuple[Source, str], tuple[str, list[str]]]]:
        """The names by which the packages of a workspace import each other, each with its folder and main files."""
        manifests = (file for file in self._corpus.files if file.alive and file.path.endswith(_PACKAGE_FILES))
        for file in sorted(manifests, key=lambda file: file.path):
            if named := re.search(_PACKAGE_NAME, text := self._corpus.text_of(file)):
                yield (file.source, named[1] or named[2]), (file.folder, re.findall(_PACKAGE_ENTRY, text))

    def _resolve(self, file: File) -> tuple[list[str], list[Binding]]:
        if file.family in IMPORTS_BY_FILE:
            bindings = list(self._bindings_of(file))
            return [each.origin for each in bindings if each.origin], bindings
        paths = [other.path for other in self._imports.files_of(file)]
        folders = [self._packages.get((file.source, module), (None,))[0] for module, *_ in file.imports]
        if file.family == "go" and "" in folders:  # the top folder of a module has no name in our paths
            paths += [other.path for other in self._code if other.family == "go" and not other.folder]
        return paths, [Binding("", alias.name, alias.local) for alias in file.aliases]

    def _bindings_of(self, file: File) -> Iterator[Binding]:
        yield from (Binding(file.path, alias.name, alias.local) for alias in file.aliases if not alias.module)
        for module, *names in file.imports:
            renamed = [(alias.name, alias.local) for alias in file.aliases if alias.module == module]
            taken = renamed + [(name, name) for name in names if all(name not in pair for pair in renamed)]
            if not taken:  # `import a.b`, `from a import *`, `export * from`, or an import as an expression
                is_named = file.family == "python" and self._code[file].holds(
                    module.partition(".")[0] or "?", bare=True
                )
                taken = [(WHOLE_MODULE, last_word(module)), *([] if is_named else [("", "")])]
            origins = self._origins_of(file, module)
            for name, local in taken:
                yield from (Binding(origin, name, local) for origin in origins or [""])
                if file.family == "python" and names and self._corpus.modules(name.lower()):  # it may be a module
                    inner = self._origins_of(file, module + ("" if module.endswith(".") else ".") + name)
                    yield from (Binding(origin, WHOLE_MODULE, local) for origin in inner if origin not in origins)

    def _origins_of(self, file: File, module: str) -> list[str]:
        key = file.source, file.folder, file.family, file.is_test_code, module
        if key not in self._origins:
            self._origins[key] = self._find_origins(file, module)
        return self._origins[key]

    def _find_origins(self, file: File, module: str) -> list[str]:
        """The file that a module's name means. For a workspace's package whose main file is unknown, all its files."""
        parts = module.split("/")
        length = 2 if module.startswith("@") else 1
        package = self._packages.get((file.source, "/".join(parts[:length]))) if file.family == "javascript" else None
        ways = [module, f"{module}.json"] if module.startswith(("./", "../")) else [module]
        if package:
            folder, entries = package
            inner = "/".join(parts[length:])
            inside = [f"src/{inner}", inner] if inner else ["src", *entries, ""]
            ways = ["./" + posixpath.relpath(f"/{folder}/{each}", f"/{file.folder}") for each in inside] + ways
        for way in ways:
            found = self._imports.module_file(file, way)
            if found and found.source is file.source and (not package or found in self._code):
                return [found.path]
        members = (other for other in self._code if other.is_below(package[0])) if package else ()
        return [other.path for other in members if other.source is file.source and not other.is_test_code]


def may_use(user: File, used: File) -> bool:
    """Whether one file can refer to another.

    Prose may speak of anything. Code uses its own language and vault, and only a test uses tests.
    """
    if used.stored.role == TEST and user.stored.role != TEST:
        return False
    return user.has_headings or (user.source is used.source and user.family == used.family)


def last_word(text: str) -> str:
    """What code that names a symbol or a module is sure to hold: `valid` for `Cart.valid?`."""
    return text if text.isidentifier() else "".join(re.findall(r"[\w$]+", text)[-1:])


def folders_upwards(path: str) -> Iterator[str]:
    """From a file's own folder up to the top, which has an empty path."""
    while path:
        path = path.rpartition("/")[0]
        yield path


class _ScriptPaths:
    """Finds what a script's import names as a bundler would: by path, or by `tsconfig.json`'s aliases."""

    def __init__(self, files: Iterable[File]) -> None:
        self._configs = [
            file for file in files if file.alive and file.path.endswith(".json") and CONFIG_NAME.search(file.path)
        ]
        self._by_folder: dict[tuple[Source, str], list[File]] = defaultdict(list)
        for config in sorted(self._configs, key=lambda file: file.path):
            self._by_folder[config.source, config.folder] += _with_extended(config)

    def is_outdated(self) -> bool:
        """Whether one of the configurations has been edited since."""
        return not all(config.alive for config in self._configs)

    def find(self, importer: File, module: str) -> File | None:
        """The file that `module` names, or None for a library."""
        files = importer.source.files
        for path in self._possible_paths(importer, module.partition("?")[0]):
            for spelling in _spellings(posixpath.normpath(path)):
                if (file := files.get(spelling)) and file.alive:
                    return file
        return None

    def _possible_paths(self, importer: File, module: str) -> Iterator[str]:
        folders = list(folders_upwards(importer.path))
        if module.startswith("."):
            yield posixpath.join(folders[0], module)
            return
        for folder in folders:
            for config in self._by_folder.get((importer.source, folder), ()):
                yield from _aliased_paths(config, module)
        first, _, rest = module.partition("/")
        for folder in folders:
            yield from (posixpath.join(folder, base, rest) for base in _USUAL_ALIASES.get(first, ()))


def _with_extended(config: File) -> list[File]:
    """A configuration, and then those that it extends."""
    found = [config]
    for each in found:
        for extended, *_ in each.imports:
            path = posixpath.normpath(posixpath.join(each.folder, extended))
            other = config.source.files.get(f"{path.removesuffix('.json')}.json")
            if other and other not in found and len(found) < _MOST_EXTENDED:
                found.append(other)
    return found


def _aliased_paths(config: File, module: str) -> Iterator[str]:
    """What a configuration's patterns make of a module. The one with the longest fixed beginning comes first."""
    folder = config.folder
    for pattern, target, _ in sorted(config.aliases, key=lambda alias: -len(alias.local.partition("*")[0])):
        before, star, after = pattern.partition("*")
        if module == pattern or (star and module.startswith(before) and module.endswith(after)):
            yield posixpath.join(folder, target.replace("*", module[len(before) : len(module) - len(after)]))


def _spellings(path: str) -> Iterator[str]:
    """The files that a path may mean. TypeScript imports `cart.ts` as `cart.js`."""
    yield path
    stem = _COMPILED_ENDING.sub("", path)
    yield from (stem + ending for ending in _ENDINGS)
    yield from (f"{path}/index{ending}".removeprefix("./") for ending in _ENDINGS)


def _terraform_module(importer: File, source: str) -> list[File]:
    """A module's `source` names a folder, which by convention has these files."""
    folder = posixpath.join(importer.folder, source)
    paths = (posixpath.normpath(f"{folder}/{name}.tf") for name in ("main", "variables", "outputs"))
    return [importer.source.files[path] for path in paths if path in importer.source.files]


def _module_parts(importer: File, module: str) -> list[str]:
    """A module as written, as parts of a path. A relative one starts from the importer's folder."""
    if importer.family == "elixir":  # `Shop.CartItem` is in `shop/cart_item.ex`
        module = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", module)
    module = module.lower()
    if importer.stored.kind not in _DOTTED_MODULES:
        module = _FILE_ENDING.sub("", module)
    folder = importer.path.lower().split("/")[:-1]
    if module.startswith(("./", "../")):
        parts = posixpath.normpath("/".join([*folder, module])).split("/")
        return parts[:-1] if parts[-1] == "index" else parts
    parts = [part for part in _MODULE_PARTS.findall(module) if part not in ("crate", "self", "super")]
    dots = len(module) - len(module.lstrip("."))
    return folder[: len(folder) - dots + 1] + parts if dots else parts


def _is_top_level(file: File) -> bool:
    """Whether an import of one bare word can mean this file. `import json` does not mean `shop/export/json.py`."""
    if file.family == "python":
        package = "/".join(file.path.split("/")[: len(file.module) - 1])
        return not package or f"{package}/__init__.py" not in file.source.files
    return file.family != "javascript" or len(file.module) == 1
