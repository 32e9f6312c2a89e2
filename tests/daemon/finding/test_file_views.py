"""`read` and `fold`."""

import json

import pytest

from ridgeline.clients.api import BadInputError, RefusedError
from support.samples import SAMPLES
from support.trees import write

CART = "class Cart:\n    @property\n    def total(self):\n        return 1\n\n    @total.setter\n"
CART += "    def total(self, value):\n        pass\n"


def spans(reading):
    return [(passage.path, passage.start, passage.end) for passage in reading.passages]


def test_read_takes_whatever_a_pointer_or_its_links_name(open_project, tmp_path):
    odd = {
        "odd: name #1.md": "# C# and a:1\n\nstore\n\n## Second > third\n\nstore item\n\n# L12\n\nA cart.\n",
        "long.py": f"def {'store_' * 40}():\n    pass\n",
        "guide.rst": "Cart\n====\n\nOrders\n------\n\nsave an item\n",
    }
    project = open_project(dict(SAMPLES.values()) | odd)
    project.add_vault("lib", write(tmp_path / "lib", {"cart.py": "def one():\n    two()\n\ndef two():\n    store()\n"}))
    files = [("project", path) for path in [*dict(SAMPLES.values()), *odd]] + [("lib", "cart.py")]
    seen, links = set(), set()
    for vault, path in files:
        for number in (1, 2):
            asked = "store item cart check save orders ring upload row two"
            for pointer in project.query(asked, vault=vault, path=f"/{path}", round=number).pointers:
                seen.add((vault, path))
                where = pointer.as_text(1).split("\n")[0][4:].split(f":{pointer.start}-")[0]
                (lines,) = project.read(f"{where}:{pointer.start}-{pointer.end}").passages
                assert (lines.vault, lines.path, lines.start, lines.end) == (vault, path, pointer.start, pointer.end)
                if pointer.symbol:
                    named = spans(project.read(f"{where}#{pointer.symbol}"))
                    assert any(start <= pointer.end and pointer.start <= end for _, start, end in named), pointer
                links.update(pointer.calls or (), pointer.called_by or ())
    assert seen == set(files) and links
    for link in links:
        assert project.read(link).passages[0].symbol == link.partition("#")[2]


def test_the_ways_to_write_a_target(open_project):
    project = open_project({"src/cart.py": CART, "guide.md": "# Getting started\n\nRun it.\n"})
    both = [("src/cart.py", 2, 4), ("src/cart.py", 6, 8)]
    for target in ("src/cart.py#Cart.total", "src/cart.py#total", "#Cart.total", "Cart.total", "#Cart::total()"):
        assert spans(project.read(target)) == both, target
    ranges = {":3": (3, 3), ":3-4": (3, 4), ":7-": (7, 8), ":7-99": (7, 8), "#L3-L4": (3, 4), ":3:1": (3, 3)}
    for suffix, lines in (ranges | {":3:9": (3, 3), ":3:": (3, 3), ":3:9:": (3, 3)}).items():
        assert spans(project.read(f"{project.root}/src/cart.py{suffix}")) == [("src/cart.py", *lines)], suffix
    assert spans(project.read("guide.md#getting-started")) == [("guide.md", 1, 3)]


