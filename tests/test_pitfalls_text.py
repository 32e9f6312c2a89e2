"""Queries, scripts, encodings and awkward files, from the disk to the pointer."""

import json
import unicodedata

import pytest

from ridgeline.vaults.limits import MAX_SOURCE_BYTES
from support.pdfs import make_pdf

FILLER = {
    f"other/part{number}.py": f"def helper_{number}(value):\n    return value + {number}\n" for number in range(6)
}


def places(answer):
    return [(pointer.path, pointer.start) for pointer in answer.pointers]


def test_query_syntax_is_plain_text(open_project):
    found = {
        "retry-after": "retry-after: 3",
        "app.toml": "see app.toml",
        "can't": "we can't stop",
        "std::vec": "use std::vec",
        "C++": "written in C++",
        "f(x": "y = f(x)",
        "a/b": "a/b",
        "NOT": "NOT NULL",
        '"open': "open door",
        "body: NEAR(zebra": "zebra",
        "'; DROP TABLE chunks; --": "drop table",
    }
    project = open_project({f"{'z' * (at + 5)}.txt": f"{text}\n" for at, text in enumerate(found.values())})
    for at, query in enumerate(found):
        assert project.query(query).pointers[0].path == f"{'z' * (at + 5)}.txt", query
    for query in ("*", "", "=>", " \n", "\0", '""', "\ud800"):
        answer = project.query(query)
        assert (answer.status, answer.pointers) == ("none", [])
        assert "no searchable words" in answer.notes[0]


def test_identifiers_match_whole_and_in_parts_and_not_every_word_is_needed(open_project):
    project = open_project(
        {
            "limits.py": "max_retry_count = 3\n",
            "talk.py": "# the max of a retry, and the count of a retry, is the max count\nvalue = 1\n",
            "http.js": "function parseRetryHeader(text) {\n  return Number(text);\n}\n",
            "billing.py": "def invoice_total(items):\n    return round(sum(items), 2)\n",
            **FILLER,
        }
    )
    assert project.query("max_retry_count").pointers[0].path == "limits.py"
    assert project.query("retry header").pointers[0].symbol == "parseRetryHeader"
    answer = project.query("where is the invoice total rounded")
    assert answer.pointers[0].symbol == "invoice_total"


def test_other_scripts_are_found_on_their_line(open_project):
    long_note = "".join(f"line {number}\n" for number in range(1, 900)) + "数据库连接超时\n" + "more\n" * 50
    project = open_project({"long.txt": long_note, "a.md": "café\n", "b.md": "Nguyễn\n", "c.md": "очередь\n"})
    for query in ("连接", "超", "数据库连接超时"):
        (pointer,) = project.query(query).pointers
        assert pointer.start <= 900 <= pointer.end
        assert "900 数据库连接超时" in pointer.excerpt
    spellings = {"cafe": "a.md", "CAFÉ": "a.md", "nguyen": "b.md", "Nguyễn": "b.md", "ОЧЕРЕДЬ": "c.md"}
    for query, path in spellings.items():
        for form in ("NFC", "NFD"):
            assert places(project.query(unicodedata.normalize(form, query))) == [(path, 1)]


def test_lines_and_names_survive_any_encoding(open_project):
    source = "# déjà vu 🙂\n\ndef {}():\n    pass\n"
    files = {
        "feed": ("a = 1\n\x0c\ndef feed(): ...\n", 3),
        "separator": ("s = 'x\u2028y'\ndef separator(): ...\n", 2),
        "unix": (source.format("unix"), 3),
        "windows": (source.format("windows").replace("\n", "\r\n"), 3),
        "marked": (source.format("marked").encode("utf-8-sig"), 3),
        "wide": (source.format("wide").encode("utf-16"), 3),
        "latin": ("# déjà vu\n\ndef latin(): ...\n".encode("latin-1"), 3),
        "japanese": ("# これは合計\n\ndef japanese(): ...\n".encode("shift_jis"), 3),
        "replaced": ("# \ufffd\n\ndef replaced(): ...\n", 3),
    }
    project = open_project({f"f{at}.py": content for at, (content, _) in enumerate(files.values())})
    for at, (name, (_, line)) in enumerate(files.items()):
        answer = project.query(name)
        assert (answer.pointers[0].symbol, *places(answer)[0]) == (name, f"f{at}.py", line)
        assert [(ref.kind, ref.line) for ref in project.refs(name).refs] == [("definition", line)]
        shown = answer.as_text() + project.read(f"f{at}.py").as_text() + project.fold(f"f{at}.py").as_text()
        assert not any(mark in shown for mark in ("\r", "\\r", "\ufeff", "\\ufeff"))


