"""`guard plan`: the gates on a typed plan, and the warnings on one in Markdown."""

import json

import pytest

from ridgeline.guards.plans.gates import risk_of
from ridgeline.guards.plans.names import assumed_names
from ridgeline.guards.plans.typed import CheckedPlan
from ridgeline.layers.shell.effects import Risk
from ridgeline.vaults.errors import BadInputError
from support.cli import in_process
from support.trees import write

CART = {"shop/cart.py": "class Cart:\n    def add_item(self, item):\n        return item\n"}
CAREFUL = {"verify": "count the rows", "rollback": "restore the dump"}


def task(name, action="Edit the cart", **fields):
    return {"id": name, "action": action, **fields}


def plan_of(*tasks):
    return json.dumps({"tasks": tasks})


@pytest.fixture
def project(open_project):
    return open_project(CART)


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task("a")], []),
        ([task(1), task(2, after=1), task(3, after=["1", 2])], []),
        ([task("a", after=["b"])], [("unknown-dependency", "a")]),
        ([task("a", after=["a"])], [("cyclic-dependency", "a")]),
        ([task("a", after=["c"]), task("b", after=["a"]), task("c", after=["b"])], [("cyclic-dependency", "a")]),
        ([task("a", after=["b"]), task("b")], [("before-prerequisite", "a")]),
        ([task("a", parallel="x"), task("b", parallel="x", after="a")], [("before-prerequisite", "b")]),
        ([task("a", requires=["symbol:shop/cart.py#Cart.add_item"])], []),
        ([task("a", requires=["symbol:shop/cart.py#total"])], [("unmet-requirement", "a")]),
        ([task("a", creates=["symbol:./tax.py#rate"]), task("b", requires=["file: tax.py"])], []),
        ([task("a", requires=["file:tax.py"]), task("b", creates=["file:tax.py"])], [("unmet-requirement", "a")]),
        ([task("a", requires=["file:tax.py"], creates=["file:tax.py"])], [("unmet-requirement", "a")]),
        ([task("a", "Drop the table", **CAREFUL), task("b", after="a")], []),
        ([task("a", "Drop the table", risk="low")], [("no-rollback", "a"), ("no-verification", "a")]),
        ([task("a", risk="HIGH", verify="pytest", rollback="n/a")], [("no-rollback", "a")]),
        ([task("a", risk=True, rollback="revert", verify=" ")], [("no-verification", "a")]),
        ([task("v"), task("a", "Deploy", verify="v", rollback="revert")], [("no-verification", "a")]),
        ([task("a", "Deploy", verify="v", rollback="r"), task("v", after="a"), task("u", after="a")], []),
        ([task("a", "Deploy", verify="v", rollback="r"), task("r", after="a"), task("v", after="a")], []),
        (
            [task("a", "Deploy", verify="v", rollback="r"), task("u", after="a"), task("v", after="a")],
            [("used-before-verified", "a")],
        ),
        (
            [
                task("a", "Migrate", creates="file:db", verify="run:pytest", rollback="revert"),
                task("u", requires="file:db"),
                task("v", creates="run:pytest"),
            ],
            [("used-before-verified", "a")],
        ),
        (
            [task("a", "Deploy", parallel="x", **CAREFUL), task("b", "Publish", parallel="x", **CAREFUL)],
            [("risky-in-parallel", "b")],
        ),
        ([task("a", "Deploy", parallel="x", **CAREFUL), task("b", "Publish", parallel="y", **CAREFUL)], []),
        (
            [task("a", "Deploy", parallel=True, **CAREFUL), task("b", "Publish", parallel=True, **CAREFUL)],
            [("risky-in-parallel", "b")],
        ),
        (
            [task("a", "Deploy", parallel=True, **CAREFUL), task("m"), task("b", "Publish", parallel=True, **CAREFUL)],
            [],
        ),
        ([task(number) for number in range(11)], [("phase-ceiling", "10")]),
        ([task(number, parallel="all") for number in range(30)], []),
    ],
)
def test_each_gate_names_its_rule_and_its_task(project, tasks, expected):
    checked = project.check_plan(plan_of(*tasks))
    assert [(breach.rule, breach.task) for breach in checked.breaches] == expected
    assert checked.exit_code() == (1 if expected else 0)


