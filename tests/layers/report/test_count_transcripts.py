import shutil
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from ridgeline.layers.report import count_transcripts as tally_module
from ridgeline.layers.report.count_transcripts import Tally
from ridgeline.layers.report.figures import Tokens
from ridgeline.layers.text.tokens import count_tokens
from ridgeline.layers.transcripts.sources import find_transcripts
from support.transcripts import CLIENTS, Claude, Codex, Gemini, visible_in
from support.trees import write


@pytest.fixture
def user(scratch_home):
    return scratch_home


@pytest.fixture
def app(tmp_path):
    return write(tmp_path / "app", {"a.py": ""})


@pytest.fixture
def tally(user, app):
    def add_up(zone=UTC, since=""):
        found = Tally(app, zone)
        found.add_all(find_transcripts(app, user, {}), since)
        return found

    return add_up


def totals(tally):
    total = Tokens.total(tally.tokens_by("client").values())
    return total.responses, total.uncached, total.cached, total.written


def reads(files):
    return [(each.path, each.reads, each.conversations, each.tokens, each.largest) for each in files]


def all_reads(tally, app):
    reading = tally.reading(visible_in(app))
    return reading.reads, reading.tokens


@pytest.mark.parametrize("client", CLIENTS)
def test_each_response_and_read_counts_once_even_in_a_copied_file(client, user, app, tally):
    log = client(user, app).user("Go.").spend(100, 900, 21).read("a.py", "one two three").spend(50, 1000, 30)
    shutil.copy(log.path, log.path.with_name("resumed.jsonl"))
    found = tally()
    assert totals(found) == (2, 150, 1900, 51)
    assert reads(found.reading(visible_in(app)).largest) == [("a.py", 1, 1, 3, 3)]


@pytest.mark.parametrize("client", CLIENTS)
def test_separate_conversations_count_even_when_their_figures_are_equal(client, user, app, tally):
    for name in ("one", "two"):
        client(user, app, name).user("Go.").spend(100, 900, 20).read("a.py", "one two three")
    found = tally()
    assert totals(found) == (2, 200, 1800, 40)
    assert reads(found.reading(visible_in(app)).repeated) == [("a.py", 2, 2, 6, 3)]


def test_subagents_and_what_was_taken_back_still_cost(user, app, tally):
    Claude(user, app, "helper", "c1/subagents").user("Look.").spend(10, 0, 1)
    Gemini(user, app, "helper", "g1").spend(20, 0, 2).add({"$rewindTo": "helper-1"})
    Codex(user, app, folder="archived_sessions").spend(30, 0, 3)
    assert totals(tally()) == (3, 60, 0, 6)


def test_a_codex_fork_repeats_its_ancestors_under_new_times(user, app, tally):
    Codex(user, app, "parent").spend(100, 0, 10)
    child = Codex(user, app, "child", forked_from_id="parent")
    grandchild = Codex(user, app, "helper", source={"subagent": {"thread_spawn": {"parent_thread_id": "child"}}})
    child.at = grandchild.at = "2026-12-02T12:00:00Z"
    child.spend(100, 0, 10).spend(20, 100, 2)
    grandchild.spend(100, 0, 10).spend(20, 100, 2).spend(3, 120, 1)
    assert tally().tokens_by("day") == {
        "2026-12-01": Tokens.counted(1, 100, 0, 10),
        "2026-12-02": Tokens.counted(2, 23, 220, 3),
    }


def test_codex_records_by_response_are_never_added_to_running_totals(user, app, tally):
    Codex(user, app, "upgraded").spend(100, 0, 10).spend(20, 100, 2, "r1").spend(3, 120, 1, "r2")
    Codex(user, app, "fork", forked_from_id="upgraded").spend(100, 0, 10).spend(20, 100, 2).spend(1, 0, 1, "r3")
    late = Codex(user, app, "late").spend(7, 0, 7)
    late.record("token_usage_record", response_id="r4", usage=late.usage(7, 0, 7))
    assert totals(tally()) == (5, 131, 220, 21)


def test_codex_may_leave_out_either_count_or_start_from_an_inherited_total(user, app, tally):
    log = Codex(user, app)
    for info in [
        None,
        {"total_token_usage": log.usage(9000, 0, 900), "last_token_usage": log.usage(10, 0, 1)},
        {"total_token_usage": log.usage(9020, 0, 902)},
        {"last_token_usage": log.usage(30, 0, 3)},
        {"total_token_usage": log.usage(40, 0, 4), "last_token_usage": log.usage(40, 0, 4)},
    ]:
        log.record("event_msg", type="token_count", info=info)
    assert totals(tally()) == (4, 100, 0, 10)


def test_days_are_the_users_and_since_leaves_out_earlier_ones(user, app, tally):
    log = Claude(user, app)
    for log.at in ("2026-12-01T14:59:00Z", "2026-12-01T15:00:00Z", "yesterday"):
        log.spend(10, 0, 1).read("a.py", "x")
    tokyo = ZoneInfo("Asia/Tokyo")
    days = tally(tokyo).tokens_by("day")
    assert [(day, tokens.responses) for day, tokens in days.items()] == [("2026-12-01", 1), ("2026-12-02", 2)]
    later = tally(tokyo, "2026-12-02")
    assert (totals(later), all_reads(later, app)) == ((2, 20, 0, 2), (2, 2))


def test_a_transcript_that_goes_while_we_read_is_counted_as_unreadable(user, app):
    gone, _ = Claude(user, app).spend(5, 0, 1), Codex(user, app).spend(10, 0, 1)
    transcripts, found = find_transcripts(app, user, {}), Tally(app, UTC)
    gone.path.unlink()
    found.add_all(transcripts, "")
    assert (totals(found), found.notes()) == ((1, 10, 0, 1), ["left out as unreadable: 1 transcript"])


@pytest.mark.parametrize(
    "text",
    [Path(tally_module.__file__).read_text() * 3, "設定を読み込んで検証する。\n" * 2000],
    ids=["code", "japanese"],
)
def test_long_reads_are_estimated_closely_in_any_script(text, user, app, tally):
    parts = [text, text[len(text) // 10 :], text[:3000]]
    log = Claude(user, app).read("other.py", "-" * len(text))
    for part in parts:
        log.read("a.py", part)
    (found,) = tally().reading(visible_in(app)).repeated
    assert found.tokens == pytest.approx(sum(map(count_tokens, parts)), rel=0.15)


def test_a_file_that_is_read_again_is_not_sampled_again(user, app, tally, monkeypatch):
    sampled = []
    monkeypatch.setattr(tally_module, "count_tokens", lambda text: sampled.append(text) or len(text))
    Claude(user, app).read("a.py", "a" * 300).read("a.py", "b" * 400).read("a.py", "c" * 30)
    assert (all_reads(tally(), app), sampled) == ((3, 730), ["a" * 300, "c" * 30])
