"""The transcripts that the real clients wrote."""

from datetime import UTC
from pathlib import Path

import pytest

from ridgeline.layers.report.count_transcripts import Tally
from ridgeline.layers.report.figures import Tokens
from ridgeline.layers.transcripts.sources import find_transcripts
from support.recorded import QUESTION, RECORDED_CLIENTS, recorded_transcripts
from support.transcripts import latest, visible_in


@pytest.mark.parametrize("client", RECORDED_CLIENTS)
def test_every_client_gives_the_same_account(client, user, app):
    conversation, _subagent = recorded_transcripts(client, user, app)
    found = latest(app, user)
    assert (found.client, found.path, found.skipped) == (client, conversation, 0)
    assert (found.first_request, found.follow_ups) == (QUESTION, ())
    assert found.last_words == "The cap is now 30 seconds, and one test still fails."
    assert [command[:2] for command in found.commands[-2:]] == [("python passes.py", 0), ("python fails.py", 7)]
    assert "waited too long" in found.commands[-1].output
    assert [each.path for each in (*found.edits, *found.places)] == [str(app / "retry.py")] * 2
    assert "min(2**attempt, 30)" in found.edits[0].new and "60" in found.edits[0].old
    assert (found.commands[-1].output.strip(), found.commands[-1].folder) == (
        "AssertionError: waited too long",
        str(app),
    )
    assert found.started <= found.commands[-1].at <= found.ended < found.started + 60
    assert (found.finished, found.tainted) == (False, False)


@pytest.mark.parametrize(("client", "replies"), [("claude", 9), ("codex", 10), ("gemini", 9)])
def test_each_reply_and_read_counts_once_with_the_subagents(client, replies, user, app):
    """Codex needs one more reply, to wait for its subagent."""
    recorded_transcripts(client, user, app)
    tally = Tally(app, UTC)
    tally.add_all(find_transcripts(app, user, {}), "")
    assert tally.tokens_by("client") == {client: Tokens.counted(replies, 200 * replies, 800 * replies, 30 * replies)}
    assert [(Path(each.path).name, each.reads) for each in tally.reading(visible_in(app)).largest] == [
        ("retry.py", 1),
        ("passes.py", 1),
    ]