@pytest.mark.parametrize(
    "action",
    [
        *("DROP TABLE users", "drop_table", "Back up, then delete old rows", "Deleting the bucket", "rm -rf build"),
        *("Force-push main", "git push origin main --force-with-lease", "git push -f", "force push", "npm publish"),
        *("manage.py migrate", "Run the database migrations", "Redeploy", "./deploy.sh prod", "Trigger a deploy"),
        *(
            "Remove the users table",
            "Wipe the cache",
            "TRUNCATE users",
            "Production deployment",
            "Deletion of rows",
        ),
        *("Release v2 to production", "terraform apply", "alembic upgrade head", "twine upload dist/*", "db:drop"),
        *("git reset --hard", "git push origin +main", "./scripts/deploy.sh", "Do not forget to delete the bucket"),
        *("dropdb shop", "gsutil rm gs://b/x", "git push origin :old", "redis-cli FLUSHALL", "docker system prune"),
        *("find /srv -mtime +3 -delete", "pytest && rm -r data", "Run `psql -c 'DROP TABLE a'`", "git clean -fdx"),
        *("Delete the unused accounts", "Test it, then manually wipe the disk", "Reset the production database"),
        *("Drop the test database", "Delete the import log from production", "kubectl delete ns shop"),
        *("git checkout -- .", "Test the restore by dropping the users table"),
    ],
)
def test_an_action_is_risky_by_its_words(action):
    assert risk_of(action) is Risk.RISKY


@pytest.mark.parametrize(
    "action",
    [
        *("Style the dropdown", "Add a drop-down", "Test delete_user", "Edit docs/deploy.md", "Check the deploy"),
        *("Write the migration", "Count the deleted rows", "git push origin main", "Run the migration tests"),
        *("Add drag and drop", "Add drop shadow", "Do not delete anything", "Document how to deploy"),
        *("Remove the unused import", "Truncate long titles", "Edit scripts/deploy.sh", "Remove the dead branch"),
        *(
            "delete an unused import",
            "Delete the old helper functions",
            "Drop support for Python 3.8",
            "Delete util.py",
        ),
        *("Migrate the tests to pytest", "Add delete button", "Write a script to purge old rows", "Bump version"),
        *(
            "pytest -q tests/test_delete.py",
            "npm run build",
            "cargo test --all",
            "git status",
            "Run mypy",
            "Unit tests",
        ),
        *("Run the tests", "Open the shop", "Run `go vet ./...`", "Edit the database module", "Fix the login bug"),
        *("grep -rn 'DROP TABLE' src", "pytest -k delete", "cargo clippy", "Fix it by deleting the unused import"),
    ],
)
def test_talk_of_a_risky_thing_is_not_risky(action):
    assert risk_of(action) is Risk.HARMLESS


@pytest.mark.parametrize(
    "action",
    [
        *("dd if=/dev/zero of=/dev/sda", "shopctl sync eu", "Datenbank leeren", "Tear down the cluster"),
        *("Rotate the keys", "echo > shop.db", "make clean-db", "Refund all orders", "Release 2.0"),
    ],
)
def test_an_action_that_cannot_be_read_is_risky_unless_the_plan_says_otherwise(project, action):
    assert "may be risky" in project.check_plan(plan_of(task("a", action))).breaches[0].reason
    assert project.check_plan(plan_of(task("a", action, risk="low"))).result == "pass"


def test_what_cannot_be_checked_does_not_pass(project):
    checked = project.check_plan(plan_of(task("a", requires=["run:pytest"], owner="me")))
    assert "it requires run:pytest, which is unknown" in checked.breaches[0].reason
    assert checked.notes == ["no check reads these fields: owner"]


