"""What the user typed, apart from what was pasted."""

import pytest

from ridgeline.layers.transcripts.events import UserMessage
from ridgeline.layers.transcripts.user_words import asks_to_continue, rules_in, title_of

FILLER = "The export hangs when a cell holds a line break, and the worker then has to be restarted by hand. " * 3
ORDERS = "Never call flush() twice. Remember that. Do not use the v1 endpoint."


def rules(text, **options):
    return [rule[:3] for rule in rules_in(UserMessage("", text), **options)]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("Never edit schema.rb by hand. Remember that.", "Never edit schema.rb by hand."),
        ("never push to main, remember that", "never push to main, remember that"),
        ("Fix the cap. From now on, run go vet before you commit.", "From now on, run go vet before you commit."),
        ("Never print errors: use the logger. Remember that.", "Never print errors: use the logger."),
        ("Never call log();\nRemember that.", "Never call log();"),
        ("Use `bundle exec`. Remember this for future sessions.", "Use `bundle exec`."),
        ("Note for next time: tests need Docker", "Note for next time: tests need Docker"),
        ("Remember: we use pnpm here", "Remember: we use pnpm here"),
        ("Remember this:\nprices are stored in cents", "prices are stored in cents"),
        ("Dates are always UTC. Please keep that in mind.", "Dates are always UTC."),
        (f"This fails:\n```\n{ORDERS}\n```\nDon't mock the clock. Remember that!", "Don't mock the clock."),
        (
            f"Fix the export. {FILLER}\n\nNever log a cell's value. Remember this for next time.",
            "Never log a cell's value.",
        ),
    ],
)
def test_a_rule_that_the_user_asks_to_remember_is_strong(text, rule):
    assert rules(text) == rules(text, is_reply=True) == [(rule, True, True)]


@pytest.mark.parametrize(
    ("text", "rule", "lasting"),
    [
        ("Add paging. Always use the query builder.", "Always use the query builder.", True),
        ("Add paging. We don't use lodash in this repo.", "We don't use lodash in this repo.", True),
        ("fix the retry bug\ndon't touch the tests", "don't touch the tests", False),
        ("Port it to Rust. The wire format must not change.", "The wire format must not change.", False),
        ("Fix the build. Avoid allocations in the loop.", "Avoid allocations in the loop.", False),
        ("Migrate to ESM. No default exports please.", "No default exports please.", False),
        ("Add paging. I'd rather you left the router alone.", "I'd rather you left the router alone.", False),
        ("Add paging. **Do not** push.", "Do not push.", False),
        ("Add paging.\n\nRules:\n- tabs for indentation", "tabs for indentation", False),
        ("CI is red\n--- FAIL: TestCap\nDon't change the test.", "Don't change the test.", False),
        (f"Retries for webhooks\n\nI want three. {FILLER}\n\nDon't add gems.\n\nStart now.", "Don't add gems.", False),
        ("Add paging.\n\nConstraints:\n- No new dependencies", "No new dependencies", False),
        (
            f"Export hangs\n### Description\n{FILLER}\n\nPlease don't change the CSV dialect.",
            "Please don't change the CSV dialect.",
            False,
        ),
        (f"Here is the ticket:\n\n{FILLER}\n\nNever touch vendor/. Remember that.", "Never touch vendor/.", False),
    ],
)
def test_other_rules_are_only_candidates(text, rule, lasting):
    assert rules(text) == [(rule, False, lasting)]


@pytest.mark.parametrize(
    "text",
    [
        f"Export hangs on line breaks\nDescription\n{ORDERS} It must not hang.",
        f"Export hangs on line breaks\n{FILLER}{ORDERS}\n{FILLER}",
        f"Fix this bug report:\n\n{ORDERS}\n\n{FILLER * 2}",
        f"Can you look at it?\n\n**Describe the bug**\n{ORDERS}\n\n**Expected behavior**\nIt should never hang.",
        f"What does this mean?\n> {ORDERS}",
        f"Why does it print this?\n```\n{ORDERS}\n```",
        f'The README has "{ORDERS}" in it. Is it out of date?',
        f"A customer wrote: {ORDERS}",
        f"Look at this\n---\n{ORDERS}\n---",
        f"Explain this.\n<pasted_text>\n{ORDERS}\n</pasted_text>",
        "It crashes\nTypeError: do not call a class as a function\n    at main (a.js:1:2)",
        "npm WARN deprecated left-pad: use String.padStart instead",
        "The page never loads, and I don't know why.",
        "Do you remember that bug? I remember that it was slow.",
        "Login does nothing\nWhen it is clicked, nothing happens. "
        "Users must never see a blank page. Do not show the spinner.",
        "Always failing on CI",
        "It keeps crashing. Never seen this before.",
        "Keep alive connections are dropped. We don't get any error.",
        "Nope, same error",
        "no, that didn't work",
        "Actually that looks great, thanks",
        "now it returns 500 instead of 404",
        "Can you fix this?\n\nWarning: a key is missing.\nDo not call Hooks inside useEffect.",
        f"Fix issue #412.\n\nExport hangs\n\n{ORDERS} {FILLER}\n\nThanks for the library!",
        f"here's what the reviewer said\n\n{ORDERS}\n{FILLER}\n\nthoughts?",
        "Should we always use pnpm?",
        "# Handoff: claude\n## Constraints\n- Never touch v1.",
    ],
)
def test_what_was_pasted_or_only_told_is_no_rule(text):
    assert rules(text) == rules(text, is_reply=True) == []


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (f"# Export hangs on line breaks\n{FILLER}", "Export hangs on line breaks"),
        (f"Fix this:\n\n## Description\nExport hangs\n{FILLER}", "Fix this: Export hangs"),
        (f"Make the export quick. {FILLER * 2}", f"Make the export quick. {FILLER.split('. ')[0]}."),
    ],
)
def test_a_request_is_known_by_its_title(text, title):
    assert title_of(text) == title


@pytest.mark.parametrize(
    ("prompt", "continues"),
    [
        ("Continue where we left off", True),
        ("continue", True),
        ("Good morning! Let's pick this back up.", True),
        ("where were we?", True),
        ("Please finish what the other agent started, and don't commit.", True),
        ("Carry on from yesterday's session", True),
        ("Codex ran out of quota. Can you take over?", True),
        ("Resume the work on the retries", True),
        ("read the handoff and get going", True),
        ("继续之前的工作", True),
        ("Mach weiter, wo wir aufgehört haben", True),
        ("Claude hit its usage limit, please carry on", True),
        ("continue with the remaining todos", True),
        ("Take it from here", True),
        ("Fix resume", False),
        ("El botón continuar no funciona", False),
        ("Why does continue skip the last row?", False),
        ("Add a resume button to the upload dialog", False),
        ("Finish the invoice export", False),
        ("Align the icon to the left", False),
        ("Add a back to top link", False),
    ],
)
def test_a_prompt_asks_to_continue_if_it_names_no_other_subject(prompt, continues):
    assert asks_to_continue(prompt, about="Cap the retries at five") == continues


@pytest.mark.parametrize(
    ("text", "waits"),
    [
        ("Never mind, remember that the bug is in cart.js", True),
        ("Don't forget the changelog", True),
        ("Keep in mind that the second test is slow", True),
        ("In the future we might support Oracle.", True),
        ("Remember that staging is down today", False),
        ("Never touch the schema in this PR", False),
    ],
)
def test_a_passing_reminder_is_no_standing_rule(text, waits):
    assert [(rule.strong, rule.lasting) for rule in rules_in(UserMessage("", text))] == [(False, waits)]
