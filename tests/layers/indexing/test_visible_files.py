import json

import pytest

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


def test_a_notebook_that_cannot_be_read_is_private_and_code_has_no_front_matter(tmp_path):
    (tmp_path / "a.ipynb").write_text('{"cells": [\n<<<<<<< HEAD\n')
    (tmp_path / "a.py").write_text('tier = "private"\n')
    visible = visible_in(tmp_path)
    assert (visible.is_private("a.ipynb"), visible.is_private("a.py")) == (True, False)
    visible.workers.rest()


def test_a_scan_has_no_front_matter_to_make_it_private(tmp_path):
    (tmp_path / "scan.pdf").write_bytes(make_pdf([""]))
    visible = visible_in(tmp_path)
    assert not visible.is_private("scan.pdf")
    visible.workers.rest()
