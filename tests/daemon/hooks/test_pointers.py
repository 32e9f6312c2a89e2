"""Which prompts and tasks get pointers, and which ones."""

import pytest

from ridgeline.daemon.hooks.pointers import deserves_pointers
from ridgeline.layers.text.terms import terms
from support.hooked import FILES, Agent
from support.trees import repository, write

KNOWN = set(terms("rotate_token invoice rounding continue ok postgres"))


def deserves(text, seen=None, rarity=1.0, **options):
    return deserves_pointers(text, lambda term: rarity * (term in KNOWN), set() if seen is None else seen, **options)


@pytest.mark.parametrize("text", ["ok", "continue", "Yes, go ahead!", "thanks, looks good", "", "run the tests", "42"])
def test_small_talk_never_gets_pointers_even_in_a_project_that_knows_its_words(text):
    assert not deserves(text)


@pytest.mark.parametrize(
    "text", ["why is rotate_token slow", "invoice rounding", "No, we decided on tabs", "it dies with a KeyError"]
)
def test_what_is_specific_or_charged_gets_pointers_once(text):
    seen = set()
    assert deserves(text, seen)
    assert not deserves(text, seen)


def test_words_that_the_project_lacks_are_not_specific():
    assert not deserves("tell a joke about penguins")


def test_a_failure_at_the_end_of_long_output_is_seen():
    assert deserves("line\n" * 50_000 + "ValueError: bad")
    assert not deserves("quiet words")


def test_doubt_is_no_decision():
    assert deserves("Don't touch the public API") and not deserves("I don't know where it is")


def test_a_terse_order_gets_pointers_until_the_first_pointers():
    assert deserves("harden invoices", rarity=0.5, is_first=True) and not deserves("harden invoices", rarity=0.5)
    assert not deserves("ok, continue", is_first=True)


def test_a_terse_order_is_pointed_at_what_it_names_and_steering_is_not(agent):
    write(agent.root, {"csrf.py": "def check_csrf(form):\n    # fix it: implement the plan\n    return form.csrf\n"})
    agent.ask("index")
    assert not agent.prompt("fix it") and not agent.prompt("implement the plan")
    assert "csrf.py" in agent.prompt("harden CSRF")


def test_markup_outside_any_symbol_is_named_near(agent):
    pages = {f"page{number}.html": f"<p>Drawer for the basket, number {number}</p>\n" for number in range(4)}
    write(agent.root, pages)
    assert agent.ask("query", text="basket drawer")["near"] == ["page3.html:1-1"]


def test_a_pointer_is_given_once_in_a_conversation_even_across_a_restart(agent):
    assert "auth.py:1-2 rotate_token" in agent.prompt()
    assert "auth.py" not in agent.prompt("does the session renew in rotate_token")
    agent.service.unload_idle(0)
    assert "auth.py" not in agent.prompt()
    assert "auth.py" in agent.prompt(conversation="two")


@pytest.mark.parametrize(
    "text", ["ok", "continue", "/clear", "tell a joke about penguins", "no, the kubernetes ingress certificate value"]
)
def test_small_talk_and_weak_matches_get_nothing(agent, text):
    assert agent.prompt(text) == ""


def crowded(resident, tmp_path):
    """An agent in a project where thirty functions do much the same."""
    code = 'def send(order):\n    """Mails the customer a notice about the order."""\n    return {0}_{1}(order)\n'
    files = {
        f"{folder}/{name}.py": code.format(folder, name)
        for folder in ("shop", "depot", "bank", "desk", "post", "yard")
        for name in ("red", "blue", "green", "gray", "pink")
    }
    agent = Agent(resident, repository(tmp_path / "crowded", FILES | files))
    agent.ask("index")
    return agent


def test_the_names_near_come_with_the_pointers_and_alone_where_none_stands_out(resident, tmp_path):
    agent = crowded(resident, tmp_path)
    sure = agent.prompt("the depot mails the customer a notice")
    assert "[1] depot/" in sure and "\nnear: depot/" in sure and len(sure.encode()) <= 2048
    lead, near = agent.prompt("fix: mail the notice to the customer only once", conversation="two").split("\n")
    names = near.removeprefix("near: ").split(", ")
    assert "no clear match" in lead and len(names) > 5 and all(name.endswith(".py#send") for name in names)
    assert "[1] bank/blue.py" in agent.prompt("change bank_blue", conversation="two")


def test_a_subagents_task_gets_pointers_whatever_its_parent_has_had(agent):
    task = {"kind": "before", "conversation": "one", "tool": "delegate", "names_subagents": True}
    assert "auth.py" in agent.prompt()
    assert "auth.py:1-2" in agent.ask("event", **task, text="look at rotate_token", can_amend_task=True)["for_task"]
    for text in ("total_price", "", "rotate_token"):
        assert agent.ask("event", **task, text=text) == {}
    first, second, third, fourth = (agent.event("subagent", subagent=name) for name in "abcd")
    assert "billing/one.py" in first and "auth.py" in third and ".py" not in second + fourth
    assert "billing/one.py" in agent.prompt("change total_price")


@pytest.mark.parametrize("edited", ["billing/one.py", "shipping/two.py"])
def test_the_files_in_play_decide_between_equals_for_hooks_and_mcp(agent, edited):
    agent.event("after", tool="edit", paths=[edited], text="x")
    assert f"[1] {edited}" in agent.prompt("change total_price")
    assert agent.ask("query", text="total_price", follow=True)["pointers"][0]["path"] == edited


def test_what_mcp_served_is_not_repeated_by_a_hook(agent):
    agent.event("start")
    agent.ask("query", text="rotate_token", follow=True)
    assert "auth.py" not in agent.prompt()