@pytest.mark.parametrize(("written", "meant"), [("chek", "check"), ("tset", "test"), ("Check", "check"), ("t9", "t2")])
def test_a_slip_in_the_name_of_a_verifying_task_is_refused(project, written, meant):
    checked = project.check_plan(plan_of(task("a", "Deploy", verify=written, rollback="put it back"), task(meant)))
    assert [(each.rule, written in each.reason) for each in checked.breaches] == [("no-verification", True)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tasks": [', "its JSON"),
        ('{"steps": []}', "at tasks: field required"),
        (plan_of(task("a"), {"id": "b"}), "at task 2, action: field required"),
        (plan_of(task("a", after={"b": 1})), "at task 1, after"),
        (plan_of(task("a"), task("a")), "two tasks have the id a"),
        (plan_of(*map(task, range(1001))), "more than 1,000 were given"),
        (plan_of(task("a", rsik=True)), "write risk"),
        (f"First {plan_of(task('a'))}, or else {plan_of(task('b', 'Deploy'))}", "more than one"),
        (f"The plan:\n{plan_of(task('a'))[:-2]},]}}", "one valid JSON object"),
        (f"The plan:\n{json.dumps([task('a')])}", "one valid JSON object"),
        ("tasks:\n  - id: a\n    action: Deploy\n", "one valid JSON object"),
        ('<task id="a"><action>Deploy</action></task>', "one valid JSON object"),
        ('[[tasks]]\nid = "a"\naction = "Deploy"\n', "one valid JSON object"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_plan_gets_one_line(project, text, cause):
    with pytest.raises(BadInputError, match=cause):
        project.check_plan(text)


def test_the_command_exits_1_and_the_journal_counts_the_rules(tmp_path, service):
    root = write(tmp_path / "shop", CART)
    (root / "plan.json").write_text(plan_of(task("wipe", "Delete the orders", verify="look")), "utf-16")
    done = in_process("guard", "plan", "plan.json", cwd=root)
    assert (done.returncode, done.stdout.splitlines()[0].split(": ")[:2]) == (1, ["task wipe", "no-rollback"])
    assert [entry.record.rules for entry in service.project(root).journal.read(CheckedPlan)] == [("no-rollback",)]


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ("1. Update `shop/tax.py` and src/views.py", ["shop/tax.py", "src/views.py"]),
        ("1. Add `tax_rate()` to `shop/tax.py`", ["shop/tax.py"]),
        ("1. Create `shop/tax.py`.\n2. Call `round_half` in `tax.py`", ["round_half"]),
        ("1. Rename `old_name` to `new_name`, and test `new_name`", ["old_name"]),
        ("- `shop/tax.py` (new): the rates\n- `shop/cart.py:10-20`: the total", ["shop/cart.py"]),
        ("## New files\n- `a/b.py`\n## Changes\n- `a/c.py`", ["a/c.py"]),
        ("Fix `shop/cart.py#Cart.total` using `functools.lru_cache`", ["shop/cart.py", "Cart.total"]),
        ("Call `helper_one`:\n```python\ndef helper_one(): edit('x/y.py')\n```", []),
        ("Use `shop/redis.py`, and import `lru_cache`", ["shop/redis.py"]),
        ("Run `pytest -q`, see https://example.com/a/b.html, keep `true` and/or `--force`", []),
        ("Edit `Cart.vue` and lib/shop/till.ex", ["Cart.vue", "lib/shop/till.ex"]),
    ],
)
def test_names_that_a_plan_treats_as_existing(plan, expected):
    assert [name.text for name in assumed_names(plan)] == expected


def test_a_markdown_plan_is_warned_of_unknown_names_and_still_passes(project):
    checked = project.check_plan(
        "1. Fix `Cart.add_item` in `cart.py`\n2. Update `Cart.remove_item` in `shop/basket.py`"
    )
    assert checked.result == "pass"
    assert checked.notes == [
        "line 2 treats the symbol Cart.remove_item as existing, but the index does not know it",
        "line 2 treats the file shop/basket.py as existing, but the index does not know it",
    ]


def test_a_typed_plan_in_a_fence_or_in_broken_json_does_not_pass_as_markdown(project):
    risky = plan_of(task("a", "Drop the table"))
    done = in_process("guard", "plan", "-", "--root", project.root, stdin=f"```json\r\n{risky}\r\n```\r\n")
    assert (done.returncode, "task a: no-rollback" in done.stdout) == (1, True)
    for broken in (risky.replace('"', "'"), json.dumps([task("a")]), "{tasks: []}"):
        done = in_process("guard", "plan", "-", "--root", project.root, stdin=broken)
        assert (done.returncode, "typed plan" in done.stderr) == (2, True)


def test_a_typed_plan_amid_prose_is_gated_and_other_json_there_is_not(project):
    def amid_prose(block):
        return project.check_plan(f"Here it is:\n```sh\nls\n```\nThen:\n```json\n{block}\n```\nShall I begin?")

    assert {each.rule for each in amid_prose(plan_of(task("a", "Deploy"))).breaches} == {
        "no-rollback",
        "no-verification",
    }
    assert amid_prose('{"tasks": [{"label": "deploy", "command": "make deploy"}]}').result == "pass"


@pytest.mark.parametrize(
    "form", ["My plan: {}. Well?", "Plan\n~~~\n{}\n~~~", "> Plan:\n> {}", '{{"plan": {}}}', "<plan>{}</plan>"]
)
def test_a_typed_plan_is_gated_wherever_it_stands(project, form):
    plan = json.dumps({"goal": "Ship", "tasks": [task("a", "Deploy")]}, indent=1)
    checked = project.check_plan(form.format(plan.replace("\n", "\n> ") if form.startswith(">") else plan))
    assert {each.rule for each in checked.breaches} == {"no-rollback", "no-verification"}
