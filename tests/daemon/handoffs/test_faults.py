"""Handoffs, runs and crystals under kills, a full disk, a read-only state folder, a jumping clock and garbage."""

import itertools
import json
import os
import random
import shutil
import time

import pytest

from ridgeline.layers.handoff.records import Brief, Claim, Draft, Handoff
from ridgeline.layers.handoff.store import MAX_DRAFTS, load_draft, parse_handoff_file, save_draft
from ridgeline.layers.receipts.check import parse_receipt
from support.disk_faults import KILLED, SYNCS_ONLY, in_child, kill_at, obey_permissions, room_for
from support.fuzzing import mangled
from support.handoffs import BASICS, Work
from support.trees import git, write

BUILDS = {"text": "It builds", "for": "run:make"}
NEWER = BASICS | {"goal": "Newer", "claims": [BUILDS | {"text": "It still builds"}], "traps": ["A shared list"]}
CRYSTAL = {"status": "mid-build", "built": "A cap."}


@pytest.fixture
def work(service, tmp_path):
    """With a verified claim. The tree is clean, so a forked child needs no parser."""
    started = Work.started(service, tmp_path / "project")
    started.ran("make")
    started.write(claims=[BUILDS])
    return started


def test_a_kill_at_each_write_leaves_a_whole_handoff_and_the_retry_stores_it_once(work, tmp_path):
    journal, old, stages = work.journal, work.text, set()
    saved = shutil.copytree(journal.folder, tmp_path / "saved")
    for step in itertools.count():
        shutil.rmtree(journal.folder)
        shutil.copytree(saved, journal.folder)
        work.file.write_text(old)
        ended = in_child(kill_at(step, SYNCS_ONLY), lambda: work.write(**NEWER))
        stages.add((journal.count(Handoff), work.text == old))
        assert (journal.verify(), parse_handoff_file(work.text).intact) == ("", True)
        assert journal.get(Handoff, parse_handoff_file(work.text).seq)
        for left in work.root.glob(".THINKING*"):
            os.utime(left, (0, 0))
        work.write(**NEWER)
        assert (journal.count(Handoff), journal.count(Claim), "Goal: Newer" in work.text) == (2, 2, True)
        if ended != KILLED:
            break
    assert stages == {(1, True), (2, True), (2, False)}
    assert git(work.root, "status", "--porcelain") == ""


def test_a_kill_at_each_write_of_a_crystal_and_the_retry_leave_one(work):
    for step in itertools.count():
        shutil.rmtree(work.root / "crystals", ignore_errors=True)
        ended = in_child(kill_at(step), lambda: work.ask("crystal_write", **CRYSTAL))
        path = work.ask("crystal_write", **CRYSTAL)["path"]
        assert list(work.root.glob("crystals/*/*.md")) == [work.root / path]
        if ended != KILLED:
            break
    assert (step > 1, ended["path"]) == (True, path)
    assert work.ask("crystal_write", parent=path, **CRYSTAL)["parent_crystal"] == ended["crystal"]


def test_the_same_words_are_a_new_handoff_from_another_actor_or_later(work):
    first = work.ask("listing")["handoffs"][0]["id"]
    assert work.write(claims=[BUILDS])["id"] == first
    second = work.write({"actor": "codex"}, claims=[BUILDS])["id"]
    work.journal.clock = lambda: 2e9
    assert first < second < work.write({"actor": "codex"}, claims=[BUILDS])["id"]


def test_a_full_disk_loses_nothing_and_a_little_room_is_enough_for_the_file(work):
    old, head = work.text, work.journal.head()

    def attempts():
        return (
            work.call("handoff", "write", fields=NEWER),
            work.call("receipt", "record", words=["make"], exit_code=2, before=""),
            work.call("handoff", "crystal_write", **CRYSTAL),
        )

    assert [(each.code, "fault in" in each.error) for each in in_child(room_for(0), attempts)] == [(1, False)] * 3
    assert (work.text, git(work.root, "status", "--porcelain")) == (old, "")
    assert "[verified] It builds" in in_child(room_for(0), lambda: work.ask("resume"))["text"]
    for room in (2000, 20_000, (work.journal.folder / "journal.db").stat().st_size):
        written = in_child(room_for(room), lambda: work.write(**NEWER | {"rejected": ["long " * 2000]}))
        assert "only the file is written" in written["notes"][0]
        assert (work.journal.verify(), work.journal.head()) == ("", head)
        assert (work.ask("check")["exit"], work.verdicts(), "Newer" in work.text) == (0, ["verified"], True)


