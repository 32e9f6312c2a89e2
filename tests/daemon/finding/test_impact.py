"""`impact`: the callers of some code, and the tests that reach it."""

import gc
import json
import os

import pytest

from ridgeline.clients.api import Ridgeline
from ridgeline.layers.impact.callers import UserFinder
from ridgeline.vaults.errors import BadInputError
from support.cli import in_process
from support.trees import commit, git, repository, write

SHOP = {
    "tax.py": "def vat_rate():\n    return 20\n\n\ndef unused_rate():\n    return 0\n",
    "cart.py": "from tax import vat_rate\n\n\ndef cart_total():\n    return vat_rate()\n",
    "bill.py": "from cart import cart_total as total\n\n\ndef print_bill():\n    return total()\n",
    "logo.png": b"\x89PNG\0",
    "README.md": "# Shop\n\nIt has a vat_rate.\n",
    "tests/test_bill.py": "from bill import print_bill\n\n\ndef test_bill():\n    assert print_bill()\n",
    "tests/test_cart.py": "import cart\n\n\ndef test_cart():\n    assert cart.cart_total()\n",
    "tests/test_other.py": "import tax\n\n\ndef test_other():\n    # not vat_rate\n    assert not tax.__doc__\n",
}


@pytest.fixture
def shop(open_project, tmp_path):
    repository(tmp_path / "project", SHOP)
    return open_project()


def ways(impact):
    return [caller.as_text() for caller in impact.callers]


def test_callers_and_tests_come_in_order_each_with_its_way(shop):
    impact = shop.impact("tax.py#vat_rate")
    assert ways(impact) == ["cart.py#cart_total > vat_rate", "bill.py#print_bill > cart_total > vat_rate"]
    assert impact.tests == ["tests/test_cart.py", "tests/test_bill.py"]
    assert shop.impact("tax.py:2") == impact


def test_unused_code_is_not_called_safe(shop):
    text = shop.impact("tax.py#unused_rate").as_text()
    assert "callers: none found" in text and "this may not be all" in text


def test_without_a_target_it_is_the_uncommitted_change(shop):
    write(shop.root, {"cart.py": SHOP["cart.py"].replace("vat_rate()", "vat_rate() + 1")})
    assert (shop.impact().changed, shop.impact().tests) == (
        ["cart.py#cart_total"],
        ["tests/test_cart.py", "tests/test_bill.py"],
    )
    git(shop.root, "add", "-A")
    assert shop.impact().changed == ["cart.py#cart_total"]
    commit(shop.root)
    assert shop.impact().changed == []


def test_a_file_that_was_only_touched_has_not_changed(shop):
    for path in SHOP:
        os.utime(shop.root / path, (1, 1))
    impact = shop.impact()
    assert (impact.changed, impact.notes) == ([], [])


def test_what_used_a_deleted_file_is_listed(shop):
    (shop.root / "tax.py").unlink()
    impact = shop.impact()
    assert "tax.py#vat_rate (deleted)" in impact.changed
    assert ways(impact)[0] == "cart.py#cart_total > ?vat_rate"


def test_a_folder_of_a_repository_with_no_commit_sees_only_its_own_changes(open_project, tmp_path):
    git(write(tmp_path, {"other.py": "def a():\n    pass\n"}), "init", "-q")
    assert open_project({"b c.py": "def b():\n    pass\n"}).impact().changed == ["b c.py#b", "b c.py"]


def test_a_base_is_read_in_a_subfolder_whatever_diff_relative_says(open_project, tmp_path):
    repository(tmp_path, {"project/a.py": "def a():\n    return 1\n"})
    git(tmp_path, "config", "diff.relative", "true")
    commit(write(tmp_path, {"project/a.py": "def a():\n    return 2\n"}))
    assert open_project().impact(base="HEAD~").changed == ["a.py#a"]


def test_outside_git_a_target_is_needed(open_project):
    with pytest.raises(BadInputError, match="name the code instead"):
        open_project(SHOP).impact()


def test_documentation_that_no_code_names_needs_no_test(shop):
    impact = shop.impact("README.md")
    assert (impact.changed, impact.tests) == (["README.md"], [])