def test_a_name_may_be_written_as_its_language_or_its_tools_write_it(open_project):
    project = open_project(
        {
            "shop/billing/tax.py": "def rate():\n    pass\n",
            "shop/freight/tax.py": "def rate():\n    pass\n",
            "views.py": "from shop.billing.tax import rate\n\ndef page():\n    rate()\n",
            "tests/test_tax.py": "class TestTax:\n    def test_zero(self):\n        pass\n",
            "lib/base.rb": "module Shop\n  class Base\n    def call!\n    end\n  end\nend\n",
            "src/Client.php": "<?php\nnamespace Shop\\Http;\nclass Client {\n  function send() {}\n}\n",
            "src/sync/mutex.rs": "pub struct Mutex;\n",
            "norms.py": "# norms\n\nclass L2:\n    pass\n",
        }
    )
    meant = {
        "shop.billing.tax.rate": ("shop/billing/tax.py", 1),
        "Shop::Base#call!": ("lib/base.rb", 3),
        "Shop\\Http\\Client::send": ("src/Client.php", 4),
        "\\Shop\\Http\\Client": ("src/Client.php", 3),
        "Client->send()": ("src/Client.php", 4),
        "crate::sync::Mutex": ("src/sync/mutex.rs", 1),
    }
    for written, place in meant.items():
        assert spans(project.read(written))[0][:2] == place, written
        assert place in [(ref.path, ref.line) for ref in project.refs(written).refs if ref.kind == "definition"], (
            written
        )
    assert {ref.line for ref in project.refs("tax.rate", path="views.py").refs} == {1, 4}
    assert spans(project.read("tests/test_tax.py::TestTax::test_zero")) == [("tests/test_tax.py", 2, 3)]
    assert spans(project.read("norms.py#L2", "norms.py#L1")) == [("norms.py", 3, 4), ("norms.py", 1, 1)]
    with pytest.raises(BadInputError, match="nothing defines"):
        project.read("#Order.page")


def test_long_lines_end_a_passage_early(open_project):
    (passage,) = open_project({"a.md": f"{'word ' * 1500}\n" * 200}).read("a.md").passages
    assert len(passage.text) < 41_000 and passage.next == f"a.md:{passage.end + 1}-200"


def test_a_long_symbol_says_how_to_continue(open_project):
    project = open_project({"a.py": "class Long:\n" + "    step()\n" * 849})
    target, seen = "a.py#Long", []
    assert project.read(target).as_text().startswith("a.py:1-200 Long (whole: 1-850)\n")
    while target:
        (passage,) = project.read(target).passages
        seen.append((passage.start, passage.end))
        target = passage.next
    assert seen == [(1, 200), (201, 800), (801, 850)]


def test_a_symbol_comes_whole_if_it_can_and_no_line_comes_twice(open_project):
    body = "    step()\n"
    project = open_project({"a.py": "def long():\n" + body * 749, "b.py": "class Wide:\n" + body * 449})
    assert spans(project.read("a.py:5-9", "long", "Wide")) == [("a.py", 1, 750), ("b.py", 1, 450)]
    first, second = project.read("a.py:1-10", "a.py:8-12", "a.py:1-10").passages
    assert (first.end, second.start, second.text) == (10, 11, "11     step()\n12     step()")


def test_a_folder_or_a_files_name_is_enough(open_project):
    project = open_project({"shop/core/cart.py": CART, "old/bill.py": "class Cart:\n    pass\n"})
    uri = (project.root / "shop/core/cart.py").as_uri()
    for target in ("shop#Cart", "shop/#Cart", "cart.py#Cart", "core/cart.py:1-8", f"{uri}#L1-L8", "@shop/core/cart.py"):
        assert spans(project.read(target)) == [("shop/core/cart.py", 1, 8)], target


def test_a_bad_target_gets_its_cause_and_spares_the_others(open_project, tmp_path):
    project = open_project({"src/cart.py": CART, "b.py": "def total(): ...\n", "empty.py": ""})
    causes = {
        "gone.py:1-2": "no such file",
        "src/gone.py": "no such file",
        "Cart.Total": "no file or symbol has the name Cart.Total;",
        "Cart#totl": "no file or symbol has the name Cart#totl;",
        "Cart::totl()": "no file or symbol has the name Cart::totl",
        "totl": "no file or symbol has the name totl;",
        "src/cart.py:99": "only 8 lines",
        "src/cart.py:4-2": "first line to its last",
        "src/cart.py:0": "count from 1",
        "src/cart.py:x": "PATH:START-END",
        "src/cart.py#totl": "did you mean total",
        "#total": "2 files define",
        "src": "is a folder",
    }
    for target, cause in causes.items():
        with pytest.raises(BadInputError, match=cause):
            project.read(target)
    write(tmp_path, {"outside.txt": "hidden\n"})
    (project.root / "link.txt").symlink_to(tmp_path / "outside.txt")
    (project.root / "up").symlink_to(tmp_path)
    for target in ("../outside.txt", f"{tmp_path}/outside.txt", "link.txt", "up/outside.txt"):
        with pytest.raises(RefusedError):
            project.read(target)
    mixed = project.read("gone.py", "b.py")
    assert (spans(mixed), len(mixed.errors), mixed.exit_code()) == ([("b.py", 1, 1)], 1, 1)
    assert project.read("empty.py").as_text() == "note: empty.py is empty"


