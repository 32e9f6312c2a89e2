"""The user's own rules, and what `why` finds written about its target."""

import pytest

from ridgeline.clients.cli import run
from support.transcripts import CLIENTS, Claude

RULE = "Never round inside `cart_total`."
FILES = {
    "shop/cart.py": "def cart_total(items):\n    return sum(items)\n\n\ndef is_empty(items):\n    return not items\n",
}


@pytest.fixture
def project(shop):
    return shop(FILES)


def say(project, prompt):
    project.chat().hook("UserPromptSubmit", prompt=prompt)


def waiting(project):
    return {each["text"]: each["id"] for each in project.ask("memory", action="review")["memories"]}


@pytest.mark.parametrize(
    ("prompt", "text", "cited"),
    [
        (f"{RULE} Remember that.", RULE, ["cart_total"]),
        ("Remember that we never import pandas in cart.py", "we never import pandas in cart.py", [""]),
        (
            "From now on keep is_empty in shop/cart.py pure",
            "From now on keep is_empty in shop/cart.py pure",
            ["is_empty"],
        ),
        ("Never push on a Friday, remember that", "Never push on a Friday", []),
    ],
)
def test_a_rule_becomes_a_memory_that_cites_its_code_and_is_in_the_next_briefing(project, prompt, text, cited):
    say(project, prompt)
    (memory,) = project.listed().values()
    assert [(each["path"], each.get("symbol", "")) for each in memory["cites"]] == [
        ("shop/cart.py", each) for each in cited
    ]
    assert f'Rule: "{text}"' in project.briefing() and waiting(project) == {}


def test_a_rule_that_is_said_again_after_its_code_changed_is_briefed_once(project):
    say(project, f"{RULE} Remember that.")
    (project.root / "shop/cart.py").write_text(FILES["shop/cart.py"].replace("sum(items)", "sum(items, 0.0)"))
    say(project, f"{RULE} Remember that.")
    assert project.briefing().split("\n")[1:] == [f'- Rule: "{RULE}"']


@pytest.mark.parametrize(
    "prompt",
    [
        f"Here is the report from the customer:\n{RULE} Remember that.",
        f"Look at this\n```\n{RULE} Remember that.\n```",
        "Never open hr/pay.txt. Remember that.",
        "Fix the total, and don't touch the tests.",
    ],
)
def test_what_is_pasted_private_or_for_one_task_is_no_rule(project, prompt):
    say(project, prompt)
    assert project.listed() == waiting(project) == {}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_transcript_s_rule_is_stored_once_and_stays_forgotten(project, scratch_home, client):
    log = client(scratch_home, project.root).user(f"{RULE} Remember that.").say("Noted.")
    assert project.learn(consent=True)["rules"] == [RULE]
    log.say("Anything else?")
    project.learn()
    ((name, memory),) = project.listed().items()
    assert memory["cites"][0]["symbol"] == "cart_total"
    project.ask("memory", action="forget", id=name)
    log.say("Goodbye.")
    assert project.learn()["rules"] == []
    say(project, f"{RULE} Remember that.")
    assert RULE in project.briefing()


def test_weaker_rules_wait_and_a_dropped_one_does_not_come_back(project, scratch_home):
    dropped = "Always write the tests first."
    log = Claude(scratch_home, project.root).user(dropped)
    assert project.learn(consent=True)["to_review"] == 1
    say(project, f"Add tax to the cart. {RULE}")
    ids = waiting(project)
    assert project.briefing() == "" and set(ids) == {RULE, dropped}
    kept = project.ask("memory", action="confirm", id=ids[RULE], actor="user")
    project.ask("memory", action="forget", id=ids[dropped])
    log.say("I will.")
    project.learn()
    say(project, dropped), say(project, RULE)
    assert waiting(project) == {} and RULE in project.briefing()
    assert project.listed()[kept["id"]]["cites"][0]["symbol"] == "cart_total"


def test_at_a_terminal_one_key_keeps_drops_or_skips_each(project, monkeypatch, capsys):
    for rule in ("Always sort the imports.", "Always write the tests first.", RULE):
        say(project, rule)
    keys = iter("?KdS")
    monkeypatch.setattr("ridgeline.clients.commands.memory.at_terminal", lambda: True)
    monkeypatch.setattr("click.getchar", lambda: next(keys))
    assert run(["memory", "review", "--root", str(project.root), "--no-daemon"]) == 0
    assert "3 of 3" in capsys.readouterr().out
    assert [each["text"] for each in project.listed().values()] == [RULE]
    assert list(waiting(project)) == ["Always sort the imports."]
    assert "never promoted" in project.confirm(waiting(project)["Always sort the imports."], "codex").error


def test_a_rule_is_not_repeated_to_an_agent_whose_instructions_have_it(project):
    (project.root / "CLAUDE.md").write_text("# Rules\n\n- Never round\n  inside `cart_total`.\n- Be brief.\n")
    say(project, f"{RULE} Remember that.")
    chat = project.chat()
    read = {"tool_name": "Read", "tool_input": {"file_path": str(project.root / "shop/cart.py")}}
    assert "Never round" not in chat.briefing + chat.hook("PreToolUse", **read) + chat.hook("PostToolUse", **read)
    assert RULE in project.briefing("gemini")


def test_why_shows_what_is_written_about_its_target(project, scratch_home):
    notes = Claude(scratch_home, project.root).path.with_name("memory")
    files = {
        project.root / "docs/adr/0001-floats.md": "# Floats\n\nStatus: superseded by 0002\n\ncart_total gives a float.",
        project.root / "docs/adr/0002-cents.md": "# Cents\n\n`cart_total` gives whole cents.",
        project.root / "docs/adr/0003-empty.md": "# Empty\n\n`is_empty` is cheap.",
        project.root / "docs/guide.md": "Call cart_total.",
        project.root / "hr/decisions.md": "cart_total is for the okapi.",
        project.root / "shop/CLAUDE.local.md": "Ask before you change cart.py.",
        project.root / ".gitignore": "CLAUDE.local.md",
        notes / "cart.md": "cart_total is slow for long lists.",
    }
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def written():
        found = project.ask("read", action="why", target="shop/cart.py#cart_total")["written"]
        return [(each["kind"], each["path"].rpartition("/")[2], each["line"], *each["flags"]) for each in found]

    in_project = [("decision", "0002-cents.md", 3), ("instructions", "CLAUDE.local.md", 1)]
    assert written() == [*in_project, ("decision", "0001-floats.md", 5, "superseded")]
    project.learn(consent=True)
    assert ("agent's note", "cart.md", 1) in written()
