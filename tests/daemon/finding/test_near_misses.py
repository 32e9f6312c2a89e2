"""A target that nearly hits is answered with the nearest one, and the answer says so."""

import re

import pytest

from support.trees import git, repository, write

FILES = {
    "src/shop/cart.py": "class Cart:\n    def total(self): return 7\n    def create_line(self): pass\n",
    "src/shop/orders.py": "class Order:\n    amount: int\n    def total(self): return 8\ndef place_order(): pass\n",
    "src/shop/run.py": "def run():\n    return 10\n",
    "tests/cart.py": "def check_cart():\n    pass\n",
    "web/basket.ts": "export function addItem() {}\n",
    "long.txt": "".join(f"line {number}\n" for number in range(1, 101)),
    "hr/salaries.py": "def salary_of():\n    pass\n",
    "ridgeline.toml": "[tiers]\nprivate_sensitive = ['hr/**']\n",
}


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", FILES)


@pytest.fixture
def look(service, root):
    return lambda target: service.call(
        "read", {"root": str(root), "action": "look", "target": target, "format": "text"}
    )


def test_a_near_miss_is_labelled_and_answered_as_its_nearest_target_would_be(look, service, root):
    nearest = {
        "src/shop/cart.py#Cart.totl": "src/shop/cart.py#Cart.total",
        "src/shop/cart.py#Crat.total": "src/shop/cart.py#Cart.total",
        "src/shop/run.py#rnu": "src/shop/run.py#run",
        "src/shop/cart.py#place_order": "src/shop/orders.py#place_order",
        "plce_order": "#place_order",
        "Order.amout": "src/shop/orders.py#Order.amount",
        "add_item": "#addItem",
        "Order.totl": "src/shop/orders.py#Order.total",
        "Order::totl": "src/shop/orders.py#Order.total",
        "total": "src/shop/cart.py#total",
        "lib/shop/cart.py": "src/shop/cart.py",
        "orders": "src/shop/orders.py",
        "lib/cart.py#check_cart": "tests/cart.py#check_cart",
        "lib/orders.py#Ordr": "src/shop/orders.py#Order",
        "src/shop/ordrs.py:1-2": "src/shop/orders.py:1-2",
        "web/basket.js": "web/basket.ts",
        "gone.py#place_order": "src/shop/orders.py#place_order",
        "src/shop/old_order_code.py#total": "src/shop/orders.py#total",
        "src#plce_order": "src#place_order",
        "lib/shop": "src/shop",
        "shop.orders": "src/shop/orders.py",
        "long.txt:200-229": "long.txt:71-100",
        "long.txt:101": "long.txt:81-100",
        "src/shop/run.py:50-60": "src/shop/run.py:1-2",
        "long.txt:9-3": "long.txt:3-9",
        "long.txt:0-3": "long.txt:1-3",
    }
    for written, meant in nearest.items():
        label, _, answer = look(written).output.partition("\n")
        assert label.startswith("nearest match: ") and f"; showing {meant};" in f"{label};", written
        assert answer == look(meant).output
        assert service.call("read", {"root": str(root), "targets": [written]}).code == 2


def test_lines_may_follow_a_path_and_a_symbol_may_be_folded(look, service, root):
    assert look(["long.txt", "3", "9"]).output == look(["long.txt", "3-9"]).output == look("long.txt:3-9").output
    request = {"root": str(root), "action": "look", "path": "src/shop/cart.py#Cart", "format": "text"}
    assert service.call("fold", request).output.startswith("1-3 class Cart")


def test_a_class_comes_before_the_module_of_its_name(service, root):
    write(root, {"Scene.ts": "function draw() {}\nclass Scene {\n  draw() {}\n}\n"})
    reply = service.call("refs", {"root": str(root), "name": "Scene.draw", "format": "text"})
    assert reply.output.startswith("definitions:\nScene.ts:3 ") and "function" not in reply.output


def test_a_place_may_be_pasted_as_a_program_printed_it(look, root):
    forms = {
        "long.txt:50:1": [
            f'  File "{root}/long.txt", line 50, in main',
            "at Object.run (long.txt:50:7)",
            "at shop.Main.run(long.txt:50)",
            "--> long.txt:50:3",
            "long.txt(50,3): error TS2304: no name, here",
            "long.txt line 50",
        ],
        "long.txt:3-9": [
            "[it](long.txt#L3-L9)",
            "long.txt (lines 3-9)",
            "long.txt 3 9",
            "[2] long.txt:4-5 a (whole: 3-9)",
        ],
        "long.txt:95-100": ["long.txt:95-end", "`long.txt:95-100`."],
        "Cart.total": ["(*Cart).total", "example.org/shop.(*Cart).total(0x1)", "func (c *Cart) total() int {"],
        "place_order": ["def place_order():", "src/shop/orders.py:place_order", "shop.orders:place_order"],
    }
    for meant, spellings in forms.items():
        for written in spellings:
            assert look(written).output == look(meant).output != "", written
    assert look("/builds/ci/long.txt:3-9").output.endswith(f"showing long.txt:3-9\n{look('long.txt:3-9').output}")
    assert look("/builds/ci/hr/salaries.py").code == 1


