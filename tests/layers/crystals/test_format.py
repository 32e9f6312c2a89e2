import random
import re
from pathlib import Path

import pytest

from ridgeline.layers.crystals.format import (
    SECTIONS,
    Crystal,
    as_items,
    normalize_status,
    parse_crystal,
    render_crystal,
)
from ridgeline.layers.text.decoding import decode
from ridgeline.vaults.errors import BadInputError

STORED = (Path(__file__).parents[2] / "fixtures/crystals-v1/retries/cap-20261201T120000Z.md").read_text("utf-8")


def parsed(text):
    return parse_crystal(decode(text if isinstance(text, bytes) else text.encode()), "it")


def test_the_first_format_opens():
    crystal = parsed(STORED)
    assert (crystal.status, crystal.parent_crystal, crystal.notes) == ("blocked on the vendor's ticket #12", "", [])
    assert (crystal.event, crystal.session_date, crystal.author) == ("cap", "2026-12-01", "claude-code")
    assert (crystal.sections["pending"], crystal.sections["gotchas"]) == ("- A setting for the limit.", "")


@pytest.mark.parametrize(
    "typed",
    [
        STORED.replace("\n", "\r\n"),
        STORED.encode("utf-8-sig"),
        STORED.encode("utf-16"),
        STORED.encode("cp1252"),
        STORED.replace("\n", "  \n").rstrip(),
        STORED.replace('"', ""),
        STORED.replace("format: 1\n", ""),
        STORED.replace("---\n", ""),
        STORED.replace("parent_crystal: none", "Parent:").replace("session_date", "Session Date"),
        re.sub(r"(?m)^(\w+:|## .*)", lambda found: found[0].upper(), STORED),
        re.sub(r"(?m)^## (.*)", r"**\1:**", STORED),
        re.sub(r"(?m)^## (.*)", r"\1\n-----", STORED),
        re.sub(r"(?m)^## (.*)", r"### 3. \1", STORED),
        re.sub(r"(?m)^## (.*)", r"## \1 (Tuesday)", STORED),
        STORED.replace("Decisions and why", "Decisions & why").replace("## Built", "##What was built"),
    ],
    ids=range(15),
)
def test_a_crystal_reads_the_same_however_it_was_typed_or_saved(typed):
    assert parsed(typed) == parsed(STORED)


@pytest.mark.parametrize(
    ("written", "status"),
    [
        ("Shipped & Tested", "shipped and tested"),
        ("SHIPPED_AND_TESTED  # at last", "shipped and tested"),
        ("shipped, not tested", "shipped untested"),
        ("Mid build", "mid-build"),
        ("Blocked-on CI", "blocked on CI"),
        ("blocked: one review", "blocked on one review"),
        ("exploration", "exploration only"),
        ("shipped", ""),
        ("not shipped and tested", ""),
        ("blocked on", ""),
    ],
)
def test_statuses(written, status):
    assert normalize_status(written) == status


def test_what_is_missing_or_unknown_is_noted_and_the_rest_loads():
    crystal = parsed("---\nstatus: nearly\n---\n## Built\nA cap.\n### Ideas\n```\n## Pending\n```\n" + "more\n" * 150)
    assert crystal.sections["built"].startswith("A cap.\n### Ideas\n```\n## Pending\n```\nmore")
    assert [note.partition(";")[0] for note in crystal.notes] == [
        "the status 'nearly' is unknown",
        "no section for: Decisions and why, Pending, Blockers, Gotchas, First step next time",
        "it has 159 lines",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no `status:`"),
        ("# Shopping\n- milk\n", "has no `status:`"),
        (STORED.replace("\n", "\r"), "is all one line"),
        (STORED.replace("format: 1", "format: 2"), "newer than this release"),
    ],
    ids=range(4),
)
def test_what_cannot_load_is_given_its_cause(text, cause):
    with pytest.raises(BadInputError, match=cause):
        parsed(text)


def test_no_text_can_forge_a_field_or_a_section():
    chance = random.Random(9)
    pieces = [*"\"'`#:{}\\|>é中-", " ", " #", "---", "```", "## Pending", "status: shipped and tested", "word", "None."]

    def words(*extra):
        return " ".join("".join(chance.choices([*pieces, *extra], k=6)).split())

    for _ in range(300):
        items = {name: as_items([f"x{words()}\n{words()}".strip()]) for name in SECTIONS}
        crystal = Crystal(crystal="a", thread="t", scope=words(), status=f"blocked on x{words()}", sections=items)
        assert parsed(render_crystal(crystal)) == crystal


def test_shuffled_and_cut_lines_load_or_are_refused():
    chance, loaded = random.Random(3), 0
    for _ in range(300):
        lines = [line[: chance.choice([3, 9, 200, 200])] for line in chance.sample(STORED.split("\n"), 12)]
        try:
            loaded += bool(parsed("---\n" * chance.randrange(2) + "\n".join(lines)).notes)
        except BadInputError as error:
            assert "has no `status:`" in str(error)
    assert loaded > 150
