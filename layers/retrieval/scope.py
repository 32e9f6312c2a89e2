"""Which chunks a request may see."""

from collections.abc import Collection, Sequence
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
    dreams: bool = False
    private: bool = False
    without: Collection[tuple[str, str]] = ()
    """Files to leave out, each as its vault and path."""

    def with_dreams(self) -> "Scope":
        """The same scope with dreams included."""
        return replace(self, dreams=True)

    def files(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each file of the corpus, whether it is in scope."""
        shown = corpus.file_alive & (corpus.file_tier <= strictest_shown(self.private))
        for number, source in enumerate(corpus.sources):
            if (self.vaults and source.name not in self.vaults) or (source.dream and not self.dreams):
                shown &= corpus.file_source != number
            for vault, path in self.without:
                if vault == source.name and path in source.files:
                    shown[source.files[path].number] = False
        if self.paths:
            matches = compile_globs(self.paths)
            shown &= np.array([matches(file.path) for file in corpus.files], bool)
        return shown

    def chunks(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each chunk of the corpus, whether it is in scope."""
        files = self.files(corpus)
        shown = corpus.alive if self.dreams else corpus.is_ground
        return shown if np.array_equal(files, corpus.file_alive) else shown & files.take(corpus.file_of)