@pytest.mark.parametrize(
    ("name", "paths", "files"),
    [
        (".total", [], {"src/use.py"}),
        ("total(", ["!src/shop"], {"src/use.py"}),
        ("total", ["shop/orders.py"], {"src/shop/orders.py"}),
        ("total", ["src/shop/cart.py src/use.py", "!use.*"], {"src/shop/cart.py"}),
        ("place_order addItem", [], {"src/shop/orders.py", "web/basket.ts"}),
        ("`place_order`\\|addItem", [], {"src/shop/orders.py", "web/basket.ts"}),
        ("(*Order).total", ["src/shop"], {"src/shop/orders.py"}),
        ("check_.*", [], {"tests/cart.py"}),
        ("*_cart", [], {"tests/cart.py"}),
    ],
)
def test_refs_takes_what_would_be_given_to_grep(service, root, name, paths, files):
    write(root, {"src/use.py": "cart.total(tax)\n"})
    request = {"root": str(root), "action": "look", "name": name, "paths": paths, "format": "text"}
    assert set(re.findall(r"^(\S+):\d+", service.call("refs", request).output, re.MULTILINE)) == files


@pytest.mark.parametrize(
    ("view", "expected"), [("why", "src/shop/orders.py:4-4"), ("impact", "caller_0 > place_order")]
)
@pytest.mark.parametrize("written", ["plce_order", "src/shop/cart.py#place_order"])
def test_why_and_impact_take_a_near_miss_too_within_the_cap(service, root, view, expected, written):
    callers = "".join(f"def caller_{number}():\n    place_order()\n" for number in range(200))
    write(root, {"src/shop/calls.py": f"from .orders import place_order\n{callers}"})
    request = {"root": str(root), "action": "look", "view": view, "target": written, "format": "text"}
    text = service.call("read", request).output
    assert text.startswith("nearest match: ") and expected in text and len(text.encode()) <= 2048


def test_several_targets_may_come_as_one_text(look):
    for written in (
        "run, web/basket.ts#addItem",
        "src/shop/run.py:1-2 web/basket.ts:1",
        "run.py#rnu,basket.ts#addItem",
    ):
        assert "2     return 10" in (text := look(written).output) and "1 export function addItem" in text, written
    assert look("long.txt:1-1,9-9").output == "long.txt:1-1\n1 line 1\n\nlong.txt:9-9\n9 line 9"


def test_a_line_and_column_get_the_lines_around_them(look):
    assert look("src/shop/run.py:2:5").output.startswith("src/shop/run.py:1-2\n")
    assert look("long.txt:50:1: error: one, two").output.startswith("long.txt:40-60\n")


def test_the_other_candidates_are_named(look):
    assert look("total").output.partition("\n")[0].endswith("; or read src/shop/orders.py#total")


def test_a_file_is_followed_through_committed_and_staged_renames(look, root):
    git(root, "mv", "long.txt", "notes.txt")
    git(root, "commit", "-qm", "Rename")
    assert "showing notes.txt:2-2\nnotes.txt:2-2\n2 line 2" in look("long.txt:2-2").output
    git(root, "mv", "notes.txt", "web/minutes.txt")
    assert "showing web/minutes.txt:2-2" in look("long.txt:2-2").output


def test_what_is_not_near_stays_a_miss(look):
    assert look("src/shop/cart.py#Cart.delete_line").error.endswith("; fold src/shop/cart.py lists what it defines")
    assert look("warehouse").error == "no file or symbol has the name warehouse"
    assert "no such file" in look("src/shop/zoo.py").error


def test_nothing_private_is_offered(look, root):
    git(root, "mv", "long.txt", "hr/reviews.txt")
    for written in ("salary_off", "salaries.py", "src/shop/cart.py#salary_of", "long.txt", "hr/salarys.py"):
        outcome = look(written)
        assert outcome.error and "hr/salaries" not in outcome.error and "reviews" not in outcome.error


def test_a_misspelt_name_gets_the_references_of_the_nearest_within_the_cap(service, root):
    write(root, {"src/calls.py": "".join(f"place_order(basket_number_{number})\n" for number in range(200))})

    def refs(name, **fields):
        request = {"root": str(root), "action": "look", "name": name, "format": "text", **fields}
        return service.call("refs", request).output

    nearest = {"plce_order": "place_order", "PlaceOrder": "place_order", "Cart.totl": "Cart.total"}
    for written, meant in (nearest | {"Crat.total": "Cart.total"}).items():
        text = refs(written)
        assert text.startswith(f"nearest match: {written} was not found; showing {meant}\ndefinitions:\n")
        assert len(text.encode()) < 2048
    assert "of 201 left out" in refs("plce_order")
    for text in (refs("place_order"), refs("warehouse"), refs("salary_off"), refs("place_order", paths=["web/**"])):
        assert "nearest match" not in text
