import json

import pytest

from ridgeline.layers.indexing.vault import Vault
from ridgeline.layers.indexing.visible_files import VisibleFiles
from ridgeline.layers.indexing.workers import Workers
from ridgeline.vaults.index.location import prepare_index
from ridgeline.vaults.tiers import Tier
from support.pdfs import make_pdf
from support.transcripts import visible_in


def notebook(text):
    return json.dumps({"nbformat": 4, "cells": [{"cell_type": "markdown", "source": text}]}).encode()


@pytest.mark.parametrize(
    ("name", "as_file"), [("a.md", str.encode), ("a.ipynb", notebook), ("a.PDF", lambda text: make_pdf([text]))]
)
def test_front_matter_makes_a_file_of_any_format_private(tmp_path, name, as_file):
    visible = visible_in(tmp_path)
    for tier, is_private in (("private", True), ("do_not_extract", True), ("public", False)):
        (tmp_path / name).write_bytes(as_file(f"---\ntier: {tier}\n---\nPay"))
        assert visible.is_private(name) is visible.names_private(f"see {name}.") is is_private
    visible.workers.rest()


def test_a_broken_notebook_is_private_if_it_may_name_a_tier_and_code_has_no_front_matter(tmp_path):
    (tmp_path / "a.ipynb").write_text('{"cells": [\n<<<<<<< HEAD\n{"source": ["Tier: private"]}')
    (tmp_path / "b.ipynb").write_text('{"cells": [\n<<<<<<< HEAD\n')
    (tmp_path / "a.py").write_text('tier = "private"\n')
    visible = visible_in(tmp_path)
    assert list(map(visible.is_private, ["a.ipynb", "b.ipynb", "a.py"])) == [True, False, False]
    visible.workers.rest()


def test_a_scan_has_no_front_matter_to_make_it_private(tmp_path):
    (tmp_path / "scan.pdf").write_bytes(make_pdf([""]))
    visible = visible_in(tmp_path)
    assert not visible.is_private("scan.pdf")
    visible.workers.rest()


def test_the_index_tells_the_tier_of_a_pdf_until_that_changes(tmp_path):
    root, home, workers, idle = tmp_path / "project", tmp_path / "state", Workers(), Workers()
    root.mkdir()
    (root / "a.pdf").write_bytes(first := make_pdf(["---\ntier: public\n---\nPay"]))
    vault = Vault(root, prepare_index(home, root), workers)
    vault.sweep(wait=0)
    assert VisibleFiles(vault.perimeter, idle, home=home).past_tier("a.pdf", first) is Tier.PUBLIC
    assert not idle._idle  # no parser was started
    (root / "a.pdf").write_bytes(second := make_pdf(["---\ntier: private\n---\nPay"]))
    visible = VisibleFiles(vault.perimeter, workers, home=home)
    assert visible.is_private("a.pdf") and visible.past_tier("a.pdf", second) is Tier.PRIVATE_SENSITIVE
    vault.writer.close()
    workers.rest()
