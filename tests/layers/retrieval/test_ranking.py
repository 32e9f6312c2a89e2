import numpy as np
import pytest

from ridgeline.layers.retrieval.corpus import Scope
from ridgeline.layers.retrieval.question import read_question
from ridgeline.vaults.index.schema import Role
from support.trees import write

SHOP = {
    "shop/billing.py": '''\
from decimal import Decimal


def invoice_total(lines):
    """The sum of the lines, rounded to cents."""
    return round(sum(Decimal(line.price) for line in lines), 2)


def refund(order):
    return invoice_total(order.lines) * -1
''',
    "shop/session.py": """\
class Session:
    def rotate(self):
        self.token = new_token()

    def close(self):
        self.token = None


class Log:
    def rotate(self):
        self.file = None
""",
    "shop/net.py": """\
max_retry_count = 5


def parseRetryHeader(response):
    return int(response.headers["Retry-After"])


def connect_database(url):
    if not url:
        raise ValueError("no address was given for the store")
    return open_pool(url)
""",
    "shop/deploy.py": "def deploy(target):\n    return target.start()\n",
    "tests/test_billing.py": """\
from shop.billing import invoice_total


def test_invoice_total():
    assert invoice_total([]) == 0
    assert invoice_total([]) == invoice_total([])
""",
    "docs/operations.md": """\
# Operations

## Rolling back a deploy

To roll back, pick the previous tag and restart the workers.

## Checks

Run the tests with `make check`.

## Why we chose Postgres

We chose Postgres as the database because reports need window functions.
""",
    "README.md": "# Shop\n\nCall `invoice_total` for a total. `invoice_total` never raises.\n",
    "CHANGELOG.md": "# Changes\n\n- The invoice total is rounded.\n- A session can rotate its token.\n",
    "config.yaml": "smtp:\n  host: mail.example.invalid\n  port: 587\n",
}


@pytest.fixture(scope="module")
def shop(indexed):
    return indexed(SHOP)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("invoice_total", "shop/billing.py#invoice_total"),
        ("Session", "shop/session.py#Session"),
        ("Session.rotate", "shop/session.py#Session.rotate"),
        ("Log.rotate", "shop/session.py#Log.rotate"),
        ("max_retry_count", "shop/net.py#max_retry_count"),
        ("retry header", "shop/net.py#parseRetryHeader"),
        ("where is the invoice total rounded", "shop/billing.py#invoice_total"),
        ("no address was given for the store", "shop/net.py#connect_database"),
        ("tests for the invoice total", "tests/test_billing.py#test_invoice_total"),
        ("how do I roll back a deploy", "docs/operations.md#Operations > Rolling back a deploy"),
        ("why did we choose Postgres as the database", "docs/operations.md#Operations > Why we chose Postgres"),
        ("smtp port", "config.yaml#"),
        ("how to run the tests", "docs/operations.md#Operations > Checks"),
        ("what is in tests/test_billing.py", "tests/test_billing.py#test_invoice_total"),
        ("CHANGELOG.md", "CHANGELOG.md#Changes"),
    ],
)
def test_the_obvious_answer_comes_first_in_a_tiny_project(shop, query, first):
    assert shop.places(query)[0] == first


def test_two_files_are_told_apart_though_every_term_is_in_half_of_them(indexed):
    project = indexed({"a.py": "def load(path):\n    return path\n", "b.py": "def save(path):\n    return path\n"})
    assert project.places("save a path")[0] == "b.py#save"
    assert project.places("load a path")[0] == "a.py#load"


def test_a_symbol_gives_its_definition_before_many_uses(indexed):
    uses = {f"use_{n}.py": f"def job_{n}(x):\n" + "    x = make_widget(x)\n" * 12 for n in range(8)}
    project = indexed({**uses, "zoo.py": "def make_widget(x):\n    return x\n"})
    assert project.places("make_widget")[0] == "zoo.py#make_widget"


def test_ties_go_by_path_whatever_the_order_of_edits(indexed):
    files = {f"{name}.py": f"def work():\n    return parcel({n})\n" for n, name in enumerate("bcdefg")}
    project = indexed(files)
    expected = ["b.py#work", "c.py#work", "d.py#work"]
    assert project.places("parcel") == expected
    for name in ("c.py", "b.py"):
        write(project.root, {name: files[name] + "\n"})
        assert project.places("parcel") == expected