def test_a_wrong_folder_gets_the_files_of_that_name(open_project):
    project = open_project(
        {"shop/cart.py": CART, "diary/cart.py": "", "ridgeline.toml": "tiers.private_sensitive='diary'"}
    )
    project.index()
    assert project.fold("cart.py").path == "shop/cart.py"
    for ask, target in ((project.read, "src/cart.py:3"), (project.fold, "src/cart.py")):
        with pytest.raises(BadInputError, match=r"did you mean shop/cart.py\?$"):
            ask(target)


def test_a_path_may_be_relative_to_where_the_asker_stands(service, tmp_path):
    write(tmp_path, {"a.py": "top = 1\nlow = 2\n", "src/a.py": "inner = 1\n", "src/b.py": "other = 1\n"})
    asked = {"root": str(tmp_path), "cwd": str(tmp_path / "src"), "targets": ["a.py:1", "./a.py", "b.py", "../a.py:2"]}
    passages = json.loads(service.call("read", asked).output)["passages"]
    assert [passage["path"] for passage in passages] == ["a.py", "src/a.py", "src/b.py", "a.py"]


def test_fold_gives_a_ridge_or_a_map(open_project):
    users = {f"use{at}.py": f"from shop.cart import Cart\n\ndef refund{at}():\n    Cart()\n" for at in range(9)}
    project = open_project({"shop/cart.py": CART, **users})
    ridge = project.fold("shop/cart.py")
    assert [(symbol.name, symbol.start, symbol.end) for symbol in ridge.symbols] == [
        ("Cart", 1, 8),
        ("total", 2, 4),
        ("total", 6, 8),
    ]
    assert ridge.ratio == pytest.approx(1 - ridge.tokens / ridge.source_tokens, abs=1e-4)
    small = project.fold(".", tokens=60)
    assert small.text.startswith("shop/cart.py\n") and small.tokens <= 60 and small.omitted
    assert project.fold(".", tokens=60, focus="refund7").text.startswith("use7.py\n")
    assert "use" not in project.fold("shop").text


def test_a_map_opens_with_the_parts_the_packages_and_the_entry_points(open_project):
    files = {
        "README.md": "# Shop\n\n![badge](a.svg)\n\nA small shop that sells tea. More follows.\n",
        "app/package.json": '{"name": "web", "description": "The storefront", "bin": {"shop": "cli.js"}}',
        "app/src/main.ts": "import { a } from '../../libs/ui/icons';\nfunction boot() {\n  if (a) {\n  }\n}\n",
        "libs/ui/package.json": '{"name": "@shop/ui", "description": "Buttons"}',
        "libs/ui/icons.ts": "export const a = 1;\n",
        "billing/__init__.py": '"""Makes the invoices."""\n',
        "notes/README.md": "---\ntier: private_sensitive\n---\nWe owe the bank a great deal.\n",
        "tests/test_a.py": "def test_a():\n    pass\n",
    }
    project = open_project(files)
    lines = project.fold(".").text.split("\n")
    assert lines[0].endswith("lines: A small shop that sells tea") and "bank" not in str(lines)
    assert {
        "app/ (web) 2 files, 6 lines: The storefront",
        "  libs/ui/ (@shop/ui) 2 files, 2 lines: Buttons",
        "billing/ 1 file, 1 line: Makes the invoices.",
        "tests/ 1 file, 2 lines: tests",
        "entry points: shop (cli.js), app/src/main.ts",
    } <= set(lines)
    assert all(project.fold(".", tokens=tokens).tokens <= tokens for tokens in range(90, 240, 15))


def test_a_flat_project_has_its_files_named_and_starts_only_at_a_main(open_project):
    files = {
        "mux.c": "int main(void) {\n  return 0;\n}\n",
        "server.c": "void serve(void) {\n}\n",
        "tool/run.py": "class Command:\n    def main(self):\n        pass\n",
    }
    lines = open_project(files).fold(".").text.split("\n")
    assert {"  source lines in ./: mux.c 3, server.c 2", "entry points: mux.c"} <= set(lines)