def test_a_note_with_only_carriage_returns_is_one_line_and_says_so(open_project):
    project = open_project({"old.md": "# Zoo\r\rAn okapi.\r", "pay.md": "---\rtier: do_not_extract\r---\rokapi\r"})
    assert [(pointer.path, pointer.end, pointer.symbol) for pointer in project.query("okapi").pointers] == [
        ("old.md", 1, "")
    ]
    assert "carriage returns" in project.explain("old.md").reason


def test_huge_and_generated_files_are_skipped_with_a_reason_and_the_rest_is_found(open_project):
    project = open_project(
        {
            "vendor.js": "var needle=1;\n" * (MAX_SOURCE_BYTES // 10),
            "bundle.js": "var needle=1;" * 10_000,
            "blob.dat": b"needle\0\0",
            "deep.py": f"nested = {'[' * 5000}{']' * 5000}\n\ndef beyond(): ...\n",
            "app.py": "def needle(): ...\n",
        }
    )
    assert places(project.query("needle")) == [("app.py", 1)]
    assert project.query("beyond").pointers[0].path == "deep.py"
    reasons = {path: group.reason for group in project.status(skipped=True).vaults[0].skipped for path in group.paths}
    assert reasons.keys() == {"vendor.js", "bundle.js", "blob.dat"}
    assert (
        "too large" in reasons["vendor.js"] and "minified" in reasons["bundle.js"] and "binary" in reasons["blob.dat"]
    )


def test_a_notebook_is_found_by_its_source_on_a_line_of_the_file(open_project):
    cell = {
        "cell_type": "code",
        "outputs": [{"data": {"image/png": "QUJD" * 600_000, "text/plain": "outputword"}}],
        "source": ["import plots\n", "plots.histogram(ages)\n"],
    }
    text = json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}, indent=1)
    project = open_project({"study.ipynb": text})
    (pointer,) = project.query("histogram").pointers
    assert "cell 1" in pointer.symbol.lower()
    assert "histogram" in "".join(text.split("\n")[pointer.start - 1 : pointer.end])
    assert "histogram" in project.read(f"study.ipynb#{pointer.symbol}").as_text()
    assert project.query("outputword").status == "none"


def test_a_pdf_is_found_by_page(open_project):
    project = open_project({"paper.pdf": make_pdf(["An opening page", "Glaciers retreat in summer"])})
    (pointer,) = project.query("glacier").pointers
    assert pointer.symbol == "page 2"
    for target in ("paper.pdf#page 2", f"paper.pdf:{pointer.start}-{pointer.end}"):
        assert "Glaciers retreat" in project.read(target).as_text()


@pytest.mark.parametrize("files", [{}, {"picture.png": b"\x89PNG"}])
def test_an_empty_index_is_not_a_bare_no(open_project, files):
    assert "no file is indexed" in open_project(files).query("anything").notes[0]


def test_a_pasted_bug_report_is_an_ordinary_query(open_project):
    project = open_project({"shop/billing.py": "def round_invoice(total):\n    return round(total, 2)\n", **FILLER})
    log = "".join(f'2024-01-02 worker{number} said "tick" (code={number * 7919}) *\n' for number in range(620))
    report = f'Invoices are rounded wrongly\n{log}  File "/srv/shop/billing.py", line 2, in round_invoice\nTypeError\n'
    assert len(report) > 30_000
    answer = project.query(report)
    assert answer.pointers[0].symbol == "round_invoice"
    assert "worker" not in answer.as_text()