def test_a_file_in_play_wins_a_tie(indexed):
    project = indexed({f"{name}.py": f"def work():\n    return parcel({n})\n" for n, name in enumerate("bcdefg")})
    assert project.places("parcel", in_play=["f.py"])[0] == "f.py#work"


def test_an_attached_vault_is_ranked_as_the_project_is(open_project, tmp_path):
    project = open_project(SHOP)
    attached = {
        "money.md": "# Refund policy\n\nA refund is allowed within thirty days of delivery.\n",
        "lunch.md": "# Lunch\n\nThe total was too high.\n",
        "mail.py": "def send_reminder(invoice):\n    return invoice.customer\n",
    }
    project.add_vault("notes", write(tmp_path / "notes", attached))

    def first(query):
        pointer = project.query(query).pointers[0]
        return pointer.vault, pointer.path

    assert first("how many days are allowed for a refund") == ("notes", "money.md")
    assert first("send_reminder") == ("notes", "mail.py")
    assert first("invoice total") == ("project", "shop/billing.py")


def test_an_answer_is_weak_only_when_the_subject_is_missing(shop):
    assert shop.ask("where is the invoice total rounded").status == "ok"
    assert shop.ask("total mass of a neutron star").status == "weak"
    assert shop.ask("neutron star").status == "none"


@pytest.mark.parametrize(
    ("name", "status", "first"),
    [
        ("zebra_quux", "none", []),
        ("refund_quux", "none", []),
        ("smtp_refund", "none", []),
        ("total_invoice", "weak", ["invoice_total"]),
        ("Session.revoke", "weak", ["Session"]),
    ],
)
def test_a_name_that_no_file_holds_leads_only_to_what_has_all_its_words(shop, name, status, first):
    reply = shop.ask(name)
    assert (reply.status, [pointer.symbol for pointer in reply.pointers[:1]]) == (status, first)
    assert reply.notes[0].startswith("no searched file holds that name")


def test_an_unknown_qualifier_does_not_hide_a_definition(shop):
    reply = shop.ask("example.org/acme/store.invoice_total")
    assert (reply.status, reply.pointers[0].symbol, reply.notes) == ("ok", "invoice_total", [])


def test_a_private_file_is_not_confirmed_by_guessing_its_name(indexed):
    words = "".join(f"def {word}():\n    pass\n\n\n" for word in ("merger", "plan", "idea"))
    settings = "[tiers]\nprivate_sensitive = 'diary'\n"
    project = indexed({"a.py": words, "ridgeline.toml": settings, "diary/merger_plan.md": "Soon.\n"})
    assert project.ask("merger_plan.md") == project.ask("merger_idea.md")


def test_a_first_line_that_is_cut_inside_its_only_word_is_answered(shop):
    assert shop.ask("-" * 397 + " invoice total").pointers[0].symbol == "invoice_total"


def test_a_path_is_no_unknown_name(shop):
    reply = shop.ask("shop/deploy.py")
    assert (reply.status, reply.pointers[0].path) == ("ok", "shop/deploy.py")


def test_a_wordy_question_is_not_weak_for_its_own_words(shop):
    assert shop.ask("which helper computes the invoice total as a sum of lines rounded to cents today").status == "ok"


def test_a_class_comes_before_its_constructors(indexed):
    constructors = "".join(f"    Parcel(int size, T{n} of) {{ if (size < 0) fail(); }}\n" for n in range(9))
    project = indexed({"Box.java": f"class Parcel {{\n    int size;\n\n{constructors}}}\n"})
    assert project.places("Parcel")[0] == "Box.java#Parcel"


def test_one_file_with_many_matches_leaves_room_for_others(indexed):
    many = "".join(f"def route_parcel_{n}(parcel):\n    return route(parcel, {n})\n\n\n" for n in range(40))
    project = indexed({"a.py": many, "b.py": "class Parcel:\n    route = None\n"})
    assert "b.py#Parcel" in project.places("route parcel")


@pytest.mark.parametrize(
    ("query", "roles"),
    [
        ("test for the watcher", {Role.TEST}),
        ("watcher tests", {Role.TEST}),
        ("release notes on seals", {Role.HISTORY, Role.PROSE}),
        ("test client", set()),
        ("sample rate", set()),
        ("release the lock", set()),
    ],
)
def test_a_word_asks_for_a_kind_of_file_only_as_a_noun(query, roles):
    assert read_question(query).wanted_roles == roles