def test_private_code_is_followed_and_not_named(shop):
    write(shop.root, {"ridgeline.toml": '[tiers]\nprivate_sensitive = ["bill.py"]\n'})
    impact = shop.impact("tax.py#vat_rate")
    assert "print_bill" not in impact.model_dump_json() and "tests/test_bill.py" in impact.tests
    commit(shop.root)
    write(shop.root, {"bill.py": SHOP["bill.py"] + "LIMIT = 2\n"})
    impact = shop.impact()
    assert impact.tests == ["tests/test_bill.py"] and '"bill.py' not in impact.model_dump_json()
    assert " bill.py" not in impact.as_text()


@pytest.mark.parametrize("tier", ["private", "do_not_extract"])
def test_a_deleted_note_that_had_made_itself_private_is_not_named(shop, tier):
    write(shop.root, {"severance.md": f"---\ntier: {tier}\n---\nAnn leaves\n"})
    commit(shop.root)
    (shop.root / "severance.md").unlink()
    assert "severance" not in shop.impact().model_dump_json()


def test_a_call_on_an_unknown_object_is_unsure_and_needs_a_test_that_makes_one(open_project):
    store = "class {0}:\n    def save(self):\n        pass\n"
    test = "from stores import {0}\nfrom keep import keep\n\n\ndef test_it():\n    keep({0}())\n"
    project = open_project(
        {
            "stores.py": store.format("Disk") + "\n\n" + store.format("Cloud"),
            "keep.py": "import stores\n\n\ndef keep(where):\n    where.save()\n",
            "test_disk.py": test.format("Disk"),
            "test_cloud.py": test.format("Cloud"),
        }
    )
    impact = project.impact("stores.py#Disk.save")
    assert (ways(impact), impact.tests) == (["keep.py#keep > ?Disk.save"], ["test_disk.py"])


@pytest.mark.parametrize("making", ["backend = import_module(name); return backend", "return import_module(name)"])
def test_a_class_that_is_taken_from_a_module_loaded_by_name_is_made_there(open_project, making):
    test = "{}\nfrom keep import keep\n\n\ndef test_it():\n    keep({})\n"
    project = open_project(
        {
            "disk.py": "class Store:\n    def save(self):\n        pass\n",
            "cloud.py": "class Store:\n    pass\n",
            "load.py": f"from importlib import import_module\n\n\ndef load(name):\n    {making}.Store()\n",
            "keep.py": "import disk\n\n\ndef keep(where):\n    where.save()\n",
            "test_disk.py": test.format("import disk", "disk.Store()"),
            "test_cloud.py": test.format("import cloud", "cloud.Store()"),
            "test_load.py": test.format("from load import load", "load(NAME)"),
        }
    )
    assert sorted(project.impact("disk.py#Store.save").tests) == ["test_disk.py", "test_load.py"]


@pytest.mark.parametrize("body", ["shop.group().group()", 'getattr(cart, "group")'])
def test_a_method_is_followed_beside_a_function_of_its_name_and_through_getattr(open_project, body):
    shop = "class Cart:\n    def group(self):\n        pass\n\n\ndef group():\n    return Cart()\n"
    project = open_project({"shop.py": shop, "use.py": f"import shop\n\n\ndef sort(cart):\n    {body}\n"})
    assert "use.py#sort" in [caller.target for caller in project.impact("shop.py#Cart.group").callers]


def test_a_test_is_reached_through_its_fixture(open_project):
    conftest = "import pytest\nfrom tax import vat_rate\n\n\n@pytest.fixture\ndef rate():\n    return vat_rate()\n"
    tests = {"tests/test_a.py": "def test_a(rate):\n    pass\n", "tests/test_b.py": "def test_b():\n    pass\n"}
    project = open_project({"tax.py": SHOP["tax.py"], "tests/conftest.py": conftest, **tests})
    assert project.tests_to_run("tax.py#vat_rate").tests == ["tests/test_a.py"]


