"""Finds the file that a JavaScript or TypeScript import names, as a bundler would: by its path or by an alias."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..parsing.tsconfig import CONFIG_NAME
from .corpus import File, Source

_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".vue", ".svelte", ".d.ts")
_COMPILED_ENDING = re.compile(r"\.[cm]?jsx?$")
# Frameworks define these in a configuration that is generated, and so not in the repository.
_USUAL_ALIASES = {"$lib": ("src/lib",), "@": ("src", "."), "~": ("src", "app", ".")}
_MOST_EXTENDED = 10


class ScriptPaths:
    """The path aliases of the `tsconfig.json` and `jsconfig.json` files among some files."""

    def __init__(self, files: Iterable[File]) -> None:
        self._configs = [file for file in files if file.alive and file.path.endswith(".json") and _is_config(file)]
        self._by_folder: dict[tuple[Source, str], list[File]] = defaultdict(list)
        for config in sorted(self._configs, key=lambda file: file.path):
            self._by_folder[config.source, posixpath.dirname(config.path)] += _with_extended(config)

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
        folders = list(_folders_above(importer.path))
        if module.startswith("."):
            yield posixpath.join(folders[0], module)
            return
        for folder in folders:
            for config in self._by_folder.get((importer.source, folder), ()):
                yield from _aliased_paths(config, module)
        first, _, rest = module.partition("/")
        for folder in folders:
            yield from (posixpath.join(folder, base, rest) for base in _USUAL_ALIASES.get(first, ()))


def _is_config(file: File) -> bool:
    return bool(CONFIG_NAME.search(file.path))


def _with_extended(config: File) -> list[File]:
    """A configuration, and then those that it extends."""
    found = [config]
    for each in found:
        for extended, *_ in each.imports:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(each.path), extended))
            other = config.source.files.get(f"{path.removesuffix('.json')}.json")
            if other and other not in found and len(found) < _MOST_EXTENDED:
                found.append(other)
    return found


def _aliased_paths(config: File, module: str) -> Iterator[str]:
    """What a configuration's patterns make of a module. The one with the longest fixed beginning comes first."""
    folder = posixpath.dirname(config.path)
    for pattern, target, _ in sorted(config.aliases, key=lambda alias: -len(alias.local.partition("*")[0])):
        before, star, after = pattern.partition("*")
        if module == pattern or (star and module.startswith(before) and module.endswith(after)):
            yield posixpath.join(folder, target.replace("*", module[len(before) : len(module) - len(after)]))


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _spellings(path: str) -> Iterator[str]:
    """The files that a path may mean. TypeScript imports `cart.ts` as `cart.js`."""
    yield path
    stem = _COMPILED_ENDING.sub("", path)
    yield from (stem + ending for ending in _ENDINGS)
    yield from (f"{path}/index{ending}".removeprefix("./") for ending in _ENDINGS)