def test_a_name_is_found_in_a_vendored_file_before_its_parts_in_source(indexed):
    project = indexed({"vendor/lib.js": "run(savedState);\n", "a.py": "def save(state):\n    return state\n"})
    assert project.places("savedState") == ["vendor/lib.js#"]


def test_a_name_in_a_private_file_is_answered_as_one_in_no_file(indexed):
    project = indexed({"hr.md": "---\ntier: PRIVATE_SENSITIVE\n---\nbonus_plan\n", "a.py": "bonus = plan = 1\n"})
    hidden, absent = project.ask("bonus_plan"), project.ask("plan_bonus")
    assert (hidden.status, hidden.notes) == (absent.status, absent.notes)
    assert [pointer.path for pointer in hidden.pointers] == ["a.py"]


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("Session.rotate", "symbol"),
        ("handling of retries", "short"),
        ("how do we fix up relative links", "short"),
        ("net: drop the idle socket", "change"),
        ("Allow empty headers", "change"),
        ("the export should keep its order", "change"),
        ("Slow start\n\nIt takes a minute.", "change"),
        ("Slow start\n\n" + " ".join(f"{word}ish" for word in "abcdefghijklmnopqrstuvwxyz") + " one two six", "report"),
    ],
)
def test_a_change_to_make_is_told_from_a_topic(query, kind):
    assert read_question(query).kind == kind


def test_a_term_in_code_counts_for_more_than_one_in_a_comment(indexed):
    def source(comment, call):
        return f"def run(job):\n    # about the {comment}\n    job.begin()\n    job.apply({call})\n    job.end()\n"

    project = indexed({"a.py": source("backoff", "other"), "b.py": source("other", "backoff")})
    assert project.places("fix the backoff")[0] == "b.py#run"


def test_many_equal_places_are_weak_without_being_called_absent(indexed):
    files = {f"m{n}.py": f"def step_{n}(job):\n    return job.parcel.weight + {n}\n" for n in range(150)}
    reply = indexed(files).ask("fix the parcel weight")
    assert reply.status == "weak" and "many places" in reply.notes[0] and reply.near


def test_a_question_off_the_subject_is_called_absent_and_names_nothing_near(shop):
    reply = shop.ask("total mass of a neutron star")
    assert "not in here" in reply.notes[0] and reply.near is None


LEASES = {
    "leases.py": '''\
def renew_lease(lease):
    """Gives the worker another minute."""
    lease.ends += 60
    return lease


def sweep(leases, now):
    for lease in leases:
        if lease.ends < now:
            # nobody may renew a worker lease from here on
            lease.drop()
        elif lease.is_foreign:
            raise ValueError("cannot sweep a foreign lease")


def sweep_foreign_lease(lease):
    return lease.drop()
''',
    "app.py": "from worker.leases import renew_lease\n",
}


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("cannot sweep a foreign lease", "leases.py#sweep"),
        ("worker lease renew", "leases.py#renew_lease"),
    ],
)
def test_a_message_counts_as_quoted_and_a_comment_or_an_import_does_not(indexed, query, first):
    assert indexed(LEASES).places(query)[0] == first


@pytest.mark.parametrize(
    ("query", "asks"),
    [("Where is a lease renewed", True), ("can't renew the lease", False), ("whole lease expected", False)],
)
def test_a_question_is_told_from_a_pasted_message(query, asks):
    assert read_question(query).opens_with_question_word == asks


def test_a_question_gains_nothing_from_a_message_that_has_its_words(indexed):
    queries = "cannot sweep a foreign lease", "why cannot we sweep a foreign lease"
    with indexed(LEASES).searcher() as searcher:
        visible = Scope().chunks(searcher.corpus)
        pasted, asked = (max(searcher.rank(read_question(query), visible).scores.values()) for query in queries)
    assert pasted - asked > 2


@pytest.mark.parametrize("count", [1, 3, 40])
def test_the_best_few_are_the_first_of_the_whole_order(indexed, count):
    files = {f"{name}.py": "".join(f"def {name}{at}():\n    return {at}\n\n\n" for at in range(67)) for name in "cab"}
    with indexed(files).searcher() as searcher:
        corpus = searcher.corpus
        positions = np.arange(corpus.count)
        tied = np.random.default_rng(0).integers(0, 20, corpus.count)
        assert corpus.count > 4 * count
        for scores in (1.0 * positions, -1.0 * positions, 0.0 * positions, 1.0 * tied):
            assert corpus.best(positions, scores, count).tolist() == corpus.order(positions, scores)[:count].tolist()
