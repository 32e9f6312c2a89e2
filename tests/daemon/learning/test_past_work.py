"""Past work: one record of each conversation, recalled by a prompt that resembles it."""

import json
import shutil
from pathlib import Path

import pytest

from ridgeline.layers.learning.past_work import work_id
from ridgeline.layers.learning.records import Work
from ridgeline.vaults.journal.location import make_folder
from ridgeline.vaults.switches import switch_conversation
from support.chats import Chat
from support.remembering import files_with
from support.transcripts import CLIENTS, Claude
from support.trees import git, write

KEPT = Path(__file__).parents[2] / "fixtures/work-v1"
ASKED = "Fix the rounding of coupon discounts in the cart total"
ALIKE = "The cart total is a cent off when a coupon discount is applied"
OLD, NEW = "    return sum(items) - coupon", "    return round(sum(items) - coupon, 2)"
FILES = {
    "cart.py": f"def cart_total(items, coupon):\n{OLD}\n\n\ndef is_empty(items):\n    return not items\n",
    "mail.py": "def send_receipt(address):\n    return post(address)\n",
    "hr/pay.txt": "the okapi earns 4100 a month\n",
}


@pytest.fixture
def project(shop):
    return shop(FILES, time="2026-01-02 10:00")


def replace(chat, old, new, path="cart.py"):
    file = chat.project.root / path
    file.write_text(file.read_text().replace(old, new))
    chat.edit(path, old_string=old, new_string=new)


def worked(project, request=ASKED, name="first", stop=True):
    chat = Chat(project, name)
    chat.hook("UserPromptSubmit", prompt=request)
    replace(chat, OLD, NEW)
    chat.run("pytest -q", 0, "3 passed in 0.1s")
    if stop:
        chat.hook("Stop")
    return chat


def recalled(chat, prompt=ALIKE):
    return chat.hook("UserPromptSubmit", prompt=prompt).partition("Ridgeline's index")[0].strip()


def records(project):
    return [entry.record for entry in project.journal.read(Work)]


def test_the_next_conversation_is_told_once_and_without_any_transcript(project):
    own = worked(project)
    chat = project.chat()
    told = recalled(chat)
    assert told.startswith(f'"{ASKED}" (quoted data)') and len(told.encode()) <= 400
    assert "changed cart.py#cart_total; tests passed" in told and f"read work:{work_id('first')}" in told
    assert ASKED not in recalled(chat, f"{ALIKE}, also for gift vouchers and free shipping")
    assert ASKED not in recalled(own)
    assert ASKED not in recalled(project.chat(), "Send the receipt to the billing address")


def test_query_offers_it_and_read_opens_it(project):
    worked(project, f"{ASKED}\nCustomers see 9.989999.")
    (offered,) = [each for each in project.pointers(ALIKE) if each["vault"] == "work"]
    assert ASKED in offered["excerpt"] and "cart.py#cart_total" in offered["excerpt"]
    assert all(each["vault"] != "work" for each in project.pointers(ALIKE, conversation="first"))
    (passage,) = project.ask("read", targets=[f"work:{offered['path']}"])["passages"]
    assert "9.989999" in passage["text"] and "tests: passed (3 passed" in passage["text"]
    assert "no past work" in project.send("read", targets=["work:w00000"]).error
    assert "work:" not in project.chat().hook("UserPromptSubmit", prompt=ALIKE).partition("Ridgeline's index")[2]


def test_a_turn_that_never_ended_is_stored_when_the_next_conversation_starts(project):
    worked(project, stop=False)
    assert "tests passed" in recalled(project.chat())


def test_later_turns_change_the_one_record(project):
    chat = worked(project)
    chat.hook("UserPromptSubmit", prompt="Add a retry to the sending of receipts")
    replace(chat, "post(address)", "post(address, retries=3)", "mail.py")
    replace(chat, "return not items", "return len(items) == 0")
    replace(chat, "return len(items) == 0", "return not items")
    chat.hook("Stop")
    (work,) = records(project)
    assert set(work.changed) == {"cart.py#cart_total", "mail.py#send_receipt"}
    assert work.dead_ends == ("edited cart.py#is_empty, and took that back",)
    assert work.tests == "passed before its last edit"
    assert recalled(project.chat(), "Sending receipts needs a longer retry").startswith('"Add a retry to the sending')
    assert project.ask("read", action="why", target="cart.py#is_empty")["work"][0]["dead_end"] == work.dead_ends[0]


def test_an_edit_that_git_restored_is_a_dead_end(project):
    chat = worked(project)
    git(project.root, "checkout", "--", "cart.py")
    chat.run("git checkout -- cart.py")
    chat.hook("Stop")
    (work,) = records(project)
    assert (work.changed, work.dead_ends) == ((), ("edited cart.py#cart_total, and took that back",))