def test_with_a_read_only_state_folder_a_handoff_is_still_checked_and_written(work):
    home = work.service.pool.home
    paths, head = [home, *home.rglob("*")], work.journal.head()

    def attempts():
        recorded = work.call("receipt", "record", words=["make"], exit_code=2, before="")
        return recorded, work.verdicts(), work.ask("verify", "receipt"), work.write(**NEWER), work.verdicts()

    for path in paths:
        path.chmod(0o500)
    try:
        recorded, before, verified, written, after = in_child(obey_permissions, attempts)
    finally:
        for path in paths:
            path.chmod(0o700)
    assert (recorded.code, recorded.error) == (0, "")
    assert (before, after, verified["entries"]) == (["verified"], ["verified"], head.seq)
    assert ("waits in .ridgeline/pending" in written["notes"][0], work.journal.head()) == (True, head)
    assert len(work.ask("listing")["handoffs"]) == 2 and work.journal.head() != head


@pytest.mark.parametrize("days", [-400, 400])
def test_after_the_clock_jumps_the_latest_run_handoff_and_draft_still_count(work, days, tmp_path):
    jumped = time.time() + days * 86_400
    work.journal.clock = lambda: jumped
    assert work.verdicts() == ["verified"]
    work.ran("make", code=2)
    work.journal.clock = lambda: jumped - days * 86_400
    assert work.verdicts() == ["refuted"]
    assert "Last failing run" in work.ask("resume")["text"]
    work.journal.clock = lambda: jumped
    assert work.write(**NEWER)["id"] == work.ask("show")["id"]
    write(tmp_path / "drafts", {f"{number}.json": "" for number in range(MAX_DRAFTS)})
    for earlier in tmp_path.glob("drafts/*"):
        os.utime(earlier, (jumped, jumped))
    save_draft(tmp_path, ":.", "c1", Draft(brief=Brief(), client="codex", time=0))
    assert (load_draft(tmp_path, ":.", "c1") is not None, len(os.listdir(tmp_path / "drafts"))) == (True, MAX_DRAFTS)


def test_a_mangled_receipt_keeps_its_spelling_and_is_judged_the_same_again(work):
    chance = random.Random(6)
    sound = [b"run:make", b"fails:cd net && a 'b c'", b"file:net/retry.py", b"symbol:net/retry.py#cap"]
    sound += [b"text:docs/guide.md:Use pip", b"commit:abcdef12", b"text:hr/pay.md:Alice"]
    receipts = [mangled(chance, chance.choice(sound)).decode("utf-8", "surrogateescape") for _ in range(200)]
    assert all(parse_receipt(str(parse_receipt(each))) == parse_receipt(each) for each in receipts)
    written = work.write(claims=[{"text": "x", "against": receipts[at::10]} for at in range(10)])
    assert {each["state"] for claim in written["claims"] for each in claim["receipts"]} >= {"fails", "unknown"}
    assert work.ask("check")["claims"] == written["claims"]


def test_a_mangled_file_fails_the_check_and_mangled_json_is_written_or_named(work):
    chance, text, source, codes = random.Random(7), work.text.encode(), json.dumps(NEWER).encode(), set()
    for _ in range(15):
        work.file.write_bytes(data := mangled(chance, text))
        checked = work.call("handoff", "check")
        assert "fault in" not in checked.error
        assert checked.code or data.split() == text.split()
    for _ in range(40):
        outcome = work.call("handoff", "write", source=mangled(chance, source).decode("utf-8", "replace"))
        codes.add(outcome.code)
        assert outcome.code != 1 or "never cut" in outcome.error
    assert codes >= {0, 2}
