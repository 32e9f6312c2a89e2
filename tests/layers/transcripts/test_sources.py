"""Transcripts are found by what they say, wherever the project and the files have been since."""

import os
import unicodedata

import pytest
import zstandard

from ridgeline.layers.transcripts.conversation import Conversations
from ridgeline.layers.transcripts.taint import PrivateFiles
from ridgeline.vaults.journal.location import make_folder
from ridgeline.vaults.state import state_home
from support.transcripts import CLIENTS, Claude, Codex, latest, visible_in
from support.trees import repository, write

GOAL = "Cap the retries at five."
SOURCE = "def retry(send):\n    return send()\n"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_renamed_project_keeps_its_conversations_by_its_journal(client, user, tmp_path):
    old = repository(tmp_path / "shop", {"src/a.py": SOURCE})
    client(user, old / "src").user(GOAL).run(f"python {old}/src/a.py {old}-2").edit("a.py")
    make_folder(state_home(), old)
    new = old.rename(tmp_path / "store")
    found = latest(new, user)
    assert (found.cwd, found.edits[0].path) == (f"{new}/src", f"{new}/src/a.py")
    assert found.commands[0].text == f"python {new}/src/a.py {old}-2"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_folder_that_is_gone_was_this_project_only_if_it_had_its_files(client, user, app, tmp_path):
    write(app, {"a.py": SOURCE, "LICENSE": "MIT"})
    client(user, tmp_path / "other", "o").user("Another project.").read("LICENSE", "MIT").read("a.py", "x = 1")
    client(user, write(tmp_path / "copy", {"a.py": SOURCE}), "k").user("Still there.").read("a.py", SOURCE)
    client(user, tmp_path / "earlier").user(GOAL).read("a.py", SOURCE)
    assert [each.request for each in Conversations(PrivateFiles(visible_in(app)), user, {})] == [GOAL]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(("on_disk", "recorded"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_accent_may_be_spelt_either_way(client, user, tmp_path, on_disk, recorded):
    root = write(tmp_path / unicodedata.normalize(on_disk, "café"), {"a.py": SOURCE})
    client(user, tmp_path / unicodedata.normalize(recorded, "café")).user(GOAL).edit("a.py")
    assert latest(root, user).edits[0].path == str(root / "a.py")


def test_codex_compresses_old_transcripts(user, app):
    plain = Codex(user, app).user(GOAL).say("Done.").path
    packed = plain.with_suffix(".jsonl.zst")
    packed.write_bytes(zstandard.compress(plain.read_bytes()))
    assert len(Conversations(PrivateFiles(visible_in(app)), user, {}).transcripts) == 1
    plain.unlink()
    packed.with_name("rollout-damaged.jsonl.zst").write_bytes(b"no frame")
    assert (latest(app, user).request, latest(app, user).last_words) == (GOAL, "Done.")


def test_messages_give_the_dates_and_what_is_no_transcript_is_counted(user, app):
    newer, older = Claude(user, app, "new"), Claude(user, app, "old")
    older.at = "2020-01-01T00:00:00Z"
    os.utime(newer.user(GOAL).path, (1, 1))
    older.user("An older request.").path.with_name("damaged.jsonl").write_bytes(b"\0\xff{")
    found = Conversations(PrivateFiles(visible_in(app)), user, {})
    assert [(each.id, each.ended) for each in found] == [("old", 1577836800), ("new", 1796126400)]
    assert found.skipped == 1
