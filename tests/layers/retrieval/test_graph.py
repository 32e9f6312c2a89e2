import pytest

from support.trees import write

FILES = {
    "shop/tokens.py": "def issue():\n    return 1\n",
    "shop/tickets.py": "def issue():\n    return 2\n\n\ndef count_open():\n    return 0\n",
    "shop/base.py": "class Base:\n    def save(self):\n        return 1\n",
    "shop/uses.py": """\
from . import tickets
from .base import Base
from .tokens import issue


def by_import():
    return issue()


def by_module():
    return tickets.issue()


def by_library(settings):
    return settings.fetch()


def by_name_alone(thing):
    return only_in_tests(thing)


class Order(Base):
    def total(self):
        return 1

    def by_self(self):
        return self.total()

    def by_base(self):
        return self.save()


class Invoice:
    def total(self):
        return 2
""",
    "shop/cache.py": "class Cache:\n    def fetch(self):\n        return 1\n",
    "tests/test_shop.py": """\
from shop.tickets import count_open


def only_in_tests(thing):
    return thing


def test_count():
    assert count_open() == 0
""",
    "web/a/format.js": "export function render() {\n  return 1;\n}\n",
    "web/b/format.js": "export function render() {\n  return 2;\n}\n",
    "web/b/page.js": "import { render } from '../a/format.js';\n\nfunction show() {\n  render() + count_open();\n}\n",
    "one/run.go": "package one\n\nfunc Run() int {\n\treturn step()\n}\n",
    "one/step.go": "package one\n\nfunc step() int {\n\treturn 1\n}\n",
    "two/step.go": "package two\n\nfunc step() int {\n\treturn 2\n}\n",
    "errors.go": "package top\n\nfunc New() int {\n\treturn 1\n}\n\nfunc NewPool() int {\n\treturn 1\n}\n",
    "one/fail.go": 'package one\n\nimport "errors"\n\nfunc Fail() error {\n\treturn errors.New("no")\n}\n',
    "one/wrap.go": 'package one\n\nimport "a.invalid/x/errors"\n\nfunc Wrap() error {\n\treturn errors.New("no")\n}\n',
    "one/pool.go": 'package one\n\nimport "a.invalid/top"\n\nfunc Pool() int {\n\treturn top.NewPool()\n}\n',
    "shop/export/__init__.py": "",
    "shop/export/json.py": "def dumps(order):\n    return order\n",
    "shop/standard.py": "import json\n\n\ndef text(order):\n    return json.dumps(order)\n",
    "shop/own.py": "from .export import json\n\n\ndef text(order):\n    return json.dumps(order)\n",
    "tools/colours.py": "def red():\n    return 1\n",
    "tools/paint.py": "import colours\n\n\ndef paint():\n    return colours.red()\n",
    "web/b/url.js": "export function parse() {\n  return 1;\n}\n",
    "web/b/link.js": "import url from 'url';\n\nfunction link() {\n  url.parse();\n}\n",
    "notes/index.md": "# Index\n\nSee [the plan](plans/launch.md) and [[Budget]].\n",
    "notes/plans/launch.md": "# Launch\n\nIn May.\n",
    "notes/Budget.md": "# Budget\n\nSmall.\n",
}


@pytest.fixture(scope="module")
def shop(indexed):
    return indexed(FILES)


def used_by(project, place):
    path, symbol = place.split("#")
    with project.searcher() as searcher:
        corpus = searcher.corpus
        file = corpus.sources[0].files[path]
        position = file.first + file.symbols.index(symbol)
        return {f"{corpus.file(each).path}#{corpus.symbol(each)}" for each in searcher.graph.used_by(position)}


@pytest.mark.parametrize(
    ("place", "targets"),
    [
        ("shop/uses.py#by_import", {"shop/tokens.py#issue"}),
        ("shop/uses.py#by_module", {"shop/tickets.py#issue"}),
        ("shop/uses.py#by_library", set()),
        ("shop/uses.py#by_name_alone", set()),
        ("shop/uses.py#Order", {"shop/base.py#Base"}),
        ("shop/uses.py#Order.by_self", {"shop/uses.py#Order.total"}),
        ("shop/uses.py#Order.by_base", {"shop/base.py#Base.save"}),
        ("tests/test_shop.py#test_count", {"shop/tickets.py#count_open"}),
        ("web/b/page.js#show", {"web/a/format.js#render"}),
        ("one/run.go#Run", {"one/step.go#step"}),
        ("one/fail.go#Fail", set()),
        ("one/wrap.go#Wrap", set()),
        ("one/pool.go#Pool", {"errors.go#NewPool"}),
        ("shop/standard.py#text", set()),
        ("shop/own.py#text", {"shop/export/json.py#dumps"}),
        ("tools/paint.py#paint", {"tools/colours.py#red"}),
        ("web/b/link.js#link", set()),
        ("notes/index.md#Index", {"notes/plans/launch.md#Launch", "notes/Budget.md#Budget"}),
    ],
)
def test_a_mention_resolves_through_scope_and_imports(shop, place, targets):
    assert used_by(shop, place) == targets


def test_edges_follow_an_edit_to_the_file_that_they_lead_to(indexed):
    project = indexed({"a.py": "from b import work\n\n\ndef go():\n    work()\n", "b.py": "def work():\n    pass\n"})
    assert used_by(project, "a.py#go") == {"b.py#work"}
    write(project.root, {"b.py": "def first():\n    pass\n\n\ndef work():\n    pass\n"})
    assert used_by(project, "a.py#go") == {"b.py#work"}
    write(project.root, {"b.py": "def rest():\n    pass\n"})
    assert used_by(project, "a.py#go") == set()
    write(project.root, {"b.py": "def work():\n    return 1\n"})
    assert used_by(project, "a.py#go") == {"b.py#work"}


def test_a_link_follows_an_edit_of_the_note_that_it_leads_to(indexed):
    project = indexed({"a.md": "# Alpha\n\nSee [it](b.md).\n", "b.md": "# Beta\n"})
    for text in ("# Beta\n", "# Gamma\n"):
        (project.root / "b.md").write_text(text)
        with project.searcher() as searcher:
            files = searcher.corpus.sources[0].files
            assert searcher.graph.imports.linked_file(files["a.md"], "b.md") is files["b.md"]