def test_a_handler_runs_for_whoever_loads_its_file_and_is_not_called_by_its_title(open_project):
    project = open_project(
        {
            "auth.js": "exports.checkUser = function () {};\n",
            "server.js": "const { checkUser } = require('./auth');\nio.on('login', () => {\n  checkUser();\n});\n",
            "client.js": "require('./server');\nfunction enter(page) {\n  page.login();\n}\n",
            "server.test.js": "require('./server');\ntest('starts', () => {});\n",
        }
    )
    impact = project.impact("auth.js#checkUser")
    assert (ways(impact), impact.tests) == (["server.js#login > checkUser"], ["server.test.js"])


def test_a_component_is_used_by_those_that_render_it_and_not_by_its_keys(open_project):
    component = "<template>\n  <{0} />\n</template>\n<script>\n{1}\n</script>\n"
    project = open_project(
        {
            "Tag.vue": component.format("b", "export default { props: { item: { type: Object } } };"),
            "List.vue": component.format("Tag", "import Tag from './Tag.vue';\nfunction kind(x) { return x.type; }"),
        }
    )
    assert [caller.target for caller in project.impact("Tag.vue").callers] == ["List.vue"]


def test_a_changed_key_is_followed_through_what_holds_it(open_project):
    user = "import { limits } from './a';\nexport function most() {\n  return limits.cart;\n}\n"
    project = open_project({"a.js": "export const limits = {\n  cart: { items: 9 },\n};\n", "b.js": user})
    assert ways(project.impact("a.js:2")) == ["b.js#most > ?limits"]


def test_only_files_that_a_runner_runs_are_tests(open_project):
    user = "defmodule {0} do\n  def go, do: Oven.bake_all()\nend\n"
    files = {"config/test.exs": "Config", "test/test_helper.exs": "Helper", "test/oven_test.exs": "OvenTest"}
    oven = {"lib/oven.ex": "defmodule Oven do\n  def bake_all, do: 1\nend\n"}
    project = open_project(oven | {path: user.format(name) for path, name in files.items()})
    assert project.tests_to_run("lib/oven.ex#bake_all").tests == ["test/oven_test.exs"]


@pytest.fixture
def popular(open_project):
    user = "from tax import vat_rate\n\n\ndef {0}():\n    vat_rate()\n"
    files = {f"user_{number}.py": user.format(f"use_{number}") for number in range(120)}
    tests = {f"tests/test_{number}.py": user.format("test_it") for number in range(120)}
    return open_project({"tax.py": SHOP["tax.py"], **files, **tests})


def test_a_long_reply_counts_what_it_leaves_out_and_the_tests_alone_are_whole(popular):
    text = in_process("impact", "tax.py#vat_rate", cwd=popular.root).stdout
    assert len(text.encode()) <= 2048 and "lists all" in text
    printed = in_process("impact", "tax.py#vat_rate", "--json", cwd=popular.root).stdout
    reply = json.loads(printed)
    assert len(printed.encode()) <= 2048
    assert len(reply["callers"]) + reply["omitted_callers"] == len(reply["tests"]) + reply["omitted_tests"] == 120
    listed = in_process("impact", "tax.py#vat_rate", "--tests", cwd=popular.root)
    assert sorted(listed.stdout.splitlines()) == sorted(f"tests/test_{number}.py" for number in range(120))
    assert "may not be all" in listed.stderr


def test_code_with_over_ten_thousand_uses_is_followed_to_the_end(open_project):
    calls = ", ".join(f"rate_{number}()" for number in range(110))
    rates = "".join(f"def rate_{number}():\n    return vat_rate()\n" for number in range(110))
    sums = "".join(f"def sum_{number}():\n    return {calls}\n" for number in range(110))
    top = "from sums import sum_109\n\n\ndef cart_total():\n    return sum_109()\n"
    files = {
        "rates.py": f"from tax import vat_rate\n{rates}",
        "sums.py": f"from rates import *\n{sums}",
        "cart.py": top,
    }
    impact = open_project(SHOP | files).impact("tax.py#vat_rate")
    assert len(impact.callers) + impact.omitted_callers == 222
    assert impact.tests == ["tests/test_cart.py", "tests/test_bill.py"]


