"""Which chunks a request may see."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..perimeter.globs import compile_globs
from ..tiers import strictest_shown
from .corpus import Corpus


@dataclass(frozen=True, slots=True)
class Scope:
    """The vaults, paths, tiers and dreams that a request may search."""

    vaults: Sequence[str] = ()
    """Empty means all, and so for `paths`."""
    paths: Sequence[str] = ()
    """Globs. One that starts with `!` leaves files out."""
    dreams: bool = False
    private: bool = False
    without: Collection[tuple[str, str]] = ()
    """Files to leave out, each as its vault and path."""

    def with_dreams(self) -> "Scope":
        """The same scope with dreams included."""
        return replace(self, dreams=True)

    def path_filter(self) -> Callable[[str], bool] | None:
        """The test of whether `paths` admit a path. None if they admit all."""
        if not self.paths:
            return None
        kept = compile_globs([glob for glob in self.paths if not glob.startswith("!")] or ["**"])
        left_out = compile_globs(glob[1:] for glob in self.paths if glob.startswith("!"))
        return lambda path: kept(path) and not left_out(path)

    def files(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each file of the corpus, whether it is in scope."""
        shown = corpus.file_alive & (corpus.file_tier <= int(strictest_shown(self.private)))
        for number, source in enumerate(corpus.sources):
            if (self.vaults and source.name not in self.vaults) or (source.dream and not self.dreams):
                shown &= corpus.file_source != number
            for vault, path in self.without:
                if vault == source.name and path in source.files:
                    shown[source.files[path].number] = False
        if in_paths := self.path_filter():
            shown &= np.array([in_paths(file.path) for file in corpus.files], bool)
        return shown

    def chunks(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each chunk of the corpus, whether it is in scope."""
        files = self.files(corpus)
        shown = corpus.alive if self.dreams else corpus.is_ground
        return shown if (files == corpus.file_alive).all() else shown & files.take(corpus.file_of)
