"""Ways of writing a definition, a call or an import that the samples do not show."""

import pytest

from ridgeline.layers.parsing.code import outline_code

# Language, source, and each definition as "lines qualified-name | signature".
DEFINITIONS = {
    "decorated coroutine": (
        "python",
        '@app.get("/orders")\n# Newest first.\n@cached\nasync def orders(page):\n    return []\n',
        ['1-5 orders | @app.get("/orders") @cached async def orders(page)'],
    ),
    "getter and setter": (
        "python",
        "@property\ndef size(self): ...\n@size.setter\ndef size(self, to): ...\n",
        ["1-2 size | @property def size(self)", "3-4 size | @size.setter def size(self, to)"],
    ),
    "signature over six lines": (
        "python",
        "def send(\n    to: str,  # whom\n    body: bytes,\n    *,\n    retries: int = 3,\n) -> None:\n    go()\n",
        ["1-7 send | def send(to: str, body: bytes, *, retries: int = 3) -> None"],
    ),
    "long constant": ("python", f"KEYS = '{'k' * 200}'\n", [f"1-1 KEYS | KEYS = '{'k' * 112}…"]),
    "arrow function": (
        "typescript",
        "export const area = (r: number) => {\n  const pi = 3;\n  return pi * r * r;\n};\n",
        ["1-4 area | export const area = (r: number) =>"],
    ),
    "arrow function in a field": (
        "typescript",
        "class Form {\n  private onSave = async () => {\n    save();\n  };\n}\n",
        ["1-5 Form | class Form", "2-4 Form.onSave | private onSave = async () =>"],
    ),
    "overloads": (
        "typescript",
        "function send(a: string): void;\nfunction send(a: number): void;\nfunction send(a: any) { go(); }\n",
        [
            "1-1 send | function send(a: string): void",
            "2-2 send | function send(a: number): void",
            "3-3 send | function send(a: any)",
        ],
    ),
    "wrapped component": (
        "tsx",
        "export const Row = memo(function Row(props) {\n  return <li />;\n});\n",
        ["1-3 Row | export const Row = memo(function Row(props)"],
    ),
    "object of methods": (
        "javascript",
        "const api = {\n  get(url) { go(); },\n  retries: 3,\n};\n",
        ["1-4 api | const api", "2-2 api.get | get(url)", "3-3 api.retries | retries: 3"],
    ),
    "exports": (
        "javascript",
        "module.exports.run = function run() {};\nexport default () => {};\n",
        ["1-1 run | module.exports.run = function run()", "2-2 default | export default () =>"],
    ),
    "grouped declarations": (
        "go",
        "package a\nconst (\n\tLow = iota\n)\ntype (\n\tID int\n)\nvar _ = 1\n",
        ["3-3 Low | Low = iota", "6-6 ID | ID int"],
    ),
    "tuple struct and macro": (
        "rust",
        "struct Id(u32);\nmacro_rules! twice {\n    () => { fn hidden() {} };\n}\n",
        ["1-1 Id | struct Id(u32)", "2-4 twice | macro_rules! twice"],
    ),
    "impl for a reference": (
        "rust",
        "impl Link for &Entry {\n    fn next() {}\n}\n",
        ["1-3 Entry | impl Link for &Entry", "2-2 Entry.next | fn next()"],
    ),
    "function pointers": (
        "c",
        "int (*hook)(int);\nint *make(int);\ntypedef struct node { int a; } Node;\n",
        ["2-2 make | int *make(int)", "3-3 Node | typedef struct node {…} Node", "3-3 Node.a | int a"],
    ),
    "bare macros": (
        "cpp",
        "LIB_BEGIN\nclass API Box {\n  Q_OBJECT\n  void open() {\n    LIB_TRY { go(); }\n"
        "    LIB_CATCH(Error&) { stop(); }\n  }\n  friend void swap(Box& a) {}\n};\nLIB_END\n",
        ["2-9 Box | class API Box", "4-7 Box.open | void open()", "8-8 Box.swap | friend void swap(Box& a)"],
    ),
    "condition inside a header": (
        "cpp",
        "struct Box\n#ifdef SHARED\n  : Counted\n#endif\n{\n  void open() {}\n};\n",
        ["1-7 Box | struct Box #ifdef SHARED : Counted #endif", "6-6 Box.open | void open()"],
    ),
    "annotation at the top": (
        "kotlin",
        '@Table("carts")\ndata class Cart(val id: Int)\n\nfun `adds an item`() {}\n',
        [
            '1-2 Cart | @Table("carts") data class Cart(val id: Int)',
            "2-2 Cart.id | val id: Int",
            "4-4 adds an item | fun `adds an item`()",
        ],
    ),
    "operator": (
        "swift",
        "func == (a: Id, b: Id) -> Bool { true }\n",
        ["1-1 == | func == (a: Id, b: Id) -> Bool"],
    ),
    "short forms": (
        "ruby",
        "class Shop::Gone < Error; end\ndef size = 1\n",
        ["1-1 Shop.Gone | class Shop::Gone < Error", "2-2 size | def size"],
    ),
    "indented blocks": (
        "scala",
        "class Cart:\n  def size: Int =\n    val all = 1\n    all\n\n\nval Limit = 2\n",
        ["1-4 Cart | class Cart", "2-4 Cart.size | def size: Int", "7-7 Limit | val Limit = 2"],
    ),
}


@pytest.mark.parametrize(("language", "text", "expected"), DEFINITIONS.values(), ids=DEFINITIONS)
def test_definitions(language, text, expected):
    symbols = outline_code(language, text).symbols
    assert [f"{s.start}-{s.end} {s.qualified} | {s.signature}" for s in symbols] == expected


def test_a_comment_leads_a_definition_only_from_its_own_line_directly_above():
    text = "# Far.\n\ndef a(): ...\nx()  # Trailing.\ndef b(): ...\n# One.\n# Two.\ndef c(): ...\n"
    assert [symbol.lead for symbol in outline_code("python", text).symbols] == [3, 5, 6]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("python", "a.b.run()", [("run", "?")]),
        ("python", "x: Cart | t.Optional", [("Cart", ""), ("Optional", "t")]),
        ("rust", "fn f() { assert!(ready(1)); a::Pool::new(); }", [("assert", ""), ("ready", ""), ("new", "Pool")]),
        ("csharp", "cart?.Add();", [("Add", "?")]),
        ("php", "<?php $cart?->add();", [("add", "cart")]),
        ("ruby", "@cart.add", [("add", "cart")]),
    ],
)
def test_mentions(language, text, expected):
    assert [(mention.name, mention.receiver) for mention in outline_code(language, text).mentions] == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("python", "from . import a\nfrom b import *", [(".", "a"), ("b",)]),
        ("javascript", "export { a } from './a';\nimport('./b');", [("./a", "a"), ("./b",)]),
        ("rust", "use a::{b::{c, d::E}, f as g, h::*};", [("a", "f"), ("a::b", "c"), ("a::b::d", "E"), ("a::h",)]),
        ("php", "<?php use A\\{B, C as D};", [("A", "B", "C")]),
        ("scala", "import a.b._\nimport c", [("a.b",), ("c",)]),
        ("csharp", "using Short = A.Long;", [("A.Long",)]),
    ],
)
def test_imports(language, text, expected):
    assert [(module, *names) for module, names in outline_code(language, text).imports] == expected