@pytest.mark.parametrize(
    "edit",
    [
        {"cart.py": "def first():\n    pass\n\n\n" + SHOP["cart.py"]},
        {"cart.py": "def cart_total():\n    return 1\n"},
        {"a.py": SHOP["cart.py"], "tests/test_other.py": "import a\n\n\ndef test_a():\n    a.cart_total()\n"},
        {"tests/test_other.py": "from test_cart import test_cart\n\n\ndef test_again():\n    test_cart()\n"},
    ],
)
def test_earlier_requests_and_edits_leave_no_trace_in_the_answer(open_project, tmp_path, edit):
    project = open_project(SHOP)
    before = project.impact("tax.py#vat_rate")
    write(project.root, edit)
    project.impact("cart.py", "bill.py")
    with Ridgeline(write(tmp_path / "fresh", SHOP | edit)) as fresh:
        for target in ("tax.py#vat_rate", "tax.py"):
            assert project.impact(target) == fresh.impact(target)
    assert before.tests == ["tests/test_cart.py", "tests/test_bill.py"]


def test_the_steps_from_before_an_edit_are_freed_without_a_collection(shop):
    def finders_after_edit(rate):
        write(shop.root, {"tax.py": f"def vat_rate():\n    return {rate}\n"})
        shop.impact("tax.py")
        return sum(type(each) is UserFinder for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        assert finders_after_edit(1) == finders_after_edit(22) > 0
    finally:
        gc.enable()


def test_a_base_covers_the_commits_of_the_branch_and_not_those_of_the_base(shop):
    git(shop.root, "branch", "trunk")
    write(shop.root, {"bill.py": SHOP["bill.py"].replace("total()", "total() + 1")})
    commit(shop.root)
    git(shop.root, "switch", "-q", "trunk")
    write(shop.root, {"tax.py": SHOP["tax.py"].replace("20", "21")})
    commit(shop.root)
    git(shop.root, "switch", "-q", "-")
    impact = shop.impact(base="trunk")
    assert (impact.changed, impact.tests) == (["bill.py#print_bill"], ["tests/test_bill.py"])
    assert shop.impact(base="trunk...HEAD") == impact
    with pytest.raises(BadInputError, match="is a range"):
        shop.impact(base="HEAD~..trunk")
    for base in ("nowhere", "--all"):
        with pytest.raises(BadInputError, match="names no commit"):
            shop.impact(base=base)
    with pytest.raises(BadInputError, match="not both"):
        shop.impact("tax.py", base="trunk")


def test_a_change_in_a_clone_or_its_submodule_is_a_change(open_project, tmp_path):
    repository(tmp_path / "library", SHOP)
    app = tmp_path / "project" / "app"
    repository(app, {"main.py": "def main():\n    pass\n"})
    git(app, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tmp_path / "library"), "lib")
    commit(app)
    git(app, "branch", "trunk")
    write(app, {"lib/bill.py": SHOP["bill.py"].replace("total()", "total() + 1")})
    project, expected = open_project(), (["app/lib/bill.py#print_bill"], ["app/lib/tests/test_bill.py"])
    assert (project.impact().changed, project.impact().tests) == expected
    commit(app / "lib")
    commit(app)
    assert project.impact().changed == []
    assert (project.impact(base="trunk").changed, project.impact(base="trunk").tests) == expected


def test_tests_are_ordered_by_name_and_by_what_changed_together(open_project, tmp_path):
    test = "from export import write_csv\n\n\ndef test_it():\n    write_csv()\n"
    export = "def write_csv():\n    return {}\n"
    root = tmp_path / "project"
    repository(root, {"export.py": export.format(0)} | {f"test_{name}.py": test for name in ("api", "csv", "zoo")})
    write(root, {"export.py": export.format(1), "test_zoo.py": test + "    write_csv()\n"})
    commit(root)
    assert open_project().impact("export.py#write_csv").tests == ["test_csv.py", "test_zoo.py", "test_api.py"]


def test_the_tests_are_printed_as_a_runner_in_this_folder_takes_them(shop):
    asked = "impact", "bill.py#print_bill", "--root", str(shop.root)
    assert in_process(*asked, "--tests", cwd=shop.root / "tests").stdout == "test_bill.py\n"
    assert in_process(*asked, "--folders", cwd=shop.root).stdout == "./tests\n"
