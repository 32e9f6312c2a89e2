"""The kind of each line, in several languages."""

import pytest

from ridgeline.layers.indexing.chunks import code_line_kinds
from ridgeline.layers.parsing.documents import read_document
from ridgeline.layers.text.terms import term_text
from ridgeline.vaults.index.schema import LineKind

SAMPLES = {
    "a.py": '''\
IMPORT  from os import path
EMPTY
HEADER  @cached
HEADER  def total(cart,
HEADER            rate):
COMMENT     """Adds up.
COMMENT     if that is text
COMMENT     """
PLAIN       query = """
PLAIN       select 1
EMPTY       """
COMMENT     # rounds down
BRANCH      if cart:
EXIT            return rate
''',
    "a.c": """\
IMPORT  #include <stdio.h>
COMMENT /* The first line,
COMMENT    for a second. */
HEADER  int total(int *count) {
PLAIN       *count = 0;
BRANCH      while (more()) {
COMMENT         // next
EMPTY       }
EMPTY   }
""",
    "a.rs": """\
COMMENT /// A cart.
HEADER  #[derive(Debug)]
HEADER  struct Cart {
PLAIN       total: u32,
EMPTY   }
""",
    "a.lua": "COMMENT -- the limit\nPLAIN   limit = 3\n",
}


@pytest.mark.parametrize("path", SAMPLES)
def test_each_line_gets_its_kind(path):
    rows = SAMPLES[path].splitlines()
    lines = [row[8:] for row in rows]
    text = "\n".join(lines) + "\n"
    symbols = read_document(path, text.encode(), clean=str).outline.symbols
    kinds = code_line_kinds(lines, term_text(text), symbols)
    assert [LineKind(kind).name for kind in kinds] == [row[:8].strip() for row in rows]
