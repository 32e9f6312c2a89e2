"""A large first index does not hold its parser processes while it merges."""

from contextlib import closing

import pytest

from ridgeline.layers.indexing import vault as vaults
from ridgeline.layers.indexing.workers import Workers


@pytest.mark.parametrize(("files", "parsers_kept"), [(2, [True, True]), (3, [False, True])])
def test_only_a_large_first_index_ends_the_parsers_before_it_merges(tmp_path, monkeypatch, files, parsers_kept):
    root, workers, kept = tmp_path / "project", Workers(), []
    root.mkdir()
    vault = vaults.Vault(root, tmp_path / "index.db", workers)
    monkeypatch.setattr(vaults, "_MANY_FILES", 2)
    monkeypatch.setattr(vault.writer, "compact", lambda: kept.append(bool(workers._idle)))
    with closing(vault.writer):
        for text in ("first = 1\n", "second = 2\n"):
            for number in range(files):
                (root / f"{number}.py").write_text(text)
            assert vault.sweep(wait=0)
    workers.rest()
    assert kept == parsers_kept