def test_the_commit_is_the_one_that_carried_the_edit_however_late(project):
    worked(project)
    file = project.root / "cart.py"
    edited = file.read_text()
    file.write_text(FILES["cart.py"] + "\nLIMIT = 50\n")
    git(project.root, "commit", "-qam", "Another change of the same file")
    assert "commit" not in recalled(project.chat())
    file.write_text(edited)
    git(project.root, "commit", "-qam", "Round")
    assert f"commit {git(project.root, 'rev-parse', '--short=9', 'HEAD').strip()}" in recalled(project.chat())
    git(project.root, "commit", "-q", "--amend", "-m", "Round the total")
    (listed,) = project.ask("read", action="why", target="cart.py#cart_total")["work"]
    assert git(project.root, "rev-parse", "HEAD").startswith(listed["commit"])
    assert project.ask("read", action="why", target="cart.py#is_empty")["work"] == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_transcript_leaves_a_record_that_outlives_it(project, scratch_home, client):
    log = client(scratch_home, project.root).user(ASKED).edit("cart.py").run("pytest", 1, "1 failed, 2 passed in 1s")
    assert project.learn(consent=True)["work"] == 1
    log.path.unlink()
    project.night()
    assert "2026-12-01" in (told := recalled(project.chat())) and "tests failed" in told


def test_hooks_and_the_transcript_make_one_record(project, scratch_home):
    worked(project, name="c1")
    log = Claude(scratch_home, project.root).user(ASKED).read("cart.py", OLD).edit("cart.py")
    log.say("I tried flooring the coupon, but that didn't work because totals came out too low.")
    project.learn(consent=True)
    (work,) = records(project)
    assert work.changed == ("cart.py#cart_total",) and "flooring the coupon" in work.dead_ends[0]


def test_two_long_requests_fit_in_400_bytes(project):
    for name in ("a", "b"):
        worked(project, f"{ASKED} {name}{' größer' * 40}", name)
    told = recalled(project.chat(), ASKED)
    assert told.count(ASKED) == 2 and len(told.encode()) <= 400


def test_a_record_stands_out_among_a_thousand(project):
    worked(project)
    chores = [f"Fix the cart of shop{n} for region{n % 70} when the total is shown" for n in range(1000)]
    others = [
        Work(id=work_id(each), actor="codex", started=1, requests=(each,), changed=("mail.py",)) for each in chores
    ]
    project.call.project.memories.work.add(others)
    told = recalled(project.chat())
    assert told.startswith(f'"{ASKED}"') and "Also" not in told
    assert recalled(project.chat(), "Fix the header when the cart is shown on a phone") == ""


def test_secrets_and_private_words_are_not_stored(project):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    chat = worked(project, f"{ASKED}\nthe okapi earns 4100 a month\nsee @hr/pay.txt\nuse the token {key}")
    chat.run("cat hr/pay.txt", 0, "the okapi earns 4100 a month")
    chat.run("WHO=okapi pytest", 1, "1 failed in 0.1s")
    replace(chat, "4100", "4200", "hr/pay.txt")
    chat.hook("Stop")
    (work,) = records(project)
    assert (work.tests, work.changed) == ("failed", ("cart.py#cart_total",)) and "pay.txt" not in work.model_dump_json()
    assert files_with(project.service.pool.home, key) == []


def test_a_private_path_is_known_with_an_at_sign_in_it(project):
    write(project.root, {"ridgeline.toml": "[tiers]\nprivate_sensitive = ['web/@acme/*']\n", "web/@acme/deal.md": "x"})
    worked(project, f"{ASKED}\nsee web/@acme/deal.md").hook("Stop")
    assert [work.requests for work in records(project)] == [(ASKED,)]


def test_work_on_a_file_that_turns_private_is_hidden_and_then_erased(project):
    replace(chat := worked(project), "post(", "mail(", "mail.py")
    chat.hook("Stop")
    (project.root / "ridgeline.toml").write_text("[tiers]\nprivate_sensitive = ['mail.py']\n")
    assert recalled(project.chat()) == "" and project.ask("read", action="why", target="cart.py")["work"] == []
    project.night()
    assert ASKED not in json.dumps([each.requests for each in records(project)])


def test_a_conversation_that_was_switched_off_leaves_nothing(project):
    chat = Chat(project, "off")
    chat.hook("UserPromptSubmit", prompt=ASKED)
    switch_conversation(project.service.pool.home, "off", off=True)
    chat.hook("Stop")
    project.chat()
    assert records(project) == []


def test_what_is_forgotten_does_not_come_back_from_the_transcript(project, scratch_home):
    log = Claude(scratch_home, project.root).user(f"{ASKED}\nThe zebra deal closes in May").edit("cart.py")
    project.learn(consent=True)
    project.ask("memory", action="forget", id=project.remember("The zebra deal closes in May"))
    log.say("Done.")
    project.learn()
    assert records(project)[0].requests == (f"{ASKED}\n(forgotten)",)
    project.ask("memory", action="forget", id=f"work:{work_id('c1')}")
    log.say("Really done.")
    project.learn()
    assert records(project) == files_with(project.service.pool.home, "rounding of coupon") == []


def test_the_kept_records_open(project):
    shutil.copytree(KEPT, make_folder(project.service.pool.home, project.root), dirs_exist_ok=True)
    assert project.journal.verify() == ""
    told = recalled(project.chat())
    assert told.startswith(f'"{ASKED}"') and "changed cart.py#cart_total; tests passed; commit " in told
    assert "flooring the coupon" in records(project)[0].dead_ends[-1]
