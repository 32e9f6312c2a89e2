"""The transcripts that the real clients wrote."""

from datetime import UTC
from pathlib import Path

import pytest

from ridgeline.layers.transcripts.conversation import latest_conversation
from ridgeline.layers.transcripts.sources import find_transcripts
from ridgeline.layers.transcripts.tally import Tally
from support.recorded import QUESTION, RECORDED_CLIENTS, recorded_transcripts


@pytest.mark.parametrize("client", RECORDED_CLIENTS)
def test_every_client_gives_the_same_account(client, user, app):
    conversation, _subagent = recorded_transcripts(client, user, app)
    found = latest_conversation(app, user, {})
    assert (found.client, found.path, found.skipped) == (client, conversation, 0)
    assert (found.goal, found.messages) == (QUESTION, ())
    assert found.reasoning == "The cap is now 30 seconds, and one test still fails."
    assert [command[:2] for command in found.commands[-2:]] == [("python passes.py", 0), ("python fails.py", 7)]
    assert "waited too long" in found.commands[-1].output
    assert found.edited == found.read == (str(app / "retry.py"),)


@pytest.mark.parametrize(("client", "replies"), [("claude", 9), ("codex", 10), ("gemini", 9)])
def test_each_reply_and_read_counts_once_with_the_subagents(client, replies, user, app):
    """Codex needs one more reply, to wait for its subagent."""
    recorded_transcripts(client, user, app)
    tally = Tally(UTC, lambda path: Path(path).name)
    tally.add_all(find_transcripts(app, user, {}), "")
    assert [tuple(row[2:]) for row in tally.spent()] == [(replies, 200 * replies, 800 * replies, 30 * replies)]
    assert [tuple(row[:2]) for row in tally.largest_reads()] == [("retry.py", 1), ("passes.py", 1)]
