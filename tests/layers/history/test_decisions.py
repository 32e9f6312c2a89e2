"""A decision record that is marked superseded is flagged, and ranks below its successor."""

import pytest

from support.trees import write

OLD, NEW, NEWEST = "docs/adr/0003-sqlite.md", "docs/adr/0007-postgres.md", "docs/adr/0012-spanner.md"
BODY = "## Decision\n\nWe store the orders in an embedded database, SQLite.\n"


def ranked(app, text="which embedded database stores the orders"):
    return list({each["path"]: None for each in app.pointers(text)}), {
        each["path"] for each in app.pointers(text) if "superseded" in each["flags"]
    }


def test_each_way_to_say_it(app):
    write(app.root, {NEW: "# 7. Postgres\n\n## Status\n\nAccepted\n\nSupersedes [3](0003-sqlite.md)\n"})
    for head in (
        "# 3. SQLite\n\n## Status\n\nSuperseded by [7. Postgres](0007-postgres.md)\n",
        "---\nstatus: superseded by ADR-0007\n---\n# SQLite\n",
        "---\nstatus: accepted\nsuperseded_by: 7\n---\n# SQLite\n",
        "# SQLite\n\n* **Status:** Superceded on 2024-03-12\n",
        "# SQLite\n\n| Status | ~~Accepted~~ Superseded by ADR 7 |\n",
        "# SQLite (superseded)\n",
        "# SQLite\n\n> This decision has been superseded by ./0007-postgres.md\n",
    ):
        write(app.root, {OLD: f"{head}\n{BODY}"})
        assert ranked(app) == ([NEW, OLD], {OLD}), head
    assert ranked(app, OLD)[0][0] == OLD


def test_talk_of_superseding_is_no_mark(app):
    write(app.root, {NEW: "# 7. Postgres\n"})
    for head in (
        "# SQLite\n\nStatus: proposed | accepted | superseded by 7\n",
        "---\nstatus: accepted\nsuperseded-by: none\n---\n# SQLite\n",
        "# SQLite\n\nFlat files were\nsuperseded by 7 tables.\n",
        "# SQLite\n\n```\nStatus: superseded by 7\n```\n",
    ):
        write(app.root, {OLD: f"{head}\n{BODY}"})
        assert ranked(app) == ([OLD], set()), head


@pytest.mark.parametrize(
    ("last", "expected"),
    [("# 12\n", [NEWEST, OLD]), ("---\ntier: private\n---\n# 12\n", [NEW, OLD]), ("Superseded by 3\n", [NEWEST, OLD])],
)
def test_a_chain_is_followed_to_the_last_record_that_may_be_shown(app, last, expected):
    write(app.root, {OLD: f"Superseded by ADR-7\n\n{BODY}", NEW: "Superseded by ADR-12\n", NEWEST: last})
    assert ranked(app)[0] == expected