def test_a_tight_ridge_keeps_long_functions_and_commands_before_one_liners(open_project):
    short = "".join(f"def short{at}(): pass\n" for at in range(80))
    command = 'package cmd\n\nvar serve = &cobra.Command{\n\tUse: "serve",\n}\nvar quiet bool\n\nfunc init() {}\n'
    project = open_project({"a.py": short + "class A:\n    def _work(self):\n" + "        x()\n" * 50, "a.go": command})
    assert "_work" in project.fold("a.py", tokens=60).text
    assert [symbol.name for symbol in project.fold("a.go").symbols] == ["serve", "init"]


def test_an_image_in_a_notebook_is_shortened(open_project):
    cell = {"cell_type": "markdown", "source": [f"![plot](data:image/png;base64,{'QUJD' * 500})\n", "A plot"]}
    text = open_project({"a.ipynb": json.dumps({"cells": [cell]}, indent=1)}).read("a.ipynb").as_text()
    assert "[2,000 characters]" in text and "A plot" in text and len(text) < 300


def test_a_map_shows_public_methods_before_private_helpers(open_project):
    helpers = "".join(f"def _helper{number}():\n    pass\n" for number in range(5))
    hidden = "class _Hidden:\n    def visible(self):\n        pass\n"
    text = open_project({"cart.py": helpers + hidden + CART}).fold(".", tokens=70).text
    assert "def total" in text and "_helper" not in text and "visible" not in text


def test_a_map_sees_use_within_a_package_and_through_namespaces(open_project):
    users = {f"a{at}.go": f"package shop\n\nfunc Use{at}(c *Cart) {{}}\n" for at in range(3)}
    assert open_project({"z.go": "package shop\n\ntype Cart struct{}\n", **users}).fold(".").text.startswith("z.go\n")
    nested = "module Shop\n  module Billing\n    class Cart\n      def total\n      end\n    end\n  end\nend\n"
    assert open_project({"a.rb": nested}, "ruby").fold(".").text == "a.rb\n  3-6 class Cart\n    4-5 def total"


def test_what_is_easily_lost_in_folding_is_there(open_project):
    parameters = "".join(f"    option{number}: int,\n" for number in range(8))
    sources = {
        "api.py": f'@app.get("/orders")\nasync def orders(\n{parameters}):\n    hidden()\n\ndef broken(:\n\n'
        "@dataclass\nclass Order:\n    @property\n    def total(self):\n        hidden()\n",
        "view.tsx": "export const area = (r: number) => {\n  return <b>{hidden}</b>;\n};\n"
        "class Form<in out T> {\n  onSave = () => {\n    hidden();\n  };\n"
        "  send(a: string): void;\n  send(a: number): void;\n  send(a: any) {\n    hidden();\n  }\n}\n",
        "app.ini": "port = 80\n",
    }
    project = open_project(sources)
    python, tsx, config = map(project.fold, sources)
    for shown in ('@app.get("/orders") async def orders(', "option7: int", "@dataclass class Order", "@property def"):
        assert shown in python.text
    lines = [("area", 1), ("Form", 4), ("onSave", 5), ("send", 8), ("send", 9), ("send", 10)]
    assert [(symbol.name, symbol.start) for symbol in tsx.symbols] == lines and not tsx.notes
    assert "hidden" not in python.text + tsx.text and "syntax error" in python.notes[0]
    assert "port = 80" in config.text and "approximate outline" in config.notes[0]


def test_an_objective_c_method_is_read_by_its_selector(open_project):
    methods = "- (void)table:(T *)t didPick:(int)row {\n}\n- (int)table:(T *)t rowsIn:(int)part {\n}\n"
    project = open_project({"List.m": f"@implementation List\n{methods}@end\n"})
    assert [passage.start for passage in project.read("List.m#table:rowsIn:").passages] == [4]
    assert [passage.start for passage in project.read("List.m#table").passages] == [2, 4]
